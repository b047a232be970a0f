"""Rows sorted by cell, so that every fold's test rows are a slice and its training rows are two."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from lissom.arrays import Integers
from lissom.backends import DataShard, Partitions, add, blocks_of, total
from lissom.blas import single_threaded_blas
from lissom.crossval.folds.plan import Round
from lissom.data import Columns
from lissom.design import Layout, Observations
from lissom.parallel import map_if_worth, map_threads, worth_threads

_BYTES_OF_SUMS = 64_000_000


@dataclass(frozen=True, eq=False)
class SortedRows:
    """One partition. Row i was row `order[i]`, and cell c runs from `bounds[c]` to `bounds[c + 1]`."""

    rows: Observations
    bounds: Integers
    order: Integers

    @classmethod
    def of(cls, rows: Observations, folds: Round, carry: tuple[str, ...]) -> Self:
        cells = folds.cells(rows)
        order = cells.argsort(kind="stable")
        bounds = np.append(cells.searchsorted(np.arange(folds.n_cells, dtype=cells.dtype), sorter=order), len(rows))
        carried = rows.carried and Columns({name: rows.carried[name] for name in carry}, len(rows), rows.carried.types)
        return cls(_gathered(replace(rows, carried=carried if carry else None), order), bounds, order)

    def within(self, first: int, last: int) -> Observations:
        return self.rows.take(slice(self.bounds[first], self.bounds[last]))

    def without(self, first: int, last: int) -> Observations:
        return self.rows.take(np.r_[: self.bounds[first], self.bounds[last] : len(self.rows)])

    def each(self, function: Callable[..., Any], tasks: list[Any]) -> Iterator[Any]:
        """`function` of each task, on threads if the rows are many."""
        return map_if_worth(len(self.rows), function, tasks)


def training_sums(
    parts: Partitions[SortedRows], folds: Round, chosen: Integers, layout: Layout, *task: Any
) -> Iterator[tuple[Any, Any]]:
    """For each chosen fold, `function(shard, *arguments)` summed over its training rows, and over all rows.

    `task` is the function and its arguments. One pass serves as many folds as memory allows. Sums before and after
    the dropped cells are added, never taken from the total, so nothing cancels and an absent level is exactly zero.
    """
    size = min(max(_BYTES_OF_SUMS // (16 * layout.gram_size), 1), 2000)
    for first in range(0, len(chosen), size):
        dropped = folds.dropped[chosen[first : first + size]]
        edges = np.unique([0, folds.n_cells, *dropped.ravel()])
        sums = parts.sum(_sums_between, edges, layout, *task)
        before, after = ([None, *accumulate(each, add)] for each in (sums, sums[::-1]))
        del sums
        for start, stop in edges.searchsorted(dropped):
            yield add(before[start], after[len(edges) - 1 - stop]), before[-1]


def own_training_sums(
    parts: Partitions[SortedRows], dropped: Integers, layout: Layout, function: Callable[..., Any], tasks: list[Any]
) -> list[Any]:
    """For each fold, `function(shard, *task)` with a task of its own, summed over the rows outside its `dropped` cells.

    It takes one pass, in which all folds share each shard's matrix.
    """
    edges = np.unique([0, *dropped.ravel()])
    return list(parts.sum(_own_sums, edges, dropped, layout, function, tasks))


def _own_sums(
    part: SortedRows, edges: Integers, dropped: Integers, layout: Layout, function: Callable[..., Any], tasks: list[Any]
) -> Any:
    def sums(piece: tuple[int, Observations]) -> tuple[Any, ...]:
        cell, shard = piece[0], DataShard(piece[1], layout)
        trains = (cell < dropped[:, 0]) | (cell >= dropped[:, 1])
        return tuple(function(shard, *task) if is_in else None for task, is_in in zip(tasks, trains, strict=True))

    ranges = pairwise([*edges.tolist(), len(part.bounds) - 1])
    pieces = [(first, block) for first, last in ranges for block in blocks_of(part.within(first, last), layout)]
    with single_threaded_blas():
        return total(part.each(sums, pieces))


def _sums_between(
    part: SortedRows, edges: Integers, layout: Layout, function: Callable[..., Any], *arguments: Any
) -> tuple[Any, ...]:
    sums: list[Any] = [None] * (len(edges) - 1)
    tasks = [(j, block) for j in range(len(sums)) for block in blocks_of(part.within(*edges[j : j + 2]), layout)]
    with single_threaded_blas():
        results = part.each(lambda task: function(DataShard(task[1], layout), *arguments), tasks)
        for (j, _), result in zip(tasks, results, strict=True):
            sums[j] = add(sums[j], result)
    return tuple(sums)


def _gathered(rows: Observations, order: Integers) -> Observations:
    """`rows.take(order)`, with the columns shared among threads."""
    if not worth_threads(len(rows)):
        return rows.take(order)
    variables = rows.variables
    rest = replace(rows, variables=Columns({}, len(rows)))
    jobs: list[Callable[[Any], Any]] = [rest.take, *(column.__getitem__ for column in variables.values.values())]
    taken, *columns = map_threads(lambda job: job(order), jobs)
    return replace(taken, variables=replace(variables, values=dict(zip(variables.values, columns, strict=True))))
