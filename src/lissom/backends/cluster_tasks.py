"""What runs on Dask's workers. Every value here is an object that Dask passes on without looking inside."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lissom.backends.fingerprints import Fingerprint
from lissom.backends.partitions import Steps, join, total
from lissom.backends.row_arrays import RowArrays
from lissom.blas import single_threaded_blas
from lissom.data import read_columns
from lissom.parallel import no_threads

SOURCE = "the Dask DataFrame"


class Held:
    """A partition as it stays on a worker, or what a pass made of some partitions, with their fingerprints."""

    def __init__(self, value: Any, fingerprints: list[Fingerprint]) -> None:
        self.value, self.fingerprints = value, fingerprints

    def __sizeof__(self) -> int:
        """Dask decides by this what is cheap to move, and what to spill to disk."""
        arrays: list[pickle.PickleBuffer] = []  # listed, not copied
        rest = pickle.dumps(self.value, protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


class Expectation:
    """What one partition must hold, and where it starts, once the first pass has seen it."""

    def __init__(
        self, first: Fingerprint | None = None, index: int = 0, first_row: int | None = None, ordered: bool = False
    ) -> None:
        self._first, self.index, self.first_row, self._ordered = first, index, first_row, ordered

    def check(self, held: Held) -> None:
        if self._first is not None:
            held.fingerprints[0].check(self._first, f"partition {self.index} of {SOURCE}", self._ordered)


class Loading:
    """Turns one of Dask's pandas frames into the part that is kept."""

    def __init__(self, names: list[str], arrays: RowArrays, steps: Steps) -> None:
        self._names, self._arrays, self._steps = names, arrays, steps

    def __call__(self, frame: Any) -> Held:
        with one_core():
            columns = self._arrays.beside(read_columns(frame, self._names))
            return Held(self._steps(columns), [Fingerprint.of(columns)])


def run(held: Held, steps: Steps, expectation: Expectation) -> Held:
    expectation.check(held)
    assert expectation.first_row is not None or not steps.need_order
    with one_core():
        return Held(steps(held.value, expectation.first_row or 0), held.fingerprints)


def combine(*results: Held) -> Held:
    with one_core():
        return Held(total(held.value for held in results), [mark for held in results for mark in held.fingerprints])


def pick_pieces(pieces: Held, first: int, last: int) -> Held:
    return Held([(number, piece) for number, piece in pieces.value if first <= number < last], [])


def join_pieces(*pieces: Held) -> Held:
    return Held(join(combine(*pieces).value), [])


@contextmanager
def one_core() -> Iterator[None]:
    """Dask already runs a task on each core."""
    with no_threads(), single_threaded_blas():
        yield
