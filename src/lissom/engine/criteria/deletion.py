"""Fits without some rows, by one Newton step from the fit to all of them. It is exact where the curvature is constant.

For the rows left out, X is their matrix, W their second derivatives, and d their first. The coefficients move by
(V^-1 - X'WX)^-1 X'd. Arrays of rows end in an axis for the predictors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.engine.likelihood.row_sums import Shard, linear_predictors
from lissom.families import Family, Jet, as_jet, pairs_of
from lissom.linalg import Inverse
from lissom.matrices import RawCovariance, Transform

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

    def __init__(self, shard: Shard, curvatures: Floats, raw_inverse: RawCovariance) -> None:
        count = curvatures.shape[1]
        spread = np.empty_like(curvatures)
        for (j, k), form in shard.matrix.quadratic(raw_inverse, pairs_of(count)).items():
            spread[:, j, k] = spread[:, k, j] = form
        if count == 1:
            self.leverage = (curvatures * spread)[:, 0, 0]
            self._gain = _magnified(spread, curvatures * spread)
        else:
            hat = curvatures @ spread
            self.leverage = hat.trace(axis1=1, axis2=2)
            self._gain = spread @ np.linalg.inv((1 + _SLACK) * np.eye(count) - hat)

    def move(self, slopes: Floats) -> Floats:
        """How far each row's own predictors move."""
        return contract(self._gain, slopes)


def left_out_loss(residuals: Floats, leverage: Floats) -> Floats:
    """The Gaussian loss of `EachRow`, added along the last axis. It is infinite if a row has no fit without itself."""
    errors = _magnified(residuals, leverage)
    return np.where(leverage.max(axis=-1) < 1 - 10 * _SLACK, np.vecdot(errors, errors) / 2, np.inf)


def _magnified(values: Floats, leverage: Floats) -> Floats:
    return values / np.maximum(1 - leverage, _SLACK)


class Whitened:
    """A shard's rows as X F, where V is F F' + U, beside their entries for the levels of large factors."""

    def __init__(self, shard: Shard, transform: Transform, inverse: Inverse) -> None:
        matrix, self._inverse = shard.matrix, inverse
        columns = [matrix.times(np.ascontiguousarray(column)) for column in transform.expand(inverse.root()).T]
        by_column = np.reshape(columns, (len(columns), len(matrix.cores), len(matrix)))
        self.core = np.ascontiguousarray(by_column.T)  # (rows, predictors, columns of F)
        self.n_tail = transform.size - transform.core.shape[1]
        self._indices, self._entries = transform.level_entries(matrix)

    def width(self, n_rows: int) -> int:
        """The most entries that a row has, in a neighbourhood of so many."""
        return self.core.shape[1] * (self.core.shape[2] + min(n_rows * self._indices.shape[1], self.n_tail))

    def take(self, rows: Integers) -> tuple[Floats, "Levels | None"]:
        """The matrix of each neighbourhood's `rows`. After F's, it has whitened columns for its own levels alone."""
        if not self.n_tail:
            return self.core[rows], None
        indices, each = self._indices[rows].reshape(len(rows), -1), np.arange(len(rows))[:, None]
        order, slots = indices.argsort(axis=1), np.empty_like(indices)
        slots[each, order] = (np.diff(indices[each, order], axis=1, prepend=-1) != 0).cumsum(axis=1) - 1
        present = np.repeat(indices[:, :1], slots.max() + 1, axis=1)
        present[each, slots] = indices
        is_real = np.arange(present.shape[1]) <= slots.max(axis=1, keepdims=True)
        remainder = np.where(
            is_real[:, :, None] & is_real[:, None], self._inverse.remainder(present), np.eye(len(is_real.T))
        )
        levels = Levels(present, np.linalg.cholesky(remainder))
        local = self._entries[rows] @ levels.roots[each, slots].reshape(*rows.shape, -1, present.shape[1])
        return np.concatenate([self.core[rows], local], axis=3), levels


class Levels(NamedTuple):
    """The coefficients of large factors that each neighbourhood holds, padded to one number, and U's root there."""

    indices: Integers
    roots: Floats

    def scattered(self, steps: Floats, n_tail: int, n_core: int) -> sparse.csr_array:
        """From these whitened columns to the tail's own, with a row for each neighbourhood."""
        values = np.linalg.solve(self.roots.mT, steps[..., None]).ravel()
        ends = np.arange(0, values.size + 1, steps.shape[1])
        return sparse.csr_array((values, self.indices.ravel() - n_core, ends), (len(steps), n_tail))


@dataclass(eq=False)
class Batch:
    """Neighbourhoods of similar size, padded to one size and solved together."""

    rows: Integers  # (neighbourhoods, size)
    dropped: np.ndarray  # which of `rows` are real
    predicted: np.ndarray
    matrix: Floats  # (neighbourhoods, size * predictors, whitened columns), zero in the padding
    curvatures: Floats
    levels: Levels | None  # what the columns after F's stand for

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
        width = whitened.width(size := int(sizes[order[0]]))
        chosen = order[: max(_ENTRIES_PER_BATCH // (size * width), 1)]
        chosen = chosen[2 * sizes[chosen] >= size]
        order = order[len(chosen) :]
        rows = dropped[chosen, :1] + np.arange(size)
        real, own = rows < dropped[chosen, 1:], (rows >= predicted[chosen, :1]) & (rows < predicted[chosen, 1:])
        rows = np.minimum(rows, dropped[chosen, 1:] - 1)
        rows = rows if members is None else members[rows]
        matrix, levels = whitened.take(rows)
        matrix[~real] = 0
        yield Batch(rows, real, own, matrix.reshape(len(rows), -1, matrix.shape[3]), curvatures[rows], levels)


def contract(matrices: Floats, vectors: Floats) -> Floats:
    """Each small matrix times its vector."""
    return matrices[..., 0] * vectors if vectors.shape[-1] == 1 else np.einsum("...jk,...k->...j", matrices, vectors)


@np.errstate(all="ignore")
def without_each_row(
    shard: Shard, family: Family, raw_coefficients: Floats, shape: Floats, raw_inverse: RawCovariance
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
