"""Local fits with two or three covariates. A k-d tree finds the sites near each tile of neighbouring targets."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.pivoted_fit import DISTANCE, OFFSET, RESPONSE, WEIGHT, Plan, fit_window, make_plan
from lissom.local.sites import NO_REPLACEMENT, Estimates, Recipe, Sites
from lissom.local.wide_windows import WideWindows
from lissom.parallel import map_threads

_TILE = 128
_CHUNK = 2500
_FEWEST_FOR_SUMS = 400
_MOST_DISTANCES = 200_000
"""Held at once by a thread, unless a single window needs more."""


class Space(Sites):
    def estimate(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Estimates:
        few = min(len(self.points), len(targets)) < _FEWEST_FOR_SUMS
        if few or not WideWindows.can_serve(recipe, targets.shape[1]):
            return self.estimate_directly(targets, bandwidths, recipe, NO_REPLACEMENT)
        if recipe not in self._wide:
            self._wide[recipe] = WideWindows(self, recipe)
        windows, estimates, done = self._wide[recipe], Estimates.empty(len(targets)), np.zeros(len(targets), bool)

        def fill(chunk: Integers) -> None:
            part, done[chunk] = windows.fit(targets[chunk], bandwidths[chunk])
            estimates.put(chunk, part)

        wide = np.flatnonzero(windows.are_wide(bandwidths))
        list(map_threads(fill, (wide[first : first + _CHUNK] for first in range(0, len(wide), _CHUNK))))
        rest = np.flatnonzero(~done)
        estimates.put(rest, self.estimate_directly(targets[rest], bandwidths[rest], recipe, NO_REPLACEMENT))
        return estimates

    def estimate_directly(self, targets: Floats, bandwidths: Floats, recipe: Recipe, own: Floats) -> Estimates:
        estimates, plan, tree = Estimates.empty(len(targets)), make_plan(recipe, targets.shape[1]), self._tree
        bandwidths = np.array(bandwidths)
        reaches = recipe.kernel.reach(bandwidths)

        def fill(tile: Integers) -> None:
            near = _near(tree, targets[tile], reaches[tile])
            sites = (self.points[near], self.weight[near], self.response[near])
            window = np.empty((OFFSET + targets.shape[1], len(near)))
            for batch, distances in _distances(targets, tile, sites[0]):
                _fit_windows(sites, distances, batch, targets, bandwidths, reaches, plan, own, window, estimates)

        list(map_threads(fill, _tiles(targets)))
        return estimates

    @staticmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        result, tree = np.empty(len(targets)), KDTree(points)

        def fill(tile: Integers) -> None:
            anchor = targets[tile[:1]]
            bounds = tree.query(anchor[0], [rank])[0] + cdist(targets[tile], anchor)[:, 0]
            # Ranked from the very distances that the fits use, so that the last neighbour is exactly on the edge.
            for batch, distances in _distances(targets, tile, points[_near(tree, targets[tile], bounds)]):
                distances.partition(rank - 1)
                result[batch] = distances[:, rank - 1]

        list(map_threads(fill, _tiles(targets)))
        return result

    @cached_property
    def _wide(self) -> dict[Recipe, WideWindows]:
        return {}

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)


def _tiles(targets: Floats) -> Iterator[Integers]:
    """Indices of targets that lie close together, from halving the widest side again and again."""
    pending = [np.arange(len(targets))] if len(targets) else []
    while pending:
        tile = pending.pop()
        if len(tile) <= _TILE:
            yield tile
        else:
            points, half = targets[tile], len(tile) // 2
            ordered = tile[points[:, np.ptp(points, axis=0).argmax()].argpartition(half)]
            pending += [ordered[:half], ordered[half:]]


def _near(tree: KDTree, targets: Floats, reaches: Floats) -> Integers:
    """The points in a ball that holds every target's window."""
    centre = targets.mean(axis=0, keepdims=True)
    radius = np.max(cdist(targets, centre)[:, 0] + reaches) * (1 + 1e-9)
    return np.array(tree.query_ball_point(centre[0], min(radius, 1e150), return_sorted=False), np.int64)


def _distances(targets: Floats, tile: Integers, points: Floats) -> Iterator[tuple[Integers, Floats]]:
    step = _MOST_DISTANCES // (len(points) + 1) + 1
    for start in range(0, len(tile), step):
        batch = tile[start : start + step]
        yield batch, cdist(targets[batch], points)


@kernel
def _fit_windows(
    sites: tuple[Floats, Floats, Floats],
    distances: Floats,
    batch: Integers,
    targets: Floats,
    bandwidths: Floats,
    reaches: Floats,
    plan: Plan,
    own: Floats,
    window: Floats,
    out: Estimates,
) -> None:
    points, weight, response = sites
    for row in range(len(batch)):
        j, count = batch[row], 0
        for i in range(len(points)):
            if distances[row, i] <= reaches[j]:
                window[DISTANCE, count] = distances[row, i]
                window[WEIGHT, count], window[RESPONSE, count] = weight[i], response[i]
                for axis in range(points.shape[1]):
                    window[OFFSET + axis, count] = points[i, axis] - targets[j, axis]
                count += 1
        fit = fit_window(window, int(count), bandwidths[j], plan, own, j)  # int() spares a compilation for literal 0
        out.value[j], out.influence[j], out.variance[j], out.degree[j] = fit
