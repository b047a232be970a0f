"""The data, sorted once and merged into sites."""

import math

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.line import Line
from lissom.local.sites import Sites


class Rows:
    """Rows in sorted order, with y centred, weights at most 1, and several covariates on a common scale.

    `order` maps them to the given rows. Site s is `points[s]`, and holds rows `bounds[s]` to `bounds[s + 1]`.
    """

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        self.dimension = x.shape[1]
        self._origin = np.median(x, axis=0) if self.dimension > 1 else np.zeros(1)
        self.scales = np.array([trimmed_deviation(column) for column in x.T]) if self.dimension > 1 else np.ones(1)
        self.order, self.x = self.arrange(x)
        y = y[self.order]
        self.level = float(np.sort(sample := y[:: len(y) // 1000 + 1])[len(sample) // 2])
        self.y = y - self.level
        self.weight = weights[self.order] / weights.max() if np.ptp(weights) else np.ones(len(y))
        self.total_weight = float(self.weight.sum())
        self.bounds = np.flatnonzero(np.concatenate([[True], (self.x[1:] != self.x[:-1]).any(axis=1), [True]]))
        self._has_ties = len(self.bounds) <= len(y)
        self.points = self.x[self.bounds[:-1]] if self._has_ties else self.x
        self.sites = self.merge(self.weight)

    def __len__(self) -> int:
        return len(self.y)

    def arrange(self, x: Floats) -> tuple[Integers, Floats]:
        """The order that sorts points, and the points in that order and on the sites' scale."""
        if self.dimension == 1:
            order = x[:, 0].argsort() if (x[1:] < x[:-1]).any() else np.arange(len(x))
            return order, x[:, 0][order].reshape(-1, 1)
        scaled = (x - self._origin) / self.scales
        order = np.lexsort(scaled.T)
        return order, scaled[order]

    def merge(self, weight: Floats) -> Sites:
        """The sites that have positive weight, given a weight for each row."""
        points, response = self.points, weight * self.y
        if self._has_ties:
            weight, response = np.add.reduceat(weight, self.bounds[:-1]), np.add.reduceat(response, self.bounds[:-1])
        if not weight.all():
            kept = weight > 0
            points, weight, response = points[kept], weight[kept], response[kept]
        if self.dimension == 1:
            return Line(points, weight, response)
        from lissom.local.space import Space  # SciPy's k-d tree is slow to import

        return Space(points, weight, response)

    def spread(self, by_site: Floats) -> Floats:
        """Each row's entry of an array that has one for each site."""
        return np.repeat(by_site, np.diff(self.bounds)) if self._has_ties else by_site


def unsort(values: Floats, order: Integers) -> Floats:
    """Undo `values = original[order]`."""
    original = np.empty_like(values)
    original[order] = values
    return original


def trimmed_deviation(column: Floats) -> float:
    """The standard deviation without the outer tenth at each end, or with it if nothing else varies."""
    cut = math.ceil(len(column) / 10)
    for values in (np.sort(column)[cut:-cut], column):
        if len(values) > 1 and np.ptp(values) > 0:
            return float(np.std(values, ddof=1))
    return 1.0
