"""The fitted coefficients, their covariance, and the outcome of the search."""

from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.design import Design
from lissom.engine import Solution
from lissom.families import Family
from lissom.linalg import Arrow, Full, Inverse, Split
from lissom.matrices import Transform
from lissom.storage.record import Record, result

_LARGEST_LOG = 709.0
_SLACK = 1e-2
_MOST_INFLATION = 1e60  # of a variance by collinearity; rounding keeps a real one far below this
_WIDE_TERM = 400  # coefficients; the covariance of a wider grouped term is never formed whole


def write_solution(solution: Solution) -> dict[str, Any]:
    information = solution.information
    return {
        "coefficients": solution.coefficients,
        "log_multipliers": solution.rho,
        "shape_estimates": np.asarray(solution.shape, float),
        "total_penalty": solution.penalty,
        "information": {"core": information.core, "border": information.border, "blocks": information.blocks},
        "inverse": write_covariance(solution.inverse),
        "edf": solution.edf,
        "loss": result(solution.loss),
        "criterion": result(solution.criterion),
        "criterion_scale": result(solution.scale),
        "criterion_gradient": solution.gradient,
        "criterion_hessian": solution.hessian,
        "iterations": int(solution.iterations),
        "converged": bool(solution.converged),
        "diverging": bool(solution.diverging),
    }


def read_solution(record: Record, design: Design, family: Family) -> Solution:
    transform, n_estimated = design.transform, int(np.isnan(design.given_smoothing).sum())
    shape, gradient = record["shape_estimates"].floats(family.n_shape), record["criterion_gradient"].results(None)
    inside = all(low - 1 <= x <= high + 1 for x, (low, high) in zip(shape, family.shape_bounds, strict=True))
    record["shape_estimates"].require(inside, "within the family's bounds")
    record["criterion_gradient"].require(len(gradient) - n_estimated - len(shape) in (0, 1), "one for each parameter")
    penalty = record["total_penalty"].floats(transform.size, low=0)
    record["total_penalty"].require(bool(penalty[transform.core.shape[1] :].all()), "positive for grouped smooths")
    solution = Solution(
        coefficients=record["coefficients"].floats(transform.size),
        rho=record["log_multipliers"].floats(n_estimated, high=_LARGEST_LOG),
        shape=shape,
        scale=record["criterion_scale"].result(),
        criterion=record["criterion"].result(),
        loss=record["loss"].result(),
        penalty=penalty,
        information=_read_information(record["information"], transform),
        inverse=read_covariance(record["inverse"], transform),
        edf=record["edf"].floats(transform.size, low=-1e20, high=1e20),
        gradient=gradient,
        hessian=record["criterion_hessian"].floats(len(gradient), len(gradient)),
        iterations=record["iterations"].integer(),
        converged=record["converged"].flag(),
        diverging=record["diverging"].flag(),
    )
    _check_inverse(record["inverse"], solution, design)
    return solution


def _check_inverse(record: Record, solution: Solution, design: Design) -> None:
    """What the tests of a summary rely on: sizes that suit the information, and definite parts for penalised terms."""
    inverse = solution.inverse
    inflation = inverse.diagonal() * (abs(solution.information.diagonal()) + solution.penalty)
    record.require((inflation < _MOST_INFLATION).all(), "the inverse of the penalised information")
    if isinstance(inverse, Split):
        _require_definite(record, inverse.blocks, 0.0)
    for term in design.terms:
        indices = term.indices[~design.aliased[term.indices]]
        is_wide = term.source in design.layout.grouped and len(indices) > _WIDE_TERM
        if len(indices) and solution.penalty[indices].all() and not is_wide:
            _require_definite(record, inverse.columns(indices)[indices], 0.0)


def write_covariance(matrix: Inverse) -> dict[str, Any]:
    if isinstance(matrix, Full):
        return {"matrix": matrix.matrix}
    assert np.array_equal(matrix.left, matrix.right), "the format holds a covariance by its root"
    return {"root": matrix.left, "blocks": matrix.blocks}


def read_covariance(record: Record, transform: Transform) -> Inverse:
    size, width = transform.size, transform.block.shape[1]
    if not transform.n_levels:
        return Full(_definite(record["matrix"], size, size))
    root = record["root"].floats(size, None, low=-1e150, high=1e150)
    return Split(root, root, _definite(record["blocks"], transform.n_levels, width, width))


def _definite(record: Record, *shape: int) -> Floats:
    """A covariance matrix, or a stack of them. The slack is far above any rounding, so no sound file is refused."""
    _require_definite(record, matrices := record.floats(*shape), _SLACK)
    return matrices


def _require_definite(record: Record, matrices: Floats, slack: float) -> None:
    deviations = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    correlations = matrices / (deviations[..., None] * deviations[..., None, :])
    record.require(np.abs(correlations - correlations.mT).max() < _SLACK, "symmetric, with a positive diagonal")
    try:
        np.linalg.cholesky(correlations + slack * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        record.require(False, "positive definite")


def _read_information(record: Record, transform: Transform) -> Arrow:
    size, levels, width = transform.core.shape[1], transform.n_levels, transform.block.shape[1]
    return Arrow(
        record["core"].floats(size, size),
        record["border"].floats(levels, width, size),
        record["blocks"].floats(levels, width, width),
    )
