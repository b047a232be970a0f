"""Named columns of data that are in memory."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from lissom.data.columns import Column, Columns, Factor
from lissom.data.identifiers import with_all_digits
from lissom.data.libraries import library_of, narwhals
from lissom.data.matrix_columns import as_matrix
from lissom.data.times import DURATIONS, ColumnType
from lissom.data.vectors import finish_column, to_plain, zone_of
from lissom.errors import InputError, unknown_name

# A formula reads these from the data if they are there, and has a constant for them if not.
OPTIONAL_NAMES = frozenset({"pi"})


def read_frame(data: Any, names: Iterable[str]) -> Columns:
    if isinstance(data, Columns):
        values = {name: data[name] for name in select_names(names, data.values)}
        return Columns(
            values, data.n_rows, {name: data.types[name] for name in values if name in data.types}, data.first_row
        )
    keys, fetch, n_rows = _open_frame(data)
    values, types = {}, {}
    for name in names:
        if (key := name if name in keys else _key_of(name, keys)) is None:
            continue
        _check_unique(key, keys)
        if (matrix := as_matrix(given := fetch(key), name)) is not None:
            values[name] = matrix
            continue
        plain = to_plain(given, name)
        values[name] = with_all_digits(finish_column(plain), given, name)
        if not isinstance(plain, Factor) and plain.dtype.kind in "Mm":
            types[name] = DURATIONS if plain.dtype.kind == "m" else ColumnType("dates", zone_of(given, name))
    if n_rows is None:
        n_rows = _common_length(data, values)
    return Columns(values, n_rows, types)


def frame_names(data: Any) -> list[str]:
    return [str(key) for key in (data.values if isinstance(data, Columns) else _open_frame(data)[0])]


def select_names(names: Iterable[str], known: Collection[str]) -> list[str]:
    """`names` without repeats and absent optional names. Any other absent or ambiguous name is an error."""
    selected = [name for name in dict.fromkeys(names) if name in known or _key_of(name, known) is not None]
    for name in selected:
        _check_unique(name, known)
    return selected


def _check_unique(key: Any, keys: Collection[Any]) -> None:
    if isinstance(keys, list) and keys.count(key) > 1:
        raise InputError(f"The data have {keys.count(key)} columns called {key!r}; rename all but one.")


def _open_frame(data: Any) -> tuple[Collection[Any], Callable[[Any], Any], int | None]:
    """The column keys, a function from key to column, and the number of rows unless the columns may disagree."""
    if isinstance(data, (dict, Mapping)):
        return data, data.__getitem__, None
    library = library_of(data)
    if library == "pandas" and data.ndim == 2:
        if (names := data.columns).inferred_type == "string" and names.is_unique:  # a list of them is slow to make
            return names, lambda key: _pandas_column(data, names.get_loc(key)), len(data.index)
        keys = names.tolist()
        return keys, lambda key: _pandas_column(data, keys.index(key)), len(data.index)
    if library == "polars" and hasattr(data, "get_column"):
        return data.columns, data.get_column, len(data)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return data.column_names, data.column, len(data)
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        return data.dtype.names, data.__getitem__, len(data)
    frame = narwhals().from_native(data, eager_only=True, pass_through=True) if not hasattr(data, "dtype") else data
    if isinstance(frame, narwhals().DataFrame):
        return frame.columns, lambda key: frame[key].to_native(), len(frame)
    raise InputError(
        f"The data are of type {type(data).__name__}, which has no named columns. "
        "Give a dict of arrays, a pandas, Polars or PyArrow table, or the path of a file."
    )


def _pandas_column(frame: Any, position: int) -> Any:
    """Making a Series takes as long as a small prediction, so the array is taken from beneath it if possible."""
    array = frame._get_column_array(position) if hasattr(frame, "_get_column_array") else None
    if array is None or array.dtype == object:
        return frame.iloc[:, position]
    if type(array) is not np.ndarray:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


def _key_of(name: str, keys: Collection[Any]) -> Any:
    """The key, such as the number 0, that is written as `name`; None for an absent optional name."""
    for key in keys:
        if str(key) == name:
            return key
    if name in OPTIONAL_NAMES:
        return None
    names = list(map(str, keys))
    if len(names) == 1 and name in names[0].replace('"', " ").split():
        raise InputError(
            f"Unknown column {name!r}: the only column is {names[0][:100]!r}. "
            "Put commas, semicolons or tabs between a file's columns, or give every row a value in each."
        )
    raise InputError(unknown_name("column", name, names))


def _common_length(data: Mapping[Any, Any], values: dict[str, Column]) -> int:
    """The number of rows of a dict. A scalar in `values` is repeated to that length."""
    lengths = set(map(len, values.values()))
    if len(lengths) == 1 and (1 not in lengths or len(values) == len(data)):
        return lengths.pop()
    given = {str(key): value for key, value in data.items() if isinstance(value, Factor) or _is_vector(value)}
    length_of = {name: len(column) for name, column in values.items() if name in given}
    if len(set(length_of.values())) > 1:
        found = ", ".join(f"{name!r} has {length}" for name, length in length_of.items())
        raise InputError(f"The columns differ in length: {found}. Give each one value for every row.")
    n_rows = next(iter(length_of.values() or map(len, given.values())), min(len(data), 1))
    for name in values.keys() - length_of.keys():
        values[name] = values[name][np.zeros(n_rows, np.intp)]
    return n_rows


def _is_vector(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
