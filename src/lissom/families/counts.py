"""What the families of counts share."""

from collections.abc import Callable, Sequence

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.families.base import Family
from lissom.families.functions import HALF_LOG_TWO_PI, over_counts, stirling_error
from lissom.families.jets import value_of
from lissom.families.links import POSITIVE_LINKS

BOUNDARY = 1e-8  # a mean this close to the edge of the support counts as on it


class NonNegativeFamily(Family):
    """A family whose response may be exactly zero, but no less."""

    link_names = POSITIVE_LINKS
    support = "zero or positive"

    def in_support(self, y: Floats) -> Booleans:
        return (y >= 0) & (y < np.inf)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [self.link.link(y + 0.1 * (mean or 1.0))]

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        typical = min(y.mean(), 1.0) if y.any() else 1.0  # rates and amounts can be tiny in every row
        return (y == 0) & (self.mean(eta) < BOUNDARY * typical)


def poisson_normaliser(counts: Floats) -> Floats:
    """-log P(K = k) for a Poisson variable K of mean k, which is lgamma(k + 1) - k log k + k."""

    def direct(k: Floats) -> Floats:
        positive = np.where(k > 0, k, 1.0)
        return np.where(k > 0, stirling_error(positive) + 0.5 * np.log(positive) + HALF_LOG_TWO_PI, 0.0)

    return value_of(over_counts(direct, counts))


def below_count(limit: Floats, probability: Callable[[Floats], Floats]) -> Floats:
    """P(K < limit), from a formula that holds where the limit is positive."""
    return np.where(limit > 0, probability(np.where(limit > 0, limit, 1.0)), 0.0)
