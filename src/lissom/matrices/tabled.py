"""Dense columns held as B-splines, whose values are then looked up in a table of their coefficients.

A thin plate smooth of one covariate is a cubic spline with a knot at each of up to 2,000 values. So its dense columns
are one run of B-splines, times a table. Products with vectors go through the table, and never form those columns.
Cross-products form a few rows at a time, which stay in the cache.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.matrices import kernels
from lissom.matrices.runs import RUN, RunMatrix, runs_for


class _Table(NamedTuple):
    columns: slice  # the raw ones that it makes
    splines: slice  # its B-splines, which are numbered on from the last raw column
    coefficients: Floats  # (splines, columns)


class Tables:
    """For a matrix of this shape. `pieces` are the widths of its dense pieces, of which some have `coefficients`."""

    def __init__(self, n_runs: int, n_columns: int, pieces: Sequence[int], coefficients: Mapping[int, Floats]) -> None:
        self.entries = np.concatenate([table.ravel() for table in coefficients.values()])
        self.tables: list[_Table] = []
        plan, places, column, spline, entry = [], [], 0, n_columns, 0
        for j, width in enumerate(pieces):
            if j in coefficients:
                table = self.entries[entry : entry + coefficients[j].size].reshape(-1, width)
                self.tables.append(_Table(slice(column, column + width), slice(spline, spline + len(table)), table))
                plan.append((width, entry - width * spline))
                places.append(column)
                spline, entry = spline + len(table), entry + table.size
            else:
                plan += [(min(width - lane, RUN), 0) for lane in range(0, width, RUN)]
                places += range(column, column + width, RUN)
            column += RUN * runs_for(width)
        self.plan, self.places = np.array(plan), np.array(places)
        self.packed_places = np.cumsum(self.plan[:, 0]) - self.plan[:, 0]
        self.n_runs, self.n_dense_runs, self.n_columns = n_runs, column // RUN, spline


@dataclass(frozen=True, slots=True)
class TabledMatrix(RunMatrix):
    """Each of its `tables` has one run of B-splines, in place of the runs of its raw columns."""

    tables: Tables = field(kw_only=True)

    @property
    def n_runs(self) -> int:
        return self.tables.n_runs

    def take(self, rows: slice | Integers | Booleans) -> "TabledMatrix":
        return TabledMatrix(self.starts[rows], self.values[rows], self.n_columns, self.filled, tables=self.tables)

    def times(self, vector: Floats) -> Floats:
        of_splines = (coefficients @ vector[columns] for columns, _, coefficients in self.tables.tables)
        return self._held.times(np.concatenate([vector, *of_splines]))

    def transpose_times(self, vector: Floats) -> Floats:
        sums = self._held.transpose_times(vector)
        out = sums[: self.n_columns].copy()
        for columns, splines, coefficients in self.tables.tables:
            out[columns] += sums[splines] @ coefficients
        return out

    def written_out(self) -> RunMatrix:
        tables, dense = self.tables, self.tables.n_dense_runs
        starts, values = np.empty((len(self), self.n_runs), np.int32), np.zeros((len(self), self.n_runs, RUN))
        starts[:, :dense], starts[:, dense:] = RUN * np.arange(dense), self.starts[:, len(tables.plan) :]
        values[:, dense:] = self.values[:, len(tables.plan) :]
        self._look_up(tables.places, np.ones(len(self)), values.reshape(len(self), RUN * self.n_runs))
        return RunMatrix(starts, values, self.n_columns, self.filled)

    def dense(self) -> Floats:
        return self.written_out().dense()

    @property
    def _held(self) -> RunMatrix:
        return RunMatrix(self.starts, self.values, self.tables.n_columns)

    def _gather(self, factors: Floats) -> Floats:
        self._look_up(self.tables.packed_places, factors, out := np.empty((len(self), len(self.filled))))
        return out

    def _look_up(self, places: Integers, factors: Floats, out: Floats) -> None:
        kernels.look_up(self.starts, self.values, self.tables.plan, places, self.tables.entries, factors, out)
