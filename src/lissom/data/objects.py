"""Python objects, such as the entries of a list, to an array of one type or a factor."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Integers
from lissom.data.columns import BOOLEAN_LEVELS, MISSING, Factor
from lissom.data.levels import number_label
from lissom.errors import InputError

# Values that have left their library: a factor, or an array of numbers, datetime64 or timedelta64.
Plain = NDArray[Any] | Factor

_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_OBJECT_KINDS: dict[str, Any] = {
    "text": str | bytes | UUID,
    "Booleans": bool | np.bool_,
    "dates": dt.date | np.datetime64,
    "durations": dt.timedelta | dt.time | np.timedelta64,
    "numbers": Real | Decimal,
}


def from_objects(items: Sequence[Any], name: str) -> Plain:
    types = set(map(type, items))
    try:
        if types <= {float, int, type(None)}:
            return np.array(items, dtype=np.float64)
        distinct = list(dict.fromkeys(items)) if str in types and types <= {str, float, type(None)} else items
        if len(distinct) < len(items):
            position = dict(zip(distinct, range(len(distinct)), strict=True))
            return spread(from_objects(distinct, name), np.fromiter(map(position.__getitem__, items), np.int32))
        return _from_scalars([None if is_missing(item) else item for item in items], name)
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


def spread(distinct: Plain, rows: Integers) -> Plain:
    """`distinct[rows]`, where row -1 is missing."""
    if isinstance(distinct, Factor):
        return Factor(np.append(distinct.codes, np.int32(MISSING))[rows], distinct.levels, distinct.order)
    gap = np.array(["NaT"], distinct.dtype) if distinct.dtype.kind in "Mm" else np.array([np.nan])
    return np.concatenate([distinct, gap])[rows]


def declared_factor(codes: Integers, categories: list[Any], *, is_ordered: bool) -> Factor:
    labels = [None if is_missing(category) else _label(category) for category in categories]
    levels = tuple(label for label in dict.fromkeys(labels) if label is not None)
    if len(levels) < len(labels):
        codes = Factor.of_labels(codes, labels).recode(levels)
    return Factor(codes.astype(np.int32, copy=False), levels, "ordered" if is_ordered else "declared")


def _label(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return BOOLEAN_LEVELS[bool(value)]
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return number_label(float(value)) if isinstance(value, float | np.floating) else str(value)


def is_missing(item: Any) -> bool:
    if isinstance(item, Decimal):
        return item.is_nan()
    return type(item).__name__ in _MISSING_TYPES or (isinstance(item, float | np.generic) and bool(item != item))


def _kind(item: Any, name: str) -> str:
    for kind, types in _OBJECT_KINDS.items():
        if isinstance(item, types):
            return kind
    raise unusable(name, type(item).__name__)


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


def _as_duration(item: Any) -> Any:
    return dt.datetime.combine(dt.date.min, item, None) - dt.datetime.min if isinstance(item, dt.time) else item


def unusable(name: str, found: object) -> InputError:
    return InputError(f"Column {name!r} holds values of type {found}; give one number, text or date for each row.")
