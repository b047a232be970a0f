"""The search for other minima. GCV often has several, and REML sometimes.

One eigendecomposition gives a working model's criterion along the whole range of one smoothing parameter. That shows
the other valleys at no cost in passes, and only one that holds a lower minimum is then tried on the rows.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.search.newton import Minimum
from lissom.engine.search.objective import Objective
from lissom.linalg import NotPositiveDefinite

_MOST_RESTARTS = 10
_MOST_PARAMETERS = 12  # each has a scan of its own, and with more, no one of them matters enough to pay for that
_GAIN = 5e-3  # in units of log likelihood; minima that differ by less are as good as each other
_WITHIN_REACH = 4.0  # a start this far above the best may still win, once the other parameters adapt to it
_DECISIVE = 0.8  # the curvature of a marginal likelihood above which a term's minimum is its only one that matters
_EVEN_RANGE = 57.0  # of rho, unless a long tail puts the penalty on very different scales, each with its own valley
_WIDEST_PENALTY = 400  # a wider one is a random effect, whose variance the data fix well
_SPACING = 0.4
_STRAY_ROWS = 2  # so few may lie far out, where any fit is extreme


def best_minimum(objective: Objective, found: Minimum[Trial], middle: Floats) -> Minimum[Trial]:
    """Starts again from other valleys, for as long as one of them is lower."""
    for _ in range(_MOST_RESTARTS if len(middle) <= _MOST_PARAMETERS else 0):
        starts = _starts(objective, found, middle)
        descents = (objective.starting_from(found).minimise(start, most_steps=40) for start in starts)
        better = next((other for other in descents if other and _is_better(objective, other, found)), None)
        if better is None:
            break
        found = replace(better, iterations=found.iterations + better.iterations)
    return found


def _starts(objective: Objective, found: Minimum[Trial], middle: Floats) -> Iterator[Floats]:
    """The working model's minima that are lower than the one at `found`."""
    rho, rest, working, here = found.at[: len(middle)], found.at[len(middle) :], objective, found
    if not objective.is_quadratic:
        scale = None if objective.likelihood.constant_curvature else objective.scale_at(found)
        working = objective.working_model(found.detail.mode.expansion, scale)
        if (near := working.minimise(rho, tolerance=1e-2, most_steps=10)) is None:
            return
        here = near
    for start in _valleys(working, here, middle):
        other = working.minimise(start, tolerance=1e-2, most_steps=25)
        if other and other.score.value < here.score.value - _GAIN:
            yield np.append(other.at, rest)


def _valleys(working: Objective, here: Minimum[Trial], middle: Floats) -> Iterator[Floats]:
    """Along each smoothing parameter, each way, the lowest point beyond a ridge."""
    penalties, pilot, rho = working.penalties, working.criterion.pilot, here.at
    for j, diagonal in enumerate(penalties.diagonals):
        is_even = working.upper[j] - working.lower[j] < _EVEN_RANGE
        is_decided = not pilot.rugged and is_even and here.score.hessian[j, j] >= _DECISIVE
        if is_decided or not 0 < np.count_nonzero(diagonal) <= _WIDEST_PENALTY:
            continue
        grid, is_j = np.arange(working.lower[j] + 12, working.upper[j] - 12, _SPACING), np.arange(len(rho)) == j
        place = int(np.abs(grid - rho[j]).argmin())
        grid[place] = min(max(rho[j], grid[0] - 5), grid[-1] + 5)
        try:
            base, origin = here.detail.mode, rho[j]
            if abs(origin - middle[j]) > 6:  # the path is accurate only from a moderate penalty
                base, origin = base.expansion.mode(penalties.at(np.where(is_j, middle, rho))), middle[j]
            path = PenaltyPath(base, penalties, np.exp(origin) * diagonal, np.exp(grid - origin))
            values = np.fmin(pilot.along(path, working.likelihood), np.inf)
        except NotPositiveDefinite:
            continue
        for direction in (-1, 1):
            side = values[place::direction] - values[place]
            hidden = np.where(side < np.maximum.accumulate(side) - 1e-3, side, np.inf)
            if hidden.min() < _WITHIN_REACH:
                yield np.where(is_j, grid[place + direction * hidden.argmin()], rho)


def _is_better(objective: Objective, other: Minimum[Trial], found: Minimum[Trial]) -> bool:
    """Criteria often dip where a fit interpolates the rows or takes responses for certain, and mean nothing there."""
    likelihood, mode = objective.likelihood, other.detail.mode
    gain = found.score.value - other.score.value
    # On a quadratic only rounding can stall a descent, and a far lower value is then still the better fit.
    is_sound = other.converged or not found.converged or (objective.is_quadratic and gain > _WITHIN_REACH)
    if gain < 1e-5 or not is_sound:
        return False
    if mode.edf.sum() > 0.9 * likelihood.n_rows or objective.modes.separates(mode):
        return False
    certain = likelihood.rows_at_boundary(mode.coefficients, mode.expansion.shape) - _STRAY_ROWS
    best = found.detail.mode
    return certain <= 0 or certain <= likelihood.rows_at_boundary(best.coefficients, best.expansion.shape)
