"""The parts that a cluster keeps between passes, and what each must hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from lissom.backends.cluster_graphs import Graph, current_client
from lissom.backends.cluster_tasks import Expectation, Held, Loading
from lissom.backends.fingerprints import Fingerprint
from lissom.backends.handles import Handle
from lissom.backends.partitions import Steps
from lissom.backends.row_arrays import RowArrays


@dataclass(eq=False)
class Frame:
    """The used columns of the user's frame, and what the first pass saw in each partition."""

    handle: Handle
    names: list[str]
    arrays: list[RowArrays]  # one for each partition
    most_local_rows: int
    fingerprints: list[Fingerprint] = field(default_factory=list)

    @property
    def is_small(self) -> bool:
        return bool(self.fingerprints) and sum(mark.n_rows for mark in self.fingerprints) <= self.most_local_rows

    def expectations(self, ordered: bool) -> list[Expectation]:
        if not self.fingerprints:
            return [Expectation()] * len(self.arrays)
        ordered = ordered or bool(self.arrays[0].values)
        starts = list(accumulate((mark.n_rows for mark in self.fingerprints), initial=0))
        return [Expectation(mark, index, starts[index], ordered) for index, mark in enumerate(self.fingerprints)]


class Loaded:
    """The frame's partitions after `steps`. A cluster keeps them; this process does so only if they prove small."""

    def __init__(self, frame: Frame, steps: Steps) -> None:
        self.frame, self._steps = frame, steps
        self._kept: list[Any] = []
        self._keeper: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, (self.frame, self._steps)

    @property
    def columns_to_read(self) -> Sequence[str]:
        return self.frame.names

    def parts(self, graph: Graph, ordered: bool) -> list[tuple[Any, Expectation]]:
        """Each is a key that is added to `graph`, a future, or the part itself."""
        client, frame = current_client(), self.frame
        if client is None and not frame.is_small:
            parts = self._load(graph)
        else:
            if not self._are_kept(client):
                loading = Graph()
                self._kept, self._keeper = loading.keep(self._load(loading), client), client
            parts = self._kept
        return list(zip(parts, frame.expectations(ordered), strict=True))

    def record(self, results: Sequence[Held]) -> None:
        self.frame.fingerprints = self.frame.fingerprints or [mark for held in results for mark in held.fingerprints]

    def _are_kept(self, client: Any) -> bool:
        """Futures serve only the client that made them, and a restart cancels them."""
        if not self._kept or self._keeper is not client:
            return False
        return client is None or not any(future.cancelled() for future in self._kept)

    def _load(self, graph: Graph) -> list[Any]:
        source, frame = self.frame.handle.source, self.frame
        graph.tasks.update(source.__dask_graph__())
        partitions = zip(source.__dask_keys__(), frame.arrays, strict=True)
        return graph.add("load", [(Loading(frame.names, arrays, self._steps), key) for key, arrays in partitions])


@dataclass(frozen=True, eq=False)
class Exchanged:
    """Regrouped parts. The rows are checked before they are exchanged, also when a lost part is made again."""

    futures: list[Any]
    columns_to_read = ()

    def parts(self, graph: Graph, ordered: bool) -> list[tuple[Any, Expectation]]:
        return [(future, Expectation()) for future in self.futures]

    def record(self, results: Sequence[Held]) -> None:
        pass
