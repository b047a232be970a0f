"""Sums of a model matrix's rows by bin, where there may be as many bins as rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.matrices import kernels
from lissom.matrices.runs import RunMatrix


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """The weighted sum of the rows in each bin. Those of several shards add up.

    A table for each shard would cost its bins, and not its rows. So rows wait until they outweigh the table.
    """

    shape: tuple[int, int]
    waiting: tuple[tuple[RunMatrix, Integers, Floats], ...]
    summed: Floats | None = None

    @classmethod
    def of(cls, matrix: RunMatrix, bins: Integers, weights: Floats, n_bins: int) -> Self:
        return cls((n_bins, matrix.n_columns), ((matrix.written_out(), bins, weights),))._compacted()

    def __add__(self, other: "BinnedRows") -> "BinnedRows":
        tables = [each.summed for each in (self, other) if each.summed is not None]
        summed = sum(tables[1:], tables[0]) if tables else None
        return BinnedRows(self.shape, self.waiting + other.waiting, summed)._compacted()

    def table(self) -> Floats:
        """Bins by columns, as a new array."""
        out = np.zeros(self.shape) if self.summed is None else self.summed.copy()
        for matrix, bins, weights in self.waiting:
            kernels.add_to_bins(matrix.starts, matrix.values, bins, weights, out)
        return out

    def _compacted(self) -> Self:
        if sum(matrix.values.size for matrix, _, _ in self.waiting) <= self.shape[0] * self.shape[1]:
            return self
        return type(self)(self.shape, (), self.table())


def times_own_bin(matrix: RunMatrix, bins: Integers, table: Floats) -> Floats:
    """Each row's product with its bin's row of `table`."""
    out, matrix = np.empty(len(matrix)), matrix.written_out()
    kernels.times_own_bin(matrix.starts, matrix.values, bins, np.ascontiguousarray(table), out)
    return out
