"""Inverts an Arrow matrix. With a tail, the inverse is split into a part of low rank and a sparse factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from lissom.arrays import Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.linalg.arrow import Arrow
from lissom.linalg.factors import inverse_root
from lissom.linalg.inverse import Full, Inverse
from lissom.linalg.patches import Patch, as_run, mirrored, padded
from lissom.linalg.sparse_inverse import Sandwich, SparseInverse
from lissom.linalg.traces import pair_traces


@dataclass(frozen=True, eq=False)
class Split(Inverse):
    """`left @ right.T`, plus `tail` at the rows and columns `places`. In an inverse, both factors are F."""

    left: Floats
    right: Floats
    tail: Any  # a SparseInverse, or its Sandwich
    places: Integers

    def __matmul__(self, right: Floats) -> Floats:
        product = self.left @ (self.right.T @ right)
        product[self.run] += self.tail @ right[self.run]
        return product

    def diagonal(self) -> Floats:
        return self._diagonal

    def columns(self, indices: Integers) -> Floats:
        columns, own = self.left @ self.right[indices].T, self.positions[indices]
        if (is_own := own >= 0).any():
            units = padded(np.eye(is_own.sum()), own[is_own], len(self.places))
            columns[np.ix_(self.places, is_own)] += self.tail @ units
        return columns

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        low_rank = np.einsum("...k,...k->...", self.left.take(rows, axis=0), self.right.take(columns, axis=0))
        return low_rank + self._tail_entries(rows, columns)

    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        return pair_traces(self, other, diagonals, patches)

    @property
    def has_exact_traces(self) -> bool:
        return self.tail.elimination.probes_are_exact

    def root(self) -> Floats:
        return self.left

    def remainder(self, indices: Integers) -> Floats:
        return self._tail_entries(indices[:, :, None], indices[:, None])

    def remainder_precision(self) -> sparse.coo_array:
        lower = sparse.tril(self.tail.matrix, format="coo")
        return sparse.coo_array((lower.data, (self.places[lower.row], self.places[lower.col])), (len(self.left),) * 2)

    def with_root(self, root: Floats) -> "Split":
        return Split(root, root, self.tail, self.places)

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        draws = self.left @ rng.standard_normal((self.left.shape[1], count))
        draws[self.run] += self.tail.root_times(rng.standard_normal((len(self.places), count)))
        return draws

    def sandwich(self, filling: Arrow) -> "Split":
        filled, own = filling @ self.left, self.places - len(filling.core)
        assert filling.tail is not None
        tail = filling.tail if len(own) == len(filling.border) else filling.tail[own][:, own]
        return self.whitened_sandwich(Arrow(self.left.T @ filled, filled[self.run], tail))

    def whitened_sandwich(self, filling: Arrow) -> "Split":
        root, mixed = self.left, np.zeros_like(self.left)
        mixed[self.run] = self.tail @ filling.border
        left, right = np.hstack([root @ filling.core + mixed, root]), np.hstack([root, mixed])
        return Split(left, right, Sandwich(self.tail, filling.tail), self.places)

    @cached_property
    def run(self) -> slice | Integers:
        return as_run(self.places)

    @cached_property
    def positions(self) -> Integers:
        """Each coefficient's in the tail, or -1."""
        positions = np.full(len(self.left), -1)
        positions[self.places] = np.arange(len(self.places))
        return positions

    @cached_property
    def _diagonal(self) -> Floats:
        diagonal = np.einsum("ij,ij->i", self.left, self.right)
        diagonal[self.run] += self.tail.diagonal()
        return diagonal

    def _tail_entries(self, rows: Integers, columns: Integers) -> Floats:
        rows, columns = self.positions[rows], self.positions[columns]
        if min(rows.min(initial=0), columns.min(initial=0)) >= 0:
            return self.tail.entries(rows, columns)
        rows, columns = np.broadcast_arrays(rows, columns)
        entries, is_own = np.zeros(rows.shape), (rows >= 0) & (columns >= 0)
        entries[is_own] = self.tail.entries(rows[is_own], columns[is_own])
        return entries


def invert(matrix: Arrow, keep: Booleans | None = None) -> tuple[Inverse, float]:
    """The inverse and the log-determinant. Coordinates outside `keep` are left out, and stay zero."""
    core, border, tail, size = matrix.core, matrix.border, matrix.tail, len(matrix.core)
    if tail is None:
        root, log_determinant = _core_root(core, keep)
        return Full(_upper_square(root), root) if keep is None and size > 100 else Full.of_root(root), log_determinant
    own = np.arange(len(border)) if keep is None else np.flatnonzero(keep[size:])
    if len(own) < len(border):
        border, tail = border[own], tail[own][:, own]
    remainder = SparseInverse.of(tail)
    eliminated = remainder @ border
    head, log_determinant = _core_root(core - border.T @ eliminated, None if keep is None else keep[:size])
    root = np.zeros((len(matrix), head.shape[1]))
    root[:size], root[size + own] = head, eliminated @ -head
    return Split(root, root, remainder, size + own), log_determinant + remainder.log_determinant


def covariance_of(root: Floats, precision: sparse.coo_array) -> Inverse:
    """From its `root` and its `remainder_precision`."""
    if not len(places := np.flatnonzero(precision.diagonal())):
        return Full.of_root(root)
    return Split(root, root, SparseInverse.of(mirrored(precision.tocsr()[places][:, places])), places)


def _upper_square(root: Floats) -> Floats:
    """F F' for an upper triangular F, at a third of the cost."""
    upper = lapack.dlauum(root)[0]
    square = upper + upper.T
    np.fill_diagonal(square, upper.diagonal())
    return square


def _core_root(core: Floats, keep: Booleans | None) -> tuple[Floats, float]:
    if keep is None:
        return inverse_root(core)
    root = np.zeros((len(core), np.count_nonzero(keep)))
    root[keep], log_determinant = inverse_root(core[keep][:, keep])
    return root, log_determinant
