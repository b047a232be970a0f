"""Dates and durations, which lissom counts in days: their types, their time zones and their text."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Floats, Integers
from lissom.errors import InputError

UNNAMED_ZONE = "?"  # the instants are known, as from text with varying offsets, but not the clock that showed them

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_DAY = dt.timedelta(days=1)
_MICROSECONDS = 86_400_000_000  # in a day
_CALENDAR = (-719_160, 2_932_894)  # the days that Python's dates can hold, with a margin for offsets
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?")
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)")  # as Python and pandas print one


class ColumnType(NamedTuple):
    """What a column held before it became numbers or a factor. Dates with a `zone` are counted in UTC.

    A vague type says only whether the column held dates, which is all that the first model files recorded.
    """

    kind: Literal["numbers", "text", "dates", "durations"]
    zone: str = ""
    is_vague: bool = False

    @property
    def is_time(self) -> bool:
        return self.kind in ("dates", "durations")

    def __str__(self) -> str:
        if self.kind != "dates":
            return self.kind
        zone = {"": "without a time zone", UNNAMED_ZONE: "with offsets from UTC"}.get(self.zone, f"in {self.zone}")
        return f"dates {zone}"


NUMBERS, TEXT = ColumnType("numbers"), ColumnType("text")
DATES, DURATIONS = ColumnType("dates"), ColumnType("durations")


def merge_types(parts: Iterable[Mapping[str, ColumnType]]) -> dict[str, ColumnType]:
    """The types of a table's columns, from those of its parts."""
    merged: dict[str, ColumnType] = {}
    for types in parts:
        merged |= {name: common_type(name, held, merged.get(name, held)) for name, held in types.items()}
    return merged


def common_type(name: str, a: ColumnType, b: ColumnType) -> ColumnType:
    """The type of a column that has these in two of its parts."""
    if a == b:
        return a
    if a.zone and b.zone:
        return ColumnType("dates", UNNAMED_ZONE)
    if {a, b} == {DATES, ColumnType("dates", "UTC")}:
        return DATES
    first, second = sorted(map(str, (a, b)))
    raise InputError(
        f"Column {name!r} holds {first} in some parts of the data and {second} in others. Give it one type."
    )


def zone_name(zone: dt.tzinfo | str | None) -> str:
    """A name such as "Europe/Paris", "UTC" or "+05:30"; empty for no zone."""
    if isinstance(zone, dt.tzinfo):
        offset = zone.utcoffset(None)
        named = getattr(zone, "key", None) or getattr(zone, "zone", None) or UNNAMED_ZONE
        zone = named if offset is None else dt.time(tzinfo=dt.timezone(offset)).isoformat()[8:]
    return "UTC" if zone in ("+00:00", "Etc/UTC", "utc", "GMT") else zone or ""


def open_zone(name: str) -> dt.tzinfo:
    if name in ("", "UTC"):
        return dt.UTC
    if name == UNNAMED_ZONE:
        raise InputError(
            "These times have offsets from UTC but no named time zone, so their own clock is not known. Name it, as "
            'in hour(t, tz="Europe/Paris"), or give a date its offset, as in t > "2024-01-31 00:00+01:00".'
        )
    try:
        return dt.datetime.strptime(name, "%z").tzinfo or dt.UTC if name[0] in "+-" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"Unknown time zone {name!r}. Give a name such as 'Europe/Paris' or 'UTC'.") from None


def on_clock(days: Floats, zone: str) -> NDArray[np.datetime64]:
    """What a clock in the zone shows at each of these instants."""
    ticks = ticks_of(days)
    return np.where(np.isnan(days), np.datetime64("NaT", "us"), (ticks + _offsets(ticks, zone)).view("datetime64[us]"))


def from_clock(days: Floats, zone: str) -> Floats:
    """The instants at which a clock in the zone shows these dates."""
    ticks = ticks_of(days)
    return np.where(np.isnan(days), np.nan, (ticks - _offsets(ticks - _offsets(ticks, zone), zone)) / _MICROSECONDS)


def parse_time(text: str) -> dt.datetime | dt.timedelta | None:
    """The date or duration that text such as "2024-01-31 12:00" or "1 day, 2:00:00" spells, if any."""
    with suppress(ValueError, OverflowError):
        if _ISO_DATE.fullmatch(text):
            return dt.datetime.fromisoformat(text)
        if match := _DURATION.fullmatch(text):
            days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
            return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return None


def type_of_time(time: dt.datetime | dt.timedelta) -> ColumnType:
    return DURATIONS if isinstance(time, dt.timedelta) else ColumnType("dates", zone_name(time.tzinfo))


def in_days(time: dt.datetime | dt.timedelta) -> float:
    """A date counts from 1970, and in UTC if it has a zone."""
    return (time if isinstance(time, dt.timedelta) else time.replace(tzinfo=time.tzinfo or dt.UTC) - _EPOCH) / _DAY


def time_labels(days: Floats, held: ColumnType) -> tuple[str, ...]:
    """Text that `parse_time` reads back."""
    spans = [dt.timedelta(microseconds=ticks) for ticks in ticks_of(days).tolist()]
    if held.kind == "durations":
        return tuple(map(str, spans))
    if not held.zone:
        return tuple(str(_EPOCH.replace(tzinfo=None) + span).removesuffix(" 00:00:00") for span in spans)
    zone = dt.UTC if held.zone == UNNAMED_ZONE else open_zone(held.zone)
    return tuple(str((_EPOCH + span).astimezone(zone)) for span in spans)


def ticks_of(days: Floats) -> Integers:
    """Microseconds. The whole days are split off first, since the product has more digits than a float."""
    fraction, whole = np.modf(np.clip(np.nan_to_num(days), *_CALENDAR))
    return whole.astype(np.int64) * _MICROSECONDS + np.rint(fraction * _MICROSECONDS).astype(np.int64)


def _offsets(ticks: Integers, name: str) -> Integers:
    """The zone is asked once for each day, and once for each instant of a day on which its clocks change."""
    zone, tick = open_zone(name), dt.timedelta(microseconds=1)
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(ticks), fixed // tick)

    def ask(instants: Integers) -> Integers:
        offsets = ((_EPOCH + instant * tick).astimezone(zone).utcoffset() for instant in instants.tolist())
        return np.array([(offset or 0 * tick) // tick for offset in offsets], np.int64)

    days, day_of = np.unique(ticks // _MICROSECONDS, return_inverse=True)
    at_start, at_end = ask(days * _MICROSECONDS), ask((days + 1) * _MICROSECONDS)
    offsets, is_changing = at_start[day_of], (at_start != at_end)[day_of]
    offsets[is_changing] = ask(ticks[is_changing])
    return offsets
