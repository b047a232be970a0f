"""Passes that are counted, and shown on a progress bar."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from lissom.backends.partitions import Part, Partitions
from lissom.backends.stream import Stream
from lissom.progress import Progress

Result = TypeVar("Result")


class Passes:
    def __init__(self, partitions: Partitions[Any], progress: Progress | None) -> None:
        self._partitions, self.count = watched(partitions, progress), 0
        self._progress = None if isinstance(partitions, Stream) else progress  # a stream shows rows, not passes

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._counted().sum(function, *arguments)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return self._counted().map(function, *arguments)

    def _counted(self) -> Partitions[Any]:
        self.count += 1
        if self._progress:
            self._progress.advance()
        return self._partitions


def watched(partitions: Partitions[Part], progress: Progress | None) -> Partitions[Part]:
    """The same partitions. If they are streamed, their passes show on `progress`, row by row."""
    return replace(partitions, progress=progress) if progress and isinstance(partitions, Stream) else partitions
