"""Blocked and forward folds: blocks of consecutive times, with a gap between training and test rows."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import Partitions
from lissom.crossval.folds.columns import Gathered
from lissom.crossval.folds.plan import Round, cell_type, known_cells
from lissom.crossval.folds.shuffled import even_cuts
from lissom.design import Observations
from lissom.errors import InputError

Gap = int | timedelta  # a number of distinct times, or a duration between dates

_SLACK = 1e-10  # in days. Dates that are exactly a gap apart lie within it, whatever their rounding.


@dataclass(frozen=True, eq=False)
class Blocks:
    """For each fold, the half-open ranges of the distinct `times` that it tests, and that it does not train on."""

    times: Floats
    tested: Integers
    dropped: Integers

    @classmethod
    def of(cls, times: Floats, n_folds: int, gap: Gap, *, forward: bool, cut_at: Floats | None = None) -> Self:
        """Blocks of about equal numbers of rows. `cut_at` gives other times for the rows, by which to cut them."""
        distinct, n_blocks = np.unique(times), n_folds + forward
        starts = _block_starts(np.sort(times if cut_at is None else cut_at), n_blocks, forward=forward)
        cuts = np.concatenate([[0], distinct.searchsorted(starts), [len(distinct)]])
        tested = np.column_stack([cuts[:-1], cuts[1:]])[forward:]
        if isinstance(gap, timedelta):
            days = gap / timedelta(days=1) + _SLACK
            first = distinct.searchsorted(distinct[tested[:, 0]] - days)
            last = distinct.searchsorted(distinct[tested[:, 1] - 1] + days, "right")
        else:
            steps = min(gap, len(distinct))
            first, last = np.maximum(tested[:, 0] - steps, 0), np.minimum(tested[:, 1] + steps, len(distinct))
        dropped = np.column_stack([first, np.full(n_folds, len(distinct)) if forward else last])
        if len(starved := np.flatnonzero(dropped[:, 1] - dropped[:, 0] == len(distinct))):
            shown = gap if isinstance(gap, timedelta) else f"{gap:,}"
            raise InputError(f"gap={shown} leaves fold {starved[0]} no rows to train on. Use a smaller gap.")
        return cls(distinct, tested, dropped)

    def round(self, times: Gathered) -> Round:
        edges = np.unique([0, *self.tested.ravel(), *self.dropped.ravel()])
        cells = times.cells(partial(_cells_of_times, self.times[edges[1:-1]]))
        return Round(cells, len(edges) - 1, edges.searchsorted(self.tested), edges.searchsorted(self.dropped))


def grouped_in_order(
    times: Floats, groups: Integers, n_folds: int, gap: Gap, rng: np.random.Generator, *, forward: bool
) -> list[Round]:
    """Folds that train neither on the times nor on the groups that they test.

    Each group is tested in one block: that of one of its rows, taken at random. Its rows in other blocks are never
    tested. So groups that follow one another are tested whole, and groups that span all times are dealt evenly.
    """
    order = np.lexsort((times, groups))
    sizes = np.bincount(groups)
    firsts = sizes.cumsum() - sizes
    starts, ends = times[order[firsts]], times[order[firsts + sizes - 1]]
    by_start = starts.argsort()
    follow_one_another = (ends[by_start[:-1]] < starts[by_start[1:]]).all()
    blocks = Blocks.of(times, n_folds, gap, forward=forward, cut_at=starts[groups] if follow_one_another else None)
    steps = blocks.times.searchsorted(times)

    # A forward scheme never tests its first block, so a group that goes beyond it is dealt by its later rows.
    skipped = np.minimum(np.bincount(groups, steps < blocks.tested[0, 0]).astype(np.intp), sizes - 1)
    shares = (rng.permutation(len(sizes)) + 0.5) / len(sizes)
    chosen = steps[order[firsts + skipped + (shares * (sizes - skipped)).astype(np.intp)]][groups]

    rounds: list[Round] = []
    for (first, last), (low, high) in zip(blocks.tested, blocks.dropped, strict=True):
        is_held = (first <= chosen) & (chosen < last)
        tested, dropped = is_held & (first <= steps) & (steps < last), is_held | ((low <= steps) & (steps < high))
        if not tested.any() or dropped.all():
            raise InputError(
                f"These {len(sizes):,} groups overlap in time, and leave fold {len(rounds)} without groups of its own "
                "to test or to train on. Lower n_folds. To forecast the groups that you have, leave groups out."
            )
        rounds.append(Round.of_one(known_cells(Round.roles(tested, dropped))))
    return rounds


def _block_starts(ordered: Floats, n_blocks: int, *, forward: bool) -> Floats:
    """The first time of each block after the first. No cut parts rows with the same time."""
    count, firsts = len(ordered), np.flatnonzero(np.append(True, np.diff(ordered) > 0))
    if len(firsts) < n_blocks:
        raise InputError(
            f"n_folds={n_blocks - forward:,} needs {n_blocks:,} blocks, but the order has only {len(firsts):,} "
            "distinct values."
        )
    # As in scikit-learn, the first forward block takes the remainder.
    cuts = count - count // n_blocks * np.arange(n_blocks - 1, 0, -1) if forward else even_cuts(count, n_blocks)[1:-1]
    starts = ordered[cuts]
    if np.diff(starts, prepend=ordered[0]).all():
        return starts
    return ordered[firsts[even_cuts(len(firsts), n_blocks)[1:-1]]]


def _cells_of_times(starts: Floats, times: Floats) -> Integers:
    return starts.searchsorted(times, "right").astype(cell_type(len(starts) + 2))


def check_row_order(rows: Partitions[Observations], *, forward: bool) -> None:
    """Folds that follow the rows are refused if the model has dates, and the rows follow none of them."""
    parts = [part for part in rows.map(_date_runs) if part]
    for name in parts[0] if parts else ():
        firsts, lasts, rising, falling = map(np.array, zip(*(part[name] for part in parts), strict=True))
        jumps = firsts[1:] - lasts[:-1]
        if (rising.all() and (jumps >= 0).all()) or (not forward and falling.all() and (jumps <= 0).all()):
            return
    if parts:
        raise InputError(
            f"The rows are not in the order of the dates in {name!r}, so folds that follow the rows would mix past and "
            f"future. Pass order={name!r}, or whatever holds the real order."
        )


def _date_runs(rows: Observations) -> dict[str, tuple[float, float, bool, bool]]:
    """For each column of dates, its first and last value, and whether it never falls and never rises."""
    runs = {}
    for columns in filter(None, (rows.variables, rows.carried)):
        for name, dates in columns.values.items():
            if name in columns.dates and len(rows) and isinstance(dates, np.ndarray):
                steps = np.diff(dates)
                runs[name] = dates[0], dates[-1], not (steps < 0).any(), not (steps > 0).any()
    return runs
