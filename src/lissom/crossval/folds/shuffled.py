"""Random and stratified folds, of rows or of groups."""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.crossval.folds.plan import cell_type
from lissom.design import Observations


def shuffled(count: int, n_folds: int, rng: np.random.Generator) -> Integers:
    """Item i of a random permutation goes to fold `i * n_folds // count`."""
    folds, ordered = np.empty(count, cell_type(n_folds)), np.arange(n_folds, dtype=cell_type(n_folds))
    folds[rng.permutation(count)] = ordered if n_folds == count else ordered.repeat(np.diff(even_cuts(count, n_folds)))
    return folds


def strata_of(rows: Observations) -> Floats:
    """What stratified folds share out: the response, or for a censored one whether it was seen."""
    y = np.asarray(rows.response)
    return y if y.ndim == 1 else 1.0 * (y[:, 0] == y[:, 1])


def stratified(responses: Floats, n_folds: int, rng: np.random.Generator) -> Integers:
    """Each class, or each run of `n_folds` neighbouring values, is shuffled and dealt to the folds in turn."""
    count = len(responses)
    order = rng.permutation(count)
    order = order[responses[order].argsort(kind="stable")]
    if np.count_nonzero(np.diff(responses[order])) >= max(count // n_folds, 2):
        order = order[(np.arange(count) // n_folds + rng.random(count)).argsort()]
    folds = np.empty(count, cell_type(n_folds))
    folds[order] = np.arange(count) % n_folds
    return folds


def even_cuts(count: int, n_blocks: int) -> Integers:
    """The edges of `n_blocks` blocks of `count` items, whose sizes differ by at most one."""
    return -(-np.arange(n_blocks + 1) * count // n_blocks)
