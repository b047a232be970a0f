"""The one form that all data take inside lissom: float64 columns and integer-coded factors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeGuard

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.data.levels import Order, match_combinations, match_levels, merge_levels, number_label, sort_text
from lissom.data.times import NUMBERS, TEXT, ColumnType, merge_types, time_labels
from lissom.errors import InputError

Rows = slice | Integers | Booleans

MISSING = -1
BOOLEAN_LEVELS = ("FALSE", "TRUE")

_FEW_NUMBERS = 64


@dataclass(frozen=True, eq=False)
class Factor:
    """Row i has the level `levels[codes[i]]`, or is missing if its code is -1. Some levels may be unused.

    `order` says how the levels are ranked: as sorted text, as numbers, or as the data declared them.
    An "ordered" factor is a declared one whose ranks mean something, as R's ordered() says.
    """

    codes: Integers
    levels: tuple[str, ...]
    order: Order = "text"
    separator: str = ""  # between the parts of its levels, if they are combinations of other factors' levels

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.order, self.separator)

    @property
    def is_boolean(self) -> bool:
        return self.levels == BOOLEAN_LEVELS

    def lookup(self, values: Floats | Sequence[float]) -> Floats:
        """Each row's entry of `values`, which has one for each level; NaN for a missing row."""
        return np.append(values, np.nan)[self.codes]

    def recode(self, levels: Sequence[str]) -> Integers:
        """Codes into `levels`, however those are spelled: -1 for a missing row, -2 for a level that is not there."""
        return self.codes if self.levels == tuple(levels) else _translate(self.codes, self.places_in(levels))

    def places_in(self, levels: Sequence[str]) -> list[int]:
        """The place of each of its levels among these, or -2."""
        if self.separator:
            return match_combinations(self.levels, levels, self.separator)
        return match_levels(self.levels, levels)

    @classmethod
    def of_numbers(cls, numbers: Floats | Integers) -> Self:
        """One level for each distinct number, in numerical order. NaN is missing."""
        if len(numbers) > _FEW_NUMBERS and (counted := _by_counting(numbers)):
            return cls(*counted, "number")
        distinct = np.unique(numbers)
        codes = np.searchsorted(distinct, numbers).astype(np.int32)
        if len(distinct) and np.isnan(distinct[-1]):
            distinct = distinct[:-1]
            codes[codes == len(distinct)] = MISSING
        return cls(codes, tuple(map(number_label, distinct.tolist())), "number")

    @classmethod
    def of_times(cls, days: Floats, held: ColumnType) -> Self:
        """One level for each distinct date or duration, in their order."""
        distinct = np.unique(days[~np.isnan(days)])
        labels = time_labels(distinct, held)
        levels = tuple(dict.fromkeys(labels))  # days a rounding error apart have one label
        rows = np.where(np.isnan(days), MISSING, np.searchsorted(distinct, days))
        return cls(_translate(rows, match_levels(labels, levels)), levels, "number")

    @classmethod
    def of_booleans(cls, truths: Booleans, missing: Booleans | None = None) -> Self:
        codes = truths.astype(np.int32)
        if missing is not None:
            codes[missing] = MISSING
        return cls(codes, BOOLEAN_LEVELS, "text")

    @classmethod
    def of_labels(cls, codes: Integers, labels: Sequence[str | None]) -> Self:
        """A text factor from codes into `labels`, which may be unsorted, repeated, or None for missing."""
        levels = sort_text({label for label in labels if label is not None})
        position: dict[str | None, int] = dict(zip(levels, range(len(levels)), strict=True))
        return cls(_translate(codes, [position.get(label, MISSING) for label in labels]), levels, "text")


Column = Floats | Factor


@dataclass(frozen=True, eq=False)
class Columns:
    """Named columns of equal length. `types` says which of them count days, as dates since 1970 or as durations."""

    values: dict[str, Column]
    n_rows: int
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    first_row: int = 0  # its place in the source, if it is a batch

    def __getitem__(self, name: str) -> Column:
        return self.values[name]

    def __contains__(self, name: str) -> bool:
        return name in self.values

    @property
    def dates(self) -> frozenset[str]:
        return frozenset(name for name, held in self.types.items() if held.kind == "dates")

    def type_of(self, name: str) -> ColumnType:
        """Booleans count as numbers, and so does a column whose type its values do not show."""
        if isinstance(column := self.values[name], Factor):
            return TEXT if column.levels and not column.is_boolean else NUMBERS
        return held if (held := self.types.get(name, NUMBERS)).is_time else NUMBERS

    def take(self, rows: Rows) -> "Columns":
        """The rows that a slice, an index array or a mask selects."""
        if isinstance(rows, slice):
            n_rows = len(range(self.n_rows)[rows])
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            n_rows = len(rows)
        return Columns({name: column[rows] for name, column in self.values.items()}, n_rows, self.types)


def concatenate(batches: Sequence[Columns]) -> Columns:
    """One or more batches with the same columns, end to end."""
    if len(batches) == 1:
        return batches[0]
    values = {name: _join([batch[name] for batch in batches], name) for name in batches[0].values}
    return Columns(values, sum(batch.n_rows for batch in batches), merge_types(batch.types for batch in batches))


def missing_in(column: Column) -> Booleans:
    """A row of a matrix is missing if any of its entries is."""
    if isinstance(column, Factor):
        return column.codes < 0
    return np.isnan(column) if column.ndim == 1 else np.asarray(np.isnan(column).any(axis=1))


def is_matrix(column: Column) -> TypeGuard[Floats]:
    return not isinstance(column, Factor) and column.ndim == 2


def unequal_lengths(name: str, one: int, other: int) -> InputError:
    return InputError(f"Column {name!r} has {one} numbers in some rows and {other} in others. Make them equally many.")


def _join_matrices(parts: list[Column], name: str) -> Floats:
    """A batch in which every row is missing has no width of its own."""
    width = next(part.shape[1] for part in parts if is_matrix(part))
    filled = [
        part if is_matrix(part) or not missing_in(part).all() else np.full((len(part), width), np.nan) for part in parts
    ]
    for other in {part.shape[1] if is_matrix(part) else 1 for part in filled} - {width}:
        raise unequal_lengths(name, width, other)
    return np.concatenate([np.asarray(part) for part in filled])


def _join(parts: list[Column], name: str) -> Column:
    if any(map(is_matrix, parts)):
        return _join_matrices(parts, name)
    factors = [part for part in parts if isinstance(part, Factor)]
    if not factors:
        return np.concatenate([part for part in parts if not isinstance(part, Factor)])
    # A batch in which every value is missing has no type of its own, and arrives as numbers.
    order = factors[0].order
    factors = [part if isinstance(part, Factor) else Factor.of_numbers(part) for part in parts]
    levels: tuple[str, ...] = ()
    for factor in factors:
        levels = merge_levels(levels, factor.levels, order)
    return Factor(np.concatenate([factor.recode(levels) for factor in factors]), levels, order)


def _by_counting(numbers: Floats | Integers) -> tuple[Integers, tuple[str, ...]] | None:
    """Codes and levels without a sort, if the numbers are whole and lie close together."""
    low, high = float(numbers.min()), float(numbers.max())
    if not (abs(low) < 2**31 and high - low < len(numbers)):
        return None
    whole = numbers.astype(np.intp)
    if not (whole == numbers).all():
        return None
    whole -= int(low)
    used = np.bincount(whole) > 0
    levels = np.flatnonzero(used) + int(low)
    return (np.cumsum(used, dtype=np.int32) - 1)[whole], tuple(map(str, levels.tolist()))


def _translate(codes: Integers, table: list[int]) -> Integers:
    return np.array([*table, MISSING], dtype=np.int32)[codes]  # code -1 picks the last entry
