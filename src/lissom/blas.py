"""BLAS keeps to one thread inside a fit, because on small matrices its threads cost more than they save.

Under MKL and OpenMP each calling thread has a limit of its own. Other libraries have one for the whole process.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


class _Limit:
    """The first holder sets the limit, and the last to leave restores it."""

    def __init__(self, *, per_thread: bool) -> None:
        self._per_thread, self._lock, self._holders = per_thread, threading.Lock(), 0
        self._before: Sequence[int] = ()

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._before = [library.num_threads for library in _libraries(self._per_thread)]
                self._set(repeat(1))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._set(self._before)

    def after_fork(self, own_holds: int) -> None:
        """The child has only the thread that forked, so the others' holds and their lock would never be released."""
        if self._holders and not own_holds:
            self._set(self._before)
        self._lock, self._holders = threading.Lock(), own_holds

    def _set(self, counts: Iterable[int]) -> None:
        """threadpoolctl obeys only the thread that set the last limit, but fits may start and end in any thread."""
        for library, count in zip(_libraries(self._per_thread), counts, strict=False):
            if not self._per_thread:
                OpenBLASController.clear_controlling_thread(force=True)
            library.set_num_threads(count)
            OpenBLASController.clear_controlling_thread()


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.limit, self.holds = _Limit(per_thread=True), 0


_shared, _own = _Limit(per_thread=False), _ThisThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _shared.after_fork(min(_own.holds, 1)))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, and restore the caller's setting afterwards."""
    _own.holds += 1
    try:
        if _own.holds > 1:
            yield
        else:
            with _shared, _own.limit:
                yield
    finally:
        _own.holds -= 1


@cache
def _libraries(per_thread: bool) -> list[LibController]:
    return [library for library in _all_libraries() if _limits_each_thread(library) == per_thread]


@cache
def _all_libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limits_each_thread(library: LibController) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and os.name != "nt"  # Microsoft's OpenMP has one limit
    return library.internal_api == "mkl"
