"""Binary outcomes, and proportions with their number of trials as the weight."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.families import kernels
from lissom.families.counts import below_count, count_quantile, poisson_normaliser
from lissom.families.exponential import ExponentialFamily
from lissom.families.jets import Real, weighted
from lissom.families.links import PROBABILITY_LINKS
from lissom.families.responses import Proportions
from lissom.families.supports import BOUNDARY


class Binomial(ExponentialFamily):
    """The proportion of successes in as many trials as the weight.

    `link` is "logit" by default, or "probit", "cloglog", "log" or "identity".

    Example:
        ls.GAM("cbind(cured, ill) ~ s(dose)", ls.Binomial(link="probit"))
    """

    name = "binomial"
    link_names = (*PROBABILITY_LINKS, "log", "identity")
    canonical_link = "logit"
    support = "between 0 and 1 (for counts, write cbind(successes, failures))"
    mean_range = (0.0, 1.0)
    known_scale: ClassVar[bool] = True
    discrete = True
    response = Proportions()

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        hazard, [entropy] = self.link.hazard(eta[0]), kernels.run(kernels.entropy, y)
        if self.canonical:
            return weighted(hazard - y * self.link.log_odds(eta[0]) - entropy, w)
        # Other links have log odds that grow too fast to cancel against the hazard.
        return weighted((1.0 - y) * hazard - y * self.link.log_mean(eta[0]) - entropy, w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        if not (y * (1.0 - y)).any():
            return 0.0
        trials = np.ones(1) if w is None else w
        return poisson_normaliser(y * trials) + poisson_normaliser((1.0 - y) * trials) - poisson_normaliser(trials)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        trials = 1.0 if w is None else w
        return [self.link.link((trials * y + 0.5) / (trials + 1.0))]

    def variance_function(self, mu: Real) -> Real:
        return mu * (1.0 - mu)

    def _log_variance(self, eta: Real, shape: Sequence[Real]) -> Real:
        return self.link.log_mean(eta) - self.link.hazard(eta)

    def in_support(self, y: Floats) -> Booleans:
        return (y >= 0) & (y <= 1)

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        return ((y == 0) | (y == 1)) & (np.abs(y - self.mean(eta)) < BOUNDARY)

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        return {"a success": y > 0, "a failure": y < 1}

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        trials = self._trials(w, scale)
        return 1.0 - _fewer_successes((1.0 - y) * trials, trials, 1.0 - self._valid_mean(eta))

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        trials = self._trials(w, scale)
        return _fewer_successes(y * trials, trials, self._valid_mean(eta))

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        trials, mu = self._trials(w, scale), self._valid_mean(eta)
        successes = count_quantile(
            q, trials * mu, trials * mu * (1.0 - mu), lambda k: self.cdf(k / trials, w, eta, scale)
        )
        return successes / trials

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        trials = self._trials(w, scale)
        return rng.binomial(trials.astype(np.int64), self._valid_mean(eta)) / trials

    def _trials(self, w: Floats | None, scale: float) -> Any:
        """The whole number of trials whose proportion comes nearest to having the right variance."""
        return np.round(1.0 / np.clip(self._dispersion(w, scale), 1e-15, 1.0))


def _fewer_successes(limit: Floats, trials: Floats, mu: Floats) -> Floats:
    from scipy.special import betainc

    return below_count(limit, lambda k: betainc(np.maximum(trials - k + 1.0, 1e-300), k, 1.0 - mu))
