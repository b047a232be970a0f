"""A column that says when each row happened, as numbers that rise with time."""

import re

import numpy as np

from lissom.arrays import Floats
from lissom.data.columns import Columns, Factor
from lissom.data.levels import as_numbers
from lissom.data.times import in_days, parse_time
from lissom.errors import InputError

_COUNTED = re.compile(r"([^\d-]*)(\d+)(\D*)")  # "week 7"
_YEAR_LAST = re.compile(r"[0-3]\d[0-3]\d(19|20)\d\d")  # "01022023"
_YEAR_LAST_NUMBERS = [
    *(re.compile(rf"(?P<start>[1-3]?\d{{1,3}})(?P<year>(19|20)\d\d)\d{{{clock}}}") for clock in (0, 4, 6)),
    re.compile(r"(?P<start>[1-5]?\d)\.(?P<year>(19|20)\d\d)"),
    re.compile(r"(?P<start>[1-3]?\d)(0[1-9]|1[0-2])(?P<year>\d\d)"),
    re.compile(r"(?P<start>[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?P<year>\d\d)"),
]
_SAMPLE = 1000
_WITHIN_YEAR = re.compile(r"([12]\d{3})(\D+)(\d{1,3})")  # "2024Q1", "2024-W07"


def read_times(columns: Columns, name: str) -> tuple[Floats, bool]:
    """The times, and whether they are dates or durations, in days.

    Text counts only where it spells its own order. The alphabet would put April before January.
    """
    column = columns[name]
    if not isinstance(column, Factor):
        check_year_is_not_last(column, name)
        return column, columns.type_of(name).is_time
    used = np.unique(column.codes)
    labels, times = [column.levels[code] for code in used], np.zeros(len(column.levels))
    dates = [date for label in labels if (date := parse_time(label)) is not None]
    if are_dates := len(dates) == len(labels):
        times[used] = list(map(in_days, dates))
    elif column.order == "ordered" or column.is_boolean:
        times[used] = used
    else:
        times[used] = _spelled(labels, name)
    return times[column.codes], are_dates


def check_year_is_not_last(times: Floats, name: str) -> None:
    """A date such as 01022023, or a month such as 02.2023, is read as a number that runs by its day or month."""
    sample = times[:: len(times) // _SAMPLE + 1].tolist()
    if any(_has_year_last(sample, form) for form in _YEAR_LAST_NUMBERS):
        raise InputError(
            f"{name.strip('()')!r} holds numbers such as {_written(sample[0])}, which look like dates with the year "
            "last, and so do not rise with time. Convert them to dates, or write the year first and in full."
        )


def _has_year_last(numbers: list[float], form: re.Pattern[str]) -> bool:
    """A counter can end in what looks like a year, but not always while its earlier digits change."""
    starts, years = set(), set()
    for number in numbers:
        if not (match := form.fullmatch(_written(number))):
            return False
        starts.add(match["start"])
        years.add(match["year"])
    # Two digits could as well be a day after its year, and then they take more values than the first two.
    return len(starts) > max((len(years) for year in years if len(year) == 2), default=1)


def _written(number: float) -> str:
    return f"{number:.4f}".removesuffix(".0000")


def _spelled(labels: list[str], name: str) -> Floats | list[float]:
    if all(map(_YEAR_LAST.fullmatch, labels)):
        raise _unknown_order(name, labels[0])
    if (numbers := as_numbers(labels)) is not None and not _are_months(labels):
        check_year_is_not_last(numbers, name)
        return numbers
    counted = [match for label in labels if (match := _COUNTED.fullmatch(label))]
    if len(counted) == len(labels) and len({match.group(1, 3) for match in counted}) == 1:
        return [float(match[2]) for match in counted]
    periods = [match for label in labels if (match := _WITHIN_YEAR.fullmatch(label))]
    if len(periods) == len(labels) and len({match[2] for match in periods}) == 1:
        return [int(match[1]) + (int(match[3]) + 0.5) / 1000 for match in periods]  # never whole, as it counts no steps
    raise _unknown_order(name, labels[0])


def _are_months(labels: list[str]) -> bool:
    """Whether "2024.10" follows "2024.9", which the same number "2024.1" beside it shows."""
    known = set(labels)
    return any(label.endswith(".10") and label[:-1] in known for label in labels)


def _unknown_order(name: str, label: str) -> InputError:
    return InputError(
        f"{name.strip('()')!r} holds text such as {label!r}, whose order in time is not known. Convert it to dates "
        "or numbers, or to an ordered categorical."
    )
