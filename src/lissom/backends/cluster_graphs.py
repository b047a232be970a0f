"""The shapes of the graphs that lissom gives to Dask, and the scheduler that runs them."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any
from uuid import uuid4

from lissom.backends.cluster_tasks import Held, combine, join_pieces, pick_pieces

_BRANCHES = 4
_WAYS = 16


class Graph:
    """Tasks by key. Each task is a function and its arguments, of which keys and futures stand for their results."""

    def __init__(self) -> None:
        self.tasks: dict[Any, Any] = {}

    def add(self, stage: str, tasks: list[Any]) -> list[Any]:
        """The keys of the new tasks."""
        name = f"lissom-{stage}-{uuid4().hex}"
        keys = [(name, index) for index in range(len(tasks))]
        self.tasks.update(zip(keys, tasks, strict=True))
        return keys

    def add_up(self, keys: list[Any]) -> list[Any]:
        """The one key of their sum, which is taken in a tree."""
        while len(keys) > 1:
            keys = self._combine(keys, _BRANCHES)
        return keys

    def exchange(self, keys: list[Any], first: int, last: int) -> list[Any]:
        """From pieces that are numbered in range(first, last), a part for each number.

        Each round splits the range a few ways. A task for each old part and new part would be too many.
        """
        if last - first == 1:
            return self.add("join", [(join_pieces, *keys)])
        ways, parts = min(last - first, _WAYS), []
        for low, high in pairwise(first + (last - first) * way // ways for way in range(ways + 1)):
            picked = self.add("pick", [(pick_pieces, key, low, high) for key in keys])
            parts += self.exchange(self._combine(picked, ways) if high - low > 1 else picked, low, high)
        return parts

    def compute(self, keys: list[Any]) -> Sequence[Held]:
        return _scheduler()(self.tasks, keys)

    def keep(self, keys: list[Any], client: Any) -> list[Any]:
        """Futures, which Dask computes again if their worker dies; without a client, the results themselves."""
        return list(client.get(self.tasks, keys, sync=False) if client else self.compute(keys))

    def _combine(self, keys: list[Any], at_once: int) -> list[Any]:
        return self.add("add", [(combine, *keys[first : first + at_once]) for first in range(0, len(keys), at_once)])


def current_client() -> Any:
    """The Client that Dask would compute on, or None if it would use a local scheduler."""
    owner, distributed = getattr(_scheduler(), "__self__", None), sys.modules.get("distributed")
    return owner if distributed and isinstance(owner, distributed.Client) else None


def in_this_process() -> AbstractContextManager[Any]:
    """A local scheduler whose tasks can share an open file. Dask's setting is global, and changes only if it must."""
    import dask.local
    import dask.threaded

    is_here = _scheduler() in (dask.local.get_sync, dask.threaded.get)
    return nullcontext() if is_here else dask.config.set(scheduler="threads")


def _scheduler() -> Callable[..., Any]:
    import dask.base
    import dask.dataframe

    return dask.base.get_scheduler(cls=dask.dataframe.DataFrame)
