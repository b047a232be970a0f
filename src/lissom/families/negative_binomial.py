"""Counts that vary more than Poisson counts do."""

import math
from collections.abc import Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.families.counts import below_count, over_counts, poisson_normaliser
from lissom.families.functions import exp, log1p, log_or_zero, softplus, stirling_error
from lissom.families.jets import Real, weighted
from lissom.families.links import Link
from lissom.families.shapes import ShapeParameter
from lissom.families.supports import CountFamily


class NegativeBinomial(CountFamily):
    """Counts with variance mu + mu^2 / theta. `theta=None` estimates it. A weight counts rows.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM("visits ~ s(age)", ls.NegativeBinomial())
    """

    name = "negative_binomial"
    aliases = ("nb", "negbin")
    shape_parameters = (ShapeParameter("theta", (math.log(1e-6), math.log(1e8))),)

    theta: float | None

    def __init__(self, theta: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, theta=theta)

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        theta, log_mean = self._natural("theta", shape), self.link.log_mean(eta[0])
        # log((mu + theta) / (y + theta)), in parts that keep their digits when theta is huge
        log_ratio = softplus(log_mean - self._logarithm("theta", shape)) - over_counts(lambda k: log1p(k / theta), y)
        return weighted((y + theta) * log_ratio - y * (log_mean - log_or_zero(y)), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        theta = self._natural("theta", shape)

        def saturated(k: Floats) -> Real:
            return 0.5 * log1p(k / theta) + stirling_error(theta) - stirling_error(k + theta) + poisson_normaliser(k)

        return weighted(over_counts(saturated, y), w)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        log_mean = self.link.log_mean(eta[0])
        log_variance = log_mean + softplus(log_mean - self._logarithm("theta", shape))
        return [weighted(exp(2.0 * self.link.log_slope(eta[0]) - log_variance), w)]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        excess = sd**2 - mean
        return {"theta": math.log(np.clip(mean**2 / excess if excess > 0 else np.inf, 0.05, 20.0))}

    def variance_function(self, mu: Real) -> Real:
        return mu + mu**2 / self._natural("theta", self.shape)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import betainc

        theta = self._natural("theta", self.shape)
        return below_count(y, lambda limit: betainc(theta, limit, theta / (theta + self._valid_mean(eta))))

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        theta = self._natural("theta", self.shape)
        rate = rng.gamma(theta, self._valid_mean(eta) / theta)
        return np.where(rate < 1e18, rng.poisson(np.fmin(rate, 1e18)), rate)  # counts past that overflow an integer
