"""The one storage form of a model matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.matrices import kernels

RUN = 4
_FEWEST_RUNS_FOR_BLAS = 4
_ENTRIES_IN_CACHE = 50_000


def runs_for(entries: int) -> int:
    return -(-entries // RUN)


@dataclass(frozen=True, slots=True)
class RunMatrix:
    """Rows made of runs: four adjacent entries each, that start at any column and add up where they overlap.

    A cubic spline or a factor takes one run, however many columns it has. The first `n_dense` runs fill the first
    columns in every row, so BLAS can multiply them. No run may reach past `n_columns`.
    """

    starts: Integers  # (rows, runs)
    values: Floats  # (rows, runs, 4)
    n_columns: int
    n_dense: int = 0

    @classmethod
    def empty(cls, n_rows: int, n_runs: int, n_columns: int, n_dense: int = 0) -> Self:
        return cls(np.empty((n_rows, n_runs), np.int32), np.empty((n_rows, n_runs, RUN)), n_columns, n_dense)

    def __len__(self) -> int:
        return len(self.starts)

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
        return RunMatrix(self.starts[rows], self.values[rows], self.n_columns, self.n_dense)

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

    def cross(self, weights: Floats, other: "RunMatrix") -> Floats:
        """X' diag(weights) Z. Weights may be negative."""
        out = np.zeros((self.n_columns, other.n_columns))
        left, right, first, own = self._share_out(other)
        kernels.cross(self.starts, self.values, other.starts, other.values, first, own, weights, out)
        if other is self:
            out = out + out.T
        for tile in _tiles(left):
            if other is self and weights[tile].min() >= 0:
                scaled = left[tile] * np.sqrt(weights[tile])[:, None]
                product = scaled.T @ scaled  # BLAS halves the work when it sees one matrix twice
            else:
                product = left[tile].T @ (right[tile] * weights[tile, None])
            out[: left.shape[1], : right.shape[1]] += product
        return out

    def quadratic(self, matrix: Floats, other: "RunMatrix") -> Floats:
        """The diagonal of X matrix Z'. If Z is X, the matrix must be symmetric."""
        out = np.empty(len(self))
        left, right, first, own = self._share_out(other)
        matrix = np.ascontiguousarray(matrix)
        kernels.quadratic(self.starts, self.values, other.starts, other.values, first, own, matrix, out)
        if other is self:
            out *= 2
        for tile in _tiles(left):
            out[tile] += np.einsum("ij,ij->i", left[tile] @ matrix[: left.shape[1], : right.shape[1]], right[tile])
        return out

    def dense(self) -> Floats:
        out = np.zeros((len(self), self.n_columns))
        rows = np.arange(len(self))[:, None]
        for run in range(self.starts.shape[1]):
            out[rows, self.starts[:, run, None] + np.arange(RUN)] += self.values[:, run]
        return out

    def _share_out(self, other: "RunMatrix") -> tuple[Floats, Floats, Integers, float]:
        """The dense parts that go to BLAS, and the pairs of runs left for a kernel: only half of them if Z is X."""
        runs = self.starts.shape[1]
        first = np.arange(runs) if other is self else np.zeros(runs, np.intp)
        own = 0.5 if other is self else 1.0
        if min(self.n_dense, other.n_dense) < _FEWEST_RUNS_FOR_BLAS:
            return self.values[:0], self.values[:0], first, own
        first[: self.n_dense] = other.n_dense
        left, right = (m.values[:, : m.n_dense].reshape(len(m), RUN * m.n_dense) for m in (self, other))
        return left, right, first, own


def _tiles(dense: Floats) -> list[slice]:
    """Slices of rows whose temporary copies stay in the cache."""
    step = max(_ENTRIES_IN_CACHE // dense.shape[1], 500)
    return [slice(first, first + step) for first in range(0, len(dense), step)]
