"""Responses of which some are known only to lie above, below or between limits: Tobit and failure-time models.

In each family some function of the response, its `_transform`, is a location plus a spread times standard noise.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.errors import InputError
from lissom.families.base import Family
from lissom.families.functions import HALF_LOG_TWO_PI, exp, lgamma, log, log1mexp, softplus
from lissom.families.jets import Real, by_cases, value_of, weighted
from lissom.families.links import LINKS, Link
from lissom.families.responses import Ends, Intervals
from lissom.families.shapes import SIGMA, ShapeParameter
from lissom.families.supports import BOUNDARY

_NARROW = 1e-4  # in spreads. The probability of a narrower interval is its width times the density at its middle


def interval_loss(noise: Link, lower: Real, upper: Real) -> Real:
    """-log P(lower < noise < upper). The difference is taken in the nearer tail, where it keeps its digits."""

    def upper_tail(lower: Real, upper: Real) -> Real:
        hazard = noise.hazard(lower)
        return hazard - log1mexp(noise.hazard(upper) - hazard)

    def lower_tail(lower: Real, upper: Real) -> Real:
        log_cdf = noise.log_mean(upper)
        return -log_cdf - log1mexp(log_cdf - noise.log_mean(lower))

    is_high = value_of(lower) + value_of(upper) > 0
    return by_cases([(is_high, upper_tail), (~is_high, lower_tail)], lower, upper)


class Censored(Family):
    """The noise has the distribution function `noise.mean`. A weight counts rows."""

    response = Intervals()
    known_scale = True
    noise: ClassVar[Link]
    noise_sd: ClassVar[float]
    log_peak: ClassVar[float]  # the log density of the noise at zero, which is its mode

    @abstractmethod
    def _log_spread(self, shape: Sequence[Real]) -> Real: ...

    @abstractmethod
    def _below_peak(self, z: Real) -> Real:
        """`log_peak` less the log density of the noise."""

    def _transform(self, y: Floats) -> Floats:
        return y

    def _untransform(self, t: Floats) -> Floats:
        return t

    def _log_stretch(self, y: Floats) -> Floats | float:
        """log(dy / dt), for the transformed response t."""
        return 0.0

    def _location(self, eta: Real) -> Any:
        return self.link.mean(eta)

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        if list(counts) in (["right"], ["left"]):
            raise InputError(
                f"Every row of {label} is censored on the {next(iter(counts))}, so the data cannot say where the "
                "response lies. In Surv(), 1 or true marks a value that was observed."
            )
        return self

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        ends, precision = Ends(*self._transform(y).T), exp(-self._log_spread(shape))
        z = (ends.recorded - self._location(eta[0])) * precision
        is_exact, is_right, is_left = ends.is_exact, ends.upper == np.inf, ends.lower == -np.inf
        cases = [
            (is_exact, lambda z, *_: self._below_peak(z)),
            (is_right & is_left, lambda *_: 0.0),  # as for a time that is censored at zero
            (is_right & ~is_left, lambda z, *_: self.noise.hazard(z)),
            (is_left & ~is_right, lambda z, *_: -self.noise.log_mean(z)),
            (~(is_exact | is_right | is_left), lambda z, width: self._interval_loss(z, width * precision)),
        ]
        return weighted(by_cases(cases, z, ends.upper - ends.lower), w)

    def _interval_loss(self, middle: Real, width: Real) -> Real:
        is_narrow = value_of(width) < _NARROW
        cases = [
            (is_narrow, lambda z, width: self._below_peak(z) - self.log_peak - log(width)),
            (~is_narrow, lambda z, width: interval_loss(self.noise, z - 0.5 * width, z + 0.5 * width)),
        ]
        return by_cases(cases, middle, width)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        is_exact = Ends(*y.T).is_exact
        constant = np.where(is_exact, self._log_stretch(y[:, 0]) - self.log_peak, 0.0)
        return weighted(self._log_spread(shape) * is_exact.astype(float) + constant, w)

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """An interval is measured from the location that makes it likeliest."""
        ends, best = Ends(*self._transform(y).T), np.zeros(len(y))
        with np.errstate(all="ignore"):
            width = (ends.upper - ends.lower) / self._spread
            rows = np.flatnonzero((width > 0) & (width < np.inf))
            best[rows] = value_of(self._interval_loss(self._likeliest_middle(width[rows]), width[rows]))
            return 2.0 * np.maximum(value_of(weighted(self.loss(y, None, eta, self.shape) - best, w)), 0.0)

    def _likeliest_middle(self, width: Floats) -> Floats:
        return np.zeros(len(width))

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        if self.n_shape and not sd:
            raise InputError(
                f"Every row has the same value or limit, {mean:g}, so the {self.name} family cannot estimate the "
                f"spread. Fix {self.shape_parameters[0].name}, or model which rows pass the limit as binomial."
            )
        return [np.full(len(y), self.neutral(mean, sd)[0])]

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [float(self.link.start(np.array([mean]), math.hypot(mean, sd) or 1.0)[0])]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": math.log((sd or abs(mean) or 1.0) / self.noise_sd)}

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        ends = Ends(*self._transform(y).T)
        return ~ends.is_exact & np.isfinite(ends.recorded) & (value_of(self.loss(y, None, eta, self.shape)) < BOUNDARY)

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        lower, upper = self._transform(y).T
        return {"an event or an upper limit": upper < np.inf, "an event or a lower limit": lower > -np.inf}

    def _errors(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """A censored row stands at the median of the values that it may have."""
        below, above = self.cdf_range(y, w, eta, 1.0)
        median = self.quantile(((below + above) / 2).clip(1e-300, 1 - 2.0**-53), w, eta, 1.0)
        return median.clip(*y.T) - self.mean(eta)

    def variance_function(self, mu: Real) -> Real:
        return (self._spread * self.noise_sd) ** 2

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return -np.expm1(-self.cumulative_hazard(y, eta, self.shape))

    def cumulative_hazard(self, y: Floats, eta: Sequence[Real], shape: Sequence[Real]) -> Any:
        with np.errstate(all="ignore"):
            return self.noise.hazard((self._transform(y) - self._location(eta[0])) * exp(-self._log_spread(shape)))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._untransform(self._location(eta[0]) + self._spread * self.noise.link(np.asarray(q)))

    @property
    def _spread(self) -> float:
        return math.exp(value_of(self._log_spread(self.shape)))


class _Symmetric(Censored):
    link_names = ("identity", "log", "sqrt")
    canonical_link = "identity"
    shape_parameters = (SIGMA,)

    sigma: float | None

    def __init__(self, sigma: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, sigma=sigma)

    def _log_spread(self, shape: Sequence[Real]) -> Real:
        return self._logarithm("sigma", shape)


class CensoredNormal(_Symmetric):
    """A normal response that `Surv(...)` censors: the Tobit model, or for log times the log-normal survival model.

    Args:
        sigma: The standard deviation. None estimates it.
        link: "identity", "log" or "sqrt", for the mean of the uncensored response.

    Example:
        ls.GAM("Surv(spent, spent > 0, type='left') ~ s(income)", ls.CensoredNormal())
    """

    name = "censored_normal"
    aliases = ("cnorm", "tobit")
    noise = LINKS["probit"]
    noise_sd = 1.0
    log_peak = -HALF_LOG_TWO_PI

    def _below_peak(self, z: Real) -> Real:
        return 0.5 * z**2


class CensoredLogistic(_Symmetric):
    """A logistic response that `Surv(...)` censors. For log times it is the log-logistic survival model.

    Args:
        sigma: The logistic scale, which is 0.55 standard deviations. None estimates it.
        link: "identity", "log" or "sqrt", for the mean of the uncensored response.

    Example:
        ls.GAM("Surv(log(days), died) ~ s(age)", ls.CensoredLogistic())
    """

    name = "censored_logistic"
    aliases = ("clog",)
    noise = LINKS["logit"]
    noise_sd = math.pi / math.sqrt(3.0)
    log_peak = -math.log(4.0)

    def _below_peak(self, z: Real) -> Real:
        return 2.0 * softplus(z) - z + self.log_peak


class Weibull(Censored):
    """Times with P(T > t) = exp(-(t / time_scale)^k). The formula models the logarithm of the time scale.

    A term that adds d to the predictor multiplies the times by exp(d), and the hazard by exp(-k d).

    Args:
        k: The shape: the hazard falls with time if it is under 1, and rises if it is over. None estimates it.
        link: Only "log".

    Example:
        ls.GAM("Surv(days, died) ~ s(age)", ls.Weibull())
    """

    name = "weibull"
    link_names = ("log",)
    canonical_link = "log"
    predictor_names = ("time_scale",)
    shape_parameters = (ShapeParameter("k", (math.log(1e-2), math.log(1e6))),)
    support = "a time above zero"
    mean_range = (1e-100, 1e100)
    noise = LINKS["cloglog"]
    noise_sd = math.pi / math.sqrt(6.0)
    log_peak = -1.0

    k: float | None

    def __init__(self, k: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, k=k)

    def _log_spread(self, shape: Sequence[Real]) -> Real:
        return -self._logarithm("k", shape)

    def _below_peak(self, z: Real) -> Real:
        return self.noise.hazard(z) - z - 1.0

    def _likeliest_middle(self, width: Floats) -> Floats:
        """The density is the same at both ends."""
        return np.log(width) - log1mexp(width) - width / 2

    def _transform(self, y: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(y, 0.0))

    def _untransform(self, t: Floats) -> Floats:
        return np.exp(t)

    def _log_stretch(self, y: Floats) -> Floats:
        return self._transform(y)

    def _location(self, eta: Real) -> Any:
        return eta

    def in_support(self, y: Floats) -> Booleans:
        """An interval may start at zero."""
        lower, upper = y.T
        return (upper > 0) & ((lower >= 0) | (lower == -np.inf))

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [math.log(mean or 1.0)]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        """From the coefficient of variation, which is about 1 / k. A low start keeps the longest times possible."""
        return {"k": math.log(max(0.7 * mean / sd, 0.1)) if sd else 0.0}

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [eta[0] + lgamma(1.0 + exp(self._log_spread(shape)))]

    def variance_function(self, mu: Real) -> Real:
        return mu**2 * np.expm1(math.lgamma(1.0 + 2.0 * self._spread) - 2.0 * math.lgamma(1.0 + self._spread))
