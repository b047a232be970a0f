"""Rewrites a document of version 1 as version 2, so that there is only one reader.

Where a default has changed since, the document is given the value that it was fitted with. This works on documents
alone and asks nothing of today's models, so that no change to them can alter what an old file means.
"""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg import Arrow, block_diagonal, scaled_root
from lissom.storage.matrices import write_dense, write_sparse
from lissom.storage.record import Record

_SLACK = 1e-2  # far above any rounding, so that no sound file is refused


def upgrade(document: Record) -> None:
    if document["kind"].text(["gam", "local_polynomial"]) == "gam":
        _upgrade_gam(document)
    else:
        document["options"]["family"], document["variance"] = "gaussian", "constant"
        document["window"]["bridged"], document["rows"]["gap"] = False, 0
        document["x_types"] = [_vague_type(is_date=flag.flag()) for flag in document["x_is_date"].entries()]


def _vague_type(*, is_date: bool) -> dict[str, Any]:
    """Version 1 recorded neither time zones nor which numbers were durations."""
    return {"kind": "dates" if is_date else "numbers", "zone": "", "vague": True}


def _upgrade_gam(document: Record) -> None:
    document["options"]["extrapolate"], document["design"]["gaps"] = "linear", []
    if document["family"]["name"].text() == "tweedie":
        # With p estimated, a weight counted copies. With p fixed, the distribution took the Pearson scale over it.
        document["family"]["parameters"]["exposure"] = bool(document["family"]["parameters"]["p"])
    document["columns"]["types"] = [
        {"column": variable["name"].text(), **_vague_type(is_date=kind == "date")}
        for variable in document["columns"]["variables"].entries()
        if (kind := variable["kind"].text()) != "factor"
    ]
    solution = document["solution"]
    coefficients = solution["coefficients"].floats(None)
    order, n_core, block_shape = _term_order(document, size := len(coefficients))
    solution["coefficients"] = coefficients[order]
    solution["edf"] = solution["edf"].floats(size)[order]
    solution["penalty_diagonal"] = solution["total_penalty"].floats(size)[order]
    document["design"]["aliased"] = document["design"]["aliased"].flags(size)[order]

    information, grouped = solution["information"], size > n_core
    core = information["core"].floats(n_core, n_core)
    if grouped:
        border = information["border"].floats(*block_shape[:2], n_core).reshape(size - n_core, n_core)
        whole = Arrow(core, border, block_diagonal(information["blocks"].floats(*block_shape)))
        solution["information"] = write_sparse(whole.entries(), order)
    else:
        solution["information"] = write_dense(core, order)

    if covariance := document["dependent_covariance"]:
        if grouped:
            root, blocks = covariance["root"].floats(size, None), _definite(covariance["blocks"], *block_shape)
            lower = sparse.tril(block_diagonal(np.linalg.pinv(blocks, rcond=0)))
            precision = sparse.coo_array((lower.data, (lower.row + n_core, lower.col + n_core)), (size, size))
        else:
            root, precision = scaled_root(_definite(covariance["matrix"], size, size)), sparse.coo_array((size, size))
        document["dependent_covariance"] = {"root": root[order], "precision": write_sparse(precision, order)}


def _definite(record: Record, *shape: int) -> Floats:
    """A covariance matrix, or a stack of them."""
    matrices = record.floats(*shape, low=-1e300, high=1e300)
    deviations = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    correlations = matrices / (deviations[..., None] * deviations[..., None, :])
    record.require(np.abs(correlations - correlations.mT).max() < _SLACK, "symmetric, with a positive diagonal")
    record.require(np.linalg.eigvalsh(correlations).min() > -_SLACK, "positive definite")
    return matrices


def _term_order(document: Record, size: int) -> tuple[Integers, int, tuple[int, int, int]]:
    """Version 1's index of each coefficient, taken term by term; the size of its core; and the shape of its blocks.

    Its core held all parametric coefficients and then the ungrouped smooths. The grouped ones followed, level by level.
    """
    predictors = document["columns"]["predictors"].entries()
    n_parametric = [sum(len(t["coefficient_names"].texts()) for t in p["parametric"].entries()) for p in predictors]
    smooths = _smooth_shapes(document, predictors)
    grouped = [(copies, width) for _, is_grouped, copies, width in smooths if is_grouped]
    n_levels, stride = grouped[0][0] if grouped else 0, sum(width for _, width in grouped)
    n_core = sum(n_parametric) + sum(copies * width for _, is_grouped, copies, width in smooths if not is_grouped)
    consistent = n_core + n_levels * stride == size and all(copies == n_levels for copies, _ in grouped)
    document["solution"]["coefficients"].require(size and consistent, "one for each column of the terms")

    starts = list(accumulate(n_parametric, initial=0))
    by_predictor = [[first + np.arange(count)] for first, count in zip(starts, n_parametric, strict=False)]
    in_core, in_level = starts[-1], n_core
    for predictor, is_grouped, copies, width in smooths:
        if is_grouped:
            by_predictor[predictor].append((in_level + stride * np.arange(copies)[:, None] + np.arange(width)).ravel())
            in_level += width
        else:
            by_predictor[predictor].append(in_core + np.arange(copies * width))
            in_core += copies * width
    return np.concatenate([part for parts in by_predictor for part in parts]), n_core, (n_levels, stride, stride)


def _smooth_shapes(document: Record, predictors: list[Record]) -> list[tuple[int, bool, int, int]]:
    """Each smooth's predictor, whether it was grouped, its number of copies, and the coefficients of one."""
    factors = [variable for variable in document["columns"]["variables"].entries() if variable["levels"]]
    n_levels = {factor["name"].text(): len(factor["levels"].texts()) for factor in factors}
    smooths = [(index, smooth) for index, each in enumerate(predictors) for smooth in each["smooths"].entries()]
    shapes = []
    for (index, smooth), entry in zip(smooths, document["design"]["smooths"].entries(len(smooths)), strict=True):
        entry["constraint"] = constraint = entry["constraint"].floats(None, None)
        random = [n_levels[name.text(n_levels)] for name in smooth["random_factors"].entries()]
        by = n_levels[smooth["by_factor"].text(n_levels)] if smooth["by_factor"] else 1
        copies, grouped = by * (prod(random) + 1 if random else 1), smooth["grouped"].flag()
        entry["constraint"].require(constraint.size or not random, "of one or more columns")
        shapes.append((index, grouped, copies, constraint.shape[1]))
    return shapes
