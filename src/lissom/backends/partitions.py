"""The interface of a backend, and the one for data in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

Part = TypeVar("Part", covariant=True)
Result = TypeVar("Result")


class Partitions(Protocol[Part]):
    """The data in parts that each fit in memory. Functions take a part and `arguments`, and must pickle."""

    @property
    def keeps_parts(self) -> bool:
        """Whether a derived part lasts from one pass to the next, so that caching inside it pays."""

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "Partitions[Result]":
        """The partitions whose parts are `function` of these."""

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """One pass, whose results are combined by `add` in a fixed order."""

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """One pass, whose results come in the order of the rows."""


@dataclass(frozen=True)
class InMemory(Generic[Part]):
    part: Part
    keeps_parts = True

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        return InMemory(function(self.part, *arguments))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(self.part, *arguments)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield function(self.part, *arguments)


class Steps:
    """Functions applied one after another, for backends that derive their parts anew on each pass."""

    def __init__(self, *calls: tuple[Callable[..., Any], tuple[Any, ...]]) -> None:
        self._calls = calls

    def then(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> "Steps":
        return Steps(*self._calls, (function, arguments))

    def __call__(self, part: Any) -> Any:
        for function, arguments in self._calls:
            part = function(part, *arguments)
        return part


def add(left: Any, right: Any) -> Any:
    """Tuples add entry by entry, and None is what an empty part gives."""
    if left is None or right is None:
        return right if left is None else left
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


def total(results: Iterable[Any]) -> Any:
    return reduce(add, results, None)
