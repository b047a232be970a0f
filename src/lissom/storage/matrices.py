"""Symmetric matrices over the coefficients. A file holds their entries, and not the form in which a solver keeps them.

`order` comes from `term_order`: it holds the solver's index of each coefficient of the file.
"""

from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.design import Design
from lissom.linalg import Arrow, Full, Inverse, Split, symmetric_eigen
from lissom.storage.record import Record

_SLACK = 1e-2  # far above any rounding, so that no sound file is refused


def term_order(design: Design) -> Integers:
    """A file lists coefficients term by term, wherever the solver keeps them."""
    return np.concatenate([indices for term in design.terms for indices in (term.indices, term.spare)])


def write_symmetric(matrix: Arrow, order: Integers) -> dict[str, Any]:
    if not matrix.blocks.size:
        return write_dense(matrix.core, order)
    return write_sparse(matrix.core, matrix.flat_border, matrix.blocks, order)


def write_dense(matrix: Floats, order: Integers) -> dict[str, Any]:
    return {"kind": "dense", "values": matrix[np.ix_(order, order)]}


def write_sparse(core: Floats, border: Floats, blocks: Floats, order: Integers) -> dict[str, Any]:
    """The lower triangle of a `core`, the `border` under it, and `blocks` along the end of the diagonal."""
    first, width = len(order) - len(blocks) * blocks.shape[1], blocks.shape[1]
    edge, blocks = np.vstack([np.tril(core.T), border]), np.tril(blocks)
    (rows, columns), (levels, *within) = edge.nonzero(), blocks.nonzero()
    places = np.argsort(order)
    return {
        "kind": "sparse",
        "rows": places[np.append(rows, first + levels * width + within[0])],
        "columns": places[np.append(columns, first + levels * width + within[1])],
        "values": np.append(edge[rows, columns], blocks[levels, *within]),
    }


def read_symmetric(record: Record, design: Design) -> Arrow:
    """In the form that the design's sums take."""
    transform, order = design.transform, term_order(design)
    size, n_core, width = transform.size, transform.core.shape[1], transform.block.shape[1]
    if record["kind"].text(["dense", "sparse"]) == "dense":
        matrix = _read_dense(record, order)
        if size == n_core:
            return Arrow.of_core(matrix)
        rows, columns = np.tril(matrix).nonzero()
        values = matrix[rows, columns]
    else:
        values = record["values"].floats(None)
        ends = [order[record[key].integers(len(values), high=size - 1)] for key in ("rows", "columns")]
        rows, columns = np.maximum(*ends), np.minimum(*ends)

    edge, blocks, in_edge = np.zeros((size, n_core)), np.zeros((transform.n_levels, width, width)), columns < n_core
    edge[rows[in_edge], columns[in_edge]] = values[in_edge]
    (level, row), (same_level, column) = (np.divmod(each[~in_edge] - n_core, width) for each in (rows, columns))
    record.require((level == same_level).all(), "zero between the levels of a factor")
    blocks[level, row, column] = blocks[level, column, row] = values[~in_edge]
    core = edge[:n_core] + np.tril(edge[:n_core], -1).T
    return Arrow(core, edge[n_core:].reshape(transform.n_levels, width, n_core), blocks)


def write_covariance(matrix: Inverse, order: Integers) -> dict[str, Any]:
    if isinstance(matrix, Full):
        return {"root": None, "plus": write_dense(matrix.matrix, order)}
    assert np.array_equal(matrix.left, matrix.right), "the format holds a covariance by its root"
    nothing = np.empty((0, 0))
    return {"root": matrix.left[order], "plus": write_sparse(nothing, nothing, matrix.blocks, order)}


def read_covariance(record: Record, design: Design) -> Inverse:
    order, n_levels, width = term_order(design), design.transform.n_levels, design.transform.block.shape[1]
    if not record["root"]:
        matrix = _definite(record["plus"], _read_dense(record["plus"], order))
        if not n_levels:
            return Full(matrix)
        values, vectors = symmetric_eigen(matrix)
        root = vectors * np.sqrt(np.maximum(values, 0))
        return Split(root, root, np.zeros((n_levels, width, width)))
    root = record["root"].floats(len(order), None, low=-1e150, high=1e150)[np.argsort(order)]
    plus = read_symmetric(record["plus"], design)
    if not n_levels:
        return Full(_definite(record["plus"], root @ root.T + plus.core))
    record["plus"].require(not plus.core.any() and not plus.border.any(), "zero outside the levels of a factor")
    return Split(root, root, _definite(record["plus"], plus.blocks))


def _read_dense(record: Record, order: Integers) -> Floats:
    places = np.argsort(order)
    return record["values"].floats(len(order), len(order))[np.ix_(places, places)]


def _definite(record: Record, matrices: Floats) -> Floats:
    """A covariance matrix, or a stack of them."""
    deviations = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    correlations = matrices / (deviations[..., None] * deviations[..., None, :])
    record.require(np.abs(correlations - correlations.mT).max() < _SLACK, "symmetric, with a positive diagonal")
    try:
        np.linalg.cholesky(correlations + _SLACK * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        record.require(False, "positive definite")
    return matrices
