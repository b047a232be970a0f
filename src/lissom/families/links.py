"""Link functions, which map the mean mu to the linear predictor eta."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lissom.arrays import Floats
from lissom.families.functions import (
    HALF_LOG_TWO_PI,
    clip_value,
    differentiable,
    exp,
    log,
    log1p,
    log_ndtr,
    logistic,
    ndtr,
    softplus,
)
from lissom.families.jets import Real, value_of

_LARGEST_EXPONENT = 230.0  # exp of it can still be cubed
_RAMP = np.array([1, 0, -5, 0, 15, 16, 5]) / 32


@dataclass(frozen=True)
class Link(ABC):
    """A link. The logarithms have defaults, which a link overrides where it can be quicker or keep more digits."""

    name: ClassVar[str]

    @abstractmethod
    def link(self, mu: Floats) -> Floats:
        """The linear predictor at a mean."""

    @abstractmethod
    def mean(self, eta: Real) -> Any:
        """The mean at a linear predictor, of the same kind as `eta`."""

    @abstractmethod
    def slope(self, eta: Real) -> Any:
        """d mu / d eta."""

    def log_mean(self, eta: Real) -> Real:
        return log(self.mean(eta))

    def log_slope(self, eta: Real) -> Real:
        """log |d mu / d eta|, where mu is positive."""
        return log(self.slope(eta))

    def hazard(self, eta: Real) -> Real:
        """The cumulative hazard, -log(1 - mu)."""
        return -log1p(-self.mean(eta))

    def log_odds(self, eta: Real) -> Real:
        return self.log_mean(eta) + self.hazard(eta)

    def start(self, y: Floats, typical: float) -> Floats:
        """The linear predictor at the nearest valid mean to each y. `typical` is the usual size of y, with sign."""
        return self.link(np.maximum(y, 0.1 * abs(typical)))


class Identity(Link):
    name = "identity"

    def link(self, mu: Floats) -> Floats:
        return mu

    def mean(self, eta: Real) -> Any:
        return eta

    def slope(self, eta: Real) -> Any:
        return 1.0

    def start(self, y: Floats, typical: float) -> Floats:
        return y


class Log(Link):
    name = "log"

    def link(self, mu: Floats) -> Floats:
        return np.log(mu)

    def mean(self, eta: Real) -> Any:
        return exp(eta)

    def slope(self, eta: Real) -> Any:
        return exp(eta)

    def log_mean(self, eta: Real) -> Real:
        return eta

    def log_slope(self, eta: Real) -> Real:
        return eta


@dataclass(frozen=True)
class FlooredLog(Log):
    """The mean never falls below exp(log_floor). Further than `reach` above that, this is exactly the log link."""

    log_floor: float
    reach: ClassVar[float] = 1.0

    def mean(self, eta: Real) -> Any:
        return exp(self.log_mean(eta))

    def log_mean(self, eta: Real) -> Real:
        if not np.any(value_of(eta) < self.log_floor + self.reach):
            return eta
        return eta + _ramp((self.log_floor - eta) / self.reach) * self.reach


@differentiable
def _ramp(x: Any, order: int) -> list[Any]:
    """max(x, 0), rounded between -1 and 1 so that it has three continuous derivatives."""
    t = np.clip(x, -1.0, 1.0)
    value, *derivatives = (np.polyval(np.polyder(_RAMP, k), t) * (x > -1.0) for k in range(order + 1))
    return [np.where(x > 1.0, x, value), *derivatives]


class Inverse(Link):
    name = "inverse"

    def link(self, mu: Floats) -> Floats:
        return 1.0 / mu

    def mean(self, eta: Real) -> Any:
        return 1.0 / eta

    def slope(self, eta: Real) -> Any:
        return -1.0 / eta**2

    def log_slope(self, eta: Real) -> Real:
        return -2.0 * log(eta)

    def start(self, y: Floats, typical: float) -> Floats:
        sign = np.sign(typical)  # all rows start on one side of the pole
        return sign * super().start(sign * y, typical)


class Sqrt(Link):
    name = "sqrt"

    def link(self, mu: Floats) -> Floats:
        return np.sqrt(mu)

    def mean(self, eta: Real) -> Any:
        return eta**2

    def slope(self, eta: Real) -> Any:
        return 2.0 * eta

    def log_mean(self, eta: Real) -> Real:
        return 2.0 * log(eta)  # NaN on the negative branch, which keeps a fit off it


class ProbabilityLink(Link):
    """A link whose inverse is a distribution function."""

    @abstractmethod
    def _probability(self, eta: Real) -> Real: ...

    @abstractmethod
    def log_slope(self, eta: Real) -> Real: ...

    def mean(self, eta: Real) -> Any:
        """Strictly between 0 and 1, so that the deviance of a prediction is finite."""
        return clip_value(self._probability(eta), 1e-300, 1.0 - 2.0**-53)

    def slope(self, eta: Real) -> Any:
        return exp(self.log_slope(eta))

    def start(self, y: Floats, typical: float) -> Floats:
        return self.link(np.clip(y, 0.01, 0.99))


class Logit(ProbabilityLink):
    name = "logit"

    def link(self, mu: Floats) -> Floats:
        return np.log(mu / (1.0 - mu))

    def _probability(self, eta: Real) -> Real:
        return logistic(eta)

    def log_mean(self, eta: Real) -> Real:
        return -softplus(-eta)

    def log_slope(self, eta: Real) -> Real:
        return eta - 2.0 * softplus(eta)

    def hazard(self, eta: Real) -> Real:
        return softplus(eta)

    def log_odds(self, eta: Real) -> Real:
        return eta


class Probit(ProbabilityLink):
    name = "probit"

    def link(self, mu: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(mu)

    def _probability(self, eta: Real) -> Real:
        return ndtr(eta)

    def log_mean(self, eta: Real) -> Real:
        return log_ndtr(eta)

    def log_slope(self, eta: Real) -> Real:
        return -0.5 * eta**2 - HALF_LOG_TWO_PI

    def hazard(self, eta: Real) -> Real:
        return -log_ndtr(-eta)


class Cloglog(ProbabilityLink):
    name = "cloglog"

    def link(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def _probability(self, eta: Real) -> Real:
        return exp(self.log_mean(eta))

    def log_mean(self, eta: Real) -> Real:
        return _log_cloglog_mean(eta)

    def log_slope(self, eta: Real) -> Real:
        return eta - self.hazard(eta)

    def hazard(self, eta: Real) -> Real:
        return exp(clip_value(eta, -np.inf, _LARGEST_EXPONENT))


@differentiable
def _log_cloglog_mean(eta: Any, order: int) -> list[Any]:
    """log(1 - exp(-exp(eta))), which is eta itself far to the left."""
    hazard = np.exp(np.clip(eta, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
    mu = -np.expm1(-hazard)
    value = np.log(mu) + np.minimum(eta + _LARGEST_EXPONENT, 0.0)
    if not order:
        return [value]
    first = hazard * np.exp(-hazard) / mu
    rate = 1.0 - hazard - first
    second = first * rate
    return [value, first, second, second * rate - first * (hazard + second)]


LINKS: dict[str, Link] = {
    link.name: link for link in (Identity(), Log(), Logit(), Probit(), Cloglog(), Inverse(), Sqrt())
}
PROBABILITY_LINKS = ("logit", "probit", "cloglog")
