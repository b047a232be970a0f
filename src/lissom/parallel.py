"""lissom's threads. It owns the parallelism: its own threads share out rows or folds, and BLAS keeps to one."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from lissom.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS_FOR_THREADS = 20_000

_serial = ContextVar("serial", default=False)


def thread_count() -> int:
    """The value of LISSOM_THREADS, or else the number of cores that this process may use."""
    if setting := os.environ.get("LISSOM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"LISSOM_THREADS is {setting!r}; set it to a whole number of at least 1.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in the order of `items`, so that sums repeat exactly. Only a few items are in flight at once."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or _serial.get() or (threads := thread_count()) == 1:
        yield from map(function, chain(first, remaining))
        return
    pool = _pool(threads, os.getpid())
    pending: deque[Future[Result]] = deque()
    items = chain(iter(first), remaining)
    del first
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, _alone, function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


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


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    with no_threads():
        return function(item)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="lissom")


class _BlasLimit:
    """The limit is process-wide, so the first fit to enter sets it and the last to leave restores it."""

    lock = threading.Lock()
    holders = 0
    limiter: Any = None


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, and restore the caller's setting afterwards."""
    with _BlasLimit.lock:
        if _BlasLimit.holders == 0:
            _BlasLimit.limiter = _blas_libraries().limit(limits=1)
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if _BlasLimit.holders == 0:
                _BlasLimit.limiter.restore_original_limits()
