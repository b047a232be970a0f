"""Pieces of SQL. Every name and text that comes from a user passes through `name` or `text`."""

from collections.abc import Iterable, Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError

ZERO = "0e0"
_WIDEST = 16  # the parts of one sum or search. Engines limit how deep an expression may be, so long ones are nested


def name(identifier: str) -> str:
    return _quoted(identifier, '"')


def text(value: str) -> str:
    return _quoted(value, "'")


def number(value: float) -> str:
    """With an exponent, or DuckDB would read it as a decimal of few digits."""
    digits = repr(float(value))
    digits = ZERO if value == 0 else digits if "e" in digits else f"{digits}e0"
    return f"({digits})" if value < 0 else digits


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None, subject: str = "") -> str:
    """Without `otherwise`, it is NULL where no branch applies."""
    if not (whens := [f"WHEN {test} THEN {value}" for test, value in branches]):
        return otherwise or "NULL"
    parts = [f"CASE {subject}".rstrip(), *whens, *([f"ELSE {otherwise}"] if otherwise else []), "END"]
    return ("\n" if len(whens) > 2 else " ").join(parts)


def total(parts: Iterable[str]) -> str:
    parts = [part for part in parts if part != ZERO]
    if len(parts) > _WIDEST:
        return total(total(parts[first : first + _WIDEST]) for first in range(0, len(parts), _WIDEST))
    return f"({' + '.join(parts)})" if len(parts) > 1 else parts[0] if parts else ZERO


def product(*parts: str) -> str:
    return ZERO if ZERO in parts else " * ".join(parts)


def polynomial(coefficients: Floats, x: str, origin: float) -> str:
    """In the distance from `origin`, by Horner's rule."""
    *lower, highest = np.trim_zeros(coefficients, "b").tolist() or [0.0]
    result, distance = number(highest), f"({x} - {number(origin)})" if origin else x
    for coefficient in reversed(lower):
        result = f"({number(coefficient)} + {distance} * {result})"
    return result


def by_interval(x: str, breaks: Floats, values: Sequence[str]) -> str:
    """Value j applies from break j - 1 up to break j. Equal neighbours are joined."""
    firsts = [j for j in range(len(values)) if not j or values[j] != values[j - 1]]
    breaks, values = breaks[np.array(firsts[1:], np.intp) - 1], [values[j] for j in firsts]
    while len(values) > 1:
        starts = range(0, len(values), _WIDEST)
        values = [_first_under(x, breaks[j : j + _WIDEST], values[j : j + _WIDEST]) for j in starts]
        breaks = breaks[_WIDEST - 1 :: _WIDEST]
    return values[0]


def _first_under(x: str, breaks: Floats, values: Sequence[str]) -> str:
    return case(((f"{x} < {number(end)}", value) for end, value in zip(breaks, values[:-1], strict=False)), values[-1])


def _quoted(value: str, mark: str) -> str:
    if "\0" in value:
        raise InputError(f"{value!r} holds a null character, which SQL cannot. Rename it, and fit again.")
    return mark + value.replace(mark, 2 * mark) + mark
