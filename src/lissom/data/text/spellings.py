"""The ways in which text files spell numbers, dates, durations and truth values."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lissom.arrays import Floats
from lissom.data.arrow import to_numpy
from lissom.data.times import in_days

ZONE = r"(?P<zone>Z| UTC|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d){0,2})"
_SECONDS = r"(?::(?P<seconds>[0-5]?\d(?:\.\d+)?))?"
_CLOCK = rf"(?:[ T](?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]?\d){_SECONDS}(?P<half>(?i: [AP]M))?{ZONE}?)?"
_DURATION = rf"(?:(?P<days>-?\d+) days?,? ?\+?)?(?:(?P<hours>\d+):(?P<minutes>[0-5]\d){_SECONDS})?(?P<half>)(?P<zone>)"


class Spelling(NamedTuple):
    description: str
    kind: Any
    read: Callable[[Any], Floats]  # the number for each of an Arrow array of texts; NaN if it is not spelled this way


def _numbers(decimal: str, thousands: str, cells: Any) -> Floats:
    if not pc.any(pc.match_substring(cells, thousands)).as_py():
        with suppress(pa.ArrowInvalid):  # most numbers need no pattern, which is ten times slower
            return to_numpy(cells if decimal == "." else pc.replace_substring(cells, decimal, "."))
    group = rf"[{thousands}'\x{{2019}}\p{{Zs}}]"
    size = rf"((\d+|[1-9]\d?\d?({group}\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?)"
    digits = pc.if_else(pc.match_substring_regex(cells, rf"^[-+\x{{2212}}]?({size})$"), cells, pa.nulls(len(cells)))
    digits = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), decimal, ".")
    return to_numpy(pc.replace_substring(digits, "\u2212", "-"))


def _times(pattern: str, read_days: Callable[[str], float], cells: Any) -> Floats:
    """In days, by way of whole microseconds, so that the result is that of a frame's timestamps."""
    part = partial(_part, pc.extract_regex(cells, f"^{pattern}$"))
    hours, half = part("hours"), part("half", lambda text: 1 + ("P" in text.upper()))
    hours = np.where(half > 0, hours % 12 + 12 * (half - 1), hours) + 24 * part("zone", lambda z: in_days(epoch_in(z)))
    seconds = (hours * 60 + part("minutes")) * 60 + part("seconds")
    return (part("days", read_days) * 86_400e6 + np.rint(seconds * 1e6)) / 86_400e6


def _truths(cells: Any) -> Floats:
    return _part(pc.extract_regex(cells, "^(?i:(?P<true>true)|false)$"), "true", bool)


def _part(parts: Any, name: str, read: Callable[[str], float] = float) -> Floats:
    """A named group of a pattern, as numbers: zero where it was left out. Each distinct text is read once."""
    coded = pc.struct_field(parts, name).dictionary_encode()
    values = [read(text) if text else 0 for text in coded.dictionary.to_pylist()]
    return np.append(values, np.nan)[to_numpy(coded.indices, "int32", -1)]


@lru_cache(maxsize=2**16)
def _day(forms: tuple[str, ...], text: str) -> float:
    for form in forms:
        with suppress(ValueError):
            return in_days(datetime.strptime(re.sub(r"\W+", " ", text), form))
    return np.nan


def epoch_in(zone: str) -> datetime:
    return datetime.fromisoformat(f"1970-01-01 00:00{zone.replace(' UTC', 'Z')}")


def _dates(description: str, pattern: str, *forms: str) -> Spelling:
    return Spelling(description, "dates", partial(_times, f"(?P<days>{pattern}){_CLOCK}", partial(_day, forms)))


SPELLINGS = POINT, COMMA, *_ = (
    Spelling("with a decimal point", "numbers", partial(_numbers, ".", ",")),
    Spelling("with a decimal comma", "numbers", partial(_numbers, ",", ".")),
    _dates("year first", r"\d{4}[-/]\d\d?[-/]\d\d?", "%Y %m %d"),
    _dates("day first", r"\d\d?[-/.]\d\d?[-/.]\d{4}", "%d %m %Y"),
    _dates("month first", r"\d\d?[-/]\d\d?[-/]\d{4}", "%m %d %Y"),
    _dates("with the month's name", r"\w+[ -]\w+,?[ -]\d{4}", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
    Spelling("as a time", "durations", partial(_times, _DURATION, float)),
    Spelling("as TRUE or FALSE", "Booleans", _truths),
)
