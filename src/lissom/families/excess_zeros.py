"""Counts whose zeros have a model of their own. The first predictor is of the counts, and the second of the zeros."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.errors import InputError
from lissom.families.base import Family
from lissom.families.counts import below_count, over_counts, poisson_normaliser
from lissom.families.functions import log_or_zero, logistic, softplus
from lissom.families.information import Pair
from lissom.families.jets import Real, by_cases, value_of, weighted
from lissom.families.links import LINKS, Link
from lissom.families.negative_binomial import NegativeBinomial
from lissom.families.poisson import Poisson
from lissom.families.supports import BOUNDARY, CountFamily

_CLOGLOG = LINKS["cloglog"]
_WEIGHT_OF_ZERO = 1e-3  # for the rate of a hurdle model, in the first steps only


class ExcessZeros(CountFamily):
    """Each positive count has the probability that `_counts` gives it, times one factor. A weight counts rows."""

    link_names = ("log",)
    support = "a whole number, zero or more"

    @abstractmethod
    def _log_factor(self, eta: Sequence[Real]) -> Real: ...

    @property
    def _counts(self) -> Family:
        return Poisson()

    def _count_tail(self, limit: Floats, rate: Floats) -> Floats:
        """P(count >= limit), with all its digits: a hurdle's factor is huge where the rate is tiny."""
        from scipy.special import gammainc

        return gammainc(limit, rate)

    @property
    def null_predictors(self) -> range:
        return range(2)

    def neutral(self, mean: float, sd: float) -> list[float]:
        if not mean:
            raise InputError(f"Every count is zero, so the {self.name} family has no counts to model.")
        return super().neutral(mean, sd)

    def in_support(self, y: Floats) -> Booleans:
        return super().in_support(y) & (y == np.floor(y))

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        return super().needed_rows(y) | {"a count of zero": y == 0}

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [eta[0] + self._log_factor(eta)]

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mean, rate = self._valid_mean(eta), self._counts._valid_mean(eta)
        return mean * np.maximum(self._counts.variance(None, eta, 1.0) / rate + (rate - mean), 0.0)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        factor, rate = np.exp(value_of(self._log_factor(eta))), self._counts._valid_mean(eta)
        return below_count(y, lambda limit: np.maximum(1.0 - factor * self._count_tail(limit, rate), 0.0))


class HurdlePoisson(ExcessZeros):
    """Counts in two parts: whether there is any, and if so a Poisson count that cannot be zero.

    The first formula models the logarithm of the Poisson rate, and the second the complementary log-log of the
    probability of presence. Where the two predictors are equal, the counts are plain Poisson.

    Args:
        link: Only "log".

    Example:
        ls.GAM(["catch ~ s(depth)", "~ s(temperature)"], ls.HurdlePoisson())
    """

    name = "hurdle_poisson"
    aliases = ("ziplss",)
    predictor_names = ("rate", "presence")
    other_links = (_CLOGLOG,)
    canonical_link = "log"

    def _log_factor(self, eta: Sequence[Real]) -> Real:
        return _CLOGLOG.log_mean(eta[1]) - _CLOGLOG.log_mean(eta[0])

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        def present(y: Floats, log_rate: Real, presence: Real) -> Real:
            return _truncated_loss(y, log_rate) - over_counts(_least_truncated_loss, y) - _CLOGLOG.log_mean(presence)

        return weighted(by_cases([(y == 0, lambda *row: _CLOGLOG.hazard(row[2])), (y > 0, present)], y, *eta), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        return weighted(poisson_normaliser(y) + over_counts(_least_truncated_loss, y), w)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [np.log(np.maximum(y, 1.0) - 0.25), _CLOGLOG.link(np.where(y > 0, 0.75, 0.25))]

    def working_weights(
        self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]
    ) -> dict[Pair, Any]:
        """A zero says nothing of the rate. A level of zeros alone would look like an empty cell, and go unpredicted."""
        weights = super().working_weights(y, w, eta, shape)
        return weights | {(0, 0): weights[0, 0] + weighted(_WEIGHT_OF_ZERO * (y == 0), w)}

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        is_certain = np.abs((y > 0) - _CLOGLOG.mean(eta[1])) < BOUNDARY
        return is_certain | ((y == 1) & (eta[0] < math.log(BOUNDARY)))

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        return super().needed_rows(y) | {"a count above 1": y > 1}


def _truncated_loss(y: Floats, log_rate: Real) -> Any:
    """Of a Poisson count that cannot be zero, less `poisson_normaliser`."""
    return _CLOGLOG.hazard(log_rate) - y - y * (log_rate - log_or_zero(y)) + _CLOGLOG.log_mean(log_rate)


def _least_truncated_loss(y: Floats) -> Floats:
    """At the rate whose truncated mean is y, by Newton's method. For a count of 1 that rate is zero."""
    rate = count = np.maximum(y, 2.0)
    for _ in range(4):
        rate = rate - (rate + count * np.expm1(-rate)) / (1.0 - count * np.exp(-rate))
    return np.where(y > 1, _truncated_loss(count, np.log(rate)), -y)


class ZeroInflated(ExcessZeros):
    """A count, or with some probability a zero in its place."""

    predictor_names = ("count_mean", "extra_zero")
    other_links = (LINKS["logit"],)
    fading_predictors = (1,)

    def _log_factor(self, eta: Sequence[Real]) -> Real:
        return -softplus(eta[1])

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        counts = self._counts

        def zero(y: Floats, log_mean: Real, odds: Real) -> Real:
            return softplus(-odds) - softplus(-odds - counts.loss(y, None, [log_mean], shape))

        def positive(y: Floats, log_mean: Real, odds: Real) -> Real:
            return softplus(odds) + counts.loss(y, None, [log_mean], shape)

        return weighted(by_cases([(y == 0, zero), (y > 0, positive)], y, *eta), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        return weighted(self._counts.row_normaliser(y, None, log_scale, shape), w)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> dict[Pair, Real]:
        """What the rows would tell if each zero's kind were known, less what not knowing it costs (Louis 1982).

        With the log link, the counts' information is also the slope of their loss at zero.
        """
        counts, extra = self._counts, logistic(eta[1])
        of_counts = counts.information_by_pair(None, eta[:1], shape)[0, 0]
        doubt = extra * logistic(-eta[1] - counts.loss(np.zeros(1), None, eta[:1], shape))
        return {
            (0, 0): weighted(of_counts * (1.0 - extra - doubt * of_counts), w),
            (0, 1): weighted(-doubt * of_counts, w),
            (1, 1): weighted(extra * (1.0 - extra) - doubt, w),
        }

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        """Constants, by the method of moments: a zero does not say which kind it is, so its row makes no start."""
        mean = mean or 1.0
        rate = max(self._start_rate(mean, sd), mean / 0.8)
        return [np.full(len(y), math.log(rate)), np.full(len(y), math.log(rate / mean - 1.0))]

    def _start_rate(self, mean: float, sd: float) -> float:
        """The mean of the counts, if the extra zeros explained all of the overdispersion."""
        return mean + sd**2 / mean - 1.0


class ZeroInflatedPoisson(ZeroInflated):
    """Poisson counts with extra zeros.

    The first formula models the logarithm of the mean of the counts, and the second the log odds of an extra zero.

    Args:
        link: Only "log".

    Example:
        ls.GAM(["visits ~ s(age)", "~ insured"], ls.ZeroInflatedPoisson())
    """

    name = "zero_inflated_poisson"


class ZeroInflatedNegativeBinomial(ZeroInflated):
    """Negative binomial counts with extra zeros. The formulas are those of `ZeroInflatedPoisson`.

    Args:
        theta: The counts have the variance mu + mu² / theta. None estimates it.
        link: Only "log".

    Example:
        ls.GAM(["visits ~ s(age)", "~ insured"], ls.ZeroInflatedNegativeBinomial())
    """

    name = "zero_inflated_negative_binomial"
    aliases = ("zinb",)
    shape_parameters = NegativeBinomial.shape_parameters

    theta: float | None

    def __init__(self, theta: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, theta=theta)

    @property
    def _counts(self) -> Family:
        return NegativeBinomial()._replace(theta=self.theta, _estimated=self._estimated, _shape=self._shape)

    def _count_tail(self, limit: Floats, rate: Floats) -> Floats:
        from scipy.special import betainc

        theta = self._natural("theta", self.shape)
        return betainc(limit, theta, rate / (theta + rate))

    def _start_rate(self, mean: float, sd: float) -> float:
        """With a theta of 1, the counts take half of the overdispersion."""
        return super()._start_rate(mean, sd) / 2.0

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        return {"theta": 0.0}
