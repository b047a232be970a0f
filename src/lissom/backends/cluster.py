"""The backend for a Dask DataFrame: partitions stay where they are, and their sums meet in a tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from lissom.backends.cluster_graphs import Graph, current_client, in_this_process
from lissom.backends.cluster_stores import Exchanged, Frame, Loaded
from lissom.backends.cluster_tasks import SOURCE, run
from lissom.backends.handles import Handle
from lissom.backends.partitions import Part, Partitions, Pieces, Steps
from lissom.backends.row_arrays import RowArrays
from lissom.backends.stream import regroup_on_disk
from lissom.data import Columns, column_names
from lissom.data.frames import select_names
from lissom.errors import InputError

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Cluster(Generic[Part]):
    """What is first derived from the frame's columns is stored. Later steps are taken anew on each pass."""

    store: Loaded | Exchanged
    steps: Steps
    is_derived: bool = False
    keeps_parts = False

    @property
    def is_remote(self) -> bool:
        return current_client() is not None

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Partitions[Result]:
        steps = self.steps.then(function, arguments)
        if isinstance(self.store, Loaded) and not self.is_derived and not steps.need_order:
            return Cluster(Loaded(self.store.frame, steps), Steps(), is_derived=True)
        return Cluster(self.store, steps, self.is_derived)

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        graph, keys = self._pass(function, arguments, ordered=False)
        return self._gather(graph, graph.add_up(keys))[0]

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield from self._gather(*self._pass(function, arguments, ordered=True))

    @contextmanager
    def regroup(self, cut: Callable[[Part], Pieces], count: int) -> Iterator[Partitions[Columns]]:
        with ExitStack() as stack:
            if client := current_client():
                graph, keys = self._pass(cut, (), ordered=False)
                futures = graph.keep(graph.exchange(keys, 0, count), client)
                for future in futures:
                    stack.callback(future.release)
                yield Cluster(Exchanged(futures), Steps())
            else:
                with in_this_process():
                    spilled = stack.enter_context(regroup_on_disk(self, cut, count))
                yield spilled

    def _pass(self, function: Callable[..., Any], arguments: tuple[Any, ...], ordered: bool) -> tuple[Graph, list[Any]]:
        graph, steps = Graph(), self.steps.then(function, arguments)
        [shared] = graph.add("arguments", [steps])  # a node of its own is sent once to each worker, not with each task
        parts = self.store.parts(graph, ordered or steps.need_order)
        return graph, graph.add("pass", [(run, part, shared, expectation) for part, expectation in parts])

    def _gather(self, graph: Graph, keys: list[Any]) -> list[Any]:
        with _naming_absent(self.store.columns_to_read):
            results = graph.compute(keys)
        self.store.record(results)
        return [held.value for held in results]


def open_cluster(data: Any, names: Sequence[str], arrays: RowArrays, most_local_values: int) -> Partitions[Columns]:
    source = select_columns(data, names).optimize()
    slices = [arrays] * source.npartitions
    if arrays.values:
        with _naming_absent(names):
            ends = list(accumulate(source.map_partitions(len).compute(), initial=0))
        arrays.check_length(ends[-1])
        slices = [arrays.between(start, stop) for start, stop in pairwise(ends)]
    frame = Frame(Handle(source, SOURCE), list(names), slices, most_local_values // max(len(names), 1))
    return Cluster(Loaded(frame, Steps()), Steps())


def select_columns(data: Any, names: Iterable[str]) -> Any:
    """A Dask DataFrame that reads only the named columns."""
    names = select_names(names, column_names(data))
    return data[[key for key in data.columns if str(key) in names]]


@contextmanager
def _naming_absent(names: Sequence[str]) -> Iterator[None]:
    """Dask takes the columns from the first file, and meets one that lacks some with a bare KeyError."""
    try:
        yield
    except KeyError as error:
        if not (absent := [repr(name) for name in names if repr(name) in str(error)]):
            raise
        raise InputError(
            f"Part of {SOURCE} lacks {', '.join(absent)}. Give all its files the same columns. "
            "Fitting to the files' own pattern will name the one that differs."
        ) from error
