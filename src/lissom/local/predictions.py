"""A smoother's estimates and bands at the user's points: in any order, in the data's units, and on either scale."""

from dataclasses import replace
from functools import partial

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.local.bands import Bands
from lissom.local.bridges import Bridges, find_bridges
from lissom.local.likelihoods import Likelihood
from lissom.local.queries import BINOMIAL, GAUSSIAN, POISSON, Estimates, Targets
from lissom.local.rows import unsort
from lissom.local.smoother import Smoother
from lissom.student import t_quantiles


class Predictions:
    """`derivative` has an order for each covariate, or is empty. A result is NaN where there is no estimate."""

    def __init__(self, smoother: Smoother, *, bridged: bool, with_bias: bool) -> None:
        self._smoother, self._rows, self._is_bridged = smoother, smoother.rows, bridged
        self._with_bias = with_bias
        self._corrected: dict[int, Predictions] = {}

    def values(self, x: Floats, derivative: tuple[int, ...] = (), *, as_mean: bool = True) -> Floats:
        """The derivative of a likelihood's mean can be of the first order only."""
        order, points = self._rows.arrange(x)
        targets, response = self._smoother.targets(points), self._rows.response
        values = self._estimate(targets, derivative) / self._unit(derivative)
        if as_mean and not derivative:
            values = response.mean(values)
        elif as_mean and isinstance(response, Likelihood):
            values *= response.mean_slope(self._estimate(targets, ()))
        return unsort(values, order)

    def band(
        self, x: Floats, derivative: tuple[int, ...], level: float, variance: str, *, as_mean: bool = True
    ) -> dict[str, Floats]:
        """The columns `fit`, `se`, `lower` and `upper`. A likelihood's limits are found on the link scale."""
        from scipy.special import ndtri

        order, points = self._rows.arrange(x)
        targets, response = self._smoother.targets(points), self._rows.response
        fit, variances, freedom = self._spread(targets, derivative, variance)
        fit, se = fit / self._unit(derivative), np.sqrt(np.maximum(variances, 0)) / self._unit(derivative)
        margin = se * t_quantiles(np.fmax(freedom, 1), (1 - level) / 2)
        lower, upper = fit - margin, fit + margin
        may_lack_events = not derivative and response.loss in (BINOMIAL, POISSON)
        if isinstance(response, Likelihood) and may_lack_events:
            (chosen, counts), z = self.bands.without_events(targets), ndtri((1 + level) / 2)
            lower[chosen], upper[chosen] = response.score_limits(fit[chosen], counts, z)
        if as_mean and not derivative:
            se, (fit, lower, upper) = se * response.mean_slope(fit), map(response.mean, (fit, lower, upper))
        if may_lack_events:  # score limits have no standard error of their own
            se[chosen] = (upper[chosen] - lower[chosen]) / (2 * z)
        columns = {"fit": fit, "se": se, "lower": lower, "upper": upper}
        return {name: unsort(values, order) for name, values in columns.items()}

    def bias_corrected(self, order: int) -> "Predictions":
        """Subtracting the leading bias, as estimated in the same window, gives the fit of a higher degree, and its
        variance allows for that estimate (Calonico, Cattaneo and Farrell 2018). That bias comes from the first power
        above the degree that differs from the derivative's order by an even number."""
        smoother = self._smoother
        degree = smoother.setting.degree + 2 - (smoother.setting.degree - order) % 2
        if degree not in self._corrected:
            higher = Smoother(self._rows, replace(smoother.setting, degree=degree), smoother.robustness)
            self._corrected[degree] = Predictions(higher, bridged=self._is_bridged, with_bias=False)
        return self._corrected[degree]

    @cached_property
    def bands(self) -> Bands:
        return Bands(self._smoother)

    def _estimate(self, targets: Targets, derivative: tuple[int, ...]) -> Floats:
        fits = self._smoother.estimate(targets, derivative)
        values = fits.value
        if bridges := self._bridges(targets, derivative, fits):
            ends = self._smoother.estimate(self._smoother.site_targets[bridges.sites], derivative).value
            values[bridges.chosen] = bridges.mix(bridges.parts(values, ends))
        return values

    def _spread(self, targets: Targets, derivative: tuple[int, ...], variance: str) -> tuple[Floats, Floats, Floats]:
        """On a bridge, the variance is the mixture's, which grows with the difference between its ends."""
        spread_at = partial(self.bands.at, derivative=derivative, variance=variance, with_bias=self._with_bias)
        fits, variances, freedom = spread_at(targets)
        if bridges := self._bridges(targets, derivative, fits):
            ends = spread_at(self._smoother.site_targets[bridges.sites])
            parts = bridges.parts(fits.value, ends.fits.value)
            fits.value[bridges.chosen] = mixed = bridges.mix(parts)
            squares = bridges.parts(variances, ends.variance) + (parts - mixed[:, None]) ** 2
            variances[bridges.chosen] = bridges.mix(squares)
            freedom[bridges.chosen] = bridges.mix(bridges.parts(freedom, ends.freedom))
        return fits.value, variances, freedom

    def _bridges(self, targets: Targets, derivative: tuple[int, ...], fits: Estimates) -> Bridges | None:
        if not self._is_bridged:
            return None
        if derivative or not self._smoother.recipe.is_least_squares:
            fits = self._smoother.sites.estimate(targets, self._smoother.recipe._replace(loss=GAUSSIAN))
        return find_bridges(self._smoother, targets, fits)

    def _unit(self, derivative: tuple[int, ...]) -> float:
        return float(np.prod(self._rows.scales**derivative)) if derivative else 1.0
