"""Columns that label groups of rows. Their whole numbers keep every digit, though floats have only sixteen."""

from numbers import Integral
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.data.columns import Column, Factor
from lissom.errors import InputError
from lissom.ties import merge_among_missing

_FIRST_INEXACT = 2.0**53


class Identifier(str):
    """The name of such a column. It goes wherever a name does, and tells the readers to keep long numbers whole."""

    __slots__ = ()


def named_like(name: str, other: str) -> str:
    """`other`, as the same kind of name, since that tells the readers what it may hold."""
    return type(name)(other)


def with_all_digits(column: Column, values: Any, name: str) -> Column:
    """The `column` that was read from `values`; or, if it rounded an identifier's whole numbers, those as a factor."""
    if not isinstance(name, Identifier) or isinstance(column, Factor) or not _is_inexact(column):
        return column
    values = [values] if np.isscalar(values) else values
    items = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    present = np.flatnonzero(~np.isnan(column))
    numbers = [items[row] for row in present.tolist()]
    if not all(isinstance(number, Integral) for number in numbers):
        return column
    codes = np.full(len(column), -1, np.int32)
    distinct, codes[present] = np.unique(np.array(list(map(int, numbers)), object), return_inverse=True)
    return Factor(codes, tuple(map(str, distinct)), "number")


def as_labels(column: Column, name: str) -> Factor:
    return column if isinstance(column, Factor) else Factor.of_numbers(label_numbers(column, name))


def label_numbers(numbers: Floats, name: str) -> Floats:
    """Numbers that are equal wherever they name the same group."""
    if _is_inexact(numbers):
        raise InputError(
            f"{name.strip('()')!r} holds floats beyond 2^53, where neighbouring labels merge. Store them as text."
        )
    return merge_among_missing(numbers)


def _is_inexact(numbers: Floats) -> bool:
    return bool((np.abs(numbers) >= _FIRST_INEXACT).any())
