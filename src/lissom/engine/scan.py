"""The search for other minima. GCV often has several, and REML sometimes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criterion import Trial
from lissom.engine.expansion import Expansion
from lissom.engine.likelihood import Quadratic
from lissom.engine.newton import Minimum
from lissom.engine.objective import Objective
from lissom.engine.path import PenaltyPath
from lissom.linalg import NotPositiveDefinite

_SPACING = 0.4
_WIDEST_PENALTY = 400  # a wider one is a random effect, whose variance the data fix well
_NEAR = 1.0  # a valley within this of the best may win once the other parameters adapt to it
_MOST_RESTARTS = 12


def best_minimum(objective: Objective, found: Minimum[Trial], middle: Floats) -> Minimum[Trial]:
    """Scans each smoothing parameter in turn over its whole range, and starts again from every promising valley."""
    restarts, iterations = 0, found.iterations
    starts = _other_valleys(objective, found, middle)
    while restarts < _MOST_RESTARTS and (start := next(starts, None)) is not None:
        restarts += 1
        if other := objective.minimise(start):
            iterations += other.iterations
            if other.score.value < found.score.value - 1e-5 and other.slope <= max(found.slope, 1e-4):
                found, starts = other, _other_valleys(objective, other, middle)
    return replace(found, iterations=iterations)


def _other_valleys(objective: Objective, found: Minimum[Trial], middle: Floats) -> Iterator[Floats]:
    trial, penalties, likelihood = found.detail, objective.penalties, objective.likelihood
    rho, fitted = found.at[: len(penalties)], trial.mode.expansion
    if not isinstance(likelihood, Quadratic):
        edf = len(trial.mode.penalty) - trial.mode.inverse.diagonal() @ trial.mode.penalty
        scale = objective.criterion.report(trial, found.score.value, edf)[1]
        working = Expansion(fitted.at, fitted.loss, fitted.gradient, fitted.hessian)
        likelihood = Quadratic(working, likelihood.n_rows, scale)
    for j, diagonal in enumerate(penalties.diagonals):
        if np.count_nonzero(diagonal) > _WIDEST_PENALTY:
            continue
        grid = np.arange(objective.lower[j] + 12, objective.upper[j] - 12, _SPACING)
        here = int(np.abs(grid - rho[j]).argmin())
        grid[here] = min(max(rho[j], grid[0] - 5), grid[-1] + 5)
        try:
            # The path is accurate only when it is diagonalised at a moderate penalty.
            base, origin = trial.mode, rho[j]
            if abs(origin - middle[j]) > 6:
                origin = middle[j]
                base = likelihood.expansion.mode(penalties.total(np.where(np.arange(len(rho)) == j, origin, rho)))
            path = PenaltyPath(base, penalties, np.exp(origin) * diagonal, np.exp(grid - origin))
            values = objective.criterion.pilot.along(path, likelihood)
        except NotPositiveDefinite:
            continue
        for valley in _valleys(np.where(np.isnan(values), np.inf, values), here):
            yield np.where(np.arange(len(found.at)) == j, grid[valley], found.at)


def _valleys(values: Floats, here: int) -> list[int]:
    """The lowest point beyond a ridge, on each side of `here`, if it is low enough to be worth a try."""
    valleys = []
    for direction in (-1, 1):
        side = values[here::direction]
        hidden = side < np.maximum.accumulate(side) - 1e-3
        if hidden.any() and side[lowest := int(np.where(hidden, side, np.inf).argmin())] < side[0] + _NEAR:
            valleys.append(here + direction * lowest)
    return valleys
