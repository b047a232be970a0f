"""Fits without some rows, by one Newton step from the fit to all of them. It is exact where the curvature is constant.

For the rows left out, X is their matrix, W their second derivatives, and d their first. The coefficients move by
(V^-1 - X'WX)^-1 X'd. Arrays of rows end in an axis for the predictors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.engine.likelihood.row_sums import Shard, linear_predictors
from lissom.families import Family, Jet, as_jet, pairs_of
from lissom.linalg import Arrow, Full, Inverse
from lissom.matrices import Transform

_SLACK = 1e-10  # leaves a coefficient in place when all of its rows are left out
_ENTRIES_PER_BATCH = 400_000


class Neighbourhoods(NamedTuple):
    """Ranges of a shard's rows, as (first, past the last). Each `predicted` range lies inside its `dropped` one.

    Where no order of the rows makes them ranges, they are ranges of `members`, which lists rows.
    """

    dropped: Integers
    predicted: Integers
    members: Integers | None = None


class RowLoss:
    """A shard's loss and its derivatives at the predictors `eta`. Shape parameters follow the predictors."""

    def __init__(self, shard: Shard, family: Family, eta: Sequence[Floats], shape: Floats, order: int) -> None:
        self.eta, self.n_shape = np.stack(eta, axis=-1), len(shape)
        jets = Jet.variables([*eta, *shape], order)
        self.jet = as_jet(family.loss(shard.response, shard.weights, jets[: len(eta)], jets[len(eta) :]))

    def slopes(self, *indices: int) -> Floats:
        """The derivative in each predictor, and then in `indices`."""
        out = np.empty_like(self.eta)
        for k in range(out.shape[1]):
            out[:, k] = self.jet.derivative(k, *indices)
        return out

    def curvatures(self, *indices: int) -> Floats:
        return np.stack([self.slopes(k, *indices) for k in range(self.eta.shape[1])], axis=1)


class EachRow:
    """Leaves out one row at a time, in time linear in the matrix's non-zeros."""

    def __init__(self, shard: Shard, curvatures: Floats, raw_inverse: Arrow) -> None:
        count = curvatures.shape[1]
        spread = np.empty_like(curvatures)
        for (j, k), form in shard.matrix.quadratic(raw_inverse, pairs_of(count)).items():
            spread[:, j, k] = spread[:, k, j] = form
        if count == 1:
            self.leverage = (curvatures * spread)[:, 0, 0]
            self._gain = spread / np.maximum(1 - curvatures * spread, _SLACK)
        else:
            hat = curvatures @ spread
            self.leverage = hat.trace(axis1=1, axis2=2)
            self._gain = spread @ np.linalg.inv((1 + _SLACK) * np.eye(count) - hat)

    def move(self, slopes: Floats) -> Floats:
        """How far each row's own predictors move."""
        return contract(self._gain, slopes)


class Whitened:
    """A shard's rows as X F, where V is F F' plus, for a grouped term, a block E E' for each level."""

    def __init__(self, shard: Shard, transform: Transform, inverse: Inverse) -> None:
        matrix = shard.matrix
        self.root = whitening_root(inverse)
        raw_root = transform.expand(self.root)
        columns = [matrix.times(np.ascontiguousarray(column)) for column in raw_root.T]
        self.core = np.ascontiguousarray(np.transpose(columns, (2, 1, 0)))  # (rows, predictors, columns of F)
        self.levels: Integers | None = None
        if matrix.grouped is not None and not isinstance(inverse, Full):
            self.levels = matrix.grouped.blocks()
            self.block_roots = np.linalg.cholesky(inverse.blocks)
            entries = matrix.grouped.values.reshape(len(matrix), -1) @ transform.block
            self.local = np.einsum("ri,rij->rj", entries, self.block_roots[self.levels])


def whitening_root(inverse: Inverse) -> Floats:
    if not isinstance(inverse, Full):
        return inverse.left
    sizes = np.sqrt(inverse.diagonal())
    values, vectors = np.linalg.eigh(inverse.matrix / np.outer(sizes, sizes))
    return sizes[:, None] * vectors * np.sqrt(np.maximum(values, 0))


@dataclass(eq=False)
class Batch:
    """Neighbourhoods of similar size, padded to one size and solved together."""

    rows: Integers  # (neighbourhoods, size)
    dropped: np.ndarray  # which of `rows` are real
    predicted: np.ndarray
    matrix: Floats  # (neighbourhoods, size * predictors, whitened columns), zero in the padding
    curvatures: Floats
    levels: Integers | None  # the level that each block of columns after F's stands for

    def __post_init__(self) -> None:
        count, size, predictors, _ = self.curvatures.shape
        stacked = self.matrix.reshape(count, size, predictors, -1)
        weighted = (self.curvatures * stacked if predictors == 1 else self.curvatures @ stacked).reshape(
            self.matrix.shape
        )
        self._by_rows = self.matrix.shape[1] < self.matrix.shape[2]  # Woodbury's form is then the smaller
        hat = weighted @ self.matrix.mT if self._by_rows else self.matrix.mT @ weighted
        self._inverse = np.linalg.inv((1 + _SLACK) * np.eye(hat.shape[1]) - hat)

    @property
    def leverage(self) -> Floats:
        """At least the largest eigenvalue of each neighbourhood's hat matrix."""
        odds = np.abs(self._inverse.trace(axis1=1, axis2=2) - self._inverse.shape[1])
        return odds / (1 + odds)

    def step(self, slopes: Floats) -> tuple[Floats, Floats]:
        """The move in whitened coefficients, and in the predictors of `rows`."""
        flat = slopes.reshape(len(slopes), -1, 1)
        step = self.matrix.mT @ (self._inverse @ flat) if self._by_rows else self._inverse @ (self.matrix.mT @ flat)
        return step[..., 0], (self.matrix @ step).reshape(slopes.shape)


def batches(whitened: Whitened, curvatures: Floats, neighbourhoods: Neighbourhoods) -> Iterator[Batch]:
    dropped, predicted, members = neighbourhoods
    sizes = dropped[:, 1] - dropped[:, 0]
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        size, width = int(sizes[order[0]]), whitened.core[0].size
        if whitened.levels is not None:
            width += min(size, len(whitened.block_roots)) * whitened.local.shape[1]
        chosen = order[: max(_ENTRIES_PER_BATCH // (size * width), 1)]
        chosen = chosen[2 * sizes[chosen] >= size]
        order = order[len(chosen) :]
        rows = dropped[chosen, :1] + np.arange(size)
        real, own = rows < dropped[chosen, 1:], (rows >= predicted[chosen, :1]) & (rows < predicted[chosen, 1:])
        rows = np.minimum(rows, dropped[chosen, 1:] - 1)
        rows = rows if members is None else members[rows]
        matrix, levels = whitened.core[rows], None
        if whitened.levels is not None:
            local, levels = _local_columns(whitened.levels[rows], whitened.local[rows], matrix.shape[2])
            matrix = np.concatenate([matrix, local], axis=3)
        matrix[~real] = 0
        yield Batch(rows, real, own, matrix.reshape(len(rows), -1, matrix.shape[3]), curvatures[rows], levels)


def _local_columns(levels: Integers, entries: Floats, predictors: int) -> tuple[Floats, Integers]:
    """Columns for only those levels that each neighbourhood holds."""
    each, order = np.arange(len(levels))[:, None], levels.argsort(axis=1)
    slots = np.empty_like(order)
    slots[each, order] = (np.diff(levels[each, order], axis=1, prepend=-1) != 0).cumsum(axis=1) - 1
    columns = np.zeros((*levels.shape, predictors, slots.max() + 1, entries.shape[2]))
    columns[each, np.arange(levels.shape[1]), 0, slots] = entries
    present = np.zeros((len(levels), slots.max() + 1), np.intp)
    present[each, slots] = levels
    return columns.reshape(*levels.shape, predictors, -1), present


def contract(matrices: Floats, vectors: Floats) -> Floats:
    """Each small matrix times its vector."""
    return matrices[..., 0] * vectors if vectors.shape[-1] == 1 else np.einsum("...jk,...k->...j", matrices, vectors)


@np.errstate(all="ignore")
def without_each_row(
    shard: Shard, family: Family, raw_coefficients: Floats, shape: Floats, raw_inverse: Arrow
) -> tuple[list[Floats], Floats]:
    """Each row's predictors from the fit without it, and its leverage."""
    loss = RowLoss(shard, family, linear_predictors(shard, raw_coefficients), shape, 2)
    deletion = EachRow(shard, loss.curvatures(), raw_inverse)
    return list((loss.eta + deletion.move(loss.slopes())).T), deletion.leverage


@np.errstate(all="ignore")
def without_neighbours(
    shard: Shard,
    family: Family,
    transform: Transform,
    coefficients: Floats,
    shape: Floats,
    inverse: Inverse,
    neighbourhoods: Neighbourhoods,
) -> tuple[list[Floats], Floats]:
    """Each row's predictors from the fit without its neighbourhood, and that neighbourhood's leverage."""
    loss = RowLoss(shard, family, linear_predictors(shard, transform.expand(coefficients)), shape, 2)
    slopes, eta, leverage = loss.slopes(), loss.eta.copy(), np.zeros(len(loss.eta))
    for batch in batches(Whitened(shard, transform, inverse), loss.curvatures(), neighbourhoods):
        rows = batch.rows[batch.predicted]
        eta[rows] += batch.step(slopes[batch.rows])[1][batch.predicted]
        leverage[rows] = np.repeat(batch.leverage, batch.predicted.sum(axis=1))
    return list(np.ascontiguousarray(eta.T)), leverage
