"""Dates in expressions: which expressions hold them, on whose clock, and their parts."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.data import Column, Columns, Factor
from lissom.data.times import (
    DATES,
    DURATIONS,
    NUMBERS,
    ColumnType,
    from_clock,
    in_days,
    on_clock,
    parse_time,
    type_of_time,
)
from lissom.errors import InputError
from lissom.formula.nodes import Call, Chain, Name, Node, Prefix, Text

AS_DATE = ("as.Date", "as.POSIXct")
# Each takes what the clock shows. Weekdays run from Monday, 1, to Sunday, 7; 1970 began on a Thursday.
PARTS: dict[str, Callable[[Any], Any]] = {
    "hour": lambda shown: (shown - shown.astype("M8[D]")).astype("m8[h]").view(np.int64),
    "weekday": lambda shown: (shown.astype("M8[D]").view(np.int64) + 3) % 7 + 1,
    "yday": lambda shown: (shown.astype("M8[D]") - shown.astype("M8[Y]")).view(np.int64) + 1,
    "month": lambda shown: shown.astype("M8[M]").view(np.int64) % 12 + 1,
    "year": lambda shown: shown.astype("M8[Y]").view(np.int64) + 1970,
}


def type_of(node: Node, columns: Columns) -> ColumnType:
    """Whether an expression holds dates or durations. A date plus a number is a date, on the same clock."""
    match node:
        case Name(name=name):
            return columns.types.get(name, NUMBERS)
        case Text(value=text) if (time := parse_time(text)) is not None:
            return type_of_time(time)
        case Prefix(operator="(", operand=operand):
            return type_of(operand, columns)
        case Chain(links=links) if all(operator in "+-" for operator, _ in links):
            dates = [held for child in node.children if (held := type_of(child, columns)).kind == "dates"]
            return dates[0] if len(dates) == 1 else NUMBERS
        case Call(function="as.Date"):
            return DATES
        case Call(function="as.POSIXct", children=(given,)):
            return held if (held := type_of(given, columns)).kind == "dates" else DATES
        case Call(function="I" | "pmin" | "pmax"):
            times = [held for child in node.children if (held := type_of(child, columns)).is_time]
            return max(times, key=lambda held: bool(held.zone), default=NUMBERS)
    return NUMBERS


def on_one_clock(values: Sequence[Floats], nodes: Sequence[Node], columns: Columns) -> list[Floats]:
    """Beside times with a zone, a date without one is read on their clock."""
    types = [type_of(node, columns) for node in nodes]
    zone = next((held.zone for held in types if held.zone), "")
    return [
        from_clock(value, zone) if zone and held.kind == "dates" and not held.zone else value
        for value, held in zip(values, types, strict=True)
    ]


def part_of(part: str, value: Column, node: Node, columns: Columns, zone: str | None) -> Floats:
    """Such as the hour, on the clock of `zone` or else on the column's own."""
    days, held = _read_dates(part, value, node, columns, keeps_offsets=bool(zone))
    return np.where(np.isnan(days), np.nan, PARTS[part](on_clock(days, zone or held.zone)))


def as_date(function: str, value: Column, node: Node, columns: Columns) -> Floats:
    """as.POSIXct() gives the instant, and as.Date() the day that its own clock shows."""
    days, held = _read_dates(function, value, node, columns, keeps_offsets=function == "as.POSIXct")
    if function == "as.POSIXct":
        return days
    return np.where(np.isnan(days), np.nan, on_clock(days, held.zone).astype("M8[D]").view(np.int64))


def _read_dates(
    function: str, value: Column, node: Node, columns: Columns, *, keeps_offsets: bool
) -> tuple[Floats, ColumnType]:
    """Days and their type. Text is taken as its clock shows it, unless this `keeps_offsets` such as +01:00."""
    held = type_of(node, columns)
    if isinstance(value, Factor):
        times = map(parse_time, value.levels)
        dates = [t if keeps_offsets else t.replace(tzinfo=None) for t in times if isinstance(t, dt.datetime)]
        if len(dates) < len(value.levels):
            raise InputError(f"{function}({node}) needs dates such as 2024-01-31, but {node} holds text. Convert it.")
        value, held = value.lookup(list(map(in_days, dates))), type_of_time(dates[0]) if dates else held
    if held.kind != "dates" and (function, held) != ("hour", DURATIONS) and not np.isnan(value).all():
        raise InputError(f"{function}({node}) needs dates, but {node} holds {held}. Convert it.")
    return value, held
