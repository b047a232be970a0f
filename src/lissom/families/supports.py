"""What families share when their responses have the same range: links, starting values and checks."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.families.base import Family
from lissom.families.counts import count_quantile
from lissom.families.links import LINKS

BOUNDARY = 1e-6  # a mean this close to the edge of the support counts as on it


class UnboundedFamily(Family):
    """The response may be any number."""

    link_names = tuple(LINKS)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [self.link.start(y, math.copysign(math.hypot(mean, sd) or 1.0, mean))]


class PositiveFamily(Family):
    """The response is above zero."""

    link_names: ClassVar[tuple[str, ...]] = ("log", "identity", "inverse", "sqrt")
    support = "positive (tweedie admits zeros)"
    mean_range = (1e-100, 1e100)

    def in_support(self, y: Floats) -> Booleans:
        return (y > 0) & (y < np.inf)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        """Pulled toward the mean, so that responses at or near zero do not start far out on the link scale."""
        return [self.link.link(0.9 * y + 0.1 * (mean or 1.0))]


class NonNegativeFamily(PositiveFamily):
    """The response may also be exactly zero."""

    support = "zero or positive"

    def in_support(self, y: Floats) -> Booleans:
        return (y >= 0) & (y < np.inf)

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        typical = y.mean() if y.any() else 1.0  # rates and amounts can be tiny in every row, or huge
        return (y == 0) & (self.mean(eta) < BOUNDARY * typical)

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        return {"a response above zero": y > 0}


class CountFamily(NonNegativeFamily):
    """A count whose distribution no weight changes. It follows from `cdf_below` and `variance`."""

    known_scale = True
    discrete = True

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self.cdf_below(y + 1.0, w, eta, scale)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        variance = self.variance(w, eta, scale)
        return count_quantile(q, self._valid_mean(eta), variance, lambda k: self.cdf(k, w, eta, scale))
