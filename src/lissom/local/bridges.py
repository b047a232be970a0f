"""Across a gap in x, a window sees one side only, and its polynomial can swing far from any response.

A fit whose window was chosen for it gives way there to a bridge between the fits at the nearest sites. How far a
target lies outside its window's rows is their Mahalanobis distance D from it, where 1 + D^2 is the leverage at the
target over that of a local constant.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.monomials import monomials
from lissom.local.queries import GAUSSIAN, Estimates, Targets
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


def find_bridges(smoother: Smoother, all_targets: Targets, all_fits: Estimates) -> Bridges | None:
    """`all_fits` are by least squares. A target beyond the range of x is judged at the nearest point within it."""
    rows, recipe = smoother.rows, smoother.recipe._replace(loss=GAUSSIAN)
    chosen = np.flatnonzero(_excess(smoother, all_fits, 1.0) > 1)
    if len(rows.points) < 2 or not len(chosen):
        return None
    targets = smoother.targets(all_targets.points[chosen].clip(rows.points.min(axis=0), rows.points.max(axis=0)))
    sites, distances = rows.sites.around(targets.points)
    in_gap = (distances.min(axis=1) > rows.sites.grain) & (distances.max(axis=1) > _NARROW * targets.bandwidths)
    if not in_gap.any():
        return None
    chosen, targets, sites, distances = (
        chosen[in_gap],
        targets[np.flatnonzero(in_gap)],
        sites[in_gap],
        distances[in_gap],
    )
    # With a power of 1, weights by inverse distance make a straight line. In space it takes more to stay local.
    nearness = (distances.min(axis=1, keepdims=True) / distances) ** (2 * rows.dimension - 1)
    nearness /= nearness.sum(axis=1, keepdims=True)
    lightest = rows.weight[rows.bounds[sites]].min(axis=1)
    trust = np.maximum(_excess(smoother, smoother.sites.estimate(targets, recipe), lightest), 1) ** -_FALL
    if rows.dimension > 1:
        trust = np.fmax(trust, _harmless_share(smoother, targets, sites, nearness))
    if not len(weak := np.flatnonzero(trust < 1)):
        return None
    sites, ends = np.unique(sites[weak], return_inverse=True)
    shares = np.column_stack([trust[weak], nearness[weak] * (1 - trust[weak, None])])
    return Bridges(chosen[weak], sites, ends.reshape(len(weak), -1), shares)


def _excess(smoother: Smoother, fits: Estimates, row_weight: Floats | float) -> Floats:
    """Each leverage over the most that is trusted. A fit must also be as precise as one row of this weight."""
    degree = smoother.recipe.degree
    limit = _TRUSTED * len(monomials(smoother.rows.dimension, degree)) ** 2
    return np.where(fits.degree == degree, fits.influence * np.maximum(fits.weight / limit, row_weight), np.inf)


@np.errstate(all="ignore")
def _harmless_share(smoother: Smoother, targets: Targets, sites: Integers, nearness: Floats) -> Floats:
    """In space a bridge does not follow even a plane. So a fit may stray from it by as much as its ends differ."""
    ends = smoother.at_sites.value[sites]
    stray = np.abs(smoother.estimate(targets).value - np.vecdot(nearness, ends))
    return np.minimum(np.ptp(ends, axis=1) / stray, 1)
