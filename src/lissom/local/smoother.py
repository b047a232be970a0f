"""A local polynomial smoother of some rows: its fits, leverages, deleted residuals and robust passes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.kernels import KERNELS
from lissom.local.rows import Rows, unsort
from lissom.local.sites import Estimates, Recipe

_ROBUST_PASSES = 3
_HIGH_LEVERAGE = 0.99
"""Above this the deletion identity loses digits, so the row is really left out."""
_ONLY_TIES = 1e-280
"""Stands in for a bandwidth of 0."""


@dataclass(frozen=True)
class Setting:
    """The degree, the kernel's name, and either a bandwidth or a span."""

    degree: int
    kernel: str
    bandwidth: float | None = None
    span: float | None = None


class Smoother:
    """Arrays with an entry per row are in the sorted order of `rows`. Fitted values are about `rows.level`."""

    def __init__(self, rows: Rows, setting: Setting, robustness: Floats | None = None) -> None:
        self.rows, self.setting, self.robustness = rows, setting, robustness
        self._weight = rows.weight if robustness is None else rows.weight * robustness
        self._sites = rows.sites if robustness is None else rows.merge(self._weight)
        self._recipe = Recipe(KERNELS[setting.kernel], setting.degree)
        self._site_bandwidths = self._bandwidths(rows.points)

    def predict(self, x: Floats, derivative: tuple[int, ...] = (), *, with_variance: bool = False) -> Estimates:
        """The estimates at points in the data's own units and in any order. NaN where there is none."""
        order, targets = self.rows.arrange(x)
        recipe = Recipe(self._recipe.kernel, self.setting.degree, derivative, with_variance)
        fits = self._estimate(targets, self._bandwidths(targets), recipe)
        unit = math.prod(scale**power for scale, power in zip(self.rows.scales, derivative, strict=False))
        value = fits.value / unit if any(derivative) else fits.value + self.rows.level
        variance = unsort(fits.variance / unit**2, order) if with_variance else fits.variance
        return fits._replace(value=unsort(value, order), variance=variance)

    @property
    def fitted(self) -> Floats:
        return self.rows.spread(self._at_sites.value)

    @property
    def leverage(self) -> Floats:
        return self._weight * self.rows.spread(self._at_sites.influence)

    def variance_at_rows(self) -> Floats:
        """The variance of each fitted value, where a row of weight 1 has variance 1."""
        recipe = Recipe(self._recipe.kernel, self.setting.degree, with_variance=True)
        return self.rows.spread(self._estimate(self.rows.points, self._site_bandwidths, recipe).variance)

    def deleted_residuals(self) -> tuple[Floats, float]:
        """The residuals, NaN where the deleted fit does not exist, and the score."""
        residuals, total = self._delete(self._at_sites, 0, self.rows.weight)
        return residuals, total / self.rows.total_weight

    def score(self, importance: Floats) -> float:
        """The sum of the squared deleted residuals, each times its importance, or inf if one does not exist."""
        total, first = 0.0, 0
        for part in self._sites.stream(self.rows.points, self._site_bandwidths, self._recipe):
            total += self._delete(part, first, importance)[1]
            first += len(part.value)
            if total == math.inf:
                break
        return total

    def made_robust(self) -> "Smoother":
        """The smoother after Cleveland's (1979) passes, which weight rows by the bisquare of their residuals."""
        deviations = np.abs(self.rows.y)
        spread = np.median(deviations) or deviations.mean()
        negligible = 1e-9 * spread + 4 * np.spacing(abs(self.rows.level))
        smoother = self
        for _ in range(_ROBUST_PASSES):
            residuals = np.abs(self.rows.y - smoother.fitted)
            if (typical := np.median(residuals)) <= negligible:
                break
            smoother = Smoother(self.rows, self.setting, (1 - np.minimum(residuals / (6 * typical), 1) ** 2) ** 2)
        return smoother

    @cached_property
    def _at_sites(self) -> Estimates:
        return self._estimate(self.rows.points, self._site_bandwidths, self._recipe)

    def _bandwidths(self, targets: Floats) -> Floats:
        if self.setting.span is None:
            one = np.array(self.setting.bandwidth, float)
            return np.ndarray(len(targets), float, one, strides=(0,))  # np.broadcast_to, without its overhead
        rank = max(math.floor(self.setting.span * len(self.rows) + 1e-5), 1)
        return np.maximum(self._sites.neighbour_distance(self.rows.x, targets, rank), _ONLY_TIES)

    def _estimate(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Estimates:
        """A window that holds rows but no weight gets a second try, and keeps its degree of -1."""
        estimates = self._sites.estimate(targets, bandwidths, recipe)
        retries = []
        if self.robustness is not None:  # all its rows may be outliers
            retries.append(1.0)
        if self.setting.span is not None:  # all its rows may be on the edge
            retries.append(1 + 1e-6)
        empty = np.flatnonzero(estimates.degree < 0)
        for widening in retries:
            if len(empty):
                again = self.rows.sites.estimate(targets[empty], bandwidths[empty] * widening, recipe)
                estimates.put(empty, again._replace(degree=np.full_like(again.degree, -1)))
                empty = empty[again.degree < 0]
        return estimates

    def _delete(self, fits: Estimates, first: int, importance: Floats) -> tuple[Floats, float]:
        """The deleted residuals of the rows of consecutive sites from `first` on, and their weighted sum of squares."""
        bounds = self.rows.bounds[first : first + len(fits.value) + 1]
        within = slice(bounds[0], bounds[-1])
        y, weight, prior = self.rows.y[within], self._weight[within], importance[within]
        residuals = np.empty(len(y))
        total, lowered, hard = _deletion_identity(fits, self.setting.degree, bounds, y, weight, prior, residuals)
        if hard:
            starts = bounds[:-1] - bounds[0]
            rows = np.flatnonzero(residuals == np.inf)
            sites = starts.searchsorted(rows, side="right") - 1
            others = weight.copy()
            others[rows] = 0  # a site has at most one such row, and subtracting it would cancel
            own = np.column_stack([np.add.reduceat(part, starts)[sites] for part in (others, others * y)])
            sites += first
            refits = self._sites.estimate_directly(
                self.rows.points[sites], self._site_bandwidths[sites], self._recipe, own
            )
            residuals[rows] = np.where(refits.degree == self.setting.degree, y[rows] - refits.value, np.nan)
            total += float(np.sum(prior[rows] * residuals[rows] ** 2))
        return residuals, math.inf if lowered or math.isnan(total) else total


@kernel
def _deletion_identity(
    fits: Estimates, degree: int, bounds: Integers, y: Floats, weight: Floats, prior: Floats, residuals: Floats
) -> tuple[float, bool, bool]:
    """Write NaN where the degree was lowered and inf where leverage is high, and say whether each of those occurs."""
    total, lowered, hard = 0.0, False, False
    site, one, tied = np.uint64(0), np.uint64(1), len(y) > len(fits.value)
    for row in range(len(y)):
        leverage = weight[row] * fits.influence[site]
        residual = (y[row] - fits.value[site]) / (1 - leverage)
        if fits.degree[site] < degree:
            residual, lowered = np.nan, True
        elif leverage > _HIGH_LEVERAGE:
            residual, hard = np.inf, True
        else:
            total += prior[row] * residual * residual
        residuals[row] = residual
        site += np.uint64(bounds[0] + row + 1 == bounds[site + one]) if tied else one
    return total, lowered, hard
