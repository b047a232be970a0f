"""Small accounts of a column that add up, so that they depend neither on row order nor on partitioning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import comb
from operator import is_
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases.low_rank import MOST_KNOTS
from lissom.data import Factor, Order, merge_levels
from lissom.data.hashes import row_hashes
from lissom.data.levels import match_levels, without_ties
from lissom.sorting import sort
from lissom.ties import are_tied, merge_ties, ties_are_rare

_MOST_VALUES = 2**20
_MOST_POINTS = 2**16
_MOST_IN_SKETCH = 2**12
_SKETCH_MARGIN = 0.9  # over four standard errors of the count that a sketch estimates


@dataclass(frozen=True, eq=False)
class Moments:
    """`sums[j]` is the sum of (x - mean)^j."""

    mean: float
    sums: Floats
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats, order: int = 2) -> Self:
        mean = float(values.sum()) / len(values)
        deviations = power = values - mean
        sums = [len(values), 0.0]
        for j in range(2, order + 1):
            sums.append(power.dot(deviations))
            power = power * deviations if j < order else power
        return cls(mean, np.array(sums), float(values.min()), float(values.max()))

    @property
    def sd(self) -> float:
        return float(self.sums[2] / self.sums[0]) ** 0.5 if not are_tied(self.low, self.high) else 0.0

    def __add__(self, other: "Moments") -> "Moments":
        mean = self.mean + (other.mean - self.mean) * other.sums[0] / (self.sums[0] + other.sums[0])
        return Moments(
            mean, self._about(mean) + other._about(mean), min(self.low, other.low), max(self.high, other.high)
        )

    def _about(self, centre: float) -> Floats:
        shift, orders = self.mean - centre, range(len(self.sums))
        return np.array([sum(comb(j, i) * self.sums[i] * shift ** (j - i) for i in range(j + 1)) for j in orders])


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """The rows at each declared level of a factor."""

    counts: dict[str, int]
    order: Order

    @classmethod
    def of(cls, factor: Factor) -> Self:
        counts = np.bincount(factor.codes, minlength=len(factor.levels)).tolist()
        return cls(dict(zip(factor.levels, counts, strict=True)), factor.order)

    @property
    def used(self) -> dict[str, int]:
        """The levels that have rows. Numbers that differ only by rounding are one level."""
        used = {level: count for level, count in self.counts.items() if count}
        if self.order == "text" or len(levels := without_ties(list(used))) == len(used):
            return used
        counts = np.bincount(match_levels(list(used), levels), list(used.values()))
        return dict(zip(levels, counts.astype(int).tolist(), strict=True))

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        levels = merge_levels(tuple(self.counts), tuple(other.counts), self.order)
        return LevelCounts(
            {level: self.counts.get(level, 0) + other.counts.get(level, 0) for level in levels}, self.order
        )


@dataclass(frozen=True, eq=False)
class Distinct:
    """The distinct points of some covariates, sorted.

    Past 2^20 values (2^16 points in several dimensions) it keeps the first, the last, and those whose hash starts with
    `thinning` zero bits: the fewest that bring it under the limit.
    """

    points: Floats  # (points, covariates)
    counts: Integers | None  # rows at each point, while all of them can be knots
    thinning: int
    most: int

    @classmethod
    def of(cls, covariates: list[Floats], thinning: int = 0, is_sketch: bool = False) -> "Distinct":
        """From `thinning` upwards. A sketch has a far lower limit."""
        most = min(_limit(len(covariates)), _MOST_IN_SKETCH) if is_sketch else _limit(len(covariates))
        points = covariates[0][:, None] if len(covariates) == 1 else np.column_stack(covariates)
        # Hashing is cheaper than sorting. A guess that has to be raised was not too high, and only ties make it so.
        guess = (len(points) // most).bit_length() - 2
        if guess > thinning + 2 and (guessed := cls._of_points(points, guess, most)).thinning > guess:
            return guessed
        return cls._of_points(points, thinning, most)

    def without_ties(self) -> "Distinct":
        """With one point for those that differ only by rounding. Only the total of all parts can show which do."""
        columns = [self.points[:, j] for j in range(self.points.shape[1])]
        if len(columns) == 1 and ties_are_rare(columns[0]):
            return self  # so few would not move a knot
        merged = [merge_ties(column, column if len(columns) == 1 else None) for column in columns]
        if all(map(is_, merged, columns)):
            return self
        order = _sort_order(points := np.column_stack(merged))
        counts = None if self.counts is None else self.counts[order]
        return self._of_sorted(points[order], counts, self.thinning, self.most, counted=counts is not None)

    @property
    def safe_thinning(self) -> int:
        """From a sketch, a level at which the points are all but sure to be still over the full limit."""
        fewest = _SKETCH_MARGIN * len(self.points) * 2**self.thinning
        return max(int(fewest / _limit(self.points.shape[1])).bit_length() - 1, 0)

    def __add__(self, other: "Distinct") -> "Distinct":
        if self.counts is not None and other.counts is not None:
            points, counts = np.concatenate([self.points, other.points]), np.concatenate([self.counts, other.counts])
            order = _sort_order(points)
            return self._of_sorted(points[order], counts[order], 0, self.most, counted=True)
        # The ends of the parts were kept whatever their hash, but only the ends of the whole may be.
        thinning = max(self.thinning, other.thinning)
        pieces = [_thin(_sorted(np.concatenate([self.points[[0, -1]], other.points[[0, -1]]])), thinning)]
        pieces += [(d.points if d.thinning == thinning else _thin(d.points, thinning))[1:-1] for d in (self, other)]
        points = _sorted(np.concatenate(pieces), partial(np.sort, kind="stable"))  # it merges sorted runs in one pass
        return self._of_sorted(points, None, thinning, self.most, counted=False)

    @classmethod
    def _of_points(cls, points: Floats, thinning: int, most: int) -> "Distinct":
        if thinning:
            first = points[:, 0]
            points = points.compress(_is_sampled(points, thinning) | (first == first.min()) | (first == first.max()), 0)
        return cls._of_sorted(_thin(_sorted(points), thinning), None, thinning, most, counted=not thinning)

    @staticmethod
    def _of_sorted(points: Floats, counts: Integers | None, thinning: int, most: int, counted: bool) -> "Distinct":
        new = np.ones(len(points), bool)
        new[1:] = points[1:, 0] != points[:-1, 0] if points.shape[1] == 1 else (points[1:] != points[:-1]).any(axis=1)
        size = np.count_nonzero(new)
        if counted and size <= min(MOST_KNOTS, most):
            counts = np.ones(len(points), np.intp) if counts is None else counts
            counts = np.add.reduceat(counts, np.flatnonzero(new)) if size < len(points) else counts
        else:
            counts = None
        if size < len(points):
            points = points.compress(new, axis=0)
        while len(points) > most:
            thinning += 1
            points = _thin(points, thinning)
        return Distinct(points, counts, thinning, most)


def _limit(n_covariates: int) -> int:
    return _MOST_VALUES if n_covariates == 1 else _MOST_POINTS


def _sorted(points: Floats, sorter: Callable[[Floats], Floats] = sort) -> Floats:
    return sorter(points[:, 0])[:, None] if points.shape[1] == 1 else points[_sort_order(points)]


def _sort_order(points: Floats) -> Integers:
    order = np.argsort(points[:, 0])
    return order if np.diff(points[order, 0]).all() else np.lexsort(points.T[::-1])


def _thin(points: Floats, thinning: int) -> Floats:
    """The first point, the last, and those that are sampled."""
    if not thinning:
        return points
    kept = _is_sampled(points, thinning)
    kept[[0, -1]] = True
    return points.compress(kept, axis=0)


def _is_sampled(points: Floats, thinning: int) -> Booleans:
    """Whether each point's hash starts with `thinning` zero bits."""
    return row_hashes([points], len(points)) < np.uint64(1 << (64 - thinning))
