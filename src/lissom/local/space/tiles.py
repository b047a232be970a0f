"""Tiles of neighbouring targets in space, each with the sites that may lie in their windows.

The targets are halved again and again along their widest side, and each half keeps the sites near its box.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel, subroutine
from lissom.parallel import map_threads

_TILE = 256
_FOLLOWING = 0.35
"""Targets follow one that is within this share of their tile's radius."""


class Tile(NamedTuple):
    targets: Integers
    sites: Integers
    """In increasing order."""
    columns: Floats
    """The sites' points, as from `as_columns`."""


def as_columns(points: Floats) -> Floats:
    """A row for each of three covariates, so that one vector loop serves for two as well."""
    columns = np.zeros((3, len(points)))
    columns[: points.shape[1]] = points.T
    return columns


def tiles_within(sites: Floats, targets: Floats, reaches: Floats) -> Iterator[Tile]:
    return _tiles(sites, targets, lambda tile, low, high: reaches[tile.targets].max())


def ranked_distances(sites: Floats, targets: Floats, rank: int) -> Floats:
    """The distance from each target to its `rank`-th nearest site."""

    def reach(tile: Tile, low: Floats, high: Floats) -> float:
        return _rank(tile.columns, (low + high)[:, None] / 2, rank, 0.0)[0] + math.dist(low, high) / 2

    def fill(tile: Tile) -> None:
        points = as_columns(targets[tile.targets])
        result[tile.targets] = _rank(tile.columns, points, rank, _FOLLOWING * math.hypot(*np.ptp(points, axis=1)) / 2)

    result = np.empty(len(targets))
    list(map_threads(fill, _tiles(sites, targets, reach)))
    return result


def _tiles(sites: Floats, targets: Floats, reach: Callable[[Tile, Floats, Floats], float]) -> Iterator[Tile]:
    """`reach` bounds the windows of a tile's targets, given the corners of their box."""
    columns = as_columns(targets)
    pending = [Tile(np.arange(len(targets)), np.arange(sites.shape[1]), sites)] if len(targets) else []
    while pending:
        tile = pending.pop()
        points = columns.take(tile.targets, axis=1)
        low, high = points.min(axis=1), points.max(axis=1)
        near = _near_box(tile.sites, tile.columns, low, high, reach(tile, low, high) * (1 + 1e-9))
        if len(tile.targets) <= _TILE:
            yield Tile(tile.targets, *near)
        else:
            half = len(tile.targets) // 2
            ordered = tile.targets[points[(high - low).argmax()].argpartition(half)]
            pending += [Tile(ordered[:half], *near), Tile(ordered[half:], *near)]


@kernel
def _near_box(sites: Integers, columns: Floats, low: Floats, high: Floats, reach: float) -> tuple[Integers, Floats]:
    squares, kept, count = np.zeros(len(sites)), np.empty(len(sites), np.intp), 0
    for axis in range(3):
        least, most = low[axis], high[axis]
        for i in range(len(sites)):
            squares[i] += max(least - columns[axis, i], columns[axis, i] - most, 0.0) ** 2
    for i in range(len(sites)):
        kept[count] = i
        count += squares[i] <= reach * reach
    near = np.empty((3, count))
    for k in range(count):
        i = kept[k]
        near[0, k], near[1, k], near[2, k], kept[k] = columns[0, i], columns[1, i], columns[2, i], sites[i]
    return kept[:count], near


@subroutine
def squared_distances(sites: Floats, point: Floats, squares: Floats) -> None:
    a, b, c = point[0], point[1], point[2]
    for i in range(len(squares)):
        squares[i] = (sites[0, i] - a) ** 2 + (sites[1, i] - b) ** 2 + (sites[2, i] - c) ** 2


@kernel
def _rank(sites: Floats, targets: Floats, rank: int, radius: float) -> Floats:
    """A ranked distance changes no faster than its target. So the targets within `radius` of a solved one need only
    the sites in a ring about the edge of its window."""
    squares, values, ring = np.empty(sites.shape[1]), np.empty(sites.shape[1]), np.empty(sites.shape)
    distances = np.full(targets.shape[1], -1.0)
    apart = np.empty(len(distances))
    for leader in range(len(distances)):
        if distances[leader] >= 0:
            continue
        squared_distances(sites, targets[:, leader], squares)
        for i in range(len(squares)):
            values[i] = squares[i]
        distances[leader] = edge = math.sqrt(_select(values, rank - 1))
        width = 2 * radius + 1e-9 * (edge + radius)
        least, most, inside, count = max(edge - width, 0.0) ** 2, (edge + width) ** 2, 0, np.uint64(0)
        for i in range(len(squares) if leader + 1 < len(distances) else 0):
            ring[0, count], ring[1, count], ring[2, count] = sites[0, i], sites[1, i], sites[2, i]
            count += np.uint64((least <= squares[i]) & (squares[i] <= most))
            inside += squares[i] < least
        squared_distances(targets, targets[:, leader], apart)
        for j in range(leader + 1, len(distances)):
            if distances[j] < 0 and apart[j] <= radius * radius:
                squared_distances(ring, targets[:, j], values[:count])
                distances[j] = math.sqrt(_select(values[:count], rank - inside - 1))
    return distances


@subroutine
def _select(values: Floats, index: int) -> float:
    """What `values[index]` would be if they were sorted. They are overwritten, by loops without branches."""
    count: Any = len(values)
    while True:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        low, high, less, not_more = min(a, b, c), max(a, b, c), 0, 0
        pivot = low if 3 * index < count else high if 3 * index > 2 * count else max(min(a, b), min(max(a, b), c))
        for i in range(count):
            less, not_more = less + (values[i] < pivot), not_more + (values[i] <= pivot)
        if less <= index < not_more:
            return pivot
        sign, kept = 1.0 if index < less else -1.0, np.uint64(0)
        for i in range(count):
            values[kept] = value = values[i]
            kept += np.uint64(sign * value < sign * pivot)
        count, index = np.int64(kept), index if index < less else index - not_more
