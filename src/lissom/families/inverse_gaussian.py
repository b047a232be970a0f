"""Positive amounts with a long right tail."""

from collections.abc import Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.families.base import ExponentialFamily
from lissom.families.functions import HALF_LOG_TWO_PI, exp
from lissom.families.jets import Real, weighted
from lissom.families.supports import PositiveFamily


class InverseGaussian(PositiveFamily, ExponentialFamily):
    """An inverse Gaussian response with variance scale * mu^3 / weight."""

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
        from scipy.stats import invgauss

        mu, spread = self._mean_and_spread(w, eta, scale)
        return invgauss.cdf(y, spread, scale=mu / spread)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.stats import invgauss

        mu, spread = self._mean_and_spread(w, eta, scale)
        return invgauss.ppf(q, spread, scale=mu / spread)

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mu, spread = self._mean_and_spread(w, eta, scale)
        return mu * rng.wald(1.0, 1.0 / spread)

    def _mean_and_spread(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> tuple[Floats, Floats]:
        """The mean and the squared coefficient of variation, which a perfect fit would leave at zero."""
        mu = self._valid_mean(eta)
        return mu, np.maximum(mu * self._dispersion(w, scale), 1e-14)
