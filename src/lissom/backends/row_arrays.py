"""Values for each row that the user gave apart from the data, such as weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from lissom.data import Column, Columns, ColumnType, merge_types, read_columns
from lissom.errors import InputError


@dataclass(frozen=True, eq=False)
class RowArrays:
    """They are matched with the rows by position."""

    values: dict[str, Column]
    types: Mapping[str, ColumnType] = field(default_factory=dict)

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> Self:
        each = {name: read_columns({name: array}, [name]) for name, array in arrays.items()}
        types = merge_types(columns.types for columns in each.values())
        return cls({name: columns[name] for name, columns in each.items()}, types)

    def reach(self, n_rows: int) -> bool:
        return all(len(column) >= n_rows for column in self.values.values())

    def check_length(self, n_rows: int) -> None:
        for name, column in self.values.items():
            if len(column) != n_rows:
                raise InputError(f"{name.strip('()')} has {len(column):,} values, but the data have {n_rows:,} rows.")

    def between(self, start: int, stop: int) -> "RowArrays":
        return RowArrays({name: column[start:stop] for name, column in self.values.items()}, self.types)

    def beside(self, columns: Columns) -> Columns:
        self.check_length(columns.n_rows)
        if taken := columns.values.keys() & self.values.keys():
            raise InputError(f"The name {min(taken)!r} is needed for values given as an array. Rename that column.")
        return Columns(columns.values | self.values, columns.n_rows, {**columns.types, **self.types})
