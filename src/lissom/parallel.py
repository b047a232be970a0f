"""lissom's threads, which share out rows or folds, and how Ctrl-C reaches them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS_FOR_THREADS = 20_000
_KEPT_BYTES = 30_000_000
_SECONDS_BETWEEN_LOOKS = 0.1

_serial = ContextVar("serial", default=False)
_job: "ContextVar[Job | None]" = ContextVar("job", default=None)


class Job:
    """Work in other threads. Ctrl-C reaches only the thread that waits for it, which then abandons the job."""

    def __init__(self) -> None:
        self.is_abandoned = False

    def enter(self) -> None:
        """From here on, the calling thread works for this job."""
        _job.set(self)

    def abandon(self) -> None:
        self.is_abandoned = True


def stop_if_abandoned() -> None:
    """For loops that may run for long in one of lissom's threads."""
    if (job := _job.get()) and job.is_abandoned:
        raise CancelledError


def thread_count() -> int:
    """The value of LISSOM_THREADS, or else the number of cores that this process may use."""
    if not (setting := os.environ.get("LISSOM_THREADS")):
        return _usable_cores(os.getpid())
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"LISSOM_THREADS is {setting!r}; set it to a whole number of at least 1.")
    return int(setting)


@cache
def _usable_cores(process: int) -> int:
    """Within the process's affinity and its container's CPU quota."""
    from joblib import cpu_count  # slow to import, and small fits never ask

    return cpu_count()


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in the order of `items`, so that sums repeat exactly. Only a few items are in flight at once."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or _serial.get() or (threads := thread_count()) == 1:
        for item in chain(first, remaining):
            stop_if_abandoned()
            yield function(item)
        return
    pool, job = _pool(threads, os.getpid()), Job()
    pending: deque[Future[Result]] = deque()
    items = chain(iter(first), remaining)
    del first
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, _work, job, function, item))
            if len(pending) > 2 * threads:
                yield _next_result(pending)
        while pending:
            yield _next_result(pending)
    except BaseException as error:
        job.abandon()
        running = [future for future in pending if not future.cancel()]
        if not isinstance(error, GeneratorExit):  # which the garbage collector may raise in one of those very threads
            wait(running)
        raise


def result_of(future: Future[Result]) -> Result:
    """Waits in short spells, because a Ctrl-C that the system hands to another thread does not end a wait."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_SECONDS_BETWEEN_LOOKS)
    return future.result()


def worth_threads(n_rows: int) -> bool:
    """Whether a few array operations on so many rows repay the cost of handing them to threads."""
    return n_rows >= _FEWEST_ROWS_FOR_THREADS


def map_if_worth(n_rows: int, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map_threads` if work on `n_rows` rows is worth it, and otherwise `map`."""
    return map_threads(function, items) if worth_threads(n_rows) else map(function, items)


@contextmanager
def no_threads() -> Iterator[None]:
    """For work that already has a core to itself, and so must not be shared out again."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def _work(job: Job, function: Callable[[Item], Result], item: Item) -> Result:
    job.enter()
    with no_threads(), single_threaded_blas():
        return function(item)


def _next_result(pending: deque[Future[Result]]) -> Result:
    """A future stays pending until it is done, so that an interrupt does not lose sight of it."""
    result = result_of(pending[0])
    pending.popleft()
    return result


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, because a forked child inherits a pool without its threads."""
    # glibc hands freed memory back to the system until it has seen a larger block. Without this one, which is never
    # touched, each shard would fault in its temporary arrays again.
    np.empty(_KEPT_BYTES, np.uint8)
    return ThreadPoolExecutor(threads, thread_name_prefix="lissom")
