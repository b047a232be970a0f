"""Every error and warning that lissom raises."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any

from lissom.absent import describe_absent

_MOST_LISTED = 60
_NOT_CALLERS = ("lissom", "contextlib", "numpy")  # the last two lend their decorators
_given: ContextVar[set[str] | None] = ContextVar("given", default=None)
_is_quiet = ContextVar("is_quiet", default=False)
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


class LissomError(Exception):
    """Base class of lissom's errors."""


class InputError(LissomError, ValueError):
    """The data or an option cannot be used."""


class FormulaError(InputError):
    """A formula cannot be read."""


class FitError(InputError):
    """The model cannot be fitted to these data."""


class RowError(InputError):
    """One row cannot be used. Code that knows where that `row` lay in the user's data adds its number."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row

    def among(self, kept: Any) -> "RowError":
        """By its place among all rows, if it was counted among those that a mask `kept`."""
        return self if kept is None else RowError(str(self), int(kept.nonzero()[0][self.row]))


class LissomWarning(UserWarning):
    """Base class of lissom's warnings."""


class DataWarning(LissomWarning):
    """Rows were dropped, or the model was adapted to the data."""


class ConvergenceWarning(LissomWarning):
    """A fit did not reach a finite optimum."""


def warn(message: str, category: type[LissomWarning] = DataWarning) -> None:
    """Warn at the caller's line, however deep in lissom the cause lies."""
    if _is_quiet.get():
        return
    if category is ConvergenceWarning and (held := _held.get()) is not None:
        held.append(message)
        return
    if (given := _given.get()) is not None:
        if message in given:
            return
        given.add(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_CALLERS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """For work that repeats a fit, in this thread or lissom's own."""
    token = _given.set(set())
    try:
        yield
    finally:
        _given.reset(token)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For fits that are only tried out. Other threads' warnings are left alone."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


@contextmanager
def holding_convergence_warnings() -> Iterator[list[str]]:
    """For a caller that has a remedy: their messages go to the list. Other threads' warnings are left alone."""
    token = _held.set(held := list[str]())
    try:
        yield held
    finally:
        _held.reset(token)


def report_dropped(n_kept: int, n_dropped: int, gaps: Mapping[str, int]) -> None:
    """Of rows with missing values. `gaps` counts them in each column."""
    counts = ", ".join(f"{name}: {count:,}" for name, count in gaps.items() if count)
    if not n_kept:
        reason = f"every row has a missing value ({counts})" if counts else "they are empty, or all weights are zero"
        raise InputError(f"The data have no usable rows: {reason}.")
    if n_dropped:
        warn(f"Dropped {n_dropped:,} of {n_kept + n_dropped:,} rows for missing values ({counts}).")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(unknown_name(name, value, choices))


def check_level(level: object, name: str = "level") -> None:
    """For the coverage of an interval."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"{name} is {level!r}; give a probability between 0 and 1, such as 0.95.")


def name_row(index: int) -> str:
    """Files and spreadsheets count from 1, and Python from 0."""
    return f"row {index + 1} (index {index})"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the likeliest spellings."""
    if absent := describe_absent(kind, name):
        return absent
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    if close:
        return f"Unknown {kind} {name!r}. Did you mean {' or '.join(repr(by_lower_case[c]) for c in close)}?"
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return f"Unknown {kind} {name!r}. Choose from: {', '.join(names[:_MOST_LISTED])}{more}."
