"""The choice of a backend for the user's data."""

from collections.abc import Mapping, Sequence
from typing import Any

from lissom.backends.partitions import InMemory, Partitions
from lissom.data import Column, Columns, Factor, read_columns, to_column
from lissom.errors import InputError
from lissom.parallel import map_threads

_FEWEST_ROWS_FOR_THREADS = 100_000


def open_partitions(data: Any, names: Sequence[str], arrays: Mapping[str, Any]) -> Partitions[Columns]:
    """The named columns, with `arrays` beside them: values for each row that the user gave apart from the data."""
    columns = read_columns(data, names)
    values = dict(columns.values)
    for name, array in arrays.items():
        values[name] = to_column(array, name)
        if len(values[name]) != columns.n_rows:
            raise InputError(f"{name} has {len(values[name]):,} values, but the data have {columns.n_rows:,} rows.")
    # A model computes per-row results on request, by when the user may have changed the frame.
    copies = (map_threads if columns.n_rows >= _FEWEST_ROWS_FOR_THREADS else map)(_copy, values.values())
    return InMemory(Columns(dict(zip(values, copies, strict=True)), columns.n_rows, columns.dates))


def _copy(column: Column) -> Column:
    return Factor(column.codes.copy(), column.levels, column.order) if isinstance(column, Factor) else column.copy()
