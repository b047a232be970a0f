"""Checks of the options that inference shares."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError

_STREAM = 0x6C6973  # keeps draws independent of data that a user simulated from the same seed


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def generator(seed: Any) -> np.random.Generator:
    """Random numbers for a seed or a generator. None counts as 0, so that results repeat."""
    if isinstance(seed, np.random.Generator):
        return seed
    if seed is not None:
        check_count("seed", seed, 0)
    return np.random.default_rng([_STREAM, seed or 0])


def read_numbers(name: str, given: Any, example: str, low: float = -np.inf, high: float = np.inf) -> Floats:
    """One number or a list of them, each strictly between `low` and `high`."""
    with suppress(TypeError, ValueError):
        numbers = np.atleast_1d(np.asarray(given, dtype=float))
        has_units = np.asarray(given).dtype.kind in "mM"  # which a cast would lose
        if not has_units and numbers.ndim == 1 and numbers.size and ((low < numbers) & (numbers < high)).all():
            return numbers
    kind = f"numbers between {low:g} and {high:g}" if np.isfinite(low) else "finite numbers"
    raise InputError(f"{name} must be one or more {kind}, as in {example}, not {given!r}.")
