"""Proportions strictly between 0 and 1. The beta distribution's own parameters are a = phi mu and b = phi (1 - mu)."""

import math
from collections.abc import Sequence

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.families.base import Family
from lissom.families.functions import HALF_LOG_TWO_PI, exp, stirling_curvature, stirling_error
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import LINKS, PROBABILITY_LINKS, Link
from lissom.families.shapes import ShapeParameter


class Beta(Family):
    """A beta response with variance mu (1 - mu) / (1 + phi). `phi=None` estimates it. A weight counts rows.

    `link` is "logit" by default, or "probit" or "cloglog".

    Example:
        ls.GAM("share ~ s(income)", ls.Beta())
    """

    name = "beta"
    aliases = ("betar",)
    link_names = PROBABILITY_LINKS
    shape_parameters = (ShapeParameter("phi", (math.log(1e-4), math.log(1e10))),)
    support = "strictly between 0 and 1 (quasi_binomial admits 0 and 1)"
    known_scale = True

    phi: float | None

    def __init__(self, phi: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, phi=phi)

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        return weighted(_loss(y, self.link, eta[0], self._natural("phi", shape)), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        constant = HALF_LOG_TWO_PI - stirling_error(self._natural("phi", shape)) - 0.5 * self._logarithm("phi", shape)
        return weighted(constant + np.log(y * (1.0 - y)), w)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        phi, log_slope = self._natural("phi", shape), self.link.log_slope(eta[0])
        of_a, of_b = (
            _scaled_trigamma(phi * exp(log_share)) * exp(2.0 * (log_slope - log_share))
            for log_share in (self.link.log_mean(eta[0]), -self.link.hazard(eta[0]))
        )
        return [weighted(of_a + of_b, w)]

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [self.link.link(0.9 * y + 0.1 * mean)]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        return {"phi": math.log(max(mean * (1.0 - mean) / max(sd**2, 1e-300) - 1.0, 0.5))}

    def variance_function(self, mu: Real) -> Real:
        return mu * (1.0 - mu) / (1.0 + self._natural("phi", self.shape))

    def in_support(self, y: Floats) -> Booleans:
        return (y > 0) & (y < 1)

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """Measured from the mean that makes each y likeliest, which is not y itself."""
        phi = self._natural("phi", self.shape)
        with np.errstate(all="ignore"):
            excess = _loss(y, self.link, eta[0], phi) - _loss(y, LINKS["logit"], _likeliest_log_odds(y, phi), phi)
            return 2.0 * np.maximum(value_of(weighted(excess, w)), 0.0)

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import betainc

        return betainc(*self._a_and_b(eta), np.clip(y, 0.0, 1.0))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import betaincinv

        return betaincinv(*self._a_and_b(eta), q)

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return np.clip(rng.beta(*self._a_and_b(eta)), 1e-300, 1.0 - 2.0**-53)  # draws can round to the edges

    def _a_and_b(self, eta: Sequence[Floats]) -> tuple[Floats, Floats]:
        phi, mu = self._natural("phi", self.shape), self.mean(eta)
        return phi * mu, phi * (1.0 - mu)


def _loss(y: Floats, link: Link, eta: Real, phi: Real) -> Real:
    log_mean, log_rest = link.log_mean(eta), -link.hazard(eta)
    mu, rest = exp(log_mean), exp(log_rest)
    divergence = mu * (log_mean - np.log(y)) + rest * (log_rest - np.log1p(-y))
    return phi * divergence - 0.5 * (log_mean + log_rest) + stirling_error(phi * mu) + stirling_error(phi * rest)


def _scaled_trigamma(x: Real) -> Real:
    """x^2 trigamma(x)."""
    return x**2 * stirling_curvature(x) + x + 0.5


def _likeliest_log_odds(y: Floats, phi: float) -> Floats:
    """Solves digamma(a) - digamma(b) = logit(y), by Newton steps of bounded length."""
    from scipy.special import digamma

    target = LINKS["logit"].link(y)
    log_odds = np.log((phi * y + 0.5) / (phi * (1.0 - y) + 0.5))
    for _ in range(50):
        odds = np.exp(log_odds)
        b = phi / (1.0 + odds)
        a = b * odds
        slope = value_of(_scaled_trigamma(a) / odds + _scaled_trigamma(b) * odds) / phi
        step = np.clip((digamma(a) - digamma(b) - target) / slope, -1.0, 1.0)
        log_odds = log_odds - step
        if not (np.abs(step) > 1e-5).any():  # the next step would be 1e-10, and the loss is flat here
            break
    return log_odds
