"""The ways in which text files spell numbers, dates, durations and truth values."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lissom.arrays import Floats
from lissom.data.arrow import to_numpy

ZONE = r"(?P<zone>Z| UTC|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d){0,2})"
_SECONDS = r"(?::(?P<seconds>[0-5]?\d(?:\.\d+)?))?"
_CLOCK = rf"(?:[ T](?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]?\d){_SECONDS}(?P<half>(?i: [AP]M))?{ZONE}?)?"
_DURATION = rf"(?:(?P<days>-?\d+) days?,? ?\+?)?(?:(?P<hours>\d+):(?P<minutes>[0-5]\d){_SECONDS})?"


class Spelling(NamedTuple):
    """`read` gives the number for each of an Arrow array of texts, or NaN for one that is not spelled this way."""

    description: str
    kind: str
    read: Callable[[Any], Floats]


def _numbers(decimal: str, thousands: str, cells: Any) -> Floats:
    if not pc.any(pc.match_substring(cells, thousands)).as_py():
        with suppress(pa.ArrowInvalid):  # most numbers need no pattern, which is ten times slower
            return to_numpy(cells if decimal == "." else pc.replace_substring(cells, decimal, "."), np.float64, np.nan)
    group = rf"[{thousands}'\x{{2019}}\p{{Zs}}]"
    size = rf"((\d+|[1-9]\d?\d?({group}\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?)"
    digits = pc.if_else(pc.match_substring_regex(cells, rf"^[-+\x{{2212}}]?({size})$"), cells, pa.nulls(len(cells)))
    digits = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), decimal, ".")
    return to_numpy(pc.replace_substring(digits, "\u2212", "-"), np.float64, np.nan)


def _dates(pattern: str, forms: tuple[str, ...], cells: Any) -> Floats:
    parts = pc.extract_regex(cells, f"^(?P<days>{pattern}){_CLOCK}$")
    hours, half = _part(parts, "hours"), _part(parts, "half", lambda text: 1 + ("P" in text.upper()))
    hours = np.where(half > 0, hours % 12 + 12 * (half - 1), hours) - _part(parts, "zone", _hours_ahead)
    return _in_days(_part(parts, "days", partial(_day, forms)), hours, parts)


def _durations(cells: Any) -> Floats:
    parts = pc.extract_regex(cells, f"^{_DURATION}$")
    return _in_days(_part(parts, "days"), _part(parts, "hours"), parts)


def _truths(cells: Any) -> Floats:
    return _part(pc.extract_regex(cells, "^(?i:(?P<true>true)|false)$"), "true", bool)


def _part(parts: Any, name: str, read: Callable[[str], float] = float) -> Floats:
    """A named group of a pattern, as numbers: zero where it was left out. Each distinct text is read once."""
    coded = pc.struct_field(parts, name).dictionary_encode()
    values = [read(text) if text else 0 for text in coded.dictionary.to_pylist()]
    return np.append(values, np.nan)[to_numpy(coded.indices, np.int32, -1)]


def _in_days(days: Floats, hours: Floats, parts: Any) -> Floats:
    """By way of whole microseconds, so that the result is that of a frame's timestamps."""
    seconds = (hours * 60 + _part(parts, "minutes")) * 60 + _part(parts, "seconds")
    return (days * 86_400e6 + np.rint(seconds * 1e6)) / 86_400e6


@lru_cache(maxsize=2**16)
def _day(forms: tuple[str, ...], text: str) -> float:
    for form in forms:
        with suppress(ValueError):
            return (dt.datetime.strptime(re.sub(r"\W+", " ", text), form) - dt.datetime(1970, 1, 1)).days
    return np.nan


def _hours_ahead(zone: str) -> float:
    return (read_zone(zone).utcoffset(None) or dt.timedelta()) / dt.timedelta(hours=1)


def read_zone(text: str) -> dt.tzinfo:
    return dt.time.fromisoformat(f"00:00{text.removesuffix(' UTC')}").tzinfo or dt.UTC


_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
SPELLINGS = POINT, COMMA, *_ = (
    Spelling("with a decimal point", "numbers", partial(_numbers, ".", ",")),
    Spelling("with a decimal comma", "numbers", partial(_numbers, ",", ".")),
    Spelling("year first", "dates", partial(_dates, r"\d{4}[-/]\d\d?[-/]\d\d?", ("%Y %m %d",))),
    Spelling("day first", "dates", partial(_dates, r"\d\d?[-/.]\d\d?[-/.]\d{4}", ("%d %m %Y",))),
    Spelling("month first", "dates", partial(_dates, r"\d\d?[-/]\d\d?[-/]\d{4}", ("%m %d %Y",))),
    Spelling("with the month's name", "dates", partial(_dates, r"\w+[ -]\w+,?[ -]\d{4}", _NAMED_MONTHS)),
    Spelling("as a time", "durations", _durations),
    Spelling("as TRUE or FALSE", "Booleans", _truths),
)
