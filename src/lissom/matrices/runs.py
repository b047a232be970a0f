"""The one storage form of a model matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.matrices import kernels
from lissom.matrices.triangles import add_upper_gram, multiply_by_upper

RUN = 4
FEWEST_COLUMNS_FOR_BLAS = 16
_NO_COLUMNS = np.empty(0, np.intp)
_ENTRIES_IN_CACHE = 50_000


def runs_for(entries: int) -> int:
    return -(-entries // RUN)


class _Work(NamedTuple):
    """How a product of X and Z is shared out. BLAS takes the filled columns, and a kernel the other pairs of runs."""

    first: Integers  # for each run of X, the first of Z that the kernel pairs it with: half of them, if Z is X
    own: float  # the weight of a run's product with itself
    for_kernel: bool
    for_blas: bool


@dataclass(frozen=True, slots=True)
class RunMatrix:
    """Rows made of runs: four adjacent entries each, that start at any column and add up where they overlap.

    A cubic spline or a factor takes one run, however many columns it has. The first runs may fill the first
    columns in every row, so that BLAS can multiply them. No run may reach past `n_columns`.
    """

    starts: Integers  # (rows, runs)
    values: Floats  # (rows, runs, 4)
    n_columns: int
    filled: Integers = field(default_factory=lambda: _NO_COLUMNS)  # those first columns, less padding and repeats
    repeats: Integers = field(default_factory=lambda: _NO_COLUMNS)  # those that are 1 in every row, as column 0 is

    @classmethod
    def empty(cls, n_rows: int, n_runs: int, n_columns: int, *dense: Integers) -> Self:
        """`dense` are its `filled` columns and its `repeats`."""
        return cls(np.empty((n_rows, n_runs), np.int32), np.empty((n_rows, n_runs, RUN)), n_columns, *dense)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def n_runs(self) -> int:
        """In each row, when it is written out."""
        return self.starts.shape[1]

    def write(self, run: int, start: Integers | int, entries: list[Floats | float]) -> None:
        """Fill runs from `run` on with adjacent entries, the first of them in column `start`."""
        for offset in range(runs_for(len(entries))):
            own, column = entries[RUN * offset : RUN * (offset + 1)], RUN * offset
            # The kernel writes what all rows share, in one sweep. The rest is written over that.
            lead = own[0] if isinstance(own[0], float) else 0.0
            if isinstance(start, int):
                kernels.clear_run(self.starts, self.values, run + offset, column + start, lead)
            else:
                kernels.clear_run(self.starts, self.values, run + offset, column, lead)
                self.starts[:, run + offset] += start
            for lane, entry in enumerate(own):
                if lane or entry is not lead:
                    self.values[:, run + offset, lane] = entry

    def take(self, rows: slice | Integers | Booleans) -> "RunMatrix":
        return RunMatrix(self.starts[rows], self.values[rows], self.n_columns, self.filled, self.repeats)

    def times(self, vector: Floats) -> Floats:
        out = np.empty(len(self))
        kernels.times(self.starts, self.values, np.ascontiguousarray(vector), out)
        return out

    def transpose_times(self, vector: Floats) -> Floats:
        by_start = np.zeros((self.n_columns, RUN))
        kernels.transpose_times(self.starts, self.values, vector, by_start)
        out = by_start[:, 0].copy()
        for lane in range(1, RUN):
            out[lane:] += by_start[:-lane, lane]
        return out

    def written_out(self) -> "RunMatrix":
        """With the entries themselves in its runs, as kernels need them."""
        return self

    def cross(self, weights: Floats, other: "RunMatrix") -> Floats:
        """X' diag(weights) Z. Weights may be negative."""
        out, work = np.zeros((self.n_columns, other.n_columns)), self._share_out(other)
        dense = np.zeros((len(self.filled), len(other.filled)))
        for tile, x, z in self._tiles(other, work):
            if work.for_kernel:
                kernels.cross(x.starts, x.values, z.starts, z.values, work.first, work.own, weights[tile], out)
            if work.for_blas:
                x._add_cross(weights[tile], z, dense)
        if other is self:
            out = out + out.T
        if work.for_blas:
            out[np.ix_(self.filled, other.filled)] += np.triu(dense) + np.triu(dense, 1).T if other is self else dense
            out[self.repeats] = out[0]
            out[:, other.repeats] = out[:, :1]
        return out

    def quadratic(self, matrix: Floats, other: "RunMatrix") -> Floats:
        """The diagonal of X matrix Z'. If Z is X, the matrix must be symmetric."""
        out, matrix, work = np.zeros(len(self)), np.ascontiguousarray(matrix), self._share_out(other)
        if work.for_blas:
            matrix = other._folded(self._folded(matrix).T).T.copy()
            dense = matrix[np.ix_(self.filled, other.filled)]
            if other is self:
                dense = np.triu(dense) + np.triu(dense, 1)  # a triangle halves the work
        for tile, x, z in self._tiles(other, work):
            if work.for_kernel:
                kernels.quadratic(x.starts, x.values, z.starts, z.values, work.first, work.own, matrix, out[tile])
                if other is self:
                    out[tile] *= 2
            if work.for_blas:
                out[tile] += x._quadratic_dense(dense, z)
        return out

    def blocks(self) -> Integers:
        """Which block of columns each row fills, in a matrix whose rows each fill one."""
        return self.starts[:, 0] // (RUN * self.starts.shape[1])

    def lanes(self) -> tuple[Integers, Floats]:
        """Each row's columns and entries, less those that are padding in every row."""
        values = self.values.reshape(-1, RUN * self.values.shape[1])
        used = np.flatnonzero(values.any(axis=0)).astype(np.int32)
        return self.starts[:, used // RUN] + used % RUN, values[:, used]

    def dense(self) -> Floats:
        out = np.zeros((len(self), self.n_columns))
        rows = np.arange(len(self))[:, None]
        for run in range(self.starts.shape[1]):
            out[rows, self.starts[:, run, None] + np.arange(RUN)] += self.values[:, run]
        return out

    def _share_out(self, other: "RunMatrix") -> _Work:
        first = np.arange(self.n_runs) if other is self else np.zeros(self.n_runs, np.intp)
        own = 0.5 if other is self else 1.0
        if min(len(self.filled), len(other.filled)) < FEWEST_COLUMNS_FOR_BLAS:
            return _Work(first, own, for_kernel=True, for_blas=False)
        first[: runs_for(self.filled[-1] + 1)] = runs_for(other.filled[-1] + 1)
        return _Work(first, own, for_kernel=first[-1] < other.n_runs, for_blas=True)

    def _tiles(self, other: "RunMatrix", work: _Work) -> Iterator[tuple[slice, "RunMatrix", "RunMatrix"]]:
        """The rows of both, so few at a time that wide dense ones stay in the cache."""
        if (width := max(len(self.filled), len(other.filled))) < FEWEST_COLUMNS_FOR_BLAS:
            yield slice(None), self, other
            return

        def rows(matrix: RunMatrix, tile: slice) -> RunMatrix:
            return matrix.take(tile).written_out() if work.for_kernel else matrix.take(tile)

        step = max(_ENTRIES_IN_CACHE // width, 250)
        for tile in (slice(start, start + step) for start in range(0, len(self), step)):
            yield tile, (left := rows(self, tile)), left if other is self else rows(other, tile)

    def _folded(self, rows: Floats) -> Floats:
        """With the rows of the `repeats` added to that of column 0, so that products can leave them out."""
        folded = rows.copy()
        folded[0] += rows[self.repeats].sum(axis=0)
        folded[self.repeats] = 0
        return folded

    def _add_cross(self, weights: Floats, other: "RunMatrix", out: Floats) -> None:
        """Of the filled columns. If Z is X, only the upper triangle is sure to be added."""
        if other is self and weights.min() >= 0:
            add_upper_gram(self._gather(np.sqrt(weights)), out)
        else:
            out += self._gather(np.ones(len(self))).T @ other._gather(weights)

    def _quadratic_dense(self, matrix: Floats, other: "RunMatrix") -> Floats:
        """Of the filled columns. If Z is X, the matrix is upper triangular."""
        left = self._gather(ones := np.ones(len(self)))
        if other is not self:
            return np.vecdot(left @ matrix, other._gather(ones))
        multiply_by_upper(product := left.copy(), matrix)
        return np.vecdot(product, left)

    def _gather(self, factors: Floats) -> Floats:
        """The filled columns, with each row times its factor."""
        out = np.empty((len(self), len(self.filled)))
        kernels.gather(self.values.reshape(len(self), -1), self.filled, factors, out)
        return out
