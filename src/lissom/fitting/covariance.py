"""The covariance that allows for dependence inside neighbourhoods."""

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.deletion import RowLoss, Whitened, whitening_root, without_neighbours
from lissom.fitting.fit import Fit
from lissom.fitting.neighbours import NeighbourShard, NeighbourShards, Stretch
from lissom.linalg import Full, Inverse, Split, symmetric_eigen


def dependent_covariance(fit: Fit, shards: NeighbourShards) -> Inverse:
    """A sandwich of the rows' leave-out scores, plus the prior's allowance for smoothing bias (after Wood 2024).

    The work is done in whitened coefficients, whose covariance would be the identity if the rows were independent.
    """
    solution, inverse = fit.solution, fit.solution.observed_inverse
    assert inverse is not None
    sandwich = shards.stretches.sum(_score_products, fit) / fit.scale
    sandwich = (sandwich + sandwich.T) / 2

    root = whitening_root(inverse)
    core = slice(root.shape[1])
    bias = root[core].T @ (solution.penalty @ root)[core]
    inflation = max(sandwich.trace() / max(len(bias) - bias.trace(), 1e-9), 0.1)
    values, vectors = symmetric_eigen(sandwich + inflation * bias)
    # Each direction's own estimate is noisy, and a band fails where it is low, so none may fall under the average.
    root = root @ (vectors * np.sqrt(np.maximum(values, inflation)))
    return Full(root @ root.T) if isinstance(inverse, Full) else Split(root, root, inverse.blocks)


def _score_products(stretch: Stretch, fit: Fit) -> Floats:
    """The sum of each own position's score times the scores in its neighbourhood."""
    dropped, predicted = stretch.neighbourhoods
    scores = np.concatenate(list(stretch.each(np.arange(len(dropped)), _scores, fit)))
    running = np.concatenate([np.zeros((1, scores.shape[1])), scores.cumsum(axis=0)])
    first, last = predicted[:, 0].searchsorted(dropped[stretch.own].T)
    return scores[stretch.own].T @ (running[last] - running[first])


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
