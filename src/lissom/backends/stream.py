"""The backend for a source larger than memory: every pass reads it again, a batch at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lissom.backends.fingerprints import Fingerprint
from lissom.backends.handles import Handle
from lissom.backends.partitions import Part, Partitions, Pieces, Regrouped, Steps, total
from lissom.backends.row_arrays import RowArrays
from lissom.backends.spill import Spill
from lissom.data import Columns, Source, concatenate
from lissom.data.batches import BATCH_ROWS
from lissom.errors import LissomError
from lissom.parallel import Job, result_of
from lissom.progress import Progress

Result = TypeVar("Result")

BATCH_VALUES = 2**22


def batch_rows(n_columns: int) -> int:
    return min(BATCH_ROWS, BATCH_VALUES // max(n_columns, 1))


class Reader:
    """Passes over some columns of a source, each checked against the first."""

    subject = "the rows"

    def __init__(self, source: Source, names: Sequence[str], arrays: RowArrays) -> None:
        self._handle, self._names, self._arrays = Handle(source, source.name), names, arrays
        self._first: Fingerprint | None = None
        self.n_rows, self.passes = source.n_rows, 0

    def batches(self, ordered: bool) -> Generator[Columns, None, None]:
        self.passes += 1
        seen, size = Fingerprint(), batch_rows(len(self._names))
        for batch in _joined(self._handle.source.batches(self._names, size), size // 4):
            start, seen = seen.n_rows, seen + Fingerprint.of(batch)
            if self._arrays.reach(seen.n_rows):  # if not, the rest is only counted, for the error below
                yield self._arrays.between(start, seen.n_rows).beside(batch)
        if self._first is not None:
            seen.check(self._first, self._handle.name, ordered or bool(self._arrays.values))
        self._arrays.check_length(seen.n_rows)
        self._first, self.n_rows = self._first or seen, seen.n_rows

    @property
    def was_read(self) -> bool:
        return self._first is not None


@dataclass(frozen=True, eq=False)
class Stream(Generic[Part]):
    reader: Reader | Spill
    steps: Steps
    progress: Progress | None = None
    keeps_parts = False
    is_remote = False

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        return Stream(self.reader, self.steps.then(function, arguments), self.progress)

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with closing(self._pass(self.steps.then(function, arguments), ordered=False)) as results:
            return total(results)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return self._pass(self.steps.then(function, arguments), ordered=True)

    def regroup(self, cut: Callable[[Part], Pieces], count: int) -> Regrouped:
        return regroup_on_disk(self, cut, count)

    def _pass(self, steps: Steps, ordered: bool) -> Generator[Any, None, None]:
        if self.progress:
            self.progress.restart(f"Pass {self.reader.passes + 1} over {self.reader.subject}", self.reader.n_rows)
        first_row = 0
        with closing(_read_ahead(self.reader.batches(ordered or steps.need_order))) as batches:
            for batch in batches:
                try:
                    result = steps(batch, first_row)
                except LissomError:
                    # Rows that once were fine have probably changed, and the end of the pass will say so.
                    for _ in batches if self.reader.was_read else ():
                        pass
                    raise
                first_row += batch.n_rows
                if self.progress:
                    self.progress.advance(batch.n_rows)
                yield result


@contextmanager
def regroup_on_disk(
    partitions: Partitions[Part], cut: Callable[[Part], Pieces], count: int
) -> Iterator[Partitions[Columns]]:
    """`regroup`, for partitions whose passes run in this process."""
    with closing(Spill(count)) as spill:
        spill.fill(partitions, cut)
        yield Stream(spill, Steps())


def _joined(batches: Iterable[Columns], fewest_rows: int) -> Iterator[Columns]:
    """Small batches, as from many small files, are joined, because each batch has a fixed cost."""
    waiting, n_rows = [], 0
    for batch in batches:
        waiting.append(batch)
        n_rows += batch.n_rows
        if n_rows >= fewest_rows:
            yield concatenate(waiting)
            waiting, n_rows = [], 0
    if waiting:
        yield concatenate(waiting)


def _read_ahead(batches: Generator[Columns, None, None]) -> Generator[Columns, None, None]:
    """A thread reads the next batch while the caller works on this one."""
    job = Job()
    with closing(batches), ThreadPoolExecutor(1, "lissom-reader", initializer=job.enter) as thread:
        try:
            coming = thread.submit(next, batches, None)
            while (batch := result_of(coming)) is not None:
                coming = thread.submit(next, batches, None)
                yield batch
        finally:
            job.abandon()
