"""The covariance that allows for dependence inside neighbourhoods."""

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.deletion import RowLoss, Whitened, without_neighbours
from lissom.fitting.dependence.neighbours import NeighbourShard, NeighbourShards, Stretch
from lissom.fitting.fit import Fit
from lissom.linalg import Inverse, symmetric_eigen


def dependent_covariance(fit: Fit, shards: NeighbourShards) -> Inverse:
    """A sandwich of the rows' leave-out scores, plus the prior's allowance for smoothing bias (after Wood 2024).

    The work is done in whitened coefficients, whose covariance would be the identity if the rows were independent.
    """
    solution, inverse = fit.solution, fit.solution.observed_inverse
    assert inverse is not None
    sandwich = shards.stretches.sum(_score_products, fit) / fit.scale
    sandwich = (sandwich + sandwich.T) / 2

    root = inverse.root()
    core = slice(root.shape[1])
    bias = root[core].T @ (solution.penalty @ root)[core]
    inflation = max(sandwich.trace() / max(len(bias) - bias.trace(), 1e-9), 0.1)
    values, vectors = symmetric_eigen(sandwich + inflation * bias)
    root = root @ (vectors * np.sqrt(np.maximum(values, _floors(values, inflation, fit, shards))))
    return inverse.with_root(root)


def _floors(values: Floats, average: float, fit: Fit, shards: NeighbourShards) -> Floats:
    """The least variance of each direction, given the estimated `values` and their `average`.

    Those spread by about twice the root of edf / neighbourhoods, and a band fails where one is low by chance. Over
    neighbourhoods that overlap, they can even be negative. Over groups they are sums of squares, whose error is in
    proportion; and it matters only for smooths, whose stiffness the same groups chose. Other terms are only kept from
    falling far under the variance of independent rows, since a slope within groups does not share the intercept's.
    """
    count = shards.n_independent
    if not shards.are_groups:
        return np.full(len(values), average * min(4 * (fit.edf / count) ** 0.5, 1.0))
    smooth_edf = sum(fit.solution.edf[term.indices].sum() for term in fit.design.smooth_terms)
    least = (smooth_edf * average + (fit.edf - smooth_edf) * min(average, 1.0)) / count
    return np.minimum(np.maximum(values * (1 + 4 * (smooth_edf / count) ** 0.5), least), average)


def _score_products(stretch: Stretch, fit: Fit) -> Floats:
    """The sum of each own place's score times the scores in its neighbourhood."""
    places = stretch.places
    scores = np.concatenate(list(stretch.each(np.arange(len(places.sizes)), _scores, fit)))
    return scores[places.own].T @ places.totals_near(scores)


def _scores(shard: NeighbourShard, fit: Fit) -> Floats:
    """The whitened leave-out scores, summed over the rows that each neighbourhood predicts."""
    solution, transform, inverse = fit.solution, fit.design.transform, fit.solution.observed_inverse
    assert inverse is not None
    own = shard.neighbourhoods
    eta, _ = without_neighbours(shard, fit.family, transform, solution.coefficients, solution.shape, inverse, own)
    with np.errstate(all="ignore"):
        slopes = RowLoss(shard, fit.family, eta, solution.shape, 1).slopes()
    scores = np.einsum("ik,ikj->ij", slopes, Whitened(shard, transform, inverse).core)
    padded = np.vstack([scores if own.members is None else scores[own.members], scores[:1]])
    return np.add.reduceat(padded, own.predicted.ravel())[::2]
