"""Weighted sums of sparse semi-definite matrices, factorised for many sets of weights on one analysis."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.linalg import sparse_kernels
from lissom.linalg.elimination import Elimination, pattern_of
from lissom.linalg.patches import padded
from lissom.linalg.sparse_inverse import SparseInverse

_LIGHT_RIDGE, _HEAVY_RIDGE = 1e-13, 1e-10
_MOST_NULL_ENTRIES = 20_000_000


class SparseSums:
    """Of `matrices` that are stored symmetrically. The first is X'X for some of the `rows`, and in every inverse the
    `quadratic_forms` of all the `rows` are at hand."""

    def __init__(self, matrices: Sequence[sparse.csr_array], rows: sparse.csr_array) -> None:
        ones = pattern_of(rows)
        links = (ones.T @ ones).T + sparse.eye_array(rows.shape[1], format="csr", dtype=bool)
        self.elimination = plan = Elimination(sum(map(pattern_of, matrices[1:]), links), is_symmetric=True)
        self.diagonals = np.array([matrix.diagonal() for matrix in matrices])
        slots, entries = zip(*map(plan.lay_out, matrices), strict=True)
        self._first = slots[0], entries[0]
        ends = np.cumsum([0, *map(len, slots)], dtype=np.int32)
        # Each column is a matrix as the factor stores it, so that one product adds them up.
        shape = plan.n_entries, len(matrices)
        self._columns = sparse.csc_array((np.concatenate(entries), np.concatenate(slots), ends), shape)

    def inverse(self, weights: Floats, ridge: Floats | float = 0.0) -> SparseInverse:
        """The diagonal first grows by the share `ridge` of itself, or to that share where it is 0."""
        values = self._columns @ weights
        if np.any(ridge):
            values[self.elimination.diagonal_slots] += ridge * self.sizes(weights)
        return SparseInverse(self.elimination, values)

    def sizes(self, weights: Floats) -> Floats:
        """The diagonal, with 1 in place of 0."""
        return (diagonal := weights.dot(self.diagonals)) + (diagonal == 0)

    def trace_with_first(self, inverse: SparseInverse) -> float:
        slots, entries = self._first
        return float(2 * inverse.at_slots(slots) @ entries - inverse.diagonal() @ self.diagonals[0])


class SingularSums:
    """The sums whose weights are positive where the `typical` ones are. They share a null space, which may be empty.

    For each null direction one coordinate is pinned, by doubling its diagonal entry. The inverse is then a generalised
    one, whose solutions are zero there.
    """

    def __init__(self, sums: SparseSums, typical: Floats, ridge: float = 0.0) -> None:
        self._sums, self._typical, self.pinned = sums, typical, _dependent_columns(sums, typical)
        self._ridge = ridge + np.bincount(self.pinned, minlength=len(sums.elimination)) if len(self.pinned) else ridge

    def inverse(self, weights: Floats) -> SparseInverse:
        return self._sums.inverse(weights, self._ridge)

    def log_determinant(self, weights: Floats, inverse: SparseInverse | None = None) -> float:
        """Over the positive eigenvalues. `inverse` is the one at these weights."""
        if inverse is None and np.count_nonzero(weights) == 1:  # its multiples need only one factorisation
            rank = len(self._sums.elimination) - len(self.pinned)
            return self._typical_log_determinant + rank * np.log(weights.max() / self._typical.max())
        pins = np.log(self._sums.sizes(weights)[self.pinned]).sum() if len(self.pinned) else 0.0
        return (inverse or self.inverse(weights)).log_determinant - pins + self._null_volume

    @cached_property
    def _typical_log_determinant(self) -> float:
        return self.log_determinant(self._typical, self.inverse(self._typical))

    @cached_property
    def _null_volume(self) -> float:
        """log|N'N| for the basis of the null space that is the identity at the pins. No weight changes it, so it is
        left out if N would not fit in memory."""
        columns = self.pinned[self._typical @ self._sums.diagonals[:, self.pinned] > 0]
        if not 0 < len(columns) * (size := len(self._sums.elimination)) <= _MOST_NULL_ENTRIES:
            return 0.0
        directions = self.inverse(self._typical) @ padded(np.eye(len(columns)), columns, size)
        lengths = np.abs(np.diagonal(np.linalg.qr(directions, mode="r")))
        return 2 * float(np.log(lengths).sum() - np.linalg.slogdet(directions[columns])[1])


def times_smooth(matrices: Sequence[sparse.csr_array], weights: Floats, vector: Floats) -> tuple[Floats, float]:
    """A v and v'A v, for the weighted sum A. They keep their digits where heavy differences meet a smooth v."""
    product, form = np.zeros(len(vector)), 0.0
    for matrix, weight in zip(matrices, weights, strict=True):
        form += sparse_kernels.add_differenced(matrix.indptr, matrix.indices, matrix.data, weight, vector, product)
    return product, form


def _dependent_columns(sums: SparseSums, weights: Floats) -> Integers:
    """One for each null direction. Their pivots are those that follow a small ridge down to zero."""
    pivots = sums.inverse(weights, _LIGHT_RIDGE).pivots
    if (pivots > 0.1 * sums.sizes(weights)).all():
        return np.empty(0, np.intp)
    return np.flatnonzero(sums.inverse(weights, _HEAVY_RIDGE).pivots > 2 * pivots)
