"""The search for other minima. GCV often has several, and REML sometimes. It explores a quadratic, at no passes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criterion import Trial
from lissom.engine.expansion import Expansion
from lissom.engine.likelihood import Exact, Quadratic
from lissom.engine.newton import Minimum
from lissom.engine.objective import Objective
from lissom.engine.path import PenaltyPath
from lissom.linalg import NotPositiveDefinite

_SPACING = 0.4
_WIDEST_PENALTY = 400  # a wider one is a random effect, whose variance the data fix well
_DECISIVE = 0.8  # the curvature of a marginal likelihood above which a term's minimum is its only one that matters
_WITHIN_REACH = 4.0  # a start this far above the best may still win, once the other parameters adapt to it
_HOPELESS = 30.0  # an exact start this far above the best is given up
_SAME_EDF = 0.25  # minima whose degrees of freedom differ by less are one
_MODEL_ERROR = 1.0  # how far a working model may misjudge a valley
_ROWS_PER_COEFFICIENT = 50  # with fewer, a working model may not see a rougher valley at all
_MOST_RESTARTS = 10
_MOST_PENALTIES_TO_SHUFFLE = 8


def best_minimum(objective: Objective, found: Minimum[Trial], middle: Floats) -> Minimum[Trial]:
    """Starts again from every other valley that might be lower."""
    if _memorises(found):
        return found
    iterations, visited = found.iterations, [_signature(found)]
    valleys = _other_valleys(objective, found, middle, visited)
    for _ in range(_MOST_RESTARTS):
        if (rho := next(valleys, None)) is None:
            break
        start = np.append(rho, found.at[len(rho) :])
        rough = objective.minimise(start, tolerance=0.03, most_steps=25, ceiling=found.score.value + _HOPELESS)
        if rough is None or rough.score.value > found.score.value + 0.05 or _memorises(rough):
            continue
        if np.abs(_signature(rough) - _signature(found)).sum() < _SAME_EDF and rough.score.value > found.score.value:
            continue
        if other := objective.minimise(rough.at, most_steps=40):
            iterations += rough.iterations + other.iterations
            if _is_better(other, found, objective):
                visited.append(_signature(other))
                found, valleys = other, _other_valleys(objective, other, middle, visited)
    return replace(found, iterations=iterations)


def _is_better(other: Minimum[Trial], found: Minimum[Trial], objective: Objective) -> bool:
    gain = found.score.value - other.score.value
    # On a quadratic only rounding can stall a descent, and a far lower value is then still the better fit.
    is_sound = other.converged or not found.converged or (objective.is_quadratic and gain > _WITHIN_REACH)
    return bool(gain > 1e-5 and is_sound and not _memorises(other))


def _other_valleys(
    objective: Objective, found: Minimum[Trial], middle: Floats, visited: list[Floats]
) -> Iterator[Floats]:
    """The rho of each minimum of the working model that is new, and low enough to be worth exact steps."""
    rho, trial, working = found.at[: len(middle)], found.detail, objective
    level = found.score.value
    if not objective.is_quadratic:
        scarce = objective.likelihood.n_rows < _ROWS_PER_COEFFICIENT * len(trial.mode.penalty)
        if scarce and len(visited) == 1 and (objective.criterion.pilot.rugged or (rho > middle + 2).any()):
            yield middle - 3
        working = _working_model(objective, found)
        if (near := working.minimise(rho, tolerance=1e-2, most_steps=10)) is None:
            return
        rho, trial, level = near.at, near.detail, near.score.value + _MODEL_ERROR
        visited.append(_signature(near))
    for start in _starts(working, trial, rho, found.score.hessian.diagonal(), middle):
        other = working.minimise(start, tolerance=1e-2, most_steps=25)
        if other and other.score.value < level and not _memorises(other):
            signature = _signature(other)
            if all(np.abs(signature - known).sum() > _SAME_EDF for known in visited):
                visited.append(signature)
                yield other.at


def _working_model(objective: Objective, found: Minimum[Trial]) -> Objective:
    likelihood, mode, count = objective.likelihood, found.detail.mode, len(objective.penalties)
    if not isinstance(likelihood, Quadratic):
        fitted, scale = mode.expansion, objective.criterion.report(found.detail, found.score.value, mode.edf.sum())[1]
        expansion = Expansion(fitted.at, fitted.loss, fitted.gradient, fitted.information or fitted.hessian)
        likelihood = Quadratic(expansion, likelihood.n_rows, scale)
    bounds = objective.lower[:count], objective.upper[:count]
    return Objective(likelihood, objective.criterion.pilot, objective.penalties, *bounds)


def _starts(working: Objective, trial: Trial, rho: Floats, bends: Floats, middle: Floats) -> Iterator[Floats]:
    """Scans each smoothing parameter in turn over its whole range."""
    likelihood, penalties, pilot = working.likelihood, working.penalties, working.criterion.pilot
    assert isinstance(likelihood, Quadratic)
    for j, diagonal in enumerate(penalties.diagonals):
        if np.count_nonzero(diagonal) > _WIDEST_PENALTY or not (pilot.rugged or bends[j] < _DECISIVE):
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
    if len(rho) > _MOST_PENALTIES_TO_SHUFFLE:
        return
    if np.count_nonzero(flat := rho > middle + 8) > 1:
        yield np.where(flat, middle - 2, rho)  # terms may be of use only together
    for j, k in np.argwhere(penalties.diagonals @ penalties.diagonals.T).tolist():
        if j < k:  # one margin of a tensor product may stand in for another
            offsets = np.minimum(rho - middle, 6)
            offsets[[j, k]] = offsets[[k, j]]
            yield middle + offsets


def _valleys(values: Floats, here: int) -> Iterator[int]:
    """On each side of `here`, the lowest point beyond a ridge, if it is within reach."""
    for direction in (-1, 1):
        side = values[here::direction] - values[here]
        hidden = side < np.maximum.accumulate(side) - 1e-3
        if hidden.any() and side[lowest := int(np.where(hidden, side, np.inf).argmin())] < _WITHIN_REACH:
            yield here + direction * lowest


def _signature(found: Minimum[Trial]) -> Floats:
    """What tells two minima apart, since rho itself is arbitrary on a flat end."""
    return found.detail.mode.edf


def _memorises(found: Minimum[Trial]) -> bool:
    """A fit that interpolates the rows, or separates them. Criteria often dip there, and mean nothing."""
    likelihood, mode = found.detail.likelihood, found.detail.mode
    separates = isinstance(likelihood, Exact) and likelihood.problem.family.discrete and mode.loss < mode.edf.sum() / 2
    return bool(separates or mode.edf.sum() > 0.9 * likelihood.n_rows)
