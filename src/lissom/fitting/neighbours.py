"""The rows in shards that hold whole neighbourhoods, wherever the rows live."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from lissom.arrays import Integers
from lissom.backends import DataShard, Passes, total, watched
from lissom.data import Columns
from lissom.design import Layout
from lissom.engine.criteria.deletion import Neighbourhoods
from lissom.errors import InputError
from lissom.fitting.options import Options
from lissom.fitting.ranges import Ranges, sorted_range
from lissom.fitting.setup import Setup
from lissom.parallel import map_threads
from lissom.progress import Progress

Result = TypeVar("Result")

_PAIRS_PER_SHARD = 20_000  # of a neighbourhood and a row in it
_MOST_PAIRS = 100_000_000  # or, if that is more, so many for each row:
_MOST_PAIRS_PER_ROW = 1000


@dataclass(eq=False)
class NeighbourShard(DataShard):
    neighbourhoods: Neighbourhoods = field(kw_only=True)


class Stretch:
    """One of the `Ranges`, sorted so that each neighbourhood is a slice.

    It has a neighbourhood for each of its `own` positions, and for the others' that lie within those.
    """

    def __init__(self, joined: Columns, layout: Layout, reach: float) -> None:
        self._layout = layout
        self._rows, positions, is_own = sorted_range(joined, len(layout.predictors))
        low, high = positions[is_own][[0, -1]]
        centres = np.unique(positions[(low - reach <= positions) & (positions <= high + reach)])

        def within(reach: float) -> Integers:
            ends = positions.searchsorted(centres - reach), positions.searchsorted(centres + reach, "right")
            return np.column_stack(ends)

        self.neighbourhoods = Neighbourhoods(within(reach), within(0.0))
        self.sizes = np.diff(self.neighbourhoods.dropped)[:, 0]
        self.own = np.flatnonzero((low <= centres) & (centres <= high))

    def each(self, chosen: Integers, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function` of shards that share out the chosen neighbourhoods, and so overlap at their edges."""
        shard_of = self.sizes[chosen].cumsum() // _PAIRS_PER_SHARD
        shares = np.split(chosen, np.flatnonzero(np.diff(shard_of)) + 1)
        return map_threads(lambda share: function(self._shard(share), *arguments), shares)

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return total(self.each(self.own, function, *arguments))

    def _shard(self, share: Integers) -> NeighbourShard:
        dropped, predicted = (ranges[share] for ranges in self.neighbourhoods)
        first = dropped[0, 0]
        rows, own = self._rows.take(slice(first, dropped[-1, 1])), Neighbourhoods(dropped - first, predicted - first)
        return NeighbourShard(rows, self._layout, neighbourhoods=own)


@dataclass(frozen=True, eq=False)
class NeighbourShards:
    """The engine's Shards, for NCV."""

    stretches: Passes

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
    return _sorted_shards(setup, options.neighbours, progress) if options.neighbours else nullcontext()


@contextmanager
def _sorted_shards(
    setup: Setup, neighbours: tuple[str, float] | str, progress: Progress | None
) -> Iterator[NeighbourShards]:
    rows, n_rows = watched(setup.rows, progress), setup.problem.n_rows
    ranges = Ranges.of(rows, neighbours)
    with rows.regroup(ranges.cut, len(ranges)) as joined:
        stretches = Passes(joined.derive(Stretch, setup.design.layout, ranges.reach), progress)
        n_pairs, n_full = stretches.sum(_count_pairs, n_rows)
        if n_full:
            raise InputError(
                f"A neighbourhood in {ranges.name!r} holds every row, which leaves none to fit. Narrow it."
            )
        if n_pairs > max(_MOST_PAIRS, _MOST_PAIRS_PER_ROW * n_rows):
            raise InputError(
                f"The neighbourhoods in {ranges.name!r} hold {n_pairs:,} rows in all, over the limit of "
                f"{_MOST_PAIRS:,} or {_MOST_PAIRS_PER_ROW:,} for each row of the data. Narrow them, or use groups."
            )
        yield NeighbourShards(stretches)


def _count_pairs(stretch: Stretch, n_rows: int) -> tuple[int, int]:
    """The rows in all neighbourhoods together, and the neighbourhoods that hold every row."""
    sizes = stretch.sizes[stretch.own]
    return int(sizes.sum()), int(np.count_nonzero(sizes == n_rows))
