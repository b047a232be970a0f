"""A normal distribution bent to any skewness and weight of tails (Jones and Pewsey 2009)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.families.functions import HALF_LOG_TWO_PI, differentiable, exp, ndtr
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import LINKS
from lissom.families.standardised import Standardised

_RIDGE = 1e-3  # on each row's log delta, as in mgcv. With light tails the likelihood alone can send it to infinity


class SinhArcsinh(Standardised):
    """A response of any skewness and tail weight, as for growth centiles.

    With z = (y - location) / (sigma delta), sinh(delta asinh(z) - epsilon) is standard normal. The four formulas model
    the location, the logarithm of sigma, the skewness epsilon, and the logarithm of delta, which is under 1 for tails
    that are heavier than normal.

    Args:
        link: "identity" or "log", for the location.

    Example:
        model = ls.GAM(["weight ~ s(age)", "~ s(age)"], ls.SinhArcsinh()).fit(data)
        model.quantiles(data, [0.03, 0.5, 0.97])
    """

    name = "sinh_arcsinh"
    aliases = ("shash",)
    predictor_names = ("location", "sigma", "epsilon", "delta")
    other_links = (LINKS["log"], LINKS["identity"], LINKS["log"])
    plain_forms = (0.0, 0.0)  # the normal distribution
    form_ranges = ((-2.5, 2.5), (-1.5, 1.5))

    def _standard_loss(self, z: Real, *forms: Real) -> Real:
        angle = _asinh(z * exp(-forms[1]))
        return _normal_loss(exp(forms[1]) * angle - forms[0]) + _log_cosh(angle)

    def _prior(self, forms: Sequence[Real]) -> Real:
        return super()._prior(forms) + _RIDGE * forms[1] ** 2

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        return value_of(weighted(_normal_score(self._standardised(y, eta), *eta[2:]) ** 2, w))

    def residuals(self, kind: str, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        if kind != "deviance":
            return super().residuals(kind, y, w, eta)
        return _normal_score(self._standardised(y, eta), *eta[2:]) * (1.0 if w is None else np.sqrt(w))

    def _standard_cdf(self, z: Floats, *forms: Floats) -> Floats:
        return ndtr(_normal_score(z, *forms))

    def _standard_quantile(self, q: Floats | float, *forms: Floats) -> Floats:
        delta = np.exp(forms[1])
        return delta * np.sinh((np.arcsinh(LINKS["probit"].link(np.asarray(q))) + forms[0]) / delta)

    def _standard_mean(self, *forms: Real) -> Real:
        power = exp(-forms[1])
        return 0.5 * (exp(forms[0] * power) - exp(-forms[0] * power)) * _mean_cosh(power) / power

    def _standard_variance(self, *forms: Floats) -> Floats:
        power = np.exp(-forms[1])
        square = (np.cosh(2.0 * forms[0] * power) * _mean_cosh(2.0 * power) - 1.0) / (2.0 * power**2)
        return square - value_of(self._standard_mean(*forms)) ** 2


def _normal_score(z: Floats, epsilon: Floats, log_delta: Floats) -> Floats:
    delta = np.exp(log_delta)
    return np.sinh(delta * np.arcsinh(z / delta) - epsilon)


@differentiable
def _asinh(x: Any, order: int) -> list[Any]:
    inverse = 1.0 / (1.0 + x * x)
    first = np.sqrt(inverse)
    return [np.arcsinh(x), first, -x * first * inverse, (2.0 - 3.0 * inverse) * first * inverse]


@differentiable
def _log_cosh(x: Any, order: int) -> list[Any]:
    small = np.exp(-2.0 * np.abs(x))
    slope = np.copysign((1.0 - small) / (1.0 + small), x)
    bend = 1.0 - slope * slope
    return [np.abs(x) + np.log(0.5 + 0.5 * small), slope, bend, -2.0 * slope * bend]


@differentiable
def _normal_loss(x: Any, order: int) -> list[Any]:
    """Minus the log density of x, where sinh(x) is standard normal."""
    sinh = np.sinh(x)
    square = 1.0 + sinh * sinh
    product = sinh * np.sqrt(square)
    value = 0.5 * (square - 1.0 - np.log(square)) + HALF_LOG_TWO_PI
    return [value, product - product / square, 2.0 * square - 1.0 - 1.0 / square, product * (4.0 + 2.0 / square**2)]


@differentiable
def _mean_cosh(power: Any, order: int) -> list[Any]:
    """E cosh(power asinh Z) for a standard normal Z. Its one derivative is a central difference."""
    from scipy.special import kv

    def at(q: Floats) -> Floats:
        distinct, rows = np.unique(q, return_inverse=True)  # delta is seldom modelled, and Bessel functions are slow
        sums = kv((distinct + 1.0) / 2.0, 0.25) + kv((distinct - 1.0) / 2.0, 0.25)
        return (math.exp(0.25) / math.sqrt(8.0 * math.pi) * sums)[rows]

    return [at(power), (at(power + 1e-5) - at(power - 1e-5)) / 2e-5] if order else [at(power)]
