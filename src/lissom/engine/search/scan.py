"""Starting points in other valleys of a quadratic's criterion. Finding them costs no passes."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.exact import Quadratic
from lissom.engine.search.objective import Objective
from lissom.linalg import NotPositiveDefinite

WIDEST_PENALTY = 400  # a wider one is a random effect, whose variance the data fix well
WITHIN_REACH = 4.0  # a start this far above the best may still win, once the other parameters adapt to it

_SPACING = 0.4
_DECISIVE = 0.8  # the curvature of a marginal likelihood above which a term's minimum is its only one that matters
_MOST_PENALTIES_TO_SHUFFLE = 8
_CONFOUNDED = 0.5  # the sum of squared correlations between two sets of columns, for each column of the smaller


def scan(working: Objective, trial: Trial, rho: Floats, bends: Floats, middle: Floats) -> Iterator[Floats]:
    """`trial` is the fit at `rho`, and `bends` the criterion's curvatures there."""
    yield from _one_at_a_time(working, trial, rho, bends, middle)
    if len(rho) <= _MOST_PENALTIES_TO_SHUFFLE:
        yield from _several_at_once(trial, rho, middle)


def _one_at_a_time(working: Objective, trial: Trial, rho: Floats, bends: Floats, middle: Floats) -> Iterator[Floats]:
    """Scans each smoothing parameter in turn over its whole range."""
    likelihood, penalties, pilot = working.likelihood, working.penalties, working.criterion.pilot
    assert isinstance(likelihood, Quadratic)
    for j, diagonal in enumerate(penalties.diagonals):
        if np.count_nonzero(diagonal) > WIDEST_PENALTY or not (pilot.rugged or bends[j] < _DECISIVE):
            continue
        grid, is_j = np.arange(working.lower[j] + 12, working.upper[j] - 12, _SPACING), np.arange(len(rho)) == j
        here = int(np.abs(grid - rho[j]).argmin())
        grid[here] = min(max(rho[j], grid[0] - 5), grid[-1] + 5)
        try:
            base, origin = trial.mode, rho[j]
            if abs(origin - middle[j]) > 6:  # the path is accurate only from a moderate penalty
                base, origin = likelihood.expansion.mode(penalties.total(np.where(is_j, middle, rho))), middle[j]
            path = PenaltyPath(base, penalties, np.exp(origin) * diagonal, np.exp(grid - origin))
            values = np.fmin(pilot.along(path, likelihood), np.inf)
        except NotPositiveDefinite:
            continue
        for position in _valleys(values, here):
            yield np.where(is_j, grid[position], rho)


def _several_at_once(trial: Trial, rho: Floats, middle: Floats) -> Iterator[Floats]:
    if np.count_nonzero(flat := rho > middle + 8) > 1:
        yield from (np.where(flat, middle - shift, rho) for shift in (2, 6))  # terms may be of use only together
    for pair in _confounded_pairs(trial):
        offsets = np.minimum(rho - middle, 6)
        if np.ptp(offsets[pair]) > 1:  # one may stand in for the other, or share its work
            for exchanged in offsets[pair[::-1]], offsets[pair].mean():
                offsets[pair] = exchanged
                yield middle + offsets


def _confounded_pairs(trial: Trial) -> list[list[int]]:
    """Penalties on much the same functions: the margins of a tensor product, or smooths of correlated covariates."""
    gram = trial.mode.expansion.hessian.core
    supports = trial.penalties.diagonals[:, : len(gram)] > 0
    weighted = supports / np.maximum(np.abs(gram.diagonal()), 1e-300)
    overlaps, sizes = weighted.dot(gram * gram).dot(weighted.T).tolist(), supports.sum(axis=1).tolist()
    pairs = combinations(range(len(sizes)), 2)
    return [[j, k] for j, k in pairs if overlaps[j][k] > _CONFOUNDED * min(sizes[j], sizes[k])]


def _valleys(values: Floats, here: int) -> Iterator[int]:
    """On each side of `here`, the lowest point beyond a ridge, if it is within reach."""
    for direction in (-1, 1):
        side = values[here::direction] - values[here]
        hidden = side < np.maximum.accumulate(side) - 1e-3
        if hidden.any() and side[lowest := int(np.where(hidden, side, np.inf).argmin())] < WITHIN_REACH:
            yield here + direction * lowest
