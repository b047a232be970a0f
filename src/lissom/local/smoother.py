"""A local polynomial smoother of some rows: its fits and leverages."""

import math
from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.local.kernels import KERNELS
from lissom.local.likelihoods import Likelihood, RowTerms
from lissom.local.queries import GAUSSIAN, Estimates, Recipe, Targets
from lissom.local.rows import Rows
from lissom.local.sites import Sites

_ONLY_TIES = 1e-280
"""Stands in for a bandwidth of 0."""
_PAST_THE_EDGE = 1 + 1e-4


@dataclass(frozen=True)
class Setting:
    """The degree, the kernel's name, and either a span or a bandwidth, which may have an entry for each covariate."""

    degree: int
    kernel: str
    bandwidth: float | tuple[float, ...] | None = None
    span: float | None = None


class Smoother:
    """Arrays with an entry per row are in the sorted order of `rows`. Points are sorted, and on the sites' scale.

    Fits are on the scale of `rows.response`, whose `mean` turns them into values of y.
    """

    def __init__(self, rows: Rows, setting: Setting, robustness: Floats | None = None) -> None:
        self._bandwidth = setting.bandwidth
        if isinstance(setting.bandwidth, tuple) and rows.dimension > 1:
            rows, self._bandwidth = rows.in_units(np.array(setting.bandwidth)), 1.0
        self.rows, self.setting, self.robustness = rows, setting, robustness
        self.weight = rows.weight if robustness is None else rows.weight * robustness
        self.sites = rows.sites if robustness is None else rows.merge(self.weight)
        self.recipe = Recipe(KERNELS[setting.kernel], setting.degree, rows.response.loss)

    def reweighted(self, robustness: Floats | None) -> "Smoother":
        """In the same windows."""
        twin = Smoother(self.rows, self.setting, robustness)
        twin.site_targets = self.site_targets
        return twin

    @cached_property
    def site_targets(self) -> Targets:
        return self.targets(self.rows.points)

    def targets(self, points: Floats) -> Targets:
        if self.setting.span is None:
            one = np.array(self._bandwidth, float)
            return Targets(points, np.ndarray(len(points), float, one, strides=(0,)))  # a quick np.broadcast_to
        rank = max(math.floor(self.setting.span * len(self.rows) + 1e-5), 1)
        return Targets(points, np.maximum(self.sites.neighbour_distance(self.rows.x, points, rank), _ONLY_TIES))

    def estimate(self, targets: Targets, derivative: tuple[int, ...] = (), noise: Floats | None = None) -> Estimates:
        """NaN where there is none. Given the variance of each row's weighted score, the estimates have variances.

        A window that holds rows but no weight gets a second try, and keeps its degree of -1.
        """
        recipe = Recipe(self.recipe.kernel, self.recipe.degree, self.recipe.loss, derivative, noise is not None)

        def fit(sites: Sites, targets: Targets) -> Estimates:
            sites = sites if noise is None else sites.with_noise(self.rows.add_up(noise))
            return self.tamed(sites.estimate(targets, recipe), sites, targets, recipe)

        estimates = fit(self.sites, targets)
        # All of a window's rows may be outliers, and all of a span's may be on its edge.
        for widening, applies in ((1.0, self.robustness is not None), (_PAST_THE_EDGE, self.setting.span is not None)):
            if applies and estimates.degree.min(initial=0) < 0:
                empty = np.flatnonzero((estimates.degree < 0) & np.isnan(estimates.value))
                again = fit(self.rows.sites, targets[empty].widened(widening))
                estimates.put(empty, again._replace(degree=np.full_like(again.degree, -1)))
        return estimates

    def tamed(self, fits: Estimates, sites: Sites, targets: Targets, recipe: Recipe) -> Estimates:
        """A separated window's fit is all but certain. It is moderated, and has the leverage and the variance of a
        fit whose curvature is the same at every point."""
        response = self.rows.response
        if not isinstance(response, Likelihood) or any(recipe.derivative):
            return fits
        if len(chosen := np.flatnonzero(response.are_separated(fits.influence))):
            linear = sites.estimate(targets[chosen], recipe._replace(loss=GAUSSIAN))
            eta = response.bounded(response.moderated(fits.value[chosen], self.rows.weight_unit / linear.influence))
            curvature = response.mean_slope(eta)
            fits.value[chosen], fits.influence[chosen] = eta, linear.influence / curvature
            if recipe.with_variance:
                fits.variance[chosen] = linear.variance / curvature**2
        return fits._replace(value=response.bounded(fits.value))

    @cached_property
    def at_sites(self) -> Estimates:
        return self.estimate(self.site_targets)

    @property
    def fitted(self) -> Floats:
        return self.rows.spread(self.at_sites.value)

    @cached_property
    def row_terms(self) -> RowTerms:
        return self.rows.response.row_terms(self.fitted)

    @property
    def leverage(self) -> Floats:
        # A fit that is held at its bound has more curvature there than the window's polynomial has.
        return np.minimum(self.weight * self.row_terms.curvature * self.rows.spread(self.at_sites.influence), 1)
