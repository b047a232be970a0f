"""The interface of a backend, and the one for data in memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from lissom.data import Columns, concatenate

Part = TypeVar("Part", covariant=True)
Result = TypeVar("Result")
Pieces = list[tuple[int, Columns]]  # each with a number of its own
Regrouped = AbstractContextManager["Partitions[Columns]"]


class _FirstRow(int):
    """In memory, it is right as it stands."""


# An argument that stands for the place in the source of a part's first row. It may be used after the first pass.
FIRST_ROW = _FirstRow(0)


class Partitions(Protocol[Part]):
    """The data in parts that each fit in memory. Functions take a part and `arguments`, and must pickle."""

    @property
    def keeps_parts(self) -> bool:
        """Whether a derived part lasts from one pass to the next, so that caching inside it pays."""

    @property
    def is_remote(self) -> bool:
        """Whether the parts stay in other processes, so that their results must travel."""

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "Partitions[Result]":
        """The partitions whose parts are `function` of these."""

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """One pass, whose results are combined by `add` in a fixed order."""

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """One pass, whose results come in the order of the rows."""

    def regroup(self, cut: Callable[[Part], Pieces], count: int) -> Regrouped:
        """One pass, after which new part j is the pieces numbered j, end to end, until the context is left.

        Every number below `count` must have a piece, and there may be no more new parts than old ones.
        """


@dataclass(frozen=True)
class InMemory(Generic[Part]):
    part: Part
    keeps_parts = True
    is_remote = False

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        return InMemory(function(self.part, *arguments))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(self.part, *arguments)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield function(self.part, *arguments)

    def regroup(self, cut: Callable[[Part], Pieces], count: int) -> Regrouped:
        return nullcontext(InMemory(join(cut(self.part))))


class Steps:
    """Functions applied one after another, for backends that derive their parts anew on each pass."""

    def __init__(self, *calls: tuple[Callable[..., Any], tuple[Any, ...]]) -> None:
        self._calls = calls

    def then(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> "Steps":
        return Steps(*self._calls, (function, arguments))

    @property
    def need_order(self) -> bool:
        """Whether they depend on where the rows lie, which must then be the same on every pass."""
        return any(isinstance(argument, _FirstRow) for _, arguments in self._calls for argument in arguments)

    def __call__(self, part: Any, first_row: int = 0) -> Any:
        for function, arguments in self._calls:
            part = function(part, *(first_row if isinstance(each, _FirstRow) else each for each in arguments))
        return part


@dataclass(frozen=True, eq=False)
class Deferred(Generic[Part]):
    """A part in memory, from which nothing is derived unless a pass asks for it."""

    part: Any
    steps: Steps
    keeps_parts = False
    is_remote = False

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        return Deferred(self.part, self.steps.then(function, arguments))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(self.steps(self.part), *arguments)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield self.sum(function, *arguments)

    def regroup(self, cut: Callable[[Part], Pieces], count: int) -> Regrouped:
        return InMemory(self.steps(self.part)).regroup(cut, count)


def deferred(partitions: Partitions[Part]) -> Partitions[Part]:
    """The same partitions, for work that may never be needed. Only those in memory would do it at once."""
    return Deferred(partitions.part, Steps()) if isinstance(partitions, InMemory) else partitions


def join(pieces: Pieces) -> Columns:
    return concatenate([piece for _, piece in pieces])


def add(left: Any, right: Any) -> Any:
    """Tuples add entry by entry, and None is what an empty part gives."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return getattr(left, "_make", tuple)(map(add, left, right))  # a named tuple keeps its names
    return left + right


def total(results: Iterable[Any]) -> Any:
    return reduce(add, results, None)
