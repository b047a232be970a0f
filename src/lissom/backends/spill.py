"""Regrouped rows that do not fit in memory, in a temporary file."""

import pickle
import tempfile
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import numpy as np

from lissom.backends.partitions import Partitions, Pieces
from lissom.data import Columns, concatenate
from lissom.data.spool import scratch_errors

_PLACE = np.dtype("<i8")


class Spill:
    """The file has no name, so nothing else can open it, and it goes with the process however that ends.

    Each old part adds its pieces, and then a table of their places by number, with -1 for those that it lacks.
    """

    subject, was_read = "the sorted rows", False

    def __init__(self, count: int) -> None:
        self._count, self._tables, self._lock = count, list[int](), threading.Lock()
        self.n_rows, self.passes = 0, 0
        with scratch_errors():
            self._file = tempfile.TemporaryFile(prefix="lissom-")  # noqa: SIM115  (see close)

    def fill(self, partitions: Partitions[Any], cut: Callable[[Any], Pieces]) -> None:
        self._tables, self.n_rows = partitions.derive(cut).sum(self._write)

    def batches(self, ordered: bool) -> Generator[Columns, None, None]:
        self.passes += 1
        for number in range(self._count):
            places = [self._place(table, number) for table in self._tables]
            yield concatenate([self._read(place) for place in places if place >= 0])

    def close(self) -> None:
        with self._lock, suppress(OSError):  # what could not be written is no longer wanted
            self._file.close()

    def _write(self, pieces: Pieces) -> tuple[list[int], int]:
        places = np.full(self._count, -1, _PLACE)
        with self._lock, scratch_errors():
            for number, piece in pieces:
                places[number] = self._file.tell()
                pickle.dump(piece, self._file, protocol=5)
            table = self._file.tell()
            self._file.write(places.tobytes())
            self._file.flush()
        return [table], sum(piece.n_rows for _, piece in pieces)

    def _place(self, table: int, number: int) -> int:
        self._file.seek(table + number * _PLACE.itemsize)
        return int(np.frombuffer(self._file.read(_PLACE.itemsize), _PLACE)[0])

    def _read(self, place: int) -> Columns:
        self._file.seek(place)
        return pickle.load(self._file)
