"""The data, sorted once and merged into sites."""

import copy
import math
from typing import Any, Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.local.groups import Cells, find_cells
from lissom.local.likelihoods import LeastSquares, Likelihood
from lissom.local.line.sites import Line
from lissom.local.sample import Sample
from lissom.local.sites import Sites
from lissom.local.space.sites import Space
from lissom.sorting import argsort, sort
from lissom.ties import merge_ties


class Rows:
    """Rows in sorted order, with weights at most 1, and several covariates on a common scale.

    `order` maps them to the given rows. Site s is `points[s]`, and holds rows `bounds[s]` to `bounds[s + 1]`.
    """

    def __init__(self, sample: Sample, family: str = "gaussian") -> None:
        self.sample, self.dimension = sample, sample.x.shape[1]
        x, weights = sample.x, sample.weights
        self.scales: Floats
        if self.dimension == 1:
            self._origin, self.scales = np.zeros(1), np.ones(1)
            self.order, self.x = self.arrange(x)
            column = self.x[:, 0]
            self.x = merge_ties(column, column[np.append(True, column[1:] != column[:-1])]).reshape(-1, 1)
        else:
            x = np.column_stack([merge_ties(column) for column in x.T])
            self._origin, self.scales = np.median(x, axis=0), np.array([trimmed_deviation(column) for column in x.T])
            self.order, self.x = self.arrange(x)
        self.weight_unit = float(weights.max())
        self.weight = weights[self.order] / self.weight_unit if weights.min() < self.weight_unit else np.ones(len(x))
        self.total_weight = float(self.weight.sum())
        y = sample.y[self.order]
        self.response = LeastSquares(y) if family == "gaussian" else Likelihood(family, y, self.weight)
        self.groups, self.gap = None if sample.groups is None else sample.groups[self.order], sample.gap
        self.bounds = np.flatnonzero(np.concatenate([[True], (self.x[1:] != self.x[:-1]).any(axis=1), [True]]))
        self._has_ties = len(self.bounds) <= len(y)
        self._place_sites()

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def are_independent(self) -> bool:
        return self.groups is None and not self.gap

    @cached_property
    def site_of_row(self) -> Integers:
        return np.repeat(np.arange(len(self.points)), np.diff(self.bounds))

    @cached_property
    def cells(self) -> Cells:
        return self.find_cells(self.weight)

    def find_cells(self, weight: Floats) -> Cells:
        assert self.groups is not None
        return find_cells(self.groups, self.site_of_row, self.points[:, 0], weight, self.response.fitted_y)

    def average(self, losses: Floats, counted: Booleans | bool = True) -> float:
        """Over the `counted` rows, by weight. It is inf if any row's loss is NaN."""
        weight = self.weight * counted
        mean = float(np.sum(weight * losses) / weight.sum())
        return math.inf if math.isnan(mean) else mean

    def with_response(self, y: Floats) -> Self:
        """A twin whose sites hold this response, on the scale of `response.fitted_y`."""
        twin = copy.copy(self)
        twin.sites = self.merge(self.weight, y)
        return twin

    def in_units(self, scales: Floats) -> Self:
        """The same rows in the same order, with each of several covariates divided by its own scale."""
        if np.array_equal(scales, self.scales):
            return self
        twin = copy.copy(self)
        twin.scales, twin.x = scales, self.x * (self.scales / scales)
        twin._place_sites()
        return twin

    def arrange(self, x: Floats) -> tuple[Integers, Floats]:
        """The order that sorts points, and the points in that order and on the sites' scale."""
        if self.dimension == 1:
            order = argsort(x[:, 0]) if (x[1:] < x[:-1]).any() else np.arange(len(x))
            return order, x[:, 0][order].reshape(-1, 1)
        scaled = (x - self._origin) / self.scales
        order = np.lexsort(scaled.T)
        return order, scaled[order]

    def merge(self, weight: Floats, y: Floats | None = None) -> Sites:
        """The sites, given a weight for each row, and perhaps another response."""
        response = self.add_up(weight * (self.response.fitted_y if y is None else y))
        return (Line if self.dimension == 1 else Space)(self.points, self.add_up(weight), response, self._grain)

    def add_up(self, by_row: Floats) -> Floats:
        return np.add.reduceat(by_row, self.bounds[:-1]) if self._has_ties else by_row

    def spread(self, by_site: Floats | Integers) -> Any:
        """Each row's entry of an array that has one for each site."""
        return np.repeat(by_site, np.diff(self.bounds)) if self._has_ties else by_site

    def _place_sites(self) -> None:
        self.points = self.x[self.bounds[:-1]] if self._has_ties else self.x
        typical = np.abs(self._origin / self.scales).max() if self.dimension > 1 else self.x[len(self) // 2, 0]
        self._grain = 4 * math.ulp(typical)
        self.sites = self.merge(self.weight)


def unsort(values: Floats, order: Integers) -> Floats:
    """Undo `values = original[order]`."""
    original = np.empty_like(values)
    original[order] = values
    return original


def trimmed_deviation(column: Floats) -> float:
    """The standard deviation without the outer tenth at each end, or with it if nothing else varies."""
    cut = math.ceil(len(column) / 10)
    for values in (sort(column)[cut:-cut], column):
        if len(values) > 1 and np.ptp(values) > 0:
            return float(np.std(values, ddof=1))
    return 1.0
