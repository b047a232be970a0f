"""The points in some targets' windows, as the direct fits take them."""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.local.queries import Estimates

SOURCE, FACTOR, WEIGHT, RESPONSE, OFFSET = range(5)
"""The rows of a window, which has a column for each point: the index of the site or proxy, the kernel's value, the
site's two amounts, and then point - target for each covariate."""

BATCH_POINTS = 60_000
"""Points in a batch of windows: enough to hide the calls, few enough to stay in cache."""


class Windows(NamedTuple):
    """The windows of the `chosen` targets. Past its count, a window is padded with points whose factor is 0."""

    chosen: Integers
    points: Floats
    table: Floats
    """By target, then row, then point."""
    counts: Integers
    n_sites: int
    """Sources from here on are proxies, node after node."""
    usable: Booleans
    """By node. A likelihood clears it where its fit is too steep for the proxies, and counts that window as -1."""

    @property
    def rows(self) -> Floats:
        """By row, then target, then point, without needless padding."""
        return self.table[:, :, : max(self.counts.max(), 1)].swapaxes(0, 1)

    @property
    def sources(self) -> Integers:
        return self.rows[SOURCE].astype(np.intp)


class WindowFits(NamedTuple):
    estimates: Estimates
    """Without their variances."""
    shares: Floats
    """By target and point: the derivative of the estimate in the point's response, or for a likelihood its score."""
