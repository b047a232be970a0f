"""A least-squares problem on a given matrix, reduced to no more rows than the matrix has independent columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Floats
from lissom.linalg import NotPositiveDefinite, inverse_root

EPSILON = float(np.finfo(float).eps)

# Cross-products lose as many digits as the sum of the columns' variance inflation factors has.
_MOST_INFLATION = 1e6
_BLOCK_ROWS = 1000


class Reduced(NamedTuple):
    """|y - X b|^2 is `remainder` + |`target` - `matrix` b|^2, and `matrix` has full row rank."""

    matrix: Floats
    target: Floats
    remainder: float
    n_rows: int


def reduce_rows(matrix: Any, response: Floats) -> Reduced:
    """By cross-products where they keep their digits, and otherwise by reflections. `matrix` is dense or CSR."""
    return _by_cross_products(matrix, response) or _by_reflections(matrix, response)


def column_lengths(matrix: Floats) -> Floats:
    """With 1 for a column of zeros, so that they can divide."""
    lengths = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return np.where(lengths > 0, lengths, 1.0)


def row_blocks(matrix: Any) -> Iterator[slice]:
    return (slice(first, first + _BLOCK_ROWS) for first in range(0, matrix.shape[0], _BLOCK_ROWS))


def squared_lengths(matrix: Any, root: Floats) -> Floats:
    """Of the rows of `matrix @ root`, which is never held whole."""
    products = (matrix[rows] @ root for rows in row_blocks(matrix))
    return np.concatenate([np.einsum("ij,ij->i", product, product) for product in products])


def rank_tolerance(n_rows: int, n_columns: int) -> float:
    """The size of a singular value that rounding alone gives to columns of unit length."""
    return 8 * EPSILON * (n_columns + n_rows**0.5)


def _by_cross_products(matrix: Any, response: Floats) -> Reduced | None:
    if matrix.shape[0] <= matrix.shape[1]:
        return None
    gram = as_dense(matrix.T @ matrix)
    try:
        root = inverse_root(gram)[0]
    except NotPositiveDefinite:
        return None
    if not (gram.diagonal() @ root**2).sum() < _MOST_INFLATION:
        return None
    # The residuals come from the rows, because y'y less the explained part cancels when the fit is close.
    coefficients = root @ (response @ matrix @ root)
    residuals = response - matrix @ coefficients
    correction, triangle = residuals @ matrix @ root, lapack.dtrtri(root)[0]
    remainder = max(residuals @ residuals - correction @ correction, 0.0)
    return Reduced(triangle, triangle @ coefficients + correction, remainder, len(response))


def _by_reflections(matrix: Any, response: Floats) -> Reduced:
    n_rows, size = matrix.shape
    triangle, step = np.empty((0, size + 1)), max(_BLOCK_ROWS, 4 * size)
    for first in range(0, n_rows, step):
        block = np.column_stack([as_dense(matrix[first : first + step]), response[first : first + step]])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    factor, target = triangle[:, :-1], triangle[:, -1]
    rotation, singular, _ = np.linalg.svd(factor / column_lengths(factor), full_matrices=len(factor) > size)
    rank, target = np.count_nonzero(singular > rank_tolerance(n_rows, size)), target @ rotation
    return Reduced(rotation[:, :rank].T @ factor, target[:rank], float(target[rank:] @ target[rank:]), n_rows)


def as_dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
