"""The rows in shards that hold whole neighbourhoods, wherever the rows live."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from lissom.arrays import Integers
from lissom.backends import DataShard, Passes, total, watched
from lissom.data import Columns
from lissom.design import Layout, Smooth
from lissom.design.variables import Categorical
from lissom.engine.criteria.deletion import Neighbourhoods
from lissom.errors import InputError
from lissom.fitting.dependence.regrouping import Nearness, Ranges, SortedRange
from lissom.fitting.options import Options
from lissom.fitting.setup import Setup
from lissom.parallel import map_threads
from lissom.progress import Progress

Result = TypeVar("Result")

_MOST_PAIRS = 100_000_000  # of a place and a row near it; or, if that is more, so many for each row:
_MOST_PAIRS_PER_ROW = 1000


@dataclass(eq=False)
class NeighbourShard(DataShard):
    neighbourhoods: Neighbourhoods = field(kw_only=True)


class Stretch:
    """One of the `Ranges`, with a neighbourhood for each of its places."""

    def __init__(self, joined: Columns, layout: Layout, reach: float) -> None:
        from lissom.fitting.dependence.geometry import Line, Space  # a tree is slow to import

        rows = SortedRange.of(joined, len(layout.predictors))
        self._layout, self._rows, self.places = layout, rows.rows, (Space if rows.others else Line)(rows, reach)

    def each(self, chosen: Integers, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function` of shards that share out the chosen places, and so overlap at their edges."""
        return map_threads(lambda share: function(self._shard(share), *arguments), self.places.shares(chosen))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return total(self.each(self.places.own, function, *arguments))

    def _shard(self, share: Integers) -> NeighbourShard:
        rows, neighbourhoods = self.places.neighbourhoods(share)
        return NeighbourShard(self._rows.take(rows), self._layout, neighbourhoods=neighbourhoods)


@dataclass(frozen=True, eq=False)
class NeighbourShards:
    """The engine's Shards, for NCV."""

    stretches: Passes
    n_independent: float  # how many neighbourhoods it takes to cover the rows
    are_groups: bool

    @property
    def passes(self) -> int:
        """With the two that placed the ranges and filled them."""
        return self.stretches.count + 2

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self.stretches.sum(Stretch.sum, function, *arguments)


def open_neighbours(
    setup: Setup, options: Options, progress: Progress | None = None
) -> AbstractContextManager[NeighbourShards | None]:
    """Their shards, if the options name any. They hold a sorted copy of the rows until the context is left."""
    return _sorted_shards(setup, options.nearness, progress) if options.nearness else nullcontext()


@contextmanager
def _sorted_shards(setup: Setup, nearness: Nearness, progress: Progress | None) -> Iterator[NeighbourShards]:
    rows, n_rows = watched(setup.rows, progress), setup.problem.n_rows
    ranges = Ranges.of(rows, nearness)
    with rows.regroup(ranges.cut, len(ranges)) as joined:
        stretches = Passes(joined.derive(Stretch, setup.design.layout, ranges.reach), progress)
        most = max(_MOST_PAIRS, _MOST_PAIRS_PER_ROW * n_rows)
        n_pairs, n_places, n_full = stretches.sum(_count_pairs, n_rows, most)
        if n_full:
            raise InputError(f"A neighbourhood in {nearness} holds every row, which leaves none to fit. Narrow it.")
        if n_pairs > most:
            raise InputError(
                f"The neighbourhoods in {nearness} hold {n_pairs:,} rows in all, over the limit of "
                f"{_MOST_PAIRS:,} or {_MOST_PAIRS_PER_ROW:,} for each row of the data. Narrow them, or use groups."
            )
        shards = NeighbourShards(stretches, n_rows * n_places / n_pairs, are_groups=n_pairs == n_rows)
        if shards.are_groups:
            _check_random_terms(setup, nearness, shards)
        yield shards


def _check_random_terms(setup: Setup, nearness: Nearness, shards: NeighbourShards) -> None:
    """A level that is only ever left out whole predicts no row, so NCV learns nothing of its term's variance."""
    for term in setup.design.grouped_terms:
        assert isinstance(term.source, Smooth)
        if any(shards.sum(_groups_per_level, factor).max() <= 1 for factor in term.source.random):
            raise InputError(
                f"The neighbourhoods in {nearness} leave out each level of {term.label} whole, so NCV cannot estimate "
                "its variance. Both allow for the same dependence: use the term with method='REML', or NCV without it."
            )


def _groups_per_level(shard: NeighbourShard, factor: Categorical) -> Integers:
    own, codes, count = shard.neighbourhoods, factor.read(shard.rows.variables), len(factor.levels)
    groups = np.repeat(np.arange(len(own.dropped)), np.diff(own.dropped)[:, 0])
    pairs = np.unique(groups * count + (codes if own.members is None else codes[own.members]))
    return np.bincount(pairs % count, minlength=count)


def _count_pairs(stretch: Stretch, n_rows: int, most: int) -> tuple[int, int, int]:
    """The rows in all neighbourhoods together, the neighbourhoods, and those that hold every row."""
    places = stretch.places
    n_full = 0 if places.n_pairs > most else np.count_nonzero(places.sizes[places.own] == n_rows)
    return places.n_pairs, len(places.own), int(n_full)
