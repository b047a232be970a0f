"""Dense columns held as B-splines, whose values are then looked up in a table of their coefficients.

A thin plate smooth of one covariate is a cubic spline with a knot at each of up to 2,000 values. So its dense columns
are one run of B-splines, times a table. Products with vectors go through the table, and never form those columns.
Cross-products form a few rows at a time, which stay in the cache.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    """For a matrix of this shape, with these `filled` columns in each dense piece. Some pieces have `coefficients`."""

    def __init__(self, n_runs: int, n_columns: int, filled: Sequence[range], coefficients: Mapping[int, Floats]):
        self.entries = np.concatenate([table.ravel() for table in coefficients.values()])
        self.tables: list[_Table] = []
        plan, places, spline, entry = [], [], n_columns, 0
        for piece, columns in enumerate(filled):
            if piece in coefficients:
                table = self.entries[entry : entry + coefficients[piece].size].reshape(-1, len(columns))
                self.tables.append(
                    _Table(slice(columns.start, columns.stop), slice(spline, spline + len(table)), table)
                )
                plan.append((len(columns), entry - len(columns) * spline))
                places.append(columns.start)
                spline, entry = spline + len(table), entry + table.size
            else:
                plan += [(min(columns.stop - column, RUN), 0) for column in columns[::RUN]]
                places += columns[::RUN]
        self.plan, self.places = np.array(plan), np.array(places)
        self.packed_places = np.cumsum(self.plan[:, 0]) - self.plan[:, 0]
        self.n_runs, self.n_dense_runs, self.n_columns = n_runs, runs_for(filled[-1].stop), spline


@dataclass(frozen=True, slots=True)
class TabledMatrix(RunMatrix):
    """Each of its `tables` has one run of B-splines, in place of the runs of its raw columns."""

    tables: Tables = field(kw_only=True)

    @property
    def n_runs(self) -> int:
        return self.tables.n_runs

    def take(self, rows: slice | Integers | Booleans) -> "TabledMatrix":
        return replace(self, starts=self.starts[rows], values=self.values[rows])

    def times(self, vector: Floats) -> Floats:
        of_splines = (coefficients @ vector[columns] for columns, _, coefficients in self.tables.tables)
        return RunMatrix.times(self, np.concatenate([self._folded(vector), *of_splines]))

    def transpose_times(self, vector: Floats) -> Floats:
        sums = np.zeros(self.tables.n_columns)  # among so many B-splines, the runs of successive rows seldom overlap
        kernels.transpose_times(self.starts, self.values, vector, sums.reshape(-1, 1))
        out = sums[: self.n_columns].copy()
        for columns, splines, coefficients in self.tables.tables:
            out[columns] += sums[splines] @ coefficients
        out[self.repeats] = out[0]
        return out

    def written_out(self) -> RunMatrix:
        tables, dense = self.tables, self.tables.n_dense_runs
        starts, values = np.empty((len(self), self.n_runs), np.int32), np.zeros((len(self), self.n_runs, RUN))
        starts[:, :dense], starts[:, dense:] = RUN * np.arange(dense), self.starts[:, len(tables.plan) :]
        values[:, dense:] = self.values[:, len(tables.plan) :]
        self._look_up(tables.places, np.ones(len(self)), entries := values.reshape(len(self), RUN * self.n_runs))
        entries[:, self.repeats] = 1
        return RunMatrix(starts, values, self.n_columns, self.filled, self.repeats)

    def dense(self) -> Floats:
        return self.written_out().dense()

    def _gather(self, factors: Floats) -> Floats:
        self._look_up(self.tables.packed_places, factors, out := np.empty((len(self), len(self.filled))))
        return out

    def _look_up(self, places: Integers, factors: Floats, out: Floats) -> None:
        kernels.look_up(self.starts, self.values, self.tables.plan, places, self.tables.entries, factors, out)
