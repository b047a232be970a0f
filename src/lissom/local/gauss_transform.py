"""Moments under the Gaussian kernel with one bandwidth, by a fast transform.

With z a site's position and t the target's, in bandwidths about the block's centre,

    K(z - t) = exp(-t^2 / 2) * sum over n of t^n / n! * K(z) z^n,

so one set of power sums of K(z) serves the whole block. The series is summed until its terms are below rounding.
"""

import math

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel
from lissom.local.kernels import GAUSSIAN_SUPPORT
from lissom.local.pivoted_fit import OFFSET, RESPONSE, WEIGHT
from lissom.local.power_sums import GROUP, TILE, ZEROS, BlockPlan, Moments, add_powers, move_sums
from lissom.local.proxies import Proxies, gather_window
from lissom.local.sites import Sites

_RADIUS = 1.0
_MOST_POWERS = 40
_INVERSE_FACTORIALS = np.array([1 / math.factorial(n) for n in range(_MOST_POWERS)])


class GaussTransform:
    """The moments at sorted targets, a chunk at a time."""

    def __init__(self, sites: Sites, proxies: Proxies, targets: Floats, degree: int) -> None:
        self._sites, self._proxies, self._degree = sites, proxies, degree
        self._plan = BlockPlan(targets, _RADIUS)
        self._work = (np.empty((OFFSET + 1, len(sites.points))), np.empty((2, _MOST_POWERS)), np.empty((8, TILE)))

    def take(self, bandwidths: Floats) -> Moments:
        targets, blocks = self._plan.take(bandwidths)
        moments = Moments.empty(self._degree, len(targets))
        sites = (self._sites.points[:, 0], self._sites.weight, self._sites.response)
        _moments(sites, self._proxies, targets, blocks[0], bandwidths[0], self._work, *moments)
        return moments


@kernel
def _moments(
    sites: tuple[Floats, Floats, Floats],
    proxies: Proxies,
    targets: Floats,
    centres: Floats,
    bandwidth: float,
    work: tuple[Floats, Floats, Floats],
    moments: Floats,
    gross: Floats,
) -> None:
    window, sums, tile = work
    shifts = tile[-1]
    degree = len(gross) - 1
    start = 0
    while start < len(targets):
        centre, stop = centres[start], start
        while stop < len(targets) and centres[stop] == centre:
            stop += 1
        radius = max(centre - targets[start], targets[stop - 1] - centre) / bandwidth
        terms, bound = 1, radius  # term n is at most radius^n / sqrt(n!)
        while bound > 1e-16:
            terms += 1
            bound *= radius / math.sqrt(terms)
        points = gather_window(sites, proxies, centre, (GAUSSIAN_SUPPORT + radius) * bandwidth, 2 * bandwidth, window)
        far_weight = _sum_powers(window, points, bandwidth, terms + 2 * degree, sums)

        # The even terms of the series bound its size. Far sites count extra, since the series ignores the cut-off.
        even_weight = 0.0
        for k in range(degree + 1):
            even = 0.0
            for n in range((terms - 1) // 2, -1, -1):
                even = even * radius * radius + sums[0, 2 * (k + n)] * _INVERSE_FACTORIALS[2 * n]
            even_weight = even_weight * radius * radius if k else even
            for j in range(start, stop):
                gross[k, j] = even + even_weight + far_weight
            far_weight *= 20

        while start < stop:
            count = min(TILE, stop - start)
            for j in range(count):
                shifts[j] = (centre - targets[start + j]) / bandwidth
            for channel in range(2):
                highest = (2 - channel) * degree
                for k in range(highest + 1):
                    for j in range(count):
                        tile[k, j] = 0.0
                    for n in range(terms - 1, -1, -1):
                        coefficient = sums[channel, k + n] * _INVERSE_FACTORIALS[n]
                        for j in range(count):
                            tile[k, j] = coefficient - shifts[j] * tile[k, j]
                move_sums(tile, highest, shifts, count)
                for j in range(count):
                    factor = math.exp(-0.5 * shifts[j] * shifts[j])
                    for k in range(highest + 1):
                        moments[channel, k, start + j] = factor * tile[k, j]
            start += count


@kernel
def _sum_powers(window: Floats, points: int, bandwidth: float, powers: int, sums: Floats) -> float:
    """Sum K(z) z^k over the window, which is overwritten. Returns the weight that lies far from the centre."""
    far_weight = 0.0
    for i in range(points):
        z = window[OFFSET, i] / bandwidth
        far_weight += abs(window[WEIGHT, i]) if abs(z) > 5 else 0.0
        factor = math.exp(-0.5 * z * z)
        window[OFFSET, i] = z
        window[WEIGHT, i] *= factor
        window[RESPONSE, i] *= factor
    for first in range(0, powers, GROUP):
        weights, responses = ZEROS, ZEROS
        for i in range(points):
            z, weight, response = window[OFFSET, i], window[WEIGHT, i], window[RESPONSE, i]
            weights, responses = add_powers(weights, weight, z), add_powers(responses, response, z)
            fifth = (z * z) * (z * z) * z
            window[WEIGHT, i], window[RESPONSE, i] = weight * fifth, response * fifth
        for k in range(GROUP):
            sums[0, first + k], sums[1, first + k] = weights[k], responses[k]
    return far_weight
