"""A tree over the sites on a line, so that any window is O(log n) points.

Each node stands for a run of sites by signed amounts at Chebyshev points, chosen so that every polynomial of degree
below POINTS has the same sum over both. That is exact for the polynomial kernels, whose highest power is 24 (the
variance of a cubic under tricube weights), and good to rounding for the Gaussian over a narrow run.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from lissom.arrays import Booleans, Floats
from lissom.compiled import subroutine
from lissom.local.direct.windows import OFFSET, RESPONSE, SOURCE, WEIGHT

POINTS = 25
LEAF = 64
_SLAB = 128
_NODES = chebpts1(POINTS)
_FRACTIONS = (_NODES + 1) / 2
_MOMENTS_TO_AMOUNTS = np.linalg.inv(chebvander(_NODES, POINTS - 1))
_CUBICS = chebvander(_NODES, 3)
_CUBIC_PRODUCTS = (_CUBICS[:, :, None] * _CUBICS[:, None, :]).reshape(POINTS, 16)


class Proxies(NamedTuple):
    """Nodes level by level, leaves first. A node of level l covers LEAF * 2^l sites."""

    amounts: Floats
    """By node, then weight or response, then point."""
    usable: Booleans
    """False where the weight is so bunched that a sum over the node would cancel."""


NO_PROXIES = Proxies(np.empty((0, 2, POINTS)), np.empty(0, np.bool_))


def build_proxies(x: Floats, weight: Floats, response: Floats) -> Proxies:
    count, size = len(x) // LEAF, LEAF
    if count == 0:
        return NO_PROXIES
    covered = count * LEAF
    offsets = x[:covered].reshape(count, LEAF) - x[:covered:LEAF, None]
    amounts = np.stack([weight[:covered].reshape(count, LEAF), response[:covered].reshape(count, LEAF)], axis=1)
    levels = []
    while count:
        first, last = x[: count * size : size], x[size - 1 : count * size : size]
        widths = (last - first)[:, None]
        levels.append(_condense(2 * offsets / widths - 1, amounts))
        count, size = count // 2, size * 2
        from_parent = first[: 2 * count] - np.repeat(first[: 2 * count : 2], 2)
        offsets = (from_parent[:, None] + widths[: 2 * count] * _FRACTIONS).reshape(count, 2 * POINTS)
        amounts = np.concatenate([levels[-1][: 2 * count : 2], levels[-1][1 : 2 * count : 2]], axis=2)
    amounts = np.concatenate(levels)
    grams = np.einsum("np,pk->nk", amounts[:, 0], _CUBIC_PRODUCTS).reshape(-1, 4, 4)
    is_empty = grams[:, 0, 0] == 0
    return Proxies(amounts, is_empty | (np.linalg.det(grams / (grams[:, 0, 0] + is_empty)[:, None, None]) > 1e-9))


def _condense(positions: Floats, amounts: Floats) -> Floats:
    """Amounts at the Chebyshev points with the same moments as `amounts` at `positions`, which lie in [-1, 1]."""
    slabs = (slice(start, start + _SLAB) for start in range(0, len(positions), _SLAB))
    return np.concatenate([amounts[s] @ chebvander(positions[s], POINTS - 1) @ _MOMENTS_TO_AMOUNTS for s in slabs])


@subroutine
def gather_run(
    sites: tuple[Floats, Floats, Floats],
    proxies: Proxies,
    target: float,
    run: tuple[int, int],
    widest: float,
    window: Floats,
    count: Any,
) -> Any:
    """Add points that stand for a run of sites to the `count` in `window`, using no node wider than `widest`.

    Returns the new count, which is over the window's size if they do not fit.
    """
    x, weight, response = sites
    site, stop = run
    leaves = len(x) // LEAF if len(proxies.usable) else 0
    while site < stop:
        node, covered = -1, min(LEAF - site % LEAF, stop - site)
        size, index, level_start, level_count = LEAF, site // LEAF, 0, leaves
        while level_count and site & (size - 1) == 0 and site + size <= stop and x[site + size - 1] - x[site] <= widest:
            if proxies.usable[level_start + index]:
                node, covered = level_start + index, size
            size, index, level_start, level_count = 2 * size, index // 2, level_start + level_count, level_count // 2
        added = covered if node < 0 else POINTS
        if count + added > window.shape[1]:
            return count + added
        first, at = max(site, 0), max(count, 0)  # known not to be negative, so that the loops need no index checks
        if node < 0:
            for k in range(covered):
                window[SOURCE, at + k], window[OFFSET, at + k] = first + k, x[first + k] - target
            for k in range(covered):
                window[WEIGHT, at + k], window[RESPONSE, at + k] = weight[first + k], response[first + k]
        else:
            offset, width, amounts = x[site] - target, x[site + covered - 1] - x[site], proxies.amounts[node]
            for k in range(POINTS):
                window[SOURCE, at + k] = len(x) + node * POINTS + k
                window[OFFSET, at + k] = offset + width * _FRACTIONS[k]
            for k in range(POINTS):
                window[WEIGHT, at + k], window[RESPONSE, at + k] = amounts[0, k], amounts[1, k]
        site, count = site + covered, count + added
    return count
