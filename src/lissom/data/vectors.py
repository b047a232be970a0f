"""One array, list or series to one column."""

import datetime as dt
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Floats
from lissom.data.columns import BOOLEAN_LEVELS, MISSING, Column, Factor
from lissom.data.levels import sort_text
from lissom.data.libraries import library_of, narwhals
from lissom.data.matrix_columns import ONLY_IN_SMOOTHS
from lissom.data.objects import Plain, declared_factor, from_objects, spread, unusable
from lissom.data.times import DATES, ColumnType, merge_types, zone_name
from lissom.errors import InputError

_DAY = np.timedelta64(1, "D")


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


def zone_of(dates: Any, name: str) -> str:
    """The time zone of an array, list or series of dates; empty if they have none."""
    dtype = getattr(dates, "dtype", getattr(dates, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if dtype is not None and str(dtype).lower() != "object":
        return zone_name(getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None))
    items = np.array(dates, object).ravel().tolist()
    zones = {zone_name(getattr(item, "tzinfo", None)) for item in items if isinstance(item, dt.date) and item == item}
    return merge_types({name: ColumnType("dates", zone)} for zone in zones).get(name, DATES).zone


def days_to_dates(days: Floats) -> NDArray[np.datetime64]:
    """Days since 1970 as datetime64, to the millisecond; NaT where there is no such date."""
    days = np.asarray(days, dtype=np.float64)
    return np.rint(np.where(abs(days) < 1e11, days, np.nan) * 86_400_000).astype("datetime64[ms]")


def to_plain(values: Any, name: str) -> Plain:
    if type(values) is np.ndarray:
        return _from_array(values, name)
    if isinstance(values, list | tuple):
        return from_objects(values, name)
    if isinstance(values, Factor):
        return values
    if isinstance(values, np.ma.MaskedArray):
        return _from_masked(values, name)
    if isinstance(values, Mapping | Set | Iterator):
        raise InputError(f"Column {name!r} is a {type(values).__name__}; give an array or a list.")
    library = library_of(values)
    if library == "pandas" and getattr(values, "ndim", 0) == 1:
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
            raise InputError(f"Column {name!r} has shape {array.shape}; give one value for each row. {ONLY_IN_SMOOTHS}")
        array = array.reshape(-1)
    kind = array.dtype.kind
    if kind in "fiuMm":
        return array
    if kind == "b":
        return Factor.of_booleans(array)
    if kind == "U":
        distinct = np.unique(array)
        return Factor.of_labels(np.searchsorted(distinct, array), distinct.tolist())
    if kind in "OST":
        return from_objects(array.tolist(), name)
    raise unusable(name, array.dtype)


def _from_masked(array: np.ma.MaskedArray, name: str) -> Plain:
    present = ~np.ma.getmaskarray(array)
    rows = np.where(present, present.cumsum().reshape(present.shape) - 1, MISSING)
    return spread(_from_array(np.asarray(array)[present], name), np.asarray(_from_array(rows, name)))


def _from_pandas(series: Any, name: str) -> Plain:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(np.asarray(series.values if hasattr(series, "values") else series), name)
    if dtype.name == "category":
        array = getattr(series, "array", series)
        return declared_factor(array.codes, array.categories.tolist(), is_ordered=array.ordered)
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
        raise unusable(name, "lists or other containers") from None
    return spread(from_objects(distinct.tolist(), name), codes)


def _from_arrow(array: Any, name: str) -> Plain:
    from lissom.data.arrow import from_arrow  # it imports PyArrow

    return from_arrow(array, name)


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
        levels = tuple(dtype.categories) if dtype == nw.Enum else sort_text(text.unique().drop_nulls().to_list())
        if not levels:
            return Factor(np.full(len(series), MISSING, np.int32), ())
        codes = text.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32).fill_null(MISSING)
        return Factor(codes.to_numpy(), levels, "declared" if dtype == nw.Enum else "text")
    return from_objects(series.to_list(), name)
