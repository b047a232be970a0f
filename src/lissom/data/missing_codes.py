"""Values that the user says stand for "missing", such as *** or -99.99."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from lissom.data.arrow import from_texts
from lissom.data.columns import MISSING, Column, Factor
from lissom.data.levels import number_label
from lissom.data.text.spellings import SPELLINGS
from lissom.errors import InputError


def codes_by_column(na_values: Any) -> Callable[[str], tuple[str, ...]]:
    by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
    codes = {None if key is None else str(key).casefold(): _texts(each) for key, each in by_column.items()}
    return lambda name: codes.get(None) or codes.get(name.casefold(), ())


def _texts(given: Any) -> tuple[str, ...]:
    codes = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not all(isinstance(code, str | Real) for code in codes):
        raise InputError(f"na_values must be texts or numbers, such as ['***', -99.99], not {given!r}.")
    return tuple(code.strip() if isinstance(code, str) else number_label(float(code)) for code in codes)


def without_codes(column: Column, kind: str, codes: tuple[str, ...]) -> Column:
    """A number matches however it was written, and also after rounding to single precision."""
    if isinstance(column, Factor):
        levels = tuple(level for level in column.levels if level not in codes)
        return Factor(np.maximum(column.recode(levels), MISSING), levels, column.order)
    numbers = next(spelling for spelling in SPELLINGS if spelling.kind == kind).read(from_texts(list(codes)))
    return np.where(np.isin(column, [*numbers, *numbers[abs(numbers) < 2**24].astype(np.float32)]), np.nan, column)
