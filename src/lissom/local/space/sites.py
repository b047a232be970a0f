"""Sites in two or three covariates.

The moments of a tile of targets are one matrix product, of the kernel's values with the sites' monomials.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.blas import single_threaded_blas
from lissom.cached import cached_property
from lissom.compiled import kernel
from lissom.local.direct.windows import FACTOR, OFFSET, RESPONSE, SOURCE, WEIGHT, Windows
from lissom.local.kernels import KERNELS, kernel_weight, polynomial_weight
from lissom.local.monomials import monomials
from lissom.local.queries import NO_REMAINS, Estimates, Recipe, Remains, Targets
from lissom.local.sites import Sites
from lissom.local.space.equations import Equations
from lissom.local.space.tiles import Tile, as_columns, ranked_distances, squared_distances, tiles_within
from lissom.local.space.wide_windows import WideWindows
from lissom.parallel import map_threads

_TILES_AT_ONCE = 128
_CHUNK = 2500
_FEWEST_FOR_SUMS = 400
_MOST_PAIRS = 250_000
"""Of a target and a site, held at once by a thread. With far fewer, threads would queue for the interpreter."""
_FEWEST_TARGETS = 8
"""With fewer at once, a matrix product is no quicker than its rows."""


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

    def around(self, targets: Floats) -> tuple[Integers, Floats]:
        distances, sites = self._tree.query(targets, min(2 ** (self._dimension + 1), len(self.points)))
        return sites, distances

    @staticmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        return ranked_distances(as_columns(points), targets, rank)

    def _along_edges(
        self, targets: Targets, chosen: Integers, recipe: Recipe
    ) -> Iterator[tuple[Integers, Estimates, Booleans]]:
        if min(len(self.points), len(chosen)) < _FEWEST_FOR_SUMS or not WideWindows.can_serve(recipe, self._dimension):
            return iter(())
        if recipe not in self._wide:
            self._wide[recipe] = WideWindows(self, recipe)
        windows = self._wide[recipe]
        wide = chosen[windows.are_wide(targets.bandwidths[chosen])]
        chunks = (wide[first : first + _CHUNK] for first in range(0, len(wide), _CHUNK))
        return map_threads(lambda part: (part, *windows.fit(targets.points[part], targets.bandwidths[part])), chunks)

    def _by_tiles(
        self, targets: Targets, chosen: Integers, recipe: Recipe
    ) -> Iterator[tuple[Integers, Estimates, Booleans]]:
        rest = targets[chosen]
        reaches = recipe.kernel.reach(rest.bandwidths, self.grain)

        def sum_up(tile: Tile) -> tuple[Floats | Integers, ...]:
            return chosen[tile.targets], *self._moments(rest[tile.targets], tile, recipe)

        tiles = tiles_within(self._columns, rest.points, reaches)
        while True:
            with single_threaded_blas():
                if not (parts := list(map_threads(sum_up, islice(tiles, _TILES_AT_ONCE)))):
                    return
            done, offsets, units, moments, loads, noise_moments = map(np.hstack, zip(*parts, strict=True))
            equations = Equations(recipe, offsets, moments, moments)
            fits = equations.estimates(loads, noise_moments if recipe.with_variance else None)
            if order := sum(recipe.derivative):
                fits = fits._replace(value=fits.value / units**order, variance=fits.variance / units ** (2 * order))
            yield done, fits, equations.are_sound()

    def _moments(self, targets: Targets, tile: Tile, recipe: Recipe) -> tuple[Floats, ...]:
        """With a column for each target: its offset from the tile's centre, the unit of that, and its three sums."""
        near, centre = tile.sites, targets.points.mean(axis=0)[:, None]
        offsets = tile.columns[: self._dimension] - centre
        unit = np.abs(offsets).max(initial=0) or 1.0
        basis = monomials(self._dimension, 2 * recipe.degree).at(offsets / unit)
        size = len(monomials(self._dimension, recipe.degree))
        terms = np.empty((len(basis) + size, len(near)))
        np.multiply(basis, self.weight[near], out=terms[:-size])
        np.multiply(basis[:size], self.response[near], out=terms[-size:])
        noise_terms = basis * self.noisy.weight[near] if recipe.with_variance else None
        sums, noise_sums = np.empty((len(targets), len(terms))), np.zeros((len(targets), len(basis)))
        for batch, factors in self._factors(targets, tile, recipe):
            np.matmul(factors, terms.T, out=sums[batch])
            if noise_terms is not None:
                np.matmul(factors**2, noise_terms.T, out=noise_sums[batch])
        moments, loads = sums.T[:-size], sums.T[-size:]
        return (targets.points.T - centre) / unit, np.full(len(targets), unit), moments, loads, noise_sums.T

    def _factors(self, targets: Targets, tile: Tile, recipe: Recipe) -> Iterator[tuple[slice, Floats]]:
        """Some of a tile's targets, and the kernel's value for each of them at each of its sites."""
        shape, bandwidths = recipe.kernel, np.array(targets.bandwidths)
        reaches, step = shape.reach(bandwidths, self.grain), max(_MOST_PAIRS // (len(tile.sites) + 1), _FEWEST_TARGETS)
        points, buffer = as_columns(targets.points), np.empty((min(step, len(targets)), len(tile.sites)))
        for first in range(0, len(targets), step):
            batch, factors = slice(first, first + step), buffer[: len(targets) - first]
            _weigh((points, bandwidths, reaches), first, tile.columns, shape.inner, shape.outer, factors)
            yield batch, factors

    def _window_streams(self, targets: Targets, recipe: Recipe, *, may_condense: bool) -> Iterator[Iterator[Windows]]:
        tiles = tiles_within(self._columns, targets.points, recipe.kernel.reach(targets.bandwidths, self.grain))
        return (self._windows(targets[tile.targets], tile, recipe) for tile in tiles)

    def _windows(self, targets: Targets, tile: Tile, recipe: Recipe) -> Iterator[Windows]:
        gap = np.empty(0) if targets.gap is None else KERNELS["uniform"].reach(targets.gap, self.grain)
        for batch, factors in self._factors(targets, tile, recipe):
            part, width = targets[batch], max(np.count_nonzero(factors, axis=1).max(), 1)
            table, counts = np.zeros((len(part), OFFSET + self._dimension, width)), np.zeros(len(part), np.intp)
            windows = Windows(tile.targets[batch], part.points, table, counts, len(self.points), np.empty(0, bool))
            amounts = (self.points, self.weight, self.response)
            _gather(amounts, tile.sites, factors, part.remains or NO_REMAINS, gap, windows)
            yield windows

    @property
    def _dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def _wide(self) -> dict[Recipe, WideWindows]:
        return {}

    @cached_property
    def _columns(self) -> Floats:
        return as_columns(self.points)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)


@kernel
def _weigh(
    windows: tuple[Floats, Floats, Floats], first: int, sites: Floats, inner: int, outer: int, factors: Floats
) -> None:
    """Write a row of the kernel's values for each window from `first` on."""
    targets, bandwidths, reaches = windows
    for j in range(first, first + len(factors)):
        row, scale, reach = factors[j - first], 1 / bandwidths[j], reaches[j]
        squared_distances(sites, targets[:, j], row)
        if inner == 0:
            for i in range(len(row)):
                row[i] = kernel_weight(math.sqrt(row[i]) * scale, inner, outer) if row[i] <= reach * reach else 0.0
        else:
            for i in range(len(row)):
                distance = math.sqrt(row[i])
                factor = polynomial_weight(distance * scale, inner, outer)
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
