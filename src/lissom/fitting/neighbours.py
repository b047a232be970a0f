"""Neighbourhoods of rows, and the covariance that allows for dependence inside them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, InMemory, Partitions, total
from lissom.data import Factor
from lissom.design import Layout, Observations
from lissom.engine.deletion import Neighbourhoods, RowLoss, Whitened, whitening_root, without_neighbours
from lissom.errors import InputError
from lissom.fitting.fit import Fit
from lissom.linalg import Full, Inverse, Split, symmetric_eigen
from lissom.parallel import map_threads

Result = TypeVar("Result")

_PAIRS_PER_SHARD = 20_000  # of a neighbourhood and a row in it
_MOST_PAIRS = 100_000_000


@dataclass(eq=False)
class NeighbourShard(DataShard):
    neighbourhoods: Neighbourhoods = field(kw_only=True)


class NeighbourShards:
    """The rows sorted so that each neighbourhood is a range, in shards that overlap at their edges."""

    def __init__(self, partitions: Partitions[Observations], layout: Layout, neighbours: tuple[str, float] | str):
        if not isinstance(partitions, InMemory):
            raise InputError("neighbours needs the rows in memory, to sort them. Load the data into a frame first.")
        name, positions, distance = _positions(partitions.part, neighbours)
        order = np.argsort(positions, kind="stable")
        self.rows, self.layout = partitions.part.take(order), layout
        self.neighbourhoods = dropped, _ = _ranges(positions[order], distance)
        sizes = dropped[:, 1] - dropped[:, 0]
        if sizes.max() == len(order):
            raise InputError(f"A neighbourhood in {name!r} holds every row, which leaves none to fit. Narrow it.")
        if sizes.sum() > _MOST_PAIRS:
            raise InputError(
                f"The neighbourhoods in {name!r} hold {sizes.sum():,} rows in all, over the limit of "
                f"{_MOST_PAIRS:,}. Narrow them, or use groups."
            )
        shard_of = sizes.cumsum() // _PAIRS_PER_SHARD
        self._shares = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(shard_of)) + 1)

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return list(map_threads(lambda share: function(self._shard(share), *arguments), self._shares))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return total(map_threads(lambda share: function(self._shard(share), *arguments), self._shares))

    def _shard(self, share: Integers) -> NeighbourShard:
        dropped, predicted = (ranges[share] for ranges in self.neighbourhoods)
        first = dropped[0, 0]
        rows, own = self.rows.take(slice(first, dropped[-1, 1])), Neighbourhoods(dropped - first, predicted - first)
        return NeighbourShard(rows, self.layout, neighbourhoods=own)


def _positions(rows: Observations, neighbours: tuple[str, float] | str) -> tuple[str, Floats, float]:
    assert rows.carried is not None
    name, distance = (neighbours, None) if isinstance(neighbours, str) else neighbours
    column = rows.carried[name]
    if isinstance(column, Factor) and distance is not None:
        raise InputError(f"neighbours: {name!r} holds text, so it has no distances. For groups, pass {name!r} alone.")
    positions = column.codes.astype(float) if isinstance(column, Factor) else column
    # The distance is inclusive, and must stay so when it is 0.3 and the rows are at 0.1 and 0.4.
    return name, positions, distance + 4 * np.spacing(np.abs(positions).max() + distance) if distance else 0.0


def _ranges(ordered: Floats, distance: float) -> Neighbourhoods:
    centres = np.unique(ordered)

    def within(reach: float) -> Integers:
        return np.column_stack([ordered.searchsorted(centres - reach), ordered.searchsorted(centres + reach, "right")])

    return Neighbourhoods(within(distance), within(0.0))


def dependent_covariance(fit: Fit, partitions: Partitions[Observations]) -> Inverse:
    """A sandwich of the rows' leave-out scores, plus the prior's allowance for smoothing bias (after Wood 2024).

    The work is done in whitened coefficients, whose covariance would be the identity if the rows were independent.
    """
    assert fit.options.neighbours is not None
    shards = NeighbourShards(partitions, fit.design.layout, fit.options.neighbours)
    solution, inverse = fit.solution, fit.solution.observed_inverse
    assert inverse is not None
    scores = np.concatenate(shards.each(_scores, fit))
    running = np.concatenate([np.zeros((1, scores.shape[1])), scores.cumsum(axis=0)])
    first, last = shards.neighbourhoods.predicted[:, 0].searchsorted(shards.neighbourhoods.dropped.T)
    sandwich = scores.T @ (running[last] - running[first]) / fit.scale
    sandwich = (sandwich + sandwich.T) / 2

    root = whitening_root(inverse)
    core = slice(root.shape[1])
    bias = (root[core].T * solution.penalty[core]) @ root[core]
    inflation = max(sandwich.trace() / max(len(bias) - bias.trace(), 1e-9), 0.1)
    values, vectors = symmetric_eigen(sandwich + inflation * bias)
    # Each direction's own estimate is noisy, and a band fails where it is low, so none may fall under the average.
    root = root @ (vectors * np.sqrt(np.maximum(values, inflation)))
    return Full(root @ root.T) if isinstance(inverse, Full) else Split(root, root, inverse.blocks)


def _scores(shard: NeighbourShard, fit: Fit) -> Floats:
    """The whitened leave-out scores, summed over the rows that each neighbourhood predicts."""
    solution, transform, inverse = fit.solution, fit.design.transform, fit.solution.observed_inverse
    assert inverse is not None
    own = shard.neighbourhoods
    eta, _ = without_neighbours(shard, fit.family, transform, solution.coefficients, solution.shape, inverse, own)
    with np.errstate(all="ignore"):
        slopes = RowLoss(shard, fit.family, eta, solution.shape, 1).slopes()
    scores = np.einsum("ik,ikj->ij", slopes, Whitened(shard, transform, inverse).core)
    return np.add.reduceat(scores[: own.predicted[-1, 1]], own.predicted[:, 0])
