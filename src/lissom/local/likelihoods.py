"""The kinds of response that a local fit takes, and each row's part in their losses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.local.queries import BINOMIAL, GAMMA, GAUSSIAN, POISSON

if TYPE_CHECKING:
    from lissom.families import Family

LOSSES = {"gaussian": GAUSSIAN, "binomial": BINOMIAL, "poisson": POISSON, "gamma": GAMMA}

_PULL = 1e-9
"""Counts and proportions move this share of the way to their mean, after which every window has a finite fit."""
_LOG_RANGE = -np.log(_PULL)
_SEPARATED = 1e4
"""Only that pull holds a fit whose variance is so many times that of a typical row."""
_UNSEEN = 0.1
"""The events that a separated window is credited with, since its rows prove no outcome impossible."""


@dataclass(frozen=True, eq=False)
class RowTerms:
    """For rows of unit weight: minus the slope of the loss, its curvature, and the variance of the first at unit
    scale."""

    score: Floats
    curvature: Floats | float
    information: Floats | float


class LeastSquares:
    """The response is centred on `level`, and so are its fits."""

    loss = GAUSSIAN
    has_known_scale = False

    def __init__(self, y: Floats) -> None:
        self.level = float(np.sort(sample := y[:: len(y) // 1000 + 1])[len(sample) // 2])
        self.y = self.fitted_y = y - self.level

    @property
    def negligible_deviance(self) -> float:
        """A mean deviance that is only rounding error."""
        return float(1e-11 * np.abs(self.y).mean() + 4 * np.spacing(abs(self.level))) ** 2

    def mean(self, eta: Floats) -> Floats:
        return eta + self.level

    def mean_slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def residuals(self, eta: Floats) -> Floats:
        return self.y - eta

    def deviance(self, eta: Floats) -> Floats:
        return (self.y - eta) ** 2

    def row_terms(self, eta: Floats) -> RowTerms:
        return RowTerms(self.y - eta, 1.0, 1.0)


class Likelihood:
    """Fits are on the scale of the link: the logit for proportions, and otherwise the logarithm."""

    level = 0.0

    def __init__(self, name: str, y: Floats, weight: Floats) -> None:
        from lissom.families import resolve_family

        self._family: Family = resolve_family(name)
        self.loss, self.has_known_scale, self.y = LOSSES[name], self._family.known_scale, y
        self._average = float(np.average(y, weights=weight))
        centre = self._average or 1 / len(y)
        if self.loss == BINOMIAL:
            centre, self._bounds = 0.5, (-_LOG_RANGE - 1, _LOG_RANGE + 1)
        else:
            self._bounds = np.log(y.min() or centre) - _LOG_RANGE - 1, np.log(y.max() or centre) + _LOG_RANGE
        self.fitted_y = y if self.loss == GAMMA else y + _PULL * (centre - y)

    @property
    def negligible_deviance(self) -> float:
        return 1e-14 * (float(self.y.mean()) if self.loss == POISSON else 1.0)

    def bounded(self, eta: Floats) -> Floats:
        """A separated window's polynomial can be steep enough to round a mean to 0, 1 or infinity."""
        return np.clip(eta, *self._bounds)

    def mean(self, eta: Floats) -> Floats:
        return self._family.mean([eta])

    def mean_slope(self, eta: Floats) -> Floats:
        return self.mean(eta) * self.mean(-eta) if self.loss == BINOMIAL else self.mean(eta)

    def residuals(self, eta: Floats) -> Floats:
        return self.y - self.mean(eta)

    def deviance(self, eta: Floats) -> Floats:
        return self._family.unit_deviance(self.y, None, [eta])

    def row_terms(self, eta: Floats) -> RowTerms:
        if self.loss == GAMMA:
            ratio = self.y / self.mean(eta)
            return RowTerms(ratio - 1, ratio, 1.0)
        slope = self.mean_slope(eta)
        return RowTerms(self.fitted_y - self.mean(eta), slope, slope)

    def are_separated(self, influence: Floats) -> Booleans:
        return (self.loss != GAMMA) & (influence * self._average > _SEPARATED)

    def moderated(self, eta: Floats, count: Floats) -> Floats:
        """The fits of separated windows that have seen `count` trials or units of exposure."""
        least, most = (_UNSEEN * np.minimum(1 / count, share) for share in (self._average, 1 - self._average))
        link = self._family.link.link
        return np.clip(eta, link(least), -link(np.maximum(most, _PULL)) if self.loss == BINOMIAL else np.inf)

    def score_limits(self, eta: Floats, count: Floats, z: float) -> tuple[Floats, Floats]:
        """Wilson's (1927) limits for a proportion or a rate that was seen in `count` trials or units of exposure."""
        mean, pull, is_share = self.mean(eta), z * z / count, self.loss == BINOMIAL
        half = np.sqrt(pull * self.mean_slope(eta) + pull**2 / 4)
        limits = ((mean + pull / 2 + side * half) / (1 + pull * is_share) for side in (-1, 1))
        with np.errstate(divide="ignore"):
            lower, upper = (self._family.link.link(np.clip(limit, *self._family.mean_range)) for limit in limits)
        return np.minimum(self.bounded(lower), eta), np.maximum(self.bounded(upper), eta)
