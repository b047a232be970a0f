"""The distribution of a Poisson number of gamma variables, added up: a Tweedie variable in its own parameters."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.families.inversion import invert


@dataclass(frozen=True)
class CompoundPoisson:
    """On average `rate` jumps, each of them `unit` times a gamma variable of shape `alpha`."""

    rate: Floats
    alpha: float
    unit: Floats

    def sample(self, rng: np.random.Generator) -> Floats:
        return rng.gamma(self.alpha * rng.poisson(self.rate), self.unit)

    def cdf(self, y: Floats) -> Floats:
        x, rate = np.broadcast_arrays(y / self.unit, self.rate)
        probability, *_ = _mixture(np.clip(x, 0.0, 1e300).ravel(), rate.ravel(), self.alpha)
        return np.where(x < 0, 0.0, probability.reshape(x.shape))

    def quantile(self, q: Floats | float) -> Floats:
        levels, rate = np.broadcast_arrays(q, self.rate)
        x = np.select([levels <= np.exp(-rate), levels >= 1], [0.0, np.inf], np.nan)
        inside = (levels > np.exp(-rate)) & (levels < 1)
        x[inside] = _invert(levels[inside], rate[inside], self.alpha)
        return x * self.unit


def _mixture(x: Floats, rate: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """The distribution function at x units and two derivatives in log x, summed over the likely numbers of jumps."""
    from scipy.special import gammainc, gammaln

    reach = 8.0 * np.sqrt(rate)
    first = np.floor(np.maximum(rate - reach, 0.0))
    # Terms vary smoothly over many counts when the rate is high, so that evenly spaced ones give the same sum.
    stride = np.where(first > 0, np.maximum(np.floor(0.5 * np.sqrt(rate / (1.0 + alpha))), 1.0), 1.0)
    n_terms = (rate + reach + 10.0 - first) / stride
    log_x, log_rate = np.log(np.maximum(x, 1e-300)), np.log(rate)
    total = np.where(first > 0, 0.0, np.exp(-rate))
    probability, slope, bend = total.copy(), np.zeros_like(total), np.zeros_like(total)
    for term in range(1, int(np.nanmax(n_terms, initial=0.0)) + 1):
        rows = np.flatnonzero(term <= n_terms)
        jumps = first[rows] + term * stride[rows]
        weight = np.exp(jumps * log_rate[rows] - rate[rows] - gammaln(jumps + 1.0))
        total[rows] += weight
        probability[rows] += weight * gammainc(alpha * jumps, x[rows])
        density = weight * np.exp(alpha * jumps * log_x[rows] - x[rows] - gammaln(alpha * jumps))
        slope[rows] += density
        bend[rows] += density * (alpha * jumps - x[rows])
    return probability / total, slope / total, bend / total


def _invert(q: Floats, rate: Floats, alpha: float) -> Floats:
    """The search runs in log x, from the quantile of a gamma distribution with the same moments."""
    from scipy.special import gammaincinv

    mean, variance, positive = rate * alpha, rate * alpha * (1.0 + alpha), -np.expm1(-rate)
    gamma_scale = variance / mean + mean - mean / positive
    guess = gamma_scale * gammaincinv(mean / positive / gamma_scale, np.maximum(1.0 - (1.0 - q) / positive, 0.0))
    bounds = -690.0, np.log(mean + np.sqrt(variance / (1.0 - q)))  # Cantelli's inequality
    start = np.log(np.maximum(guess, 1e-299))
    return np.exp(invert(lambda t, rows: _mixture(np.exp(t), rate[rows], alpha), q, start, bounds, np.exp(-rate)))
