"""New columns in the types that a model was fitted to. What could mean two things is refused."""

from collections.abc import Mapping
from functools import reduce

from lissom.arrays import Floats
from lissom.data.columns import Column, Columns, Factor, missing_in
from lissom.data.levels import as_numbers
from lissom.data.times import NUMBERS, ColumnType, common_type, in_days, parse_time, type_of_time
from lissom.errors import InputError


def conform(columns: Columns, fitted: Mapping[str, ColumnType]) -> Columns:
    """The columns with the `fitted` types, so that times are read on the clock that the model was fitted to."""
    values = dict(columns.values)
    for name, column in columns.values.items():
        if name in fitted and (now := columns.type_of(name)) != fitted[name]:
            values[name] = _convert(column, now, fitted[name], name)
    return Columns(values, columns.n_rows, fitted)


def spelled_times(factor: Factor, name: str) -> tuple[Floats, ColumnType] | None:
    """The days that a factor's rows spell and their type, if all its levels are dates or durations."""
    times = [time for level in factor.levels if (time := parse_time(level)) is not None]
    if not times or len(times) < len(factor.levels):
        return None
    held = reduce(lambda a, b: common_type(name, a, b), set(map(type_of_time, times)))
    return factor.lookup(list(map(in_days, times))), held


def _convert(column: Column, now: ColumnType, then: ColumnType, name: str) -> Column:
    if then.kind == "text":
        return Factor.of_times(column, now) if now.is_time and not isinstance(column, Factor) else column
    if isinstance(column, Factor):
        if (numbers := as_numbers(column.levels)) is not None:
            column, now = column.lookup(numbers), NUMBERS
        elif then.is_time and (times := spelled_times(column, name)):
            column, now = times
        elif not then.is_time:
            return column  # its terms know whether they can use levels
    if not _agree(now, then) and not missing_in(column).all():
        raise InputError(f"Column {name!r} holds {now}, but the model was fitted to {then}. {_remedy(now, then)}")
    return column


def _agree(now: ColumnType, then: ColumnType) -> bool:
    """Times without a zone could be in UTC or on the other side's clock, which is the same only if that is UTC."""
    if then.is_vague:
        return now.kind == then.kind or (now.kind, then.kind) == ("durations", "numbers")
    return now.kind == then.kind and (bool(now.zone) == bool(then.zone) or "UTC" in (now.zone, then.zone))


def _remedy(now: ColumnType, then: ColumnType) -> str:
    if now.kind == then.kind:
        return "Give it a time zone, as tz_localize does." if then.zone else "Remove the zone, as it was for the fit."
    if then.kind == "dates":
        return "Convert it to dates, or write them as 2024-01-31."
    return "Convert it, since its unit is not known." if "durations" in (now.kind, then.kind) else "Convert it."
