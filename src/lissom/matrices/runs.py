"""The one storage form of a model matrix."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.matrices import kernels

RUN = 4
_FEWEST_COLUMNS_FOR_BLAS = 16
_PANEL = 64
_NO_COLUMNS = np.empty(0, np.intp)
_ENTRIES_IN_CACHE = 50_000


def runs_for(entries: int) -> int:
    return -(-entries // RUN)


@dataclass(frozen=True, slots=True)
class RunMatrix:
    """Rows made of runs: four adjacent entries each, that start at any column and add up where they overlap.

    A cubic spline or a factor takes one run, however many columns it has. The first runs may fill the first
    columns in every row, so that BLAS can multiply them. No run may reach past `n_columns`.
    """

    starts: Integers  # (rows, runs)
    values: Floats  # (rows, runs, 4)
    n_columns: int
    filled: Integers = field(default_factory=lambda: _NO_COLUMNS)  # those first columns, less their padding

    @classmethod
    def empty(cls, n_rows: int, n_runs: int, n_columns: int, filled: Integers = _NO_COLUMNS) -> Self:
        return cls(np.empty((n_rows, n_runs), np.int32), np.empty((n_rows, n_runs, RUN)), n_columns, filled)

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
        return RunMatrix(self.starts[rows], self.values[rows], self.n_columns, self.filled)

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
        tiles, first, own = self._share_out(other)
        kernels.cross(self.starts, self.values, other.starts, other.values, first, own, weights, out)
        if other is self:
            out = out + out.T
        if tiles:
            out[np.ix_(self.filled, other.filled)] += sum(self._cross_tile(weights[t], other, t) for t in tiles)
        return out

    def quadratic(self, matrix: Floats, other: "RunMatrix") -> Floats:
        """The diagonal of X matrix Z'. If Z is X, the matrix must be symmetric."""
        out = np.empty(len(self))
        tiles, first, own = self._share_out(other)
        matrix = np.ascontiguousarray(matrix)
        kernels.quadratic(self.starts, self.values, other.starts, other.values, first, own, matrix, out)
        if other is self:
            out *= 2
        if tiles:
            matrix = matrix[np.ix_(self.filled, other.filled)]
            if other is self:
                matrix = np.triu(matrix) + np.triu(matrix, 1)  # so that each panel can skip the rows under it
        for tile in tiles:
            left = self._gather(tile)
            right = left if other is self else other._gather(tile)
            for panel in (slice(j, j + _PANEL) for j in range(0, matrix.shape[1], _PANEL)):
                above = slice(panel.stop if other is self else None)
                out[tile] += np.einsum("ij,ij->i", left[:, above] @ matrix[above, panel], right[:, panel])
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

    def _share_out(self, other: "RunMatrix") -> tuple[list[slice], Integers, float]:
        """Tiles of rows for BLAS, which stay in cache, and the pairs of runs left for a kernel: half, if Z is X."""
        runs = self.starts.shape[1]
        first = np.arange(runs) if other is self else np.zeros(runs, np.intp)
        own = 0.5 if other is self else 1.0
        if min(len(self.filled), len(other.filled)) < _FEWEST_COLUMNS_FOR_BLAS:
            return [], first, own
        first[: runs_for(self.filled[-1] + 1)] = runs_for(other.filled[-1] + 1)
        step = max(_ENTRIES_IN_CACHE // len(self.filled), 500)
        return [slice(start, start + step) for start in range(0, len(self), step)], first, own

    def _cross_tile(self, weights: Floats, other: "RunMatrix", tile: slice) -> Floats:
        if other is self and weights.min() >= 0:
            scaled = self._gather(tile, np.sqrt(weights))
            return scaled.T @ scaled  # BLAS halves the work when it sees one matrix twice
        return self._gather(tile).T @ other._gather(tile, weights)

    def _gather(self, tile: slice, factors: Floats | None = None) -> Floats:
        values = self.values[tile].reshape(-1, RUN * self.values.shape[1])
        out = np.empty((len(values), len(self.filled)))
        kernels.gather(values, self.filled, np.ones(len(values)) if factors is None else factors, out)
        return out
