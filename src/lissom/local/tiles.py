"""Tiles of neighbouring targets in space, each with the sites that may lie in their windows.

The targets are halved again and again along their widest side, and each half keeps the sites near its box.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.parallel import map_threads

_TILE = 128
_FEW = 128
"""A ranked distance is bracketed by counting until so few candidates are left, which are then sorted."""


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

    def ranked(columns: Floats, points: Floats) -> Floats:
        distances = np.empty(points.shape[1])
        _rank(columns, points, rank, np.empty(columns.shape[1]), distances)
        return distances

    def reach(tile: Tile, low: Floats, high: Floats) -> float:
        return ranked(tile.columns, (low + high)[:, None] / 2)[0] + math.dist(low, high) / 2

    def fill(tile: Tile) -> None:
        result[tile.targets] = ranked(tile.columns, as_columns(targets[tile.targets]))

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


@kernel
def squared_distances(sites: Floats, a: float, b: float, c: float, squares: Floats) -> None:
    for i in range(len(squares)):
        squares[i] = (sites[0, i] - a) ** 2 + (sites[1, i] - b) ** 2 + (sites[2, i] - c) ** 2


@kernel
def _rank(sites: Floats, targets: Floats, rank: int, squares: Floats, distances: Floats) -> None:
    """Counting is a vector loop and selecting is not, so counts close in on the answer from the one before."""
    square = 0.0
    for j in range(len(distances)):
        squared_distances(sites, targets[0, j], targets[1, j], targets[2, j], squares)
        low, high, below, above, trial = 0.0, np.inf, 0, len(squares), square
        for _ in range(10 if square else 0):
            count = 0
            for i in range(len(squares)):
                count += squares[i] < trial
            low, high, below, above = (trial, high, count, above) if count < rank else (low, trial, below, count)
            if above - below <= _FEW:
                break
            aim = rank + _FEW / 4 if above - rank > rank - below else max(rank - _FEW / 4, rank / 2)
            trial = low * aim / (below + 1) if high == np.inf else low + (high - low) * (aim - below) / (above - below)
            if not low < trial < high:
                break
        count = 0
        for i in range(len(squares)):
            if (low <= squares[i]) & (squares[i] < high):
                squares[count] = squares[i]
                count += 1
        square = _select(squares, count, rank - below - 1)
        distances[j] = math.sqrt(square)


@kernel
def _select(values: Floats, count: int, index: int) -> float:
    """Hoare's selection of what `values[index]` would be if the first `count` were sorted."""
    first, last = 0, count - 1
    while first < last:
        pivot, left, right = values[(first + last) // 2], first, last
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        first, last = left if right < index else first, right if index < left else last
    return values[index]
