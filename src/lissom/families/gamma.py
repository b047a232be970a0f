"""Positive amounts with a constant coefficient of variation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import HALF_LOG_TWO_PI, exp, expm1, stirling_error
from lissom.families.jets import Real, weighted
from lissom.families.supports import PositiveFamily


class Gamma(PositiveFamily, ExponentialFamily):
    """A gamma response with variance scale * mu^2 / weight.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM("cost ~ s(age)", ls.Gamma())
    """

    name = "gamma"
    canonical_link = "inverse"

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        log_ratio = np.log(y) - self.link.log_mean(eta[0])
        return weighted(expm1(log_ratio) - log_ratio, w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        log_dispersion = self._log_dispersion(w, log_scale)
        return stirling_error(exp(-log_dispersion)) + 0.5 * log_dispersion + HALF_LOG_TWO_PI + np.log(y)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [weighted(1.0, w)] if self.link.name == "log" else super().information(w, eta, shape)

    def variance_function(self, mu: Real) -> Real:
        return mu**2

    def _log_variance(self, eta: Real, shape: Sequence[Real]) -> Real:
        return 2.0 * self.link.log_mean(eta)

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import gammainc

        k = self._gamma_shape(w, scale)
        return gammainc(k, k * np.maximum(y, 0.0) / self._valid_mean(eta))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import gammaincinv

        k = self._gamma_shape(w, scale)
        return self._valid_mean(eta) * gammaincinv(k, q) / k

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        k = self._gamma_shape(w, scale)
        return np.maximum(rng.gamma(k, self._valid_mean(eta) / k), np.finfo(float).tiny)  # small k underflows to 0

    def _gamma_shape(self, w: Floats | None, scale: float) -> Any:
        return 1.0 / np.maximum(self._dispersion(w, scale), 1e-24)  # a perfect fit has no spread
