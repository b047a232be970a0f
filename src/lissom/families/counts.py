"""Arithmetic that the families of counts share."""

from collections.abc import Callable

import numpy as np

from lissom.arrays import Floats
from lissom.families.functions import HALF_LOG_TWO_PI, stirling_error
from lissom.families.jets import Jet, Real, value_of


def over_counts(function: Callable[[Floats], Real], y: Floats) -> Real:
    """`function(y)`, evaluated once for each count if y holds small whole numbers."""
    if not (y.size and y.min() >= 0 and (largest := y.max()) < y.size / 2):
        return function(y)
    counts = y.astype(np.intp)
    if (counts != y).any():
        return function(y)
    table = function(np.arange(largest + 1.0))
    if isinstance(table, Jet):
        return table.map(lambda term: term[counts] if np.ndim(term) else term)
    return np.take(table, counts)


def poisson_normaliser(counts: Floats) -> Floats:
    """-log P(K = k) for a Poisson variable K of mean k, which is lgamma(k + 1) - k log k + k."""

    def direct(k: Floats) -> Floats:
        positive = np.where(k > 0, k, 1.0)
        return np.where(k > 0, stirling_error(positive) + 0.5 * np.log(positive) + HALF_LOG_TWO_PI, 0.0)

    return value_of(over_counts(direct, counts))


def below_count(limit: Floats, probability: Callable[[Floats], Floats]) -> Floats:
    """P(K < limit), from a formula that holds where the limit is positive."""
    return np.where(limit <= 0, 0.0, probability(np.where(limit <= 0, 1.0, limit)))


def count_quantile(q: Floats | float, mean: Floats, variance: Floats, cdf: Callable[[Floats], Floats]) -> Floats:
    """The smallest count k with cdf(k) >= q, by bisection between the bounds of Cantelli's inequality."""
    odds = np.maximum(q, 1e-300) / np.maximum(1.0 - q, 1e-17)
    spread = np.sqrt(variance)
    too_low = np.maximum(np.ceil(mean - spread / np.sqrt(odds)), 1.0) - 2.0
    enough = np.ceil(mean + spread * np.sqrt(odds))
    while True:
        middle = np.floor(0.5 * (too_low + enough))
        undecided = (too_low < middle) & (middle < enough)
        if not undecided.any():
            return enough
        reached = cdf(np.maximum(middle, 0.0)) >= q
        too_low, enough = np.where(undecided & ~reached, middle, too_low), np.where(undecided & reached, middle, enough)
