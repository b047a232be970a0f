"""Local fits with two or three covariates. A k-d tree finds the sites near each tile of neighbouring targets.

A tile's moments are one matrix product: of the kernel's values, by target and site, with the sites' monomials.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lissom.arrays import Booleans, Floats, Integers
from lissom.blas import single_threaded_blas
from lissom.compiled import kernel
from lissom.local.kernels import KERNELS, kernel_weight
from lissom.local.monomials import monomials
from lissom.local.queries import NO_REMAINS, Estimates, Recipe, Remains, Targets
from lissom.local.sites import Sites
from lissom.local.space_equations import Equations
from lissom.local.wide_windows import WideWindows
from lissom.local.windows import BATCH_POINTS, FACTOR, OFFSET, RESPONSE, SOURCE, WEIGHT, Windows
from lissom.parallel import map_threads

_TILE = 128
_CHUNK = 2500
_FEWEST_FOR_SUMS = 400
_MOST_PAIRS = 100_000
"""Of a target and a site, held at once by a thread, unless a single window needs more."""


class Space(Sites):
    def estimate(self, targets: Targets, recipe: Recipe) -> Estimates:
        estimates, done = Estimates.empty(len(targets)), np.zeros(len(targets), bool)
        if recipe.is_least_squares and targets.remains is None and targets.gap is None:
            for way in (self._along_edges, self._by_tiles):
                for chosen, part, sound in way(targets, np.flatnonzero(~done), recipe):
                    estimates.put(chosen, part)
                    done[chosen] = sound
        if len(rest := np.flatnonzero(~done)):
            estimates.put(rest, self.estimate_directly(targets[rest], recipe))
        return estimates

    @staticmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        result, tree = np.empty(len(targets)), KDTree(points)

        def fill(tile: Integers) -> None:
            centre = targets[tile].mean(axis=0)
            bounds = tree.query(centre, [rank])[0] + np.linalg.norm(targets[tile] - centre, axis=1)
            near = _columns(points[_near(tree, targets[tile], bounds)])
            for batch in _split(tile, _MOST_PAIRS // near.shape[1]):
                squares = np.empty((len(batch), near.shape[1]))
                _squared_distances(_columns(targets[batch]), near, squares)
                squares.partition(rank - 1)
                result[batch] = np.sqrt(squares[:, rank - 1])

        list(map_threads(fill, _tiles(targets)))
        return result

    def _along_edges(
        self, targets: Targets, chosen: Integers, recipe: Recipe
    ) -> Iterator[tuple[Integers, Estimates, Booleans]]:
        if min(len(self.points), len(chosen)) < _FEWEST_FOR_SUMS or not WideWindows.can_serve(recipe, self._dimension):
            return iter(())
        if recipe not in self._wide:
            self._wide[recipe] = WideWindows(self, recipe)
        windows = self._wide[recipe]
        chunks = _split(chosen[windows.are_wide(targets.bandwidths[chosen])], _CHUNK)
        return map_threads(lambda part: (part, *windows.fit(targets.points[part], targets.bandwidths[part])), chunks)

    def _by_tiles(
        self, targets: Targets, chosen: Integers, recipe: Recipe
    ) -> Iterator[tuple[Integers, Estimates, Booleans]]:
        tiles = [chosen[tile] for tile in _tiles(targets.points[chosen])]
        for first in range(0, len(tiles), _TILE):
            group = tiles[first : first + _TILE]
            with single_threaded_blas():
                parts = list(map_threads(lambda tile: self._moments(targets[tile], recipe), group))
            offsets, units, moments, loads, noise_moments = (np.hstack(part) for part in zip(*parts, strict=True))
            equations = Equations(recipe, offsets, moments, moments)
            fits = equations.estimates(loads, noise_moments if recipe.with_variance else None)
            if order := sum(recipe.derivative):
                fits = fits._replace(value=fits.value / units**order, variance=fits.variance / units ** (2 * order))
            yield np.concatenate(group), fits, equations.are_sound()

    def _moments(self, tile: Targets, recipe: Recipe) -> tuple[Floats, ...]:
        """With a column for each target: its offset from the tile's centre, the unit of that, and its three sums."""
        reaches, centre = recipe.kernel.reach(tile.bandwidths, self.grain), tile.points.mean(axis=0)[:, None]
        near = _near(self._tree, tile.points, reaches)
        sites, points = _columns(self.points[near]), _columns(tile.points)
        offsets = sites[: self._dimension] - centre
        unit = np.abs(offsets).max(initial=0) or 1.0
        basis = monomials(self._dimension, 2 * recipe.degree).at(offsets / unit)
        size = len(monomials(self._dimension, recipe.degree))
        terms = np.vstack([basis * self.weight[near], basis[:size] * self.response[near]])
        noise_terms = basis * self.noise[near] if recipe.with_variance else None
        sums, noise_sums = np.empty((len(tile), len(terms))), np.zeros((len(tile), len(basis)))
        for batch in _split(np.arange(len(tile)), _MOST_PAIRS // (len(near) + 1)):
            factors = np.empty((len(batch), len(near)))
            _squared_distances(points.take(batch, axis=1), sites, factors)
            _weigh(factors, tile.bandwidths[batch], reaches[batch], recipe.kernel.inner, recipe.kernel.outer)
            sums[batch] = factors @ terms.T
            if noise_terms is not None:
                noise_sums[batch] = factors**2 @ noise_terms.T
        moments, loads = np.split(sums.T, [len(basis)])
        return (tile.points.T - centre) / unit, np.full(len(tile), unit), moments, loads, noise_sums.T

    def _batches(self, targets: Targets) -> Iterator[Integers]:
        return _tiles(targets.points)

    def _windows(self, targets: Targets, chosen: Integers, recipe: Recipe, widest: Floats) -> Iterator[Windows]:
        tile, shape = targets[chosen], recipe.kernel
        reaches = shape.reach(tile.bandwidths, self.grain)
        near = np.sort(_near(self._tree, tile.points, reaches))
        gap = np.empty(0) if tile.gap is None else KERNELS["uniform"].reach(tile.gap, self.grain)
        sites = _columns(self.points[near])
        for batch in _split(np.arange(len(tile)), _MOST_PAIRS // (len(near) + 1)):
            factors = np.empty((len(batch), len(near)))
            _squared_distances(_columns(tile.points[batch]), sites, factors)
            _weigh(factors, tile.bandwidths[batch], reaches[batch], shape.inner, shape.outer)
            width = max(np.count_nonzero(factors, axis=1).max(), 1)
            for rows in _split(np.arange(len(batch)), 2 * BATCH_POINTS // width):
                part, count = tile[batch[rows]], len(rows)
                table = np.zeros((count, OFFSET + self._dimension, width))
                windows = Windows(chosen[batch[rows]], part.points, table, np.zeros(count, np.intp), np.zeros(count))
                amounts = (self.points, self.weight, self.response)
                _gather(amounts, near, factors[rows], part.remains or NO_REMAINS, gap, windows)
                yield windows

    @property
    def _dimension(self) -> int:
        return self.points.shape[1]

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
    centre = targets.mean(axis=0)
    radius = np.max(np.linalg.norm(targets - centre, axis=1) + reaches) * (1 + 1e-9)
    return np.array(tree.query_ball_point(centre, min(radius, 1e150), return_sorted=False), np.int64)


def _split(indices: Integers, most: int) -> list[Integers]:
    return [indices[first : first + most + 1] for first in range(0, len(indices), most + 1)]


def _columns(points: Floats) -> Floats:
    """A row for each of three covariates, so that one vector loop serves for two as well."""
    columns = np.zeros((3, len(points)))
    columns[: points.shape[1]] = points.T
    return columns


@kernel
def _squared_distances(targets: Floats, sites: Floats, out: Floats) -> None:
    for j in range(targets.shape[1]):
        a, b, c = targets[0, j], targets[1, j], targets[2, j]
        for i in range(sites.shape[1]):
            out[j, i] = (sites[0, i] - a) ** 2 + (sites[1, i] - b) ** 2 + (sites[2, i] - c) ** 2


@kernel
def _weigh(squares: Floats, bandwidths: Floats, reaches: Floats, inner: int, outer: int) -> None:
    """Turn squared distances into the kernel's values. Without the Gaussian's branch, the second loop is vectorised."""
    for j in range(len(squares)):
        row, scale, reach = squares[j], 1 / bandwidths[j], reaches[j]
        if inner == 0:
            for i in range(len(row)):
                row[i] = kernel_weight(math.sqrt(row[i]) * scale, inner, outer) if row[i] <= reach * reach else 0.0
        else:
            for i in range(len(row)):
                distance = math.sqrt(row[i])
                factor = kernel_weight(distance * scale, inner, outer)
                row[i] = factor if distance <= reach else 0.0


@kernel
def _gather(
    sites: tuple[Floats, Floats, Floats], near: Integers, factors: Floats, remains: Remains, gap: Floats, out: Windows
) -> None:
    points, weight, response = sites
    for j in range(len(factors)):
        window, count = out.table[j], 0
        entry, last = (remains.first[j], remains.last[j]) if len(remains.first) else (0, 0)
        for i in range(len(near)):
            site, square = near[i], 0.0
            if factors[j, i] == 0:
                continue
            for axis in range(len(gap)):
                square += ((points[site, axis] - out.points[j, axis]) / gap[axis]) ** 2
            if len(gap) and square <= 1:
                continue
            while entry < last and remains.sites[entry] < site:
                entry += 1
            window[SOURCE, count], window[FACTOR, count] = site, factors[j, i]
            if entry < last and remains.sites[entry] == site:
                window[WEIGHT, count], window[RESPONSE, count] = remains.weight[entry], remains.response[entry]
            else:
                window[WEIGHT, count], window[RESPONSE, count] = weight[site], response[site]
            for axis in range(points.shape[1]):
                window[OFFSET + axis, count] = points[site, axis] - out.points[j, axis]
            count += 1
        out.counts[j] = count
