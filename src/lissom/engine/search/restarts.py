"""The search for other minima. GCV often has several, and REML sometimes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.likelihood.exact import Exact, Quadratic
from lissom.engine.search.newton import Minimum
from lissom.engine.search.objective import Objective
from lissom.engine.search.scan import WITHIN_REACH, scan
from lissom.engine.search.walk import FEW_ROWS, needs_walk, walk

_HOPELESS = 30.0  # an exact start this far above the best is given up
_SAME_EDF = 0.25  # minima whose degrees of freedom differ by less are one
_CLEAR_GAIN = 5e-3  # unless one is lower by this
_MODEL_ERROR = 1.0  # how far a working model of few rows may misjudge a valley
_UNDERCUT = 1.0  # a criterion that is lower by this, the price of one degree of freedom, is worth telling of
_MOST_RESTARTS = 20
_STRAY_ROWS = 2  # so few may lie far out, where any fit is extreme


def best_minimum(objective: Objective, descents: list[Minimum[Trial]], middle: Floats) -> Minimum[Trial]:
    """Starts again from every valley that might be lower than where the `descents` ended."""
    found = min(descents, key=lambda descent: (not descent.converged, descent.score.value))
    if _memorises(found):
        return found
    iterations, visited = found.iterations, [_signature(found)]
    lowest = min(descent.score.value for descent in descents if descent is found or not _memorises(descent))
    valleys = _other_valleys(objective, found, middle, visited)
    for _ in range(_MOST_RESTARTS):
        if (start := next(valleys, None)) is None:
            break
        ceiling = found.score.value + _HOPELESS
        rough = objective.exploring_from(found).minimise(start, tolerance=0.03, most_steps=25, ceiling=ceiling)
        if rough is None or not _is_promising(rough, found):
            continue
        if (other := objective.minimise(rough.at, most_steps=40)) and not _overfits(other, found):
            iterations, lowest = iterations + rough.iterations + other.iterations, min(lowest, rough.score.value)
            if _is_better(other, found, objective):
                visited.append(_signature(other))
                found, valleys = other, _other_valleys(objective, other, middle, visited)
    # On a quadratic a descent stalls only by rounding, and under NCV at the poles of its one-step fits.
    is_telling = isinstance(objective.likelihood, Exact) and objective.criterion.pilot is objective.criterion
    return replace(found, iterations=iterations, undercut=is_telling and bool(lowest < found.score.value - _UNDERCUT))


def _is_promising(rough: Minimum[Trial], found: Minimum[Trial]) -> bool:
    is_new = np.abs(_signature(rough) - _signature(found)).sum() >= _SAME_EDF
    return rough.score.value <= found.score.value + 0.05 * is_new and not _overfits(rough, found)


def _is_better(other: Minimum[Trial], found: Minimum[Trial], objective: Objective) -> bool:
    gain = found.score.value - other.score.value
    # On a quadratic only rounding can stall a descent, and a far lower value is then still the better fit.
    is_sound = other.converged or not found.converged or (objective.is_quadratic and gain > WITHIN_REACH)
    return bool(gain > 1e-5 and is_sound)


def _other_valleys(
    objective: Objective, found: Minimum[Trial], middle: Floats, visited: list[Floats]
) -> Iterator[Floats]:
    """Starts that a working model would overlook, and then each of its new minima that is worth exact steps."""
    (rho, rest), trial, working = np.split(found.at, [len(middle)]), found.detail, objective
    level, error = found.score.value, 0.0
    if not objective.is_quadratic:
        if needs_walk(objective, found, middle):
            yield from walk(objective, found, middle)
        working = _working_model(objective, found)
        if (near := working.minimise(rho, tolerance=1e-2, most_steps=10)) is None:
            return
        rho, trial, level = near.at, near.detail, near.score.value
        error = _MODEL_ERROR * min(FEW_ROWS / objective.likelihood.n_rows, 1) ** 0.5
        visited.append(_signature(near))
    for start in scan(working, trial, rho, found.score.hessian.diagonal(), middle):
        other = working.minimise(start, tolerance=1e-2, most_steps=25)
        if other and other.score.value < level + error and not _memorises(other):
            signature = _signature(other)
            is_new = all(np.abs(signature - known).sum() > _SAME_EDF for known in visited)
            if is_new or other.score.value < level - _CLEAR_GAIN:
                visited.append(signature)
                yield np.append(other.at, rest)


def _working_model(objective: Objective, found: Minimum[Trial]) -> Objective:
    likelihood, fitted, count = objective.likelihood, found.detail.mode.expansion, len(objective.penalties)
    if not isinstance(likelihood, Quadratic):
        likelihood = Quadratic(fitted.as_working_model(), likelihood.n_rows, objective.scale_at(found))
    bounds = objective.lower[:count], objective.upper[:count]
    return Objective(likelihood, objective.criterion.pilot, objective.penalties, *bounds)


def _signature(found: Minimum[Trial]) -> Floats:
    """What tells two minima apart, since rho itself is arbitrary on a flat end."""
    return found.detail.mode.edf


def _memorises(found: Minimum[Trial]) -> bool:
    """A fit that interpolates the rows, or separates them. Criteria often dip there, and mean nothing."""
    likelihood, mode = found.detail.likelihood, found.detail.mode
    return mode.edf.sum() > 0.9 * likelihood.n_rows or (isinstance(likelihood, Exact) and likelihood.separates(mode))


def _overfits(other: Minimum[Trial], found: Minimum[Trial]) -> bool:
    """Whether it memorises, or takes more responses for certain: those lose their weight, and cost no edf."""
    if isinstance(likelihood := found.detail.likelihood, Exact):
        count = likelihood.problem.rows_at_boundary
        certain = count(other.detail.mode.coefficients)
        if certain > _STRAY_ROWS and certain > count(found.detail.mode.coefficients) + _STRAY_ROWS:
            return True
    return _memorises(other)
