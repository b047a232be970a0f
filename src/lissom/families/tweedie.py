"""Amounts that are either exactly zero or positive, such as rainfall or insurance claims."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from lissom.arrays import Floats
from lissom.families.compound_poisson import CompoundPoisson
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import exp, log_or_zero
from lissom.families.jets import Real, weighted
from lissom.families.links import Link
from lissom.families.shapes import ShapeParameter
from lissom.families.supports import NonNegativeFamily
from lissom.families.tweedie_series import saturated_loss


class Tweedie(NonNegativeFamily, ExponentialFamily):
    """Amounts that are zero or positive, with variance scale * mu^p / weight.

    Args:
        p: The power, between 1 and 2. None estimates it, from 1.01 to 1.99.
        link: "log", "identity", "inverse" or "sqrt".
        exposure: Whether a weight is an exposure, which divides the variance. If not, it counts copies of its row.

    Example:
        ls.GAM("premium ~ s(age)", ls.Tweedie(p=None)).fit(policies, weights="years")
    """

    name = "tweedie"
    aliases = ("tw",)
    shape_parameters = (ShapeParameter("p", (-15.0, 15.0), floor=1.01, ceiling=1.99, fixed_range=(1.001, 1.999)),)

    flags: ClassVar = {"exposure": True}
    needs_likelihood_scale = True  # the share of zeros depends on the scale, and Pearson's can be many times too large

    p: float | None
    exposure: bool

    def __init__(self, p: float | None = 1.5, link: str | Link | None = None, *, exposure: bool = True) -> None:
        super().__init__(link, p=p, exposure=exposure)

    @classmethod
    def from_name(cls, name: str) -> Self:
        return cls(p=None) if name == "tw" else cls()  # mgcv's tw() estimates p

    @property
    def scale_from_likelihood(self) -> bool:
        return self.n_shape > 0

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        p, log_mean = self._natural("p", shape), self.link.log_mean(eta[0])
        saturated = exp((1.0 - p) * log_or_zero(y)) / (2.0 - p)
        return weighted(
            y * (exp((1.0 - p) * log_mean) - saturated) / (p - 1.0) + exp((2.0 - p) * log_mean) / (2.0 - p), w
        )

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        p = self._natural("p", shape)
        if self.exposure:
            return saturated_loss(y, self._log_dispersion(w, log_scale), p)
        return weighted(saturated_loss(y, log_scale, p), w)

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        return {"p": 0.0}

    def variance_function(self, mu: Real) -> Real:
        return mu ** self._natural("p", self.shape)

    def _log_variance(self, eta: Real, shape: Sequence[Real]) -> Real:
        return self._natural("p", shape) * self.link.log_mean(eta)

    def _dispersion(self, w: Floats | None, scale: float) -> Any:
        return super()._dispersion(w, scale) if self.exposure else scale

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._distribution(w, eta, scale).cdf(y)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return np.where(y > 0, self.cdf(y, w, eta, scale), 0.0)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._distribution(w, eta, scale).quantile(q)

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._distribution(w, eta, scale).sample(rng)

    def _distribution(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> CompoundPoisson:
        p, mu = self._natural("p", self.shape), self._valid_mean(eta)
        alpha = (2.0 - p) / (p - 1.0)
        rate = 1.0 / np.maximum(self._dispersion(w, scale) * (2.0 - p) * mu ** (p - 2.0), 1e-10)
        return CompoundPoisson(rate, alpha, mu / (rate * alpha))
