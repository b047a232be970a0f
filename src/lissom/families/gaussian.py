"""The normal distribution."""

from collections.abc import Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import HALF_LOG_TWO_PI, ndtr
from lissom.families.jets import Real, weighted
from lissom.families.links import LINKS
from lissom.families.supports import UnboundedFamily


class Gaussian(UnboundedFamily, ExponentialFamily):
    """A normal response with variance scale / weight.

    `link` is "identity" by default, or "log", "logit", "probit", "cloglog", "inverse" or "sqrt".

    Example:
        ls.GAM("y ~ s(x)", ls.Gaussian(link="log"))
    """

    name = "gaussian"
    aliases = ("normal",)
    canonical_link = "identity"

    @property
    def constant_curvature(self) -> bool:
        return self.canonical

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        return weighted(0.5 * (self.link.mean(eta[0]) - y) ** 2, w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        return 0.5 * self._log_dispersion(w, log_scale) + HALF_LOG_TWO_PI

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [weighted(self.link.slope(eta[0]) ** 2, w)]

    def variance_function(self, mu: Real) -> Real:
        return 1.0

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        return {"mu": self.mean(eta), "sigma": self._sigma(None, eta, scale)}

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        with np.errstate(over="ignore"):  # a perfect fit has no spread
            return ndtr((y - self.mean(eta)) / np.maximum(self._sigma(w, eta, scale), np.finfo(float).tiny))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self.mean(eta) + self._sigma(w, eta, scale) * LINKS["probit"].link(np.asarray(q))

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return rng.normal(self.mean(eta), self._sigma(w, eta, scale))

    def _sigma(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return np.sqrt(self.variance(w, eta, scale))
