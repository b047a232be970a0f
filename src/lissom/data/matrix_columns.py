"""Columns that hold several numbers in each row, such as a spectrum or the last days' temperatures."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.data.columns import Column, Columns, is_matrix, unequal_lengths
from lissom.data.libraries import library_of
from lissom.data.objects import is_missing
from lissom.errors import InputError

ONLY_IN_SMOOTHS = "A matrix can only be in a smooth, as in s(lag, by=x) or te(x, lag)."


class Smoothed(str):
    """The name of a column in a smooth. It goes wherever a name does, and lets the readers give a matrix."""

    __slots__ = ()


def as_matrix(values: Any, name: str) -> Floats | None:
    """Rows by columns, if `values` is a 2-D array or holds a list in each row. A missing list is a row of NaN."""
    if not isinstance(name, Smoothed) or (type(values) is np.ndarray and values.ndim < 2 and values.dtype.kind != "O"):
        return None
    try:
        matrix = np.ma.filled(np.ma.asarray(values, float), np.nan) if _is_table(values) else _from_lists(values, name)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"Column {name!r} is a matrix, so it must hold only numbers.") from None
    if matrix is not None and (matrix.ndim > 2 or not matrix.shape[1]):
        raise InputError(f"Column {name!r} has shape {matrix.shape}; give one number or one list for each row.")
    return None if matrix is None else np.ascontiguousarray(matrix[:, 0] if matrix.shape[1] == 1 else matrix)


def long_form(columns: Columns, names: Iterable[str]) -> Columns:
    """These columns with a row for each entry of their matrices, which are equally wide. Other values are repeated."""
    chosen = {name: columns[name] for name in names}
    widths = {name: np.shape(column)[1] for name, column in chosen.items() if is_matrix(column)}
    if len(set(widths.values())) > 1:
        found = ", ".join(f"{name!r} has {width}" for name, width in widths.items())
        raise InputError(f"Matrices that are used together need the same number of columns, but {found}.")
    if not widths:
        return replace(columns, values=chosen)
    rows = np.arange(columns.n_rows).repeat(max(widths.values()))
    values: dict[str, Column] = {n: c.ravel() if is_matrix(c) else c[rows] for n, c in chosen.items()}
    return Columns(values, len(rows), columns.types)


def width_of(columns: Columns, names: Iterable[str]) -> int:
    """That of the first matrix among these columns, or 1."""
    return next((column.shape[1] for name in names if is_matrix(column := columns[name])), 1)


def _is_table(values: Any) -> bool:
    shape = getattr(values, "shape", ())
    return len(shape) > 1 and shape[1:] != (1,)


def _from_lists(values: Any, name: str) -> Floats | None:
    library, dtype = library_of(values), getattr(values, "dtype", None)
    if library == "pandas" and hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(getattr(values, "array", values).__arrow_array__(), name)
    if library == "pyarrow":
        return _from_arrow(values, name)
    if library == "polars":
        return _from_rows(values.to_list(), name) if hasattr(dtype, "inner") else None
    return _from_rows(values, name) if isinstance(values, list | tuple) or dtype == np.dtype(object) else None


def _from_rows(rows: Any, name: str) -> Floats | None:
    first = next((row for row in rows if not is_missing(row)), None)
    if not isinstance(first, list | tuple | np.ndarray) or not np.ndim(first):
        return None
    filled = [[np.nan] * len(first) if is_missing(row) else row for row in rows]
    _common_length(map(np.size, filled), name)
    return np.array(filled, float)


def _from_arrow(array: Any, name: str) -> Floats | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_nested(getattr(array, "type", pa.null())):
        return None
    try:
        lengths, entries = (
            pc.list_value_length(array).drop_null(),
            pc.list_flatten(array).cast(pa.float64(), safe=False),
        )
    except pa.ArrowNotImplementedError:
        raise TypeError from None
    width = _common_length(lengths.unique().to_pylist() or [1], name)
    matrix = np.full((len(array), width), np.nan)
    matrix[np.asarray(array.is_valid())] = np.asarray(entries).reshape(len(lengths), width)
    return matrix


def _common_length(lengths: Iterable[int], name: str) -> int:
    shortest, *others = sorted(set(lengths))
    if others:
        raise unequal_lengths(name, shortest, others[-1])
    return shortest
