"""Partitions cut into shards that fit in the processor's cache, and shared among threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, TypeVar

from lissom.arrays import Floats
from lissom.backends.partitions import Partitions, total
from lissom.backends.passes import Passes
from lissom.blas import single_threaded_blas
from lissom.design import Layout, Observations
from lissom.design.cores import FEWEST_ROWS_FOR_TABLES
from lissom.matrices import ModelMatrix
from lissom.parallel import map_threads
from lissom.progress import Progress

Result = TypeVar("Result")

_BYTES_PER_RUN = 36
_SHARD_BYTES = 4_000_000
_WIDE_SHARD_BYTES = 16_000_000
_ROWS_WORTH_A_CALL = 8000
_ROWS_TIMES_PAIRS = 800_000
_KEPT_BYTES = 48_000_000
_KEPT_BYTES_IF_COSTLY = 1_000_000_000


@dataclass(eq=False)
class DataShard:
    """The engine's view of some rows. Its matrix is evaluated when first used."""

    rows: Observations
    layout: Layout
    _matrix: ModelMatrix | None = None

    @property
    def matrix(self) -> ModelMatrix:
        if self._matrix is None:
            self._matrix = self.layout.matrix(self.rows.variables)
        return self._matrix

    @property
    def response(self) -> Floats:
        assert self.rows.response is not None
        return self.layout.numeric_response(self.rows.response)

    @property
    def weights(self) -> Floats | None:
        return self.rows.weights

    @property
    def offsets(self) -> tuple[Floats | None, ...]:
        """Rows are read before the classes, and so the number of predictors, are known."""
        offsets = self.rows.offsets[: len(self.layout.predictors)]
        return offsets + (None,) * (len(self.layout.predictors) - len(offsets))


def blocks_of(rows: Observations, layout: Layout) -> list[Observations]:
    """The split depends on the model and the number of rows alone, so that results do not depend on the threads."""
    row_bytes = _BYTES_PER_RUN * max(layout.n_runs, 5)
    in_cache = _SHARD_BYTES // row_bytes
    # In each shard every term costs some calls and a reading of its table, so those of wide models outgrow the cache.
    worth_its_calls = min(_ROWS_WORTH_A_CALL, _WIDE_SHARD_BYTES // row_bytes, len(rows) // 4)
    worth_its_sums = 2 * layout.gram_size // layout.n_runs**2  # each shard allocates cross-products of its own
    size = max(in_cache, worth_its_calls, worth_its_sums, 1000)
    if layout.held_runs(len(rows) // 2) < layout.n_runs:
        size = max(size, 2 * FEWEST_ROWS_FOR_TABLES)  # so that every shard has tables
    if layout.is_costly and layout.gram_size < 100_000:
        size = min(size, max(worth_its_calls, 2000))
    if layout.response:  # a row's derivatives grow with the square of the number of classes
        size = min(size, max(_ROWS_TIMES_PAIRS // len(layout.response.levels) ** 2, 1000))
    if len(rows) <= size:
        return [rows] if len(rows) else []
    count = 2 * ceil(len(rows) / (2 * size))  # even, so that two threads end together
    return [rows.take(slice(j * len(rows) // count, (j + 1) * len(rows) // count)) for j in range(count)]


def count_kept(n_rows: int, n_blocks: int, layout: Layout) -> int:
    """How many of the blocks may keep their matrices between passes."""
    size = _BYTES_PER_RUN * layout.held_runs(n_rows // max(n_blocks, 1)) * max(n_rows, 1)
    # Where all of them fit, the rows are few enough to leave room for that.
    budget = _KEPT_BYTES_IF_COSTLY if layout.is_costly else size if size <= 2 * _KEPT_BYTES else _KEPT_BYTES
    return n_blocks * budget // size


class _Sharded:
    """One partition's shards, of which the first few keep their matrices between passes."""

    def __init__(self, rows: Observations, layout: Layout, keep: bool) -> None:
        self.rows, self.shards = rows, [DataShard(block, layout) for block in blocks_of(rows, layout)]
        self.n_kept = count_kept(len(rows), len(self.shards), layout) * keep

    def each(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        shards = (s if j < self.n_kept else DataShard(s.rows, s.layout) for j, s in enumerate(self.shards))
        return map_threads(lambda shard: function(shard, *arguments), shards)

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with single_threaded_blas():
            return total(self.each(function, *arguments))

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        with single_threaded_blas():
            return list(self.each(function, *arguments))


class DataShards:
    """The engine's Shards. With `keep`, some matrices stay in memory for as long as this object lives."""

    def __init__(
        self, rows: Partitions[Observations], layout: Layout, keep: bool = False, progress: Progress | None = None
    ) -> None:
        self._passes = Passes(rows.derive(_Sharded, layout, keep and rows.keeps_parts), progress)

    @property
    def passes(self) -> int:
        return self._passes.count

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._passes.sum(_Sharded.sum, function, *arguments)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function` of each shard, in the order of the rows."""
        return (result for part in self._passes.map(_Sharded.map, function, *arguments) for result in part)
