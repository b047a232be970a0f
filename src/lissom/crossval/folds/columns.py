"""The columns that travel with the rows to decide their folds, read alike in every part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.folds.plan import Cells, known_cells
from lissom.data import Column, Columns, Factor
from lissom.data.chronology import read_times
from lissom.data.identifiers import as_labels
from lissom.design import Observations
from lissom.design.sketches import LevelCounts
from lissom.errors import InputError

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


@dataclass(frozen=True, eq=False)
class Gathered:
    """All rows' times or places, in one array. They are in the rows' order only if those are `in_memory`."""

    values: Floats
    read: Callable[[Observations], Floats]
    in_memory: bool

    @classmethod
    def of(cls, rows: Partitions[Observations], read: Callable[[Observations], Floats]) -> Self:
        return cls(np.concatenate(rows.sum(_listed, read)), read, isinstance(rows, InMemory))

    def cells(self, of_values: Callable[[Floats], Integers], known: Integers | None = None) -> Cells:
        """A function of the values, as one of the rows. `known` is its result for these values, if that is at hand."""
        if not self.in_memory:
            return partial(_composed, of_values, self.read)
        return known_cells(of_values(self.values) if known is None else known)


def times_of(name: str, rows: Observations, *, must_be_dates: bool = False) -> Floats:
    if not len(rows):
        return np.empty(0)
    assert rows.carried is not None
    times, are_dates = read_times(rows.carried, name)
    if must_be_dates and not are_dates:
        raise InputError("gap is a duration, so order must hold dates or durations. Or give a number of times.")
    return times


def places_of(names: Sequence[str], rows: Observations) -> Floats:
    columns: list[Any] = [carried(rows, name) if len(rows) else np.empty(0) for name in names]
    for name, column in zip(names, columns, strict=True):
        if isinstance(column, Factor):
            raise InputError(f"coordinates must be numbers, but {name!r} holds text or categories.")
    return np.column_stack(columns)


def _labels(rows: Observations, name: str) -> Factor:
    return as_labels(carried(rows, name), name)


def _level_counts(rows: Observations, name: str) -> LevelCounts | None:
    return LevelCounts.of(_labels(rows, name)) if len(rows) else None


def _listed(rows: Observations, read: Callable[[Observations], Floats]) -> list[Floats]:
    return [read(rows)]


def _composed(
    outer: Callable[[Floats], Integers], read: Callable[[Observations], Floats], rows: Observations
) -> Integers:
    return outer(read(rows))
