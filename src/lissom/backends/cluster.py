"""The backend for a Dask DataFrame: partitions stay where they are, and their sums meet in a tree."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar
from uuid import uuid4

from lissom.backends.cluster_tasks import SOURCE, Expectation, Held, Loading, combine, run
from lissom.backends.fingerprints import Fingerprint
from lissom.backends.handles import Handle
from lissom.backends.partitions import Part, Partitions, Steps
from lissom.backends.row_arrays import RowArrays
from lissom.data import Columns, column_names
from lissom.data.frames import select_names

Result = TypeVar("Result")
Graph = dict[Any, Any]

_BRANCHES = 4


@dataclass(eq=False)
class _Frame:
    """The used columns of the user's frame, and what the first pass saw in each partition."""

    handle: Handle
    names: list[str]
    arrays: list[RowArrays]  # one for each partition
    most_local_rows: int
    fingerprints: list[Fingerprint] = field(default_factory=list)

    @property
    def is_small(self) -> bool:
        return bool(self.fingerprints) and sum(mark.n_rows for mark in self.fingerprints) <= self.most_local_rows

    def expectation(self, index: int, ordered: bool) -> Expectation:
        first = self.fingerprints[index] if self.fingerprints else None
        return Expectation(index, first, ordered or bool(self.arrays[index].values))


class _Store:
    """The partitions after `steps`. A cluster keeps them; this process does so only if they prove to be small."""

    def __init__(self, frame: _Frame, steps: Steps) -> None:
        self.frame, self._steps = frame, steps
        self._kept: list[Any] = []
        self._keeper: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Store, (self.frame, self._steps)

    def parts(self, client: Any) -> tuple[Graph, list[Any]]:
        """A graph, and for each partition a key of it, a future, or the part itself."""
        if self._kept and self._keeper is client and not (client and any(part.cancelled() for part in self._kept)):
            return {}, self._kept
        source, frame = self.frame.handle.source, self.frame
        graph, keys = dict(source.__dask_graph__()), _new_keys("load", len(frame.arrays))
        for key, partition, arrays in zip(keys, source.__dask_keys__(), frame.arrays, strict=True):
            graph[key] = (Loading(frame.names, arrays, self._steps), partition)
        if client is None and not frame.is_small:
            return graph, keys
        self._kept = list(client.get(graph, keys, sync=False) if client else _compute(graph, keys))
        self._keeper = client
        return {}, self._kept


@dataclass(frozen=True, eq=False)
class Cluster(Generic[Part]):
    """What is first derived from the frame's columns is stored. Later steps are taken anew on each pass."""

    store: _Store
    steps: Steps
    is_derived: bool = False
    keeps_parts = False

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        steps = self.steps.then(function, arguments)
        if self.is_derived:
            return replace(self, steps=steps)
        return Cluster(_Store(self.store.frame, steps), Steps(), is_derived=True)

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        graph, keys = self._tasks(self.steps.then(function, arguments), ordered=False)
        while len(keys) > 1:
            branches = [keys[first : first + _BRANCHES] for first in range(0, len(keys), _BRANCHES)]
            keys = _new_keys("add", len(branches))
            graph.update((key, (combine, *branch)) for key, branch in zip(keys, branches, strict=True))
        return self._gather(graph, keys)[0]

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield from self._gather(*self._tasks(self.steps.then(function, arguments), ordered=True))

    def _tasks(self, steps: Steps, ordered: bool) -> tuple[Graph, list[Any]]:
        graph, parts = self.store.parts(_client())
        keys, [shared] = _new_keys("pass", len(parts)), _new_keys("arguments", 1)
        graph[shared] = steps  # a node of its own is sent once to each worker, not with each task
        for index, (key, part) in enumerate(zip(keys, parts, strict=True)):
            graph[key] = (run, part, shared, self.store.frame.expectation(index, ordered))
        return graph, keys

    def _gather(self, graph: Graph, keys: list[Any]) -> list[Any]:
        results, frame = _compute(graph, keys), self.store.frame
        frame.fingerprints = frame.fingerprints or [mark for held in results for mark in held.fingerprints]
        return [held.value for held in results]


def open_cluster(data: Any, names: Sequence[str], arrays: RowArrays, most_local_values: int) -> Partitions[Columns]:
    source = select_columns(data, names).optimize()
    slices = [arrays] * source.npartitions
    if arrays.values:
        ends = list(accumulate(source.map_partitions(len).compute(), initial=0))
        arrays.check_length(ends[-1])
        slices = [arrays.between(start, stop) for start, stop in pairwise(ends)]
    frame = _Frame(Handle(source, SOURCE), list(names), slices, most_local_values // max(len(names), 1))
    return Cluster(_Store(frame, Steps()), Steps())


def select_columns(data: Any, names: Iterable[str]) -> Any:
    """A Dask DataFrame that reads only the named columns."""
    names = select_names(names, column_names(data))
    return data[[key for key in data.columns if str(key) in names]]


def _scheduler() -> Callable[..., Any]:
    import dask.base
    import dask.dataframe

    return dask.base.get_scheduler(cls=dask.dataframe.DataFrame)


def _client() -> Any:
    """The Client that Dask would compute on, or None if it would use a local scheduler."""
    owner, distributed = getattr(_scheduler(), "__self__", None), sys.modules.get("distributed")
    return owner if distributed and isinstance(owner, distributed.Client) else None


def _compute(graph: Graph, keys: list[Any]) -> Sequence[Held]:
    return _scheduler()(graph, keys)


def _new_keys(stage: str, count: int) -> list[tuple[str, int]]:
    name = f"lissom-{stage}-{uuid4().hex}"
    return [(name, index) for index in range(count)]
