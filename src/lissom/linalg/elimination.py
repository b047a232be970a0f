"""The order in which a sparse symmetric matrix is factorised, and where the entries of its factor lie."""

import hashlib
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.errors import InputError
from lissom.linalg import sparse_kernels
from lissom.linalg.factors import sign_probes
from lissom.linalg.ordering import minimum_degree, subtrees_together

MOST_FACTOR_ENTRIES = 100_000_000

_SPEED_OF_LAPACK = 5  # how many of its operations take as long as one in a sparse column
_FEWEST_DENSE_COLUMNS = 32
_SLIGHT_FILL = 1.5  # entries of the factor for each of the matrix's, under which no other order would pay
_HOPELESS_FILL = 100
_HOPELESS_DENSITY = 0.05  # no order keeps the factor of so full a matrix sparse
_PROBE_ENTRIES, _FEWEST_PROBES = 64_000, 4

_in_use: WeakValueDictionary[bytes, "Elimination"] = WeakValueDictionary()


class Elimination:
    """All that follows from a matrix's pattern. The first `cut` columns of the factor are sparse, and the rest dense.

    Crossed factors need no search for an order, if the largest comes first: it fills nothing but the block of the
    others, and LAPACK is far quicker there than any sparse method (Bates et al. 2025, MixedModels.jl).
    """

    def __init__(self, matrix: sparse.csr_array, *, is_symmetric: bool = False) -> None:
        size, self.pattern = matrix.shape[0], pattern_of(matrix)
        # Rounding can leave one of two mirrored entries at exactly zero, which SciPy then drops.
        ordered = self.pattern if is_symmetric else self.pattern + self.pattern.T
        self.order = np.arange(size, dtype=np.int32)
        tree = _tree(ordered, min(_HOPELESS_FILL * matrix.nnz, MOST_FACTOR_ENTRIES))
        if tree is None or not _is_good_order(ordered, tree[1]):
            self.order = _sparing_order(ordered)
            ordered = ordered[self.order][:, self.order]
            tree = _tree(ordered, MOST_FACTOR_ENTRIES)
            assert tree is not None
        parents, counts = tree
        self.places = np.empty_like(self.order)
        self.places[self.order] = np.arange(size)
        self.cut = cut = _cheapest_cut(counts)
        self.n_dense, self.widest = size - cut, int(counts[:cut].max(initial=0))
        ends = np.append(0, counts[:cut].cumsum())
        self.starts = np.append(ends, ends[-1] + (self.n_dense + 1) * np.arange(1, self.n_dense))
        self.n_entries = int(ends[-1]) + self.n_dense**2
        if self.n_entries > MOST_FACTOR_ENTRIES:
            raise _too_large(size)
        self.rows = np.empty(ends[-1], np.int32)
        sparse_kernels.list_rows(ordered.indptr, ordered.indices, parents, cut, ends, self.rows)
        continues = (parents[:-1] == np.arange(1, size)) & (counts[:-1] == counts[1:] + 1)
        self.firsts = np.append(np.flatnonzero(~np.append(False, continues)[:cut]), cut)

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Elimination":
        """Matrices with one pattern share one analysis, for as long as any of their factors lives."""
        digest = hashlib.sha1(matrix.indptr, usedforsecurity=False)
        digest.update(matrix.indices)
        return _in_use.get(key := digest.digest()) or _in_use.setdefault(key, cls(matrix.copy()))

    def __len__(self) -> int:
        return len(self.order)

    def locate(self, rows: Integers, columns: Integers) -> Integers:
        """Where the factor holds each of these entries of the matrix, or -1 where it does not."""
        slots = np.empty(len(rows), np.intp)
        sparse_kernels.locate(self.starts, self.rows, self.cut, self.places[rows], self.places[columns], slots)
        return slots

    def lay_out(self, matrix: sparse.csr_array) -> tuple[Integers, Floats]:
        """Where the factor holds one triangle of a symmetric matrix within the pattern, and the entries there."""
        slots, entries = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz)
        stored = matrix.indptr, matrix.indices, matrix.data
        count = sparse_kernels.lay_out(self.starts, self.rows, self.cut, self.places, *stored, slots, entries)
        return slots[:count], entries[:count]

    def dense_part(self, values: Floats) -> Floats:
        """A view of the dense columns, in LAPACK's order. Only the lower triangle counts."""
        return values[len(self.rows) :].reshape(self.n_dense, self.n_dense).T

    @cached_property
    def coordinates(self) -> tuple[Integers, Integers]:
        return coordinates(self.pattern)

    @cached_property
    def slots(self) -> Integers:
        """Of the matrix's own entries."""
        return self.locate(*self.coordinates)

    @cached_property
    def diagonal_slots(self) -> Integers:
        return self.starts[self.places]

    @cached_property
    def components(self) -> Integers:
        """A label for each coordinate. Those with different labels have no path between them."""
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.pattern, directed=False)[1]

    @cached_property
    def is_block_diagonal(self) -> bool:
        """Whether every component is full, so that the inverse has the matrix's own pattern."""
        return bool(np.square(np.bincount(self.components)).sum() == self.pattern.nnz)

    @cached_property
    def probes(self) -> Floats:
        """`sign_probes` for matrices that join no two components, as many as cost little."""
        largest, count = np.bincount(self.components).max(), max(_PROBE_ENTRIES // len(self), _FEWEST_PROBES)
        return sign_probes(self.components.argsort(kind="stable").argsort(), min(largest, count))

    @cached_property
    def probes_are_exact(self) -> bool:
        return bool(not len(self) or np.bincount(self.components).max() <= self.probes.shape[1])


def coordinates(matrix: sparse.csr_array) -> tuple[Integers, Integers]:
    """The row and the column of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def pattern_of(matrix: sparse.csr_array) -> sparse.csr_array:
    """It shares the indices, unless they are not of the one type for which kernels are compiled."""
    indices, indptr = (each.astype(np.int32, copy=False) for each in (matrix.indices, matrix.indptr))
    return sparse.csr_array((np.ones(len(indices), bool), indices, indptr), matrix.shape)


def _tree(pattern: sparse.csr_array, most: int) -> tuple[Integers, Integers] | None:
    parents, counts = np.empty(pattern.shape[0], np.int32), np.empty(pattern.shape[0], np.intp)
    fits = sparse_kernels.count_columns(pattern.indptr, pattern.indices, parents, counts, most)
    return (parents, counts) if fits else None


def _sparing_order(pattern: sparse.csr_array) -> Integers:
    """Minimum degree, with each subtree of the sparse columns then brought together. That changes no fill, and lets
    the columns that work on the same entries find them in the cache."""
    order = minimum_degree(pattern, MOST_FACTOR_ENTRIES)
    if order is None or (tree := _tree(pattern[order][:, order], MOST_FACTOR_ENTRIES)) is None:
        raise _too_large(pattern.shape[0])
    cut = _cheapest_cut(tree[1])
    order[:cut] = order[subtrees_together(tree[0][:cut])]
    return order


def _cheapest_cut(counts: Integers) -> int:
    n_dense = np.arange(len(counts), -1, -1.0)
    costs = _SPEED_OF_LAPACK * np.append(0, np.cumsum(counts**2.0)) + n_dense**3 / 3
    return int(np.where((n_dense >= _FEWEST_DENSE_COLUMNS) | (n_dense == 0), costs, np.inf).argmin())


def _is_good_order(pattern: sparse.csr_array, counts: Integers) -> bool:
    """Whether the sparse columns hardly fill, and their neighbours alone already fill much of the dense block."""
    cut = _cheapest_cut(counts)
    n_own = pattern.indptr[cut]
    if cut == len(counts):
        return bool(counts.sum() <= _SLIGHT_FILL * (n_own + cut) / 2)
    edge = pattern[:cut, cut:]
    if counts[:cut].sum() > _SLIGHT_FILL * (n_own + cut + edge.nnz) / 2:
        return False
    return (edge.T @ edge + pattern[cut:, cut:]).nnz >= _HOPELESS_DENSITY * (len(counts) - cut) ** 2


def _too_large(size: int) -> InputError:
    return InputError(
        f"The {size:,} levels or sparse columns are so interlinked that their factor would have over "
        f"{MOST_FACTOR_ENTRIES:,} entries, which is the limit. Merge or drop levels of the second largest factor."
    )
