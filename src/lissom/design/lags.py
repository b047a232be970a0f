"""What is learned of a variable that is a matrix. Its columns are called lags, whatever they stand for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.data.columns import unequal_lengths

_ROUNDING = 1e-12  # of a row's sum, as a share of the sizes of its entries


@dataclass(frozen=True)
class Lags:
    count: int
    mean: float  # of all entries
    has_constant_sum: bool  # then a smooth that it multiplies can mimic the intercept
    index: tuple[float, ...] | None  # the row, if all rows are the same, as for the lags or wavelengths themselves


@dataclass(frozen=True, eq=False)
class LagRanges:
    """The least and the greatest value of each column, and last of the rows' sums. Those of parts add up."""

    name: str
    lows: Floats
    highs: Floats
    total: float
    n_entries: int

    @classmethod
    def of(cls, name: str, matrix: Floats) -> Self:
        sums = matrix.sum(axis=1)
        lows, highs = np.append(matrix.min(axis=0), sums.min()), np.append(matrix.max(axis=0), sums.max())
        return cls(name, lows, highs, float(sums.sum()), matrix.size)

    def __add__(self, other: "LagRanges") -> "LagRanges":
        if len(self.lows) != len(other.lows):
            raise unequal_lengths(self.name, len(self.lows) - 1, len(other.lows) - 1)
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return LagRanges(self.name, lows, highs, self.total + other.total, self.n_entries + other.n_entries)

    @property
    def lags(self) -> Lags:
        widths, size = self.highs - self.lows, np.maximum(-self.lows, self.highs)[:-1].sum()
        index = None if widths[:-1].any() else tuple(self.lows[:-1].tolist())
        return Lags(len(widths) - 1, self.total / self.n_entries, bool(widths[-1] <= _ROUNDING * size), index)
