"""Families whose dispersion has a linear predictor of its own."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from lissom.arrays import Floats
from lissom.families.base import Family
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import exp, stirling_curvature
from lissom.families.gamma import Gamma
from lissom.families.gaussian import Gaussian
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import LINKS
from lissom.families.supports import PositiveFamily, UnboundedFamily


class LocationScale(Family):
    """An exponential family with a scale for each row: log scale = `scale_power` * eta[1]. A weight counts rows."""

    known_scale = True
    models_spread = True
    other_links = (LINKS["log"],)
    location_family: ClassVar[type[ExponentialFamily]]
    scale_power: ClassVar[float]

    @abstractmethod
    def _scale_information(self, log_scale: Real) -> Real:
        """The expected curvature in the second predictor."""

    @abstractmethod
    def _scale_start(self, mean: float, sd: float) -> float:
        """The second predictor of a model without covariates."""

    @property
    def _location(self) -> ExponentialFamily:
        return self.location_family(self.link)

    def _log_scale(self, eta: Sequence[Real]) -> Any:
        return self.scale_power * self.other_links[0].log_mean(eta[1])

    def _row_scale(self, eta: Sequence[Floats]) -> Any:
        return np.exp(np.minimum(self._log_scale(eta), 700.0))

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        location, log_spread = self._location, self._log_scale(eta)
        misfit = location.loss(y, None, eta[:1], ()) * exp(-log_spread)
        return weighted(misfit + location.row_normaliser(y, None, log_spread, ()), w)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        [of_mean], log_scale = self._location.information(w, eta[:1], ()), self._log_scale(eta)
        return [of_mean * exp(-log_scale), weighted(self._scale_information(log_scale), w)]

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        spread = sd or abs(mean) or 1.0
        return [*self._location.start(y, w, mean, sd), np.full(len(y), self._scale_start(mean, spread))]

    def variance_function(self, mu: Real) -> Real:
        return self._location.variance_function(mu)

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._location.variance(None, eta, self._row_scale(eta))

    def pearson_terms(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> tuple[float, float]:
        return self._location.pearson_terms(y, value_of(weighted(1.0 / self._row_scale(eta), w)), eta)

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        return self._location.unit_deviance(y, w, eta) / self._row_scale(eta)

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        return self._location.parameters(eta[:1], self._row_scale(eta))

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._location.cdf(y, None, eta, self._row_scale(eta))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._location.quantile(q, None, eta, self._row_scale(eta))

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._location.sample(rng, None, eta, self._row_scale(eta))


class GaussianLocationScale(LocationScale, UnboundedFamily):
    """A normal response. The second formula models the logarithm of its standard deviation, sigma.

    `link` is "identity" by default, or "log", "logit", "probit", "cloglog", "inverse" or "sqrt".

    Example:
        ls.GAM(["y ~ s(x)", "~ s(x)"], ls.GaussianLocationScale())
    """

    name = "gaussian_location_scale"
    aliases = ("gaulss",)
    predictor_names = ("mu", "sigma")
    location_family = Gaussian
    scale_power = 2.0

    def _scale_information(self, log_scale: Real) -> Real:
        return 2.0

    def _scale_start(self, mean: float, sd: float) -> float:
        return math.log(sd)


class GammaLocationScale(LocationScale, PositiveFamily):
    """A gamma response with variance scale * mu^2. The second formula models the logarithm of the scale.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM(["cost ~ s(age)", "~ region"], ls.GammaLocationScale())
    """

    name = "gamma_location_scale"
    aliases = ("gammals",)
    predictor_names = ("mu", "scale")
    location_family = Gamma
    scale_power = 1.0

    def _scale_information(self, log_scale: Real) -> Real:
        gamma_shape = exp(-log_scale)
        return gamma_shape**2 * stirling_curvature(gamma_shape) + 0.5

    def _scale_start(self, mean: float, sd: float) -> float:
        return min(2.0 * math.log(sd / mean), 0.0)
