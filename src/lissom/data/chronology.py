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
    """A date such as 01022023, or a month such as 022023, is read as a number that runs by its day or month.

    A counter can end in what looks like a year, but not always while its earlier digits change.
    """
    for numbers in times[:1], times:  # the first nearly always settles it
        before, years = np.divmod(numbers, 10_000)
        if not ((before >= 1) & (before <= 3112) & (years >= 1900) & (years < 2100) & (years % 1 == 0)).all():
            return
    if len(times) and np.ptp(before):
        raise InputError(
            f"{name.strip('()')!r} holds numbers such as {times[0]:.0f}, which look like dates with the year last, "
            "and so do not rise with time. Convert them to dates, or write the year first."
        )


def _spelled(labels: list[str], name: str) -> Floats | list[float]:
    if all(map(_YEAR_LAST.fullmatch, labels)):
        raise _unknown_order(name, labels[0])
    if (numbers := as_numbers(labels)) is not None:
        check_year_is_not_last(numbers, name)
        return numbers
    counted = [match for label in labels if (match := _COUNTED.fullmatch(label))]
    if len(counted) == len(labels) and len({match.group(1, 3) for match in counted}) == 1:
        return [float(match[2]) for match in counted]
    periods = [match for label in labels if (match := _WITHIN_YEAR.fullmatch(label))]
    if len(periods) == len(labels) and len({match[2] for match in periods}) == 1:
        return [int(match[1]) + (int(match[3]) + 0.5) / 1000 for match in periods]  # never whole, as it counts no steps
    raise _unknown_order(name, labels[0])


def _unknown_order(name: str, label: str) -> InputError:
    return InputError(
        f"{name.strip('()')!r} holds text such as {label!r}, whose order in time is not known. Convert it to dates "
        "or numbers, or to an ordered categorical."
    )
