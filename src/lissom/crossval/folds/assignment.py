"""Rules that deal rows, or groups of rows, to folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.crossval.folds.plan import Round, cell_type, known_cells
from lissom.design import Observations
from lissom.errors import InputError


def shuffled(count: int, n_folds: int, rng: np.random.Generator) -> Integers:
    """Item i of a random permutation goes to fold `i * n_folds // count`."""
    folds, ordered = np.empty(count, cell_type(n_folds)), np.arange(n_folds, dtype=cell_type(n_folds))
    folds[rng.permutation(count)] = ordered if n_folds == count else ordered.repeat(np.diff(_cuts(count, n_folds)))
    return folds


def stratified(responses: Floats, n_folds: int, rng: np.random.Generator) -> Integers:
    """Each class, or each run of `n_folds` neighbouring values, is shuffled and dealt to the folds in turn."""
    count = len(responses)
    order = rng.permutation(count)
    order = order[responses[order].argsort(kind="stable")]
    if np.count_nonzero(np.diff(responses[order])) >= max(count // n_folds, 2):
        order = order[(np.arange(count) // n_folds + rng.random(count)).argsort()]
    folds = np.empty(count, cell_type(n_folds))
    folds[order] = np.arange(count) % n_folds
    return folds


def in_order(
    times: Floats, n_folds: int, gap: int, forward: bool, time_of: Callable[[Observations], Floats] | None = None
) -> Round:
    """Blocks of consecutive rows. No cut parts rows with the same time, so a gap may grow to take in ties.

    `times` are those of the rows in memory, unless `time_of` is given to read them from each part.
    """
    ordered, count, n_blocks = np.sort(times), len(times), n_folds + forward
    firsts = np.flatnonzero(np.append(True, np.diff(ordered) > 0))
    if len(firsts) < n_blocks:
        raise InputError(
            f"n_folds={n_folds:,} needs {n_blocks:,} blocks, but the order has only {len(firsts):,} distinct values."
        )
    places = np.append(firsts, count)  # where a cut may fall

    def rounded_down(positions: Integers) -> Integers:
        return places[places.searchsorted(positions.clip(0, count), "right") - 1]

    if forward:  # as in scikit-learn, the first block takes the remainder
        cuts = rounded_down(np.append(0, count - count // n_blocks * np.arange(n_folds, -1, -1)))
    else:
        cuts = rounded_down(_cuts(count, n_blocks))
    if not np.diff(cuts).all():
        cuts = places[_cuts(len(firsts), n_blocks)]
    tested = np.column_stack([cuts[:-1], cuts[1:]])[forward:]
    reach = min(gap, count)
    ends = np.minimum(tested[:, 1] + (count if forward else reach), count)
    dropped = np.column_stack([rounded_down(tested[:, 0] - reach), places[places.searchsorted(ends)]])
    if len(starved := np.flatnonzero(dropped[:, 1] - dropped[:, 0] == count)):
        raise InputError(f"gap={gap:,} leaves fold {starved[0]} no rows to train on. Use a smaller gap.")
    edges = np.unique([0, *tested.ravel(), *dropped.ravel()])
    starts = ordered[edges[1:-1]]
    cells = partial(_cells_of_rows, starts, time_of) if time_of else known_cells(_cells_of_times(starts, times))
    return Round(cells, len(edges) - 1, edges.searchsorted(tested), edges.searchsorted(dropped))


def _cells_of_times(starts: Floats, times: Floats) -> Integers:
    return starts.searchsorted(times, "right").astype(cell_type(len(starts) + 2))


def _cells_of_rows(starts: Floats, time_of: Callable[[Observations], Floats], rows: Observations) -> Integers:
    return _cells_of_times(starts, time_of(rows))


def _cuts(count: int, n_blocks: int) -> Integers:
    return -(-np.arange(n_blocks + 1) * count // n_blocks)
