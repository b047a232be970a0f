"""The largest value of a block, such as each year's highest flood."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.families.functions import differentiable, exp, expm1, lgamma, logistic
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import LINKS, Link
from lissom.families.standardised import Standardised

_SERIES_BELOW = 0.02
_SERIES = np.polynomial.Polynomial([(-1) ** k / (k + 1) for k in range(13)])  # of log(1 + x) / x
_SERIES_DERIVATIVES = [_SERIES.deriv(k).coef[9::-1].astype(float) for k in range(4)]


class _XiLink(Link):
    """Keeps xi over -1, where the likelihood has a maximum, and under 1/2, where the variance is finite."""

    name = "logit"

    def link(self, mu: Floats) -> Floats:
        return np.log((1.0 + mu) / (0.5 - mu))

    def mean(self, eta: Real) -> Any:
        return 1.5 * logistic(eta) - 1.0

    def slope(self, eta: Real) -> Any:
        return 1.5 * logistic(eta) * logistic(-eta)


_XI = _XiLink()


class GEV(Standardised):
    """The generalized extreme value distribution: P(Y <= y) = exp(-(1 + xi (y - location) / sigma)^(-1 / xi)).

    The three formulas model the location, the logarithm of sigma, and xi by a logit that keeps it between -1 and 1/2.
    The upper tail is heavy where xi is positive, and ends where it is negative.

    Args:
        link: "identity" or "log", for the location.

    Example:
        model = ls.GAM(["peak ~ s(year)", "~ 1", "~ 1"], ls.GEV()).fit(data)
        model.quantiles(data, 0.99)  # the level that is passed once in a hundred blocks
    """

    name = "gev"
    aliases = ("gevlss",)
    predictor_names = ("location", "sigma", "xi")
    other_links = (LINKS["log"], _XI)
    plain_forms = (math.log(2.0),)  # Gumbel's distribution
    form_ranges = ((-0.5, 3.5),)  # xi from -0.43 to 0.46. Under -1/2 the information is infinite

    def _standard_loss(self, z: Real, *forms: Real) -> Real:
        xi = _XI.mean(forms[0])
        gumbel = z * _log1p_ratio(xi * z)
        return (1.0 + xi) * gumbel + exp(-gumbel)

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """Measured from the location that makes y likeliest."""
        power = 1.0 + _XI.mean(eta[2])
        with np.errstate(all="ignore"):
            excess = -self.log_density(y, None, eta, 1.0) - self._log_sigma(eta) - power * (1.0 - np.log(power))
        return 2.0 * np.maximum(value_of(weighted(excess, w)), 0.0)

    def log_density(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        is_outside = _XI.mean(eta[2]) * self._standardised(y, eta) <= -1.0
        return np.where(is_outside, -np.inf, super().log_density(y, w, eta, scale))

    @np.errstate(all="ignore")
    def _standard_cdf(self, z: Floats, *forms: Floats) -> Floats:
        return np.exp(-np.exp(-z * _log1p_ratio(np.maximum(_XI.mean(forms[0]) * z, -1.0))))

    def _standard_quantile(self, q: Floats | float, *forms: Floats) -> Floats:
        xi = _off_zero(_XI.mean(forms[0]), 1e-100)
        return np.expm1(-xi * np.log(-np.log(q))) / xi

    def _standard_mean(self, *forms: Real) -> Real:
        xi = _off_zero(_XI.mean(forms[0]), 1e-6)
        return expm1(lgamma(1.0 - xi)) / xi

    def _standard_variance(self, *forms: Floats) -> Floats:
        xi = np.minimum(_off_zero(_XI.mean(forms[0]), 1e-4), 0.5 - 1e-16)
        first, second = (value_of(lgamma(1.0 - power * xi)) for power in (1, 2))
        return np.exp(2.0 * first) * np.expm1(second - 2.0 * first) / xi**2


def _off_zero(xi: Real, least: float) -> Any:
    """The formulas divide by xi, though they are smooth at zero."""
    return xi + np.where(np.abs(value_of(xi)) < least, least - value_of(xi), 0.0)


@differentiable
def _log1p_ratio(x: Any, order: int) -> list[Any]:
    """log(1 + x) / x. Near zero its derivatives cancel, and come from the series."""
    near = np.flatnonzero(np.abs(x) < _SERIES_BELOW)
    with np.errstate(all="ignore"):
        inverse, of_log = 1.0 / x, 1.0 / (1.0 + x)
        derivatives, of_numerator = [np.log1p(x) * inverse], of_log
        for k in range(1, order + 1):
            derivatives.append((of_numerator - k * derivatives[-1]) * inverse)
            of_numerator = -k * of_numerator * of_log
    for derivative, series in zip(derivatives, _SERIES_DERIVATIVES, strict=False):
        derivative[near] = np.polyval(series, x[near])
    return derivatives
