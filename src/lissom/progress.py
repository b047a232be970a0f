"""A progress bar that appears only if the work turns out to be long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

_PATIENCE_SECONDS = 1.0


class Progress:
    """With `show=None`, the bar appears after a second, and only in a terminal or notebook."""

    def __init__(self, description: str, total: int | None = None, show: bool | None = None) -> None:
        self._description, self._total, self._done = description, total, 0
        self._bar: Any = None
        if show is None and (getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules):
            self._due = time.monotonic() + _PATIENCE_SECONDS
        else:
            self._due = 0.0 if show else float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._due = float("inf")
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def restart(self, description: str, total: int | None = None) -> None:
        """Begin another stage."""
        self._description, self._total, self._done = description, total, 0

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is None and time.monotonic() >= self._due:
            self._bar = _start_bar()
        if self._bar is not None:
            count = f"{self._done:,}/{self._total:,}" if self._total else str(self._done or "")
            state = {"description": self._description, "total": self._total, "completed": self._done, "count": count}
            self._bar.update(self._bar.task_ids[0], **state)


@contextmanager
def waiting(description: str, show: bool | None = None) -> Iterator[None]:
    """A bar with a clock, for work that has no steps to count."""
    with Progress(description, show=show) as progress:
        progress.advance(0)
        timer = threading.Timer(_PATIENCE_SECONDS, progress.advance, [0])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    label, count = progress.TextColumn("{task.description}", markup=False), progress.TextColumn("{task.fields[count]}")
    columns = label, progress.BarColumn(), count, progress.TimeElapsedColumn()
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None, count="")
    bar.start()
    return bar
