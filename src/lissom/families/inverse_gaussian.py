"""Positive amounts with a long right tail."""

from collections.abc import Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import HALF_LOG_TWO_PI, exp
from lissom.families.inversion import invert
from lissom.families.jets import Real, weighted
from lissom.families.supports import PositiveFamily


class InverseGaussian(PositiveFamily, ExponentialFamily):
    """An inverse Gaussian response with variance scale * mu^3 / weight.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM("cost ~ s(age)", ls.InverseGaussian())
    """

    name = "inverse_gaussian"

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        return weighted((y * exp(-self.link.log_mean(eta[0])) - 1.0) ** 2 * (0.5 / y), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        return 0.5 * self._log_dispersion(w, log_scale) + HALF_LOG_TWO_PI + 1.5 * np.log(y)

    def variance_function(self, mu: Real) -> Real:
        return mu**3

    def _log_variance(self, eta: Real, shape: Sequence[Real]) -> Real:
        return 3.0 * self.link.log_mean(eta)

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mu, spread = self._mean_and_spread(w, eta, scale)
        return _cdf(np.log(np.clip(y / mu, 1e-100, 1e100)), spread)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """By a search from the log-normal quantile, since SciPy's fails when the spread is small."""
        from scipy.special import ndtri

        levels, mu, spread = np.broadcast_arrays(q, *self._mean_and_spread(w, eta, scale))
        levels, spread = levels.ravel(), spread.ravel()
        log_variance = np.log1p(spread)
        start = np.sqrt(log_variance) * ndtri(levels) - 0.5 * log_variance
        log_ratio = invert(lambda t, rows: _cdf_and_derivatives(t, spread[rows]), levels, start, (-128.0, 128.0))
        return mu * np.exp(log_ratio).reshape(mu.shape)

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mu, spread = self._mean_and_spread(w, eta, scale)
        return mu * rng.wald(1.0, 1.0 / spread)

    def _mean_and_spread(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> tuple[Floats, Floats]:
        """The mean and the squared coefficient of variation, which a perfect fit would leave at zero."""
        mu = self._valid_mean(eta)
        return mu, np.maximum(mu * self._dispersion(w, scale), 1e-14)


def _cdf(log_ratio: Floats, spread: Floats) -> Floats:
    """The distribution function at log(y / mu), in a form that does not overflow."""
    from scipy.special import erfc, erfcx

    width = np.sqrt(0.5 * spread)
    below, above = np.sinh(0.5 * log_ratio) / width, np.cosh(0.5 * log_ratio) / width
    return 0.5 * (erfc(-below) + np.exp(-(below**2)) * erfcx(above))


def _cdf_and_derivatives(log_ratio: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
    exponent = 0.5 * log_ratio + 2.0 * np.sinh(0.5 * log_ratio) ** 2 / spread
    density = np.exp(-exponent - HALF_LOG_TWO_PI) / np.sqrt(spread)
    return _cdf(log_ratio, spread), density, -density * (0.5 + np.sinh(log_ratio) / spread)
