"""Across a gap in x, a window sees one side only, and its polynomial can swing far from any response.

A fit whose window was chosen for it gives way there to a bridge between the fits at the nearest sites. How far a
target lies outside its window's rows is their Mahalanobis distance D from it, where 1 + D^2 is the leverage at the
target over that of a local constant.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.monomials import monomials
from lissom.local.queries import Estimates, Targets
from lissom.local.smoother import Smoother

_TRUSTED = 3.0
"""At the end of evenly spread rows, 1 + D^2 is about the square of the number of coefficients. So many times that."""
_FALL = 4
"""Beyond that, the trust in a fit falls as this power of 1 + D^2, which is faster than any local cubic grows."""
_NARROW = 0.05
"""A target with sites all around it within this many bandwidths is in no gap."""


class Bridges(NamedTuple):
    """For the `chosen` targets, the estimate is a mixture of their own and those at some sites."""

    chosen: Integers
    sites: Integers
    """In order, and without repeats."""
    ends: Integers
    """A row for each chosen target, of indices into `sites`."""
    shares: Floats
    """A row for each chosen target: of its own estimate, and then of each of its ends."""

    def parts(self, own: Floats, at_sites: Floats) -> Floats:
        """What is mixed, given the values at all targets and at `sites`."""
        parts = np.column_stack([own[self.chosen], at_sites[self.ends]])
        return np.where(self.shares > 0, parts, 0)

    def mix(self, parts: Floats) -> Floats:
        return np.vecdot(self.shares, parts)


def find_bridges(smoother: Smoother, targets: Targets, fits: Estimates) -> Bridges | None:
    """`fits` are the least-squares ones at the targets."""
    points, at, degree = smoother.rows.points, targets.points, smoother.recipe.degree
    limit = _TRUSTED * len(monomials(smoother.rows.dimension, degree)) ** 2
    is_doubtful = (fits.degree < degree) | (fits.influence * np.maximum(fits.weight / limit, 1) > 1)
    if len(points) < 2 or not is_doubtful.any():
        return None
    chosen = np.flatnonzero(is_doubtful & ((at >= points.min(axis=0)) & (at <= points.max(axis=0))).all(axis=1))
    sites, distances = smoother.rows.sites.around(at[chosen])
    in_gap = (distances.min(axis=1) > smoother.sites.grain) & (
        distances.max(axis=1) > _NARROW * targets.bandwidths[chosen]
    )
    if not in_gap.any():
        return None
    chosen, sites, distances = chosen[in_gap], sites[in_gap], distances[in_gap]
    # With a power of 1, weights by inverse distance make a straight line. In space it takes more to stay local.
    nearness = (distances.min(axis=1, keepdims=True) / distances) ** (2 * smoother.rows.dimension - 1)
    nearness /= nearness.sum(axis=1, keepdims=True)
    # A fit also loses trust once it is less precise than one of the rows around it.
    lightest = smoother.rows.weight[smoother.rows.bounds[sites]].min(axis=1)
    excess = fits.influence[chosen] * np.maximum(fits.weight[chosen] / limit, lightest)
    trust = np.where(fits.degree[chosen] == degree, np.maximum(excess, 1) ** -_FALL, 0)
    if smoother.rows.dimension > 1 and len(weak := np.flatnonzero(trust < 1)):
        trust[weak] = np.fmax(
            trust[weak], _harmless_share(smoother, targets[chosen[weak]], sites[weak], nearness[weak])
        )
    if not len(weak := np.flatnonzero(trust < 1)):
        return None
    sites, ends = np.unique(sites[weak], return_inverse=True)
    shares = np.column_stack([trust[weak], nearness[weak] * (1 - trust[weak, None])])
    return Bridges(chosen[weak], sites, ends.reshape(len(weak), -1), shares)


@np.errstate(all="ignore")
def _harmless_share(smoother: Smoother, targets: Targets, sites: Integers, nearness: Floats) -> Floats:
    """In space a bridge does not follow even a plane. So a fit may stray from it by as much as its ends differ."""
    ends = smoother.at_sites.value[sites]
    stray = np.abs(smoother.estimate(targets).value - np.vecdot(nearness, ends))
    return np.minimum(np.ptp(ends, axis=1) / stray, 1)
