"""Checked access to the values of a model file. Nothing read from a file is used without passing through here."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Booleans, Floats, Integers

Shape = tuple[int | None, ...]  # None admits any length
ArrayReader = Callable[[str, str], NDArray[Any]]

FLOAT, INTEGER, BOOLEAN = "<f8", "<i8", "|b1"
_NOT_FINITE = ("nan", "inf", "-inf")


class Damaged(Exception):
    """What is wrong with a file. `open_model` turns it into the error that users see."""


@dataclass(frozen=True)
class Record:
    """A JSON value, and the path to it for messages."""

    value: Any
    where: str
    read_array: ArrayReader

    def require(self, condition: Any, expected: str) -> None:
        if not condition:
            raise Damaged(f"{self.where} must be {expected}")

    def __getitem__(self, key: str) -> "Record":
        """An absent key counts as null."""
        self.require(isinstance(self.value, dict), "an object")
        return Record(self.value.get(key), f"{self.where}.{key}", self.read_array)

    def __setitem__(self, key: str, value: Any) -> None:
        """For upgrading a document. `value` may hold arrays."""
        self.require(isinstance(self.value, dict), "an object")
        self.value[key] = value

    def __bool__(self) -> bool:
        """Whether it is anything but null."""
        return self.value is not None

    def entries(self, count: int | None = None) -> list["Record"]:
        self.require(isinstance(self.value, list), "a list")
        self.require(count in (None, len(self.value)), f"a list of {count}")
        return [Record(entry, f"{self.where}[{j}]", self.read_array) for j, entry in enumerate(self.value)]

    def text(self, choices: Collection[str] | None = None) -> str:
        self.require(isinstance(self.value, str), "text")
        if choices is not None and self.value not in choices:
            raise Damaged(f"{self.where} must be one of {list(choices)[:10]}")
        return self.value

    def texts(self, count: int | None = None, *, distinct: bool = False) -> tuple[str, ...]:
        self.require(isinstance(self.value, list) and set(map(type, self.value)) <= {str}, "a list of texts")
        self.require(count in (None, len(self.value)), f"a list of {count}")
        self.require(not distinct or len(set(self.value)) == len(self.value), "without repeats")
        return tuple(self.value)

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "true or false")
        return self.value

    def integer(self, low: int = 0, high: int = 2**53) -> int:
        self.require(type(self.value) is int and low <= self.value <= high, f"a whole number from {low} to {high}")
        return self.value

    def number(self, low: float = -1e308, high: float = 1e308) -> float:
        self.require(type(self.value) in (int, float) and low <= self.value <= high, f"from {low:g} to {high:g}")
        return float(self.value)

    def result(self, low: float = -1e308) -> float:
        """A number that may be undefined or infinite."""
        return float(self.value) if self.value in _NOT_FINITE else self.number(low)

    def floats(self, *shape: int | None, low: float = -1e308, high: float = 1e308) -> Floats:
        return self._within(self.results(*shape), low, high)

    def results(self, *shape: int | None) -> Floats:
        """An array whose entries may be undefined or infinite."""
        return self._array(FLOAT, shape)

    def integers(self, *shape: int | None, low: int = 0, high: int = 2**53) -> Integers:
        return self._within(self._array(INTEGER, shape), low, high).astype(np.intp)

    def flags(self, *shape: int | None) -> Booleans:
        return self._array(BOOLEAN, shape).view(np.uint8) != 0

    def _array(self, dtype: str, shape: Shape) -> NDArray[Any]:
        array = self.value if isinstance(self.value, np.ndarray) else self.read_array(self.text(), dtype)
        fits = len(shape) == array.ndim and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if not fits:
            raise Damaged(f"{self.where} has the shape {array.shape}, not {str(shape).replace('None', 'any')}")
        return array

    def _within(self, array: NDArray[Any], low: float, high: float) -> NDArray[Any]:
        inside = not array.size or low <= array.min() <= array.max() <= high
        self.require(inside, f"an array of values from {low:g} to {high:g}")
        return array


def result(number: float) -> float | str:
    """The JSON value that `Record.result` reads."""
    return float(number) if math.isfinite(number) else str(float(number))
