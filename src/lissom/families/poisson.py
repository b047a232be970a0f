"""Counts, and rates with their exposure as the weight."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lissom.arrays import Floats
from lissom.families.counts import below_count, count_quantile, poisson_normaliser
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import log_or_zero
from lissom.families.jets import Real, weighted
from lissom.families.supports import NonNegativeFamily


class Poisson(NonNegativeFamily, ExponentialFamily):
    """Counts. With weights the response is a rate: y times the weight is a Poisson count.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM("claims ~ s(age) + offset(log(years))", ls.Poisson())
    """

    name = "poisson"
    canonical_link = "log"
    known_scale: ClassVar[bool] = True
    discrete = True

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        return weighted((self.link.mean(eta[0]) - y) - y * (self.link.log_mean(eta[0]) - log_or_zero(y)), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        return poisson_normaliser(y if w is None else y * w)

    def variance_function(self, mu: Real) -> Real:
        return mu

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self.cdf_below(y + self._step(w, eta, scale), w, eta, scale)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import gammaincc

        step = self._step(w, eta, scale)
        return below_count(y / step, lambda limit: gammaincc(limit, self._valid_mean(eta) / step))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import gammaincc

        step = self._step(w, eta, scale)
        events = self._valid_mean(eta) / step
        return step * count_quantile(q, events, events, lambda k: gammaincc(k + 1.0, events))

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        step = self._step(w, eta, scale)
        return step * rng.poisson(self._valid_mean(eta) / step).astype(float)

    def _step(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """What one event adds to the response. Its lower limit keeps counts exact in floating point."""
        return np.maximum(self._dispersion(w, scale), 1e-15 * self._valid_mean(eta))
