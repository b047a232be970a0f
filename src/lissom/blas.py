"""BLAS keeps to one thread inside a fit, because on small matrices its threads cost more than they save."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


class _BlasLimit:
    """The limit is process-wide, so the first fit to enter sets it and the last to leave restores it."""

    lock = threading.Lock()
    holders = 0
    before: Sequence[int] = ()


@cache
def _blas_libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: Iterable[int]) -> None:
    """threadpoolctl obeys only the thread that set the last limit, but fits may start and end in any thread."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas_libraries(), counts, strict=False):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, and restore the caller's setting afterwards."""
    with _BlasLimit.lock:
        if _BlasLimit.holders == 0:
            _BlasLimit.before = [library.num_threads for library in _blas_libraries()]
            _set_blas_threads(repeat(1))
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if _BlasLimit.holders == 0:
                _set_blas_threads(_BlasLimit.before)
