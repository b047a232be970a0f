"""One array, list or series to one column."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence, Set
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Floats, Integers
from lissom.data.columns import BOOLEAN_LEVELS, MISSING, Column, Factor, number_label
from lissom.data.libraries import library_of, narwhals
from lissom.errors import InputError

# Values that have left their library: a factor, or an array of numbers, datetime64 or timedelta64.
Plain = NDArray[Any] | Factor

_DAY = np.timedelta64(1, "D")
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_OBJECT_KINDS: dict[str, Any] = {
    "text": str | bytes,
    "Booleans": bool | np.bool_,
    "dates": dt.date | np.datetime64,
    "durations": dt.timedelta | dt.time | np.timedelta64,
    "numbers": Real | Decimal,
}


def to_column(values: Any, name: str) -> Column:
    """Numbers as float64 with NaN for missing, dates and durations as days, and anything else as a factor."""
    return finish_column(to_plain(values, name))


def finish_column(plain: Plain) -> Column:
    if isinstance(plain, Factor):
        return plain
    if plain.dtype.kind == "M":
        plain = plain - np.datetime64(0, "D")
    if plain.dtype.kind == "m":
        return plain.astype(np.promote_types("m8[D]", plain.dtype), copy=False) / _DAY
    return np.ascontiguousarray(plain, dtype=np.float64)


def days_to_dates(days: Floats) -> NDArray[np.datetime64]:
    """Days since 1970 as datetime64, to the millisecond; NaT where there is no such date."""
    days = np.asarray(days, dtype=np.float64)
    return np.rint(np.where(abs(days) < 1e11, days, np.nan) * 86_400_000).astype("datetime64[ms]")


def to_plain(values: Any, name: str) -> Plain:
    if type(values) is np.ndarray:
        return _from_array(values, name)
    if isinstance(values, list | tuple):
        return _from_objects(values, name)
    if isinstance(values, Factor):
        return values
    if isinstance(values, np.ma.MaskedArray):
        return _from_masked(values, name)
    if isinstance(values, Mapping | Set | Iterator):
        raise InputError(f"Column {name!r} is a {type(values).__name__}; give an array or a list.")
    library = library_of(values)
    if library == "pandas" and values.ndim == 1:
        return _from_pandas(values, name)
    if library == "polars" and hasattr(values, "dtype") and values.dtype.is_float():
        return values.to_numpy()
    if library == "pyarrow" and hasattr(values, "type"):
        return _from_arrow(values, name)
    series = narwhals().from_native(values, series_only=True, pass_through=True) if library != "builtins" else values
    return _from_array(np.asarray(values), name) if series is values else _from_narwhals(series, name)


def _from_array(array: NDArray[Any], name: str) -> Plain:
    if array.ndim != 1:
        if array.shape[1:] not in ((), (1,)):
            raise InputError(f"Column {name!r} has shape {array.shape}; give one value for each row.")
        array = array.reshape(-1)
    kind = array.dtype.kind
    if kind in "fiuMm":
        return array
    if kind == "b":
        return Factor.of_booleans(array)
    if kind == "U":
        distinct = np.unique(array)
        return Factor(np.searchsorted(distinct, array).astype(np.int32), tuple(distinct.tolist()))
    if kind in "OST":
        return _from_objects(array.tolist(), name)
    raise _unusable(name, array.dtype)


def _from_masked(array: np.ma.MaskedArray, name: str) -> Plain:
    present = ~np.ma.getmaskarray(array)
    rows = np.where(present, present.cumsum().reshape(present.shape) - 1, MISSING)
    return _spread(_from_array(np.asarray(array)[present], name), np.asarray(_from_array(rows, name)))


def _from_pandas(series: Any, name: str) -> Plain:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(np.asarray(series.values if hasattr(series, "values") else series), name)
    if dtype.name == "category":
        array = getattr(series, "array", series)
        return _declared(array.codes, array.categories.tolist())
    if dtype.kind in "fiu":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(getattr(series, "array", series).__arrow_array__(), name)
    if dtype.kind == "M":
        return series.to_numpy(dtype=f"datetime64[{dtype.unit}]")  # in UTC
    if dtype.name.startswith("period"):
        return np.asarray(getattr(series, "array", series).to_timestamp())
    try:
        codes, distinct = series.factorize()
    except TypeError:
        raise _unusable(name, "lists or other containers") from None
    return _spread(_from_objects(distinct.tolist(), name), codes)


def _from_arrow(array: Any, name: str) -> Plain:
    import pyarrow as pa

    array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type):
        array = array.combine_chunks()
        return _declared(array.indices.cast(pa.int32()).fill_null(MISSING).to_numpy(), array.dictionary.to_pylist())
    return _from_narwhals(narwhals().from_native(array, series_only=True), name)


def _from_narwhals(series: Any, name: str) -> Plain:
    nw, dtype = narwhals(), series.dtype
    if dtype.is_numeric():
        return series.cast(nw.Float64).to_numpy()
    if dtype == nw.Boolean:
        return Factor(series.cast(nw.Int32).fill_null(MISSING).to_numpy(), BOOLEAN_LEVELS)
    if dtype == nw.Datetime or dtype == nw.Date or dtype == nw.Duration:
        return np.asarray(series.to_native().to_numpy())  # in UTC
    if dtype == nw.String or dtype == nw.Categorical or dtype == nw.Enum:
        text = series.cast(nw.String)
        levels = tuple(dtype.categories if dtype == nw.Enum else sorted(text.unique().drop_nulls().to_list()))
        if not levels:
            return Factor(np.full(len(series), MISSING, np.int32), ())
        codes = text.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32).fill_null(MISSING)
        return Factor(codes.to_numpy(), levels, "declared" if dtype == nw.Enum else "text")
    return _from_objects(series.to_list(), name)


def _from_objects(items: Sequence[Any], name: str) -> Plain:
    types = set(map(type, items))
    try:
        if types <= {float, int, type(None)}:
            return np.array(items, dtype=np.float64)
        distinct = list(dict.fromkeys(items)) if str in types and types <= {str, float, type(None)} else items
        if len(distinct) < len(items):
            position = dict(zip(distinct, range(len(distinct)), strict=True))
            return _spread(_from_objects(distinct, name), np.fromiter(map(position.__getitem__, items), np.int32))
        return _from_scalars([None if _is_missing(item) else item for item in items], name)
    except OverflowError:
        raise InputError(f"Column {name!r} holds a value too large for a 64-bit float; rescale it.") from None


def _from_scalars(items: list[Any], name: str) -> Plain:
    example_of_type = {type(item): item for item in items if item is not None}
    examples = {_kind(item, name): item for item in example_of_type.values()}
    if len(examples) > 1:
        found = " and ".join(f"{kind} ({item!r})" for kind, item in examples.items())
        raise InputError(f"Column {name!r} mixes {found}. Use one type, with None or NaN for missing values.")
    if "text" in examples:
        return Factor.of_labels(np.arange(len(items)), [None if item is None else _label(item) for item in items])
    if "Booleans" in examples:
        return Factor(np.array([MISSING if item is None else int(item) for item in items], np.int32), BOOLEAN_LEVELS)
    if "dates" in examples:
        return np.array([_in_utc(item) for item in items], dtype="datetime64[us]")
    if "durations" in examples:
        return np.array([_as_duration(item) for item in items], dtype="timedelta64[us]")
    return np.array(items, dtype=np.float64)


def _spread(distinct: Plain, rows: Integers) -> Plain:
    """`distinct[rows]`, where row -1 is missing."""
    if isinstance(distinct, Factor):
        return Factor(np.append(distinct.codes, np.int32(MISSING))[rows], distinct.levels, distinct.order)
    gap = np.array(["NaT"], distinct.dtype) if distinct.dtype.kind in "Mm" else np.array([np.nan])
    return np.concatenate([distinct, gap])[rows]


def _declared(codes: Integers, categories: list[Any]) -> Factor:
    labels = [None if _is_missing(category) else _label(category) for category in categories]
    levels = tuple(label for label in dict.fromkeys(labels) if label is not None)
    if len(levels) < len(labels):
        codes = Factor.of_labels(codes, labels).recode(levels)
    return Factor(codes.astype(np.int32, copy=False), levels, "declared")


def _label(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return BOOLEAN_LEVELS[bool(value)]
    return number_label(float(value)) if isinstance(value, float | np.floating) else str(value)


def _is_missing(item: Any) -> bool:
    if isinstance(item, Decimal):
        return item.is_nan()
    return type(item).__name__ in _MISSING_TYPES or (isinstance(item, float | np.generic) and bool(item != item))


def _kind(item: Any, name: str) -> str:
    for kind, types in _OBJECT_KINDS.items():
        if isinstance(item, types):
            return kind
    raise _unusable(name, type(item).__name__)


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


def _as_duration(item: Any) -> Any:
    return dt.datetime.combine(dt.date.min, item, None) - dt.datetime.min if isinstance(item, dt.time) else item


def _unusable(name: str, found: object) -> InputError:
    return InputError(f"Column {name!r} holds values of type {found}; give one number, text or date for each row.")
