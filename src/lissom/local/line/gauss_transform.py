"""Moments under the Gaussian kernel, by a fast transform.

Let z be a site's position and t the target's, about the block's centre and in units of its middle bandwidth. Let r be
that bandwidth over the target's own, which is 1 unless there is a span. Then

    K(r (z - t)) = K(r t) K(z) exp(p z + q z^2 / 2),    where p = r^2 t and q = 1 - r^2.

The last factor is the series of a_n z^n, with (n + 1) a_(n+1) = p a_n + q a_(n-1). So one set of sums of K(z) z^n
serves the whole block. The series is summed until its terms are below rounding.

A gap leaves a run of sites on each side of the target. The sums then slide from target to target, as sites cross the
four edges of those runs. Subtracting the gap from the whole window would cancel where it is a few bandwidths wide.
"""

import math

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel, subroutine
from lissom.local.direct.windows import OFFSET, RESPONSE, WEIGHT
from lissom.local.kernels import GAUSSIAN_SUPPORT, KERNELS
from lissom.local.line.power_sums import GROUP, TILE, ZEROS, BlockPlan, Moments, add_powers, move_sums
from lissom.local.line.proxies import Proxies, gather_run
from lissom.local.sites import Sites

_MOST_TERMS = 34
_MOST_POWERS = 40
_RADIUS = 1.0
_SPAN_RADIUS = 0.03
"""A span's bandwidth changes no faster than the target, so this keeps q small enough for _MOST_TERMS."""
_NARROWING = 4
"""A gap may leave only far sites. Blocks are so many times narrower then, so that the series is exact for those too."""

Arrays = tuple[Floats, Floats, Floats]


class GaussTransform:
    """The moments at sorted targets, a chunk at a time, without the sites within `gap` of each."""

    def __init__(
        self, sites: Sites, proxies: Proxies, targets: Floats, degree: int, gap: float | None, *, varying: bool
    ) -> None:
        self._sites, self._proxies, self._degree, self._gap = sites, proxies, degree, gap
        self._plan = BlockPlan(targets, (_SPAN_RADIUS if varying else _RADIUS) / (1 if gap is None else _NARROWING))
        self._work = (np.empty((OFFSET + 1, len(sites.points))), np.empty((3, _MOST_POWERS)), np.empty((3, 7, TILE)))

    def take(self, bandwidths: Floats) -> Moments:
        targets, blocks = self._plan.take(bandwidths)
        moments = Moments.zeros(self._degree, len(targets))
        sites = (self._sites.points[:, 0], self._sites.weight, self._sites.response)
        edges = None
        if self._gap is not None:
            reaches = KERNELS["gaussian"].reach(bandwidths, self._sites.grain)
            edges = _find_edges(sites[0], targets, reaches, self._gap)
        _moments(sites, self._proxies, targets, bandwidths, blocks[0], edges, self._work, *moments)
        return moments


@kernel
def _find_edges(x: Floats, targets: Floats, reaches: Floats, gap: float) -> Integers:
    """For each target, where its left run starts and stops, and then its right one. Each edge walks from the last."""
    edges = np.empty((len(targets), 4), np.intp)
    for side in range(4):
        edge = np.searchsorted(x, targets[0])
        for j in range(len(targets)):
            distance = min(gap, reaches[j]) if 0 < side < 3 else reaches[j]
            while edge < len(x) and _is_before(x[edge] - targets[j], distance, side):
                edge += 1
            while edge > 0 and not _is_before(x[edge - 1] - targets[j], distance, side):
                edge -= 1
            edges[j, side] = edge
    return edges


@subroutine
def _is_before(offset: float, distance: float, side: int) -> bool:
    return offset < -distance if side < 2 else offset <= distance


@kernel
def _moments(
    sites: Arrays,
    proxies: Proxies,
    targets: Floats,
    bandwidths: Floats,
    centres: Floats,
    edges: Integers | None,
    work: Arrays,
    moments: Floats,
    gross: Floats,
) -> None:
    window, sums, tiles = work
    bounds, degree = sums[2], len(gross) - 1
    if edges is not None:
        sliding, by_target = np.empty((2, _MOST_POWERS)), np.empty((2, _MOST_POWERS, TILE))
    start = 0
    while start < len(targets):
        centre, stop, narrowest, widest = centres[start], start, np.inf, 0.0
        while stop < len(targets) and centres[stop] == centre:
            narrowest, widest = min(narrowest, bandwidths[stop]), max(widest, bandwidths[stop])
            stop += 1
        unit, extent = (narrowest + widest) / 2, max(centre - targets[start], targets[stop - 1] - centre)
        radius, steepest = extent / unit, (unit / narrowest) * (unit / narrowest)
        reach = (GAUSSIAN_SUPPORT * widest + extent) * (1 + 1e-9)
        terms = _bound_series(steepest * radius, steepest - 1, 0.0 if edges is None else reach / unit, bounds)
        powers, points = terms + 2 * degree, np.int64(0)
        if edges is None:
            run = np.searchsorted(sites[0], centre - reach), np.searchsorted(sites[0], centre + reach, "right")
            points = gather_run(sites, proxies, centre, run, 2 * unit, window, points)
        else:
            points = gather_run(sites, proxies, centre, (edges[start, 0], edges[start, 1]), unit, window, points)
            points = gather_run(sites, proxies, centre, (edges[start, 2], edges[start, 3]), unit, window, points)
        far_weight = _sum_powers(window, points, unit, powers, sums)
        if edges is not None:
            far_weight = 0.0
            for k in range(powers):
                sliding[0, k], sliding[1, k] = sums[0, k], sums[1, k]

        for first in range(start, stop, TILE):
            count = min(TILE, stop - first)
            for j in range(count):
                tiles[2, 0, j], tiles[2, 1, j] = (centre - targets[first + j]) / unit, unit / bandwidths[first + j]
            if edges is None:
                _sum_series(sums, None, terms, degree, count, tiles, moments, first)
            else:
                _slide(sites, edges, (start, first, count), centre, unit, powers, sliding, sums[0], by_target)
                _sum_series(sums, by_target, terms, degree, count, tiles, moments, first)

        # The even terms of the series bound its size. Far sites count extra where the sums ignore the cut-off.
        even_weight = 0.0
        for k in range(degree + 1):
            even = 0.0
            for n in range(0, terms, 2):
                even += bounds[n] * sums[0, 2 * k + n]
            even_weight = even_weight * radius * radius if k else even
            for j in range(start, stop):
                gross[k, j] = even + even_weight + far_weight
            far_weight *= 20
        start = stop


@subroutine
def _bound_series(p: float, q: float, farthest: float, bounds: Floats) -> int:
    """Write a_n for the largest p and q, and count the terms that matter: beside K(0), where K(z) z^n is at most the
    root of n!, and beside K(z) itself up to the `farthest` z."""
    bounds[0], bounds[1] = 1.0, p
    terms, square = 1, 1.0
    while terms < _MOST_TERMS:
        bounds[terms + 1] = (p * bounds[terms] + q * bounds[terms - 1]) / (terms + 1)
        size = bounds[terms] + bounds[terms + 1]
        if size * size * square < 1e-32:
            break
        terms += 1
        square *= max(terms, farthest * farthest)
    return terms


@subroutine
def _sum_powers(window: Floats, points: int, unit: float, powers: int, sums: Floats) -> float:
    """Sum K(z) z^k over the window, which is overwritten. Returns the weight that lies far from the centre."""
    far_weight = 0.0
    for i in range(points):
        z = window[OFFSET, i] / unit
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


@subroutine
def _slide(
    sites: Arrays,
    edges: Integers,
    tile: tuple[int, int, int],
    centre: float,
    unit: float,
    powers: int,
    sliding: Floats,
    entered: Floats,
    by_target: Floats,
) -> None:
    """Carry the `sliding` sums over a tile, and keep each target's. `entered` gains weight and never loses it."""
    (x, weight, response), (block_start, first, count) = sites, tile
    for j in range(first, first + count):
        for side in range(4 if j > block_start else 0):
            before, now = edges[j - 1, side], edges[j, side]
            sign = 1.0 if (now > before) == (side % 2 == 1) else -1.0
            for site in range(min(before, now), max(before, now)):
                z = (x[site] - centre) / unit
                term, gained = sign * math.exp(-0.5 * z * z), weight[site] * (sign > 0)
                for k in range(powers):
                    sliding[0, k] += term * weight[site]
                    sliding[1, k] += term * response[site]
                    entered[k] += term * gained
                    term *= z
        for k in range(powers):
            by_target[0, k, j - first], by_target[1, k, j - first] = sliding[0, k], sliding[1, k]


@subroutine
def _sum_series(
    sums: Floats, by_target: Floats | None, terms: int, degree: int, count: int, tiles: Floats, out: Floats, first: int
) -> None:
    """Write the moments of `count` targets from `first` on, from the block's sums or from each target's own.

    tiles[2] begins with their -t and their r.
    """
    shifts, ratios, p, q = tiles[2, 0], tiles[2, 1], tiles[2, 2], tiles[2, 3]
    current, previous = tiles[2, 4], tiles[2, 5]
    for j in range(count):
        p[j], q[j] = -ratios[j] * ratios[j] * shifts[j], 1 - ratios[j] * ratios[j]
        current[j], previous[j] = math.exp(0.5 * p[j] * shifts[j]), 0.0
    for n in range(terms):
        for channel in range(2):
            for k in range((2 - channel) * degree + 1):
                common = sums[channel, k + n]
                for j in range(count):
                    power_sum = common if by_target is None else by_target[channel, k + n, j]
                    tiles[channel, k, j] = (tiles[channel, k, j] if n else 0.0) + current[j] * power_sum
        reciprocal = 1 / (n + 1)
        for j in range(count):
            current[j], previous[j] = (p[j] * current[j] + q[j] * previous[j]) * reciprocal, current[j]
    for channel in range(2):
        move_sums(tiles[channel], (2 - channel) * degree, shifts, count)
        for j in range(count):
            power = 1.0
            for k in range((2 - channel) * degree + 1):
                out[channel, k, first + j] = power * tiles[channel, k, j]
                power *= ratios[j]
