"""Which rows lie near each place: slices of sorted rows along a line, or lists of them in the plane or in space."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.engine.criteria.deletion import Neighbourhoods
from lissom.fitting.dependence.regrouping import SortedRange, displacement, first_coordinate

_PAIRS_AT_ONCE = 20_000  # of a place and a row near it


class Places(ABC):
    """The distinct places of a range's rows: its `own`, and those within reach of them."""

    own: Integers
    sizes: Integers  # the rows near each place
    n_pairs: int  # the total size of its own places

    def shares(self, chosen: Integers) -> list[Integers]:
        """The chosen places in consecutive lots, each with a bounded number of rows near it."""
        return np.split(chosen, np.flatnonzero(np.diff(self.sizes[chosen].cumsum() // _PAIRS_AT_ONCE)) + 1)

    @abstractmethod
    def neighbourhoods(self, share: Integers) -> tuple[slice | Integers, Neighbourhoods]:
        """The rows near some places, and the places' neighbourhoods among those rows."""

    @abstractmethod
    def totals_near(self, values: Floats) -> Floats:
        """For each of its own places, the sum of the values of all places within reach."""


class Line(Places):
    def __init__(self, rows: SortedRange, reach: float) -> None:
        keys, near = rows.keys, rows.near_own(reach)
        centres, firsts = np.unique(keys[near], return_index=True)

        def within(step: Any) -> Integers:
            return np.column_stack([keys.searchsorted(centres - step), keys.searchsorted(centres + step, "right")])

        self._dropped, self._predicted = within(displacement(keys, reach)), within(0.0)
        self.own, self.sizes = np.flatnonzero(rows.is_own[near[firsts]]), np.diff(self._dropped)[:, 0]
        self.n_pairs = int(self.sizes[self.own].sum())

    def neighbourhoods(self, share: Integers) -> tuple[slice, Neighbourhoods]:
        dropped, first = self._dropped[share], self._dropped[share[0], 0]
        return slice(first, dropped[-1, 1]), Neighbourhoods(dropped - first, self._predicted[share] - first)

    def totals_near(self, values: Floats) -> Floats:
        running = np.concatenate([np.zeros((1, values.shape[1])), values.cumsum(axis=0)])
        first, last = self._predicted[:, 0].searchsorted(self._dropped[self.own].T)
        return running[last] - running[first]


class Space(Places):
    def __init__(self, rows: SortedRange, reach: float) -> None:
        keys, near = rows.keys, rows.near_own(reach)
        points = np.column_stack([first_coordinate(keys), *rows.others])
        self._reach = min(reach, 2 * float(np.ptp(points, axis=0).sum()))
        if np.iscomplexobj(keys):  # groups lie out of each other's reach along one more axis
            points = np.column_stack([points, np.unique(keys.real, return_inverse=True)[1] * (2 * self._reach + 1)])
        near = near[np.unique(points[near], axis=0, return_index=True)[1]]
        near = near[KDTree(points[near]).indices]  # in a tree's order, consecutive places share most of their rows
        self._rows, self._places = KDTree(points), points[near]
        self.own = np.flatnonzero(rows.is_own[near])
        self.n_pairs = int(KDTree(self._places[self.own]).count_neighbors(self._rows, self._reach))

    @cached_property
    def sizes(self) -> Integers:  # type: ignore[override]
        return self._rows.query_ball_point(self._places, self._reach, return_length=True)

    def neighbourhoods(self, share: Integers) -> tuple[Integers, Neighbourhoods]:
        pairs = self._pairs(share, self._rows)
        pairs = pairs[np.lexsort((pairs["j"], pairs["v"] > 0, pairs["i"]))]  # a place's own rows come first
        used, members = np.unique(pairs["j"], return_inverse=True)
        edges, n_own = pairs["i"].searchsorted(np.arange(len(share) + 1)), np.bincount(pairs["i"][pairs["v"] == 0])
        dropped, predicted = np.column_stack([edges[:-1], edges[1:]]), np.column_stack([edges[:-1], edges[:-1] + n_own])
        return used, Neighbourhoods(dropped, predicted, members)

    def totals_near(self, values: Floats) -> Floats:
        def totals() -> Iterator[Floats]:
            places = KDTree(self._places)
            for share in self.shares(self.own):
                pairs = np.sort(self._pairs(share, places), order=["i", "j"])
                yield np.add.reduceat(values[pairs["j"]], pairs["i"].searchsorted(np.arange(len(share))))

        return np.concatenate(list(totals()))

    def _pairs(self, share: Integers, others: KDTree) -> np.ndarray:
        """Records of a place `i` of the share, a point `j` of `others` within reach, and their distance `v`."""
        return KDTree(self._places[share]).sparse_distance_matrix(others, self._reach, output_type="ndarray")
