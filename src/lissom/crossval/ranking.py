"""How well the predictions of a fold rank its rows. Each is NaN where the responses are all alike."""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.families.classes import indicators


def auc(y: Floats, w: Floats | None, predictions: Floats) -> float:
    """The chance that a success outranks a failure. For classes, the mean of each one's against the rest."""
    if predictions.ndim == 2:
        pairs = zip(indicators(y, predictions.shape[1]).T, predictions.T, strict=True)
        defined = [area for own, p in pairs if not np.isnan(area := auc(own, w, p))]
        return float(np.mean(defined)) if defined else np.nan
    weights = np.ones(len(y)) if w is None else w
    successes, failures = weights * y, weights * (1 - y)
    return float(successes @ _weight_below(predictions, failures) / (successes.sum() * failures.sum()))


def gini_of_classes(y: Floats, w: Floats | None, predictions: Floats) -> float:
    return 2 * auc(y, w, predictions) - 1


def gini(y: Floats, w: Floats | None, predictions: Floats) -> float:
    """The area between the Lorenz curve in the predictions' order and the diagonal, over that in the best order."""
    weights = np.ones(len(y)) if w is None else w
    excess = weights * (y - np.average(y, weights=weights))
    return (
        float(excess @ _weight_below(predictions, weights) / (excess @ _weight_below(y, weights)))
        if np.ptp(y)
        else np.nan
    )


def concordance(y: Floats, w: Floats | None, predictions: Floats) -> float:
    """Harrell's C: of the pairs whose order is known, the share that the predictions put in it. Ties count half."""
    n, (lower, upper) = len(y), (y, y) if y.ndim == 1 else y.T
    is_exact = lower == upper
    # A sweep through time enters each row where it ends, and compares it with those entered where it starts.
    # Two rows that meet at one time have a known order, unless both are exact.
    stages = np.concatenate([np.where(is_exact, 2, 0), np.where(is_exact, 1, 3)])
    events = np.lexsort((stages, np.concatenate([upper, lower])))
    ranks = np.unique(predictions, return_inverse=True)[1]
    agreeing, known = _count_pairs(events, ranks, np.ones(n) if w is None else np.ascontiguousarray(w))
    return agreeing / known if known else np.nan


def concordance_of_risks(y: Floats, w: Floats | None, predictions: Floats) -> float:
    return concordance(y, w, -predictions)


def _weight_below(values: Floats, weights: Floats) -> Floats:
    """For each row, the weight of the rows with a lower value, and half that of those with the same."""
    places = np.unique(values, return_inverse=True)[1]
    at = np.bincount(places, weights)
    return (at.cumsum() - at / 2)[places]


@kernel
def _count_pairs(events: Integers, ranks: Integers, weights: Floats) -> tuple[float, float]:
    """Event i enters row i in a Fenwick tree over the ranks, and event n + i compares row i with the tree."""
    n = len(ranks)
    tree, at_rank, entered, agreeing, known = np.zeros(n + 1), np.zeros(n), 0.0, 0.0, 0.0
    for event in events:
        rank, weight = ranks[event % n], weights[event % n]
        if event < n:
            entered += weight
            at_rank[rank] += weight
            node = rank + 1
            while node <= n:
                tree[node] += weight
                node += node & -node
        else:
            below, node = at_rank[rank] / 2, rank
            while node > 0:
                below += tree[node]
                node -= node & -node
            agreeing += weight * below
            known += weight * entered
    return agreeing, known
