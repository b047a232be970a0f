"""Sums over a shard for the leave-out loss and its gradient.

In the letters of `deletion`, the left-out predictors move by m. Let r be the loss's slope there, and q the move that r
would cause in place of d. Then the leave-out loss changes by

    (r + W q)' d(eta) + q' dW m - tr(V M V d(H + S)),    M = the sum of X'(r + W q) (d + W m)'X.
"""

from typing import Any, Protocol

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.engine.criteria.deletion import Batch, EachRow, Neighbourhoods, RowLoss, Whitened, batches, contract
from lissom.engine.likelihood.row_sums import Shard, linear_predictors
from lissom.families import Family, pairs_of
from lissom.linalg import Arrow, Inverse
from lissom.matrices import Pairs, RawCovariance, Transform


class NeighbourShard(Shard, Protocol):
    """Sorted rows. Each row is predicted by one shard, though others may hold it as a neighbour."""

    @property
    def neighbourhoods(self) -> Neighbourhoods: ...


@np.errstate(all="ignore")
def each_row_sums(
    shard: Shard, family: Family, raw: Floats, shape: Floats, raw_inverse: RawCovariance
) -> tuple[Any, ...]:
    """The loss, its partial derivatives in the raw coefficients and the shape parameters, and M in raw columns."""
    fitted = RowLoss(shard, family, linear_predictors(shard, raw), shape, 3)
    curvatures, slopes = fitted.curvatures(), fitted.slopes()
    deletion = EachRow(shard, curvatures, raw_inverse)
    moves = deletion.move(slopes)
    left_out = RowLoss(shard, family, list((fitted.eta + moves).T), shape, 1)
    echoes = deletion.move(left_out.slopes())
    left, right = left_out.slopes() + contract(curvatures, echoes), slopes + contract(curvatures, moves)
    pairs = pairs_of(slopes.shape[1])
    weights: Pairs = {(j, k): (left[:, j] * right[:, k] + left[:, k] * right[:, j]) / 2 for j, k in pairs}
    products = echoes[:, :, None] * moves[:, None, :]
    return *_partials(shard, fitted, left_out, echoes, products, None), shard.matrix.gram(weights)


@np.errstate(all="ignore")
def neighbour_sums(
    shard: NeighbourShard, family: Family, transform: Transform, coefficients: Floats, shape: Floats, inverse: Inverse
) -> tuple[Any, ...]:
    """As `each_row_sums`, but with M in whitened columns."""
    fitted = RowLoss(shard, family, linear_predictors(shard, transform.expand(coefficients)), shape, 3)
    whitened, slopes = Whitened(shard, transform, inverse), fitted.slopes()
    eta, own, solved = fitted.eta.copy(), np.zeros(len(slopes), bool), []
    for batch in batches(whitened, fitted.curvatures(), shard.neighbourhoods):
        step, moves = batch.step(slopes[batch.rows])
        eta[batch.rows[batch.predicted]] += moves[batch.predicted]
        own[batch.rows[batch.predicted]] = True
        solved.append((batch, step, moves))
    left_out = RowLoss(shard, family, list(eta.T), shape, 1)
    residuals, echoes, products = left_out.slopes(), np.zeros_like(eta), np.zeros((*eta.shape, eta.shape[1]))
    parts = []
    for batch, step, moves in solved:
        echo_step, echo = batch.step(np.where(batch.predicted[..., None], residuals[batch.rows], 0))
        np.add.at(echoes, batch.rows, echo)
        np.add.at(products, batch.rows, echo[..., :, None] * moves[..., None, :])
        parts.append(_symmetric_product(whitened, batch, echo_step, step))
    return *_partials(shard, fitted, left_out, echoes, products, own), sum(parts[1:], parts[0])


def _partials(
    shard: Shard, fitted: RowLoss, left_out: RowLoss, echoes: Floats, products: Floats, own: Booleans | None
) -> tuple[float, Floats, Floats]:
    count = echoes.shape[1]

    def predicted(values: Any) -> Floats:
        return np.broadcast_to(values, len(echoes)) if own is None else np.where(own, values, 0)

    def partial(i: int) -> Floats:
        total = predicted(left_out.jet.derivative(i))
        for j in range(count):
            total = total + fitted.jet.derivative(i, j) * echoes[:, j]
            for k in range(count):
                total += fitted.jet.derivative(i, j, k) * products[:, j, k]
        return total

    in_shape = np.array([partial(count + t).sum() for t in range(fitted.n_shape)])
    return predicted(left_out.jet.value).sum(), shard.matrix.transpose_times(list(map(partial, range(count)))), in_shape


def _symmetric_product(whitened: Whitened, batch: Batch, left: Floats, right: Floats) -> Arrow:
    """The symmetric part of left'right, for two of the batch's steps."""
    size = whitened.core.shape[2]
    core = left[:, :size].T @ right[:, :size]
    if batch.levels is None:
        return Arrow.of_core((core + core.T) / 2)
    lefts, rights = (batch.levels.scattered(side[:, size:], whitened.n_tail, size) for side in (left, right))
    border, tail = lefts.T @ right[:, :size] + rights.T @ left[:, :size], (lefts.T @ rights).tocsr()
    return Arrow((core + core.T) / 2, border / 2, (tail + tail.T) / 2)
