"""Dates and durations, which lissom counts in days, and their text."""

import datetime as dt
import re
from contextlib import suppress

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_DAY = dt.timedelta(days=1)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?")
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)")  # as Python and pandas print one


def parse_time(text: str) -> dt.datetime | dt.timedelta | None:
    """The date or duration that text such as "2024-01-31 12:00" or "1 day, 2:00:00" spells, if any."""
    with suppress(ValueError, OverflowError):
        if _ISO_DATE.fullmatch(text):
            return dt.datetime.fromisoformat(text)
        if match := _DURATION.fullmatch(text):
            days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
            return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return None


def in_days(time: dt.datetime | dt.timedelta) -> float:
    """A date counts from 1970, and in UTC if it has a zone."""
    return (time if isinstance(time, dt.timedelta) else time.replace(tzinfo=time.tzinfo or dt.UTC) - _EPOCH) / _DAY
