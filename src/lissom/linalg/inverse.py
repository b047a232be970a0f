"""The inverse V of an Arrow matrix, and products V A V, in forms that stay small however many levels there are.

V is F F' + U. The root F has a column for each coefficient of the core, and U, the covariance of the tail given the
core, is the inverse of a sparse matrix. Whitened coordinates are the columns of F, and then those of the tail.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from lissom.arrays import Booleans, Floats, Integers
from lissom.linalg.arrow import Arrow
from lissom.linalg.factors import inverse_root
from lissom.linalg.patches import Diagonal, Patch, Repeated, as_run, padded
from lissom.linalg.sparse_inverse import Sandwich, SparseInverse


class Symmetric(ABC):
    """A matrix that may be too large to form."""

    __slots__ = ()

    @abstractmethod
    def __matmul__(self, right: Floats) -> Floats: ...

    def __sub__(self, other: "Symmetric") -> "Difference":
        return Difference(self, other)

    @abstractmethod
    def columns(self, indices: Integers) -> Floats: ...

    @abstractmethod
    def entries(self, rows: Integers, columns: Integers) -> Floats:
        """At each pair of a row and a column, which broadcast together. Those that met in a row of data are cheap."""

    def block(self, indices: Integers) -> Floats:
        """The square part at these rows and columns."""
        return self.entries(indices[:, None], indices)

    def sub_blocks(self, indices: Integers) -> Floats:
        """The square part at each row of `indices`."""
        return self.entries(indices[:, :, None], indices[:, None])


class Inverse(Symmetric):
    """V, or a sandwich of it. The methods from `root` on are for V alone."""

    __slots__ = ()

    @abstractmethod
    def diagonal(self) -> Floats: ...

    @abstractmethod
    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        """tr(self S_j other S_k), where S_j is the diagonal matrix of row j of `diagonals`, plus its `patches`."""

    @property
    @abstractmethod
    def has_exact_traces(self) -> bool:
        """Whether `pair_traces` are exact. Otherwise they are good to a few parts in a hundred."""

    @abstractmethod
    def root(self) -> Floats:
        """F."""

    @abstractmethod
    def remainder(self, indices: Integers) -> Floats:
        """The square part of U at each row of `indices`."""

    @abstractmethod
    def remainder_precision(self) -> sparse.coo_array:
        """The lower triangle of the matrix that U inverts. Where it has no entries, U is zero."""

    @abstractmethod
    def with_root(self, root: Floats) -> "Inverse":
        """The same U, with another F."""

    @abstractmethod
    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Normal vectors of mean zero and covariance V, as columns."""

    @abstractmethod
    def sandwich(self, filling: Arrow) -> "Inverse":
        """V filling V."""

    @abstractmethod
    def whitened_sandwich(self, filling: Arrow) -> "Inverse":
        """The same, from a filling in whitened coordinates."""


@dataclass(frozen=True, slots=True)
class Full(Inverse):
    """Stored whole, so that U is zero."""

    matrix: Floats
    factor: Any = None  # F, which a sandwich lacks

    @classmethod
    def of_root(cls, root: Floats) -> "Full":
        return cls(root @ root.T, root)

    def __matmul__(self, right: Floats) -> Floats:
        return self.matrix.dot(right)

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def columns(self, indices: Integers) -> Floats:
        return self.matrix.take(indices, axis=1)

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        return self.matrix[rows, columns]

    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        traces = diagonals.dot(self.matrix * other.matrix).dot(diagonals.T)
        ours = [patch.times(self.matrix) for patch in patches]
        theirs = ours if other is self else [patch.times(other.matrix) for patch in patches]
        for patch, product in zip(patches, theirs, strict=True):
            with_diagonals = diagonals.dot(np.einsum("ij,ij->j", self.matrix[patch.support], product))
            traces[patch.j] += with_diagonals
            traces[:, patch.j] += with_diagonals
            for second, second_product in zip(patches, ours, strict=True):
                traces[patch.j, second.j] += np.vdot(product[:, second.support], second_product.T[patch.support])
        return traces

    @property
    def has_exact_traces(self) -> bool:
        return True

    def root(self) -> Floats:
        return self.factor

    def remainder(self, indices: Integers) -> Floats:
        return np.zeros((*indices.shape, indices.shape[1]))

    def remainder_precision(self) -> sparse.coo_array:
        return sparse.coo_array(self.matrix.shape)

    def with_root(self, root: Floats) -> "Full":
        return Full.of_root(root)

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        return self.factor @ rng.standard_normal((self.factor.shape[1], count))

    def sandwich(self, filling: Arrow) -> "Full":
        return Full(self.matrix @ (filling @ self.matrix))

    def whitened_sandwich(self, filling: Arrow) -> "Full":
        return Full(self.factor @ (filling @ self.factor.T))


@dataclass(frozen=True, eq=False)
class Split(Inverse):
    """`left @ right.T`, plus `tail` at the rows and columns `places`. In an inverse, both factors are F."""

    left: Floats
    right: Floats
    tail: Any  # a SparseInverse, or its Sandwich
    places: Integers

    def __matmul__(self, right: Floats) -> Floats:
        product = self.left @ (self.right.T @ right)
        product[self._run] += self.tail @ right[self._run]
        return product

    def diagonal(self) -> Floats:
        return self._diagonal

    def columns(self, indices: Integers) -> Floats:
        columns, own = self.left @ self.right[indices].T, self._positions[indices]
        if (is_own := own >= 0).any():
            columns[np.ix_(self.places, is_own)] += self.tail @ padded(
                np.eye(is_own.sum()), own[is_own], len(self.places)
            )
        return columns

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        low_rank = np.einsum("...k,...k->...", self.left.take(rows, axis=0), self.right.take(columns, axis=0))
        return low_rank + self._tail_entries(rows, columns)

    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        supports = map(np.flatnonzero, diagonals)
        parts = [Patch(j, rows, Diagonal(diagonals[j, rows])) for j, rows in enumerate(supports) if len(rows)]
        if not (parts := [*parts, *patches]):
            return np.zeros((len(diagonals), len(diagonals)))
        is_square = other is self and self.left is self.right
        ours = [part.times(other.left) for part in parts]
        theirs = ours if is_square else [part.times(self.left) for part in parts]
        traces = np.inner(
            [(self.right.take(part.support, axis=0).T @ each).ravel() for part, each in zip(parts, ours, strict=True)],
            [(each.T @ other.right.take(p.support, axis=0)).ravel() for p, each in zip(parts, theirs, strict=True)],
        )
        if wide := [a for a, part in enumerate(parts) if (self._positions[part.support] >= 0).any()]:
            in_tail = [parts[a] for a in wide]
            mixed = self._mixed_traces(other, in_tail, [ours[a] for a in wide])
            mixed += (mixed if is_square else other._mixed_traces(self, in_tail, [theirs[a] for a in wide])).T
            traces[np.ix_(wide, wide)] += mixed + self._tail_traces(other, in_tail)
        owners = np.eye(len(diagonals))[[part.j for part in parts]]
        return owners.T @ (traces + traces.T) @ owners / 2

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
        draws[self._run] += self.tail.root_times(rng.standard_normal((len(self.places), count)))
        return draws

    def sandwich(self, filling: Arrow) -> "Split":
        filled, own = filling @ self.left, self.places - len(filling.core)
        assert filling.tail is not None
        tail = filling.tail if len(own) == len(filling.border) else filling.tail[own][:, own]
        return self.whitened_sandwich(Arrow(self.left.T @ filled, filled[self._run], tail))

    def whitened_sandwich(self, filling: Arrow) -> "Split":
        root, mixed = self.left, np.zeros_like(self.left)
        mixed[self._run] = self.tail @ filling.border
        left, right = np.hstack([root @ filling.core + mixed, root]), np.hstack([root, mixed])
        return Split(left, right, Sandwich(self.tail, filling.tail), self.places)

    @cached_property
    def _run(self) -> slice | Integers:
        return as_run(self.places)

    @cached_property
    def _positions(self) -> Integers:
        """Each coefficient's in the tail, or -1."""
        positions = np.full(len(self.left), -1)
        positions[self.places] = np.arange(len(self.places))
        return positions

    @cached_property
    def _diagonal(self) -> Floats:
        diagonal = np.einsum("ij,ij->i", self.left, self.right)
        diagonal[self._run] += self.tail.diagonal()
        return diagonal

    def _tail_entries(self, rows: Integers, columns: Integers) -> Floats:
        rows, columns = self._positions[rows], self._positions[columns]
        if min(rows.min(initial=0), columns.min(initial=0)) >= 0:
            return self.tail.entries(rows, columns)
        rows, columns = np.broadcast_arrays(rows, columns)
        entries, is_own = np.zeros(rows.shape), (rows >= 0) & (columns >= 0)
        entries[is_own] = self.tail.entries(rows[is_own], columns[is_own])
        return entries

    def _mixed_traces(self, other: "Split", parts: list[Patch], products: list[Floats]) -> Floats:
        """tr(U S_j L R' S_k), for this one's U, and the other's left and right factors. `products` are S_j L."""
        rights = products if other.left is other.right else [part.times(other.right) for part in parts]
        traces = np.empty((len(parts), len(parts)))
        for j, (part, product) in enumerate(zip(parts, products, strict=True)):
            solved = self._beyond(part.support, product, None)
            traces[j] = [np.vdot(solved.take(p.support, axis=0), right) for p, right in zip(parts, rights, strict=True)]
        return traces

    def _tail_traces(self, other: "Split", parts: list[Patch]) -> Floats:
        """tr(U S_j U' S_k), for the two tails. With one factor, the pattern holds all of their entries."""
        plan = self.tail.elimination
        if not (plan.is_block_diagonal and all(isinstance(part.matrix, Diagonal) for part in parts)):
            return self._probed_traces(other, parts)
        diagonals = np.array([padded(part.matrix.values, part.support, len(self.left))[self._run] for part in parts])
        rows, columns = plan.coordinates
        ours = self.tail.on_pattern()
        products = ours * (ours if other is self else other.tail.entries(rows, columns))
        return (diagonals.take(rows, axis=1) * products) @ diagonals.take(columns, axis=1).T

    def _probed_traces(self, other: "Split", parts: list[Patch]) -> Floats:
        """The same from products, where it needs entries outside the pattern.

        A repeated block can be nearly singular, and would then magnify the probes' error. So there the diagonal blocks
        B of the tails are taken exactly, and only the rest is probed, in the coordinates that B sets.
        """
        traces, size = np.zeros((len(parts), len(parts))), len(self.left)
        probes = padded(self.tail.elimination.probes, self.places, size)
        for _, together in groupby(enumerate(parts), lambda entry: entry[1].support.tobytes()):
            members = list(together)
            (_, support, matrix), ours, theirs = members[0][1], None, None
            left = right = probes.take(support, axis=0)
            if isinstance(matrix, Repeated):
                own = support.reshape(-1, len(matrix.matrix))
                ours, theirs = (blocks := self.remainder(own)), blocks if other is self else other.remainder(own)
                left, right = Repeated(np.linalg.inv(ours)) @ left, Repeated(ours) @ right
            left = self._beyond(support, left, ours)
            pulled = [each.times(left) for each in parts]
            for k, part in members:
                product = other._beyond(support, part.matrix @ right, theirs)
                traces[:, k] = [
                    np.vdot(row, product.take(p.support, axis=0)) for p, row in zip(parts, pulled, strict=True)
                ]
            if ours is not None and theirs is not None:
                ks, slopes = [k for k, _ in members], np.array([part.matrix.matrix for _, part in members])
                moments = np.tensordot(ours, theirs, (0, 0))
                traces[np.ix_(ks, ks)] += np.einsum("abcd,jbc,kda->jk", moments, slopes, slopes, optimize=True)
        return traces

    def _beyond(self, support: Integers, values: Floats, blocks: Floats | None) -> Floats:
        """The tail, less any of its `blocks`, times the matrix that has `values` on the support."""
        product = np.zeros((len(self.left), values.shape[1]))
        product[self._run] = self.tail @ padded(values, support, len(self.left))[self._run]
        if blocks is not None:
            product[as_run(support)] -= Repeated(blocks) @ values
        return product


@dataclass(frozen=True, slots=True)
class Difference(Symmetric):
    first: Symmetric
    second: Symmetric

    def __matmul__(self, right: Floats) -> Floats:
        return self.first @ right - self.second @ right

    def columns(self, indices: Integers) -> Floats:
        return self.first.columns(indices) - self.second.columns(indices)

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        return self.first.entries(rows, columns) - self.second.entries(rows, columns)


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
    lower = precision.tocsr()[places][:, places]
    return Split(root, root, SparseInverse.of((lower + sparse.tril(lower, -1).T).tocsr()), places)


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
