"""Values for each row that the user gave apart from the data, such as weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from lissom.data import Column, Columns, read_columns
from lissom.errors import InputError


@dataclass(frozen=True, eq=False)
class RowArrays:
    """They are matched with the rows by position."""

    values: dict[str, Column]
    dates: frozenset[str] = frozenset()

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> Self:
        each = {name: read_columns({name: array}, [name]) for name, array in arrays.items()}
        dates = frozenset(name for name, columns in each.items() if columns.dates)
        return cls({name: columns[name] for name, columns in each.items()}, dates)

    def reach(self, n_rows: int) -> bool:
        return all(len(column) >= n_rows for column in self.values.values())

    def check_length(self, n_rows: int) -> None:
        for name, column in self.values.items():
            if len(column) != n_rows:
                raise InputError(f"{name.strip('()')} has {len(column):,} values, but the data have {n_rows:,} rows.")

    def between(self, start: int, stop: int) -> "RowArrays":
        return RowArrays({name: column[start:stop] for name, column in self.values.items()}, self.dates)

    def beside(self, columns: Columns) -> Columns:
        self.check_length(columns.n_rows)
        return Columns(columns.values | self.values, columns.n_rows, columns.dates | self.dates)
