"""The columns that travel with the rows to decide their folds, read alike in every part."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import Partitions
from lissom.data import Column, Columns, Factor
from lissom.design import Observations
from lissom.design.sketches import LevelCounts

PLACE = "(place)"


def carried(rows: Observations, name: str) -> Column:
    assert rows.carried is not None
    return rows.carried[name]


def with_places(rows: Observations, first_row: int) -> Observations:
    """The rows, carrying their PLACE in the source. It counts dropped rows too, so no partitioning moves it."""
    places = first_row + (np.arange(len(rows)) if rows.kept is None else np.flatnonzero(rows.kept))
    before = rows.carried or Columns({}, len(rows))
    return replace(rows, carried=replace(before, values=before.values | {PLACE: places.astype(float)}))


def used_levels(rows: Partitions[Observations], name: str) -> tuple[str, ...]:
    counts = rows.sum(_level_counts, name)
    assert counts is not None
    return tuple(counts.used)


def label_codes(rows: Observations, name: str, levels: tuple[str, ...]) -> Integers:
    return _labels(rows, name).recode(levels)


def fold_of_level(name: str, levels: tuple[str, ...], folds: Integers, rows: Observations) -> Integers:
    return folds[label_codes(rows, name, levels)]


def gather_times(rows: Partitions[Observations], name: str) -> tuple[Floats, Callable[[Observations], Floats]]:
    """Every row's time, in no particular order, and the function that reads it. Text counts by its rank."""
    time_of = partial(_times, name, used_levels(rows, name) if rows.sum(_holds_text, name) else None)
    return np.concatenate(rows.derive(time_of).sum(_listed)), time_of


def _labels(rows: Observations, name: str) -> Factor:
    column = carried(rows, name)
    return column if isinstance(column, Factor) else Factor.of_numbers(column)


def _level_counts(rows: Observations, name: str) -> LevelCounts | None:
    return LevelCounts.of(_labels(rows, name)) if len(rows) else None


def _holds_text(rows: Observations, name: str) -> bool:
    return len(rows) > 0 and isinstance(carried(rows, name), Factor)


def _times(name: str, levels: tuple[str, ...] | None, rows: Observations) -> Floats:
    if levels is not None:
        return label_codes(rows, name, levels).astype(float)
    return np.asarray(carried(rows, name)) if len(rows) else np.empty(0)


def _listed(times: Floats) -> list[Floats]:
    return [times]
