"""Starting points in valleys that no working model shows, found by walking along the exact criterion.

Such valleys arise where a few rows, such as one far from the rest, can be fitted on their own. Their weights then
change greatly with the smoothing.
"""

from collections.abc import Iterator

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.likelihood.exact import Exact
from lissom.engine.likelihood.expansion import Score
from lissom.engine.likelihood.row_sums import count_far_from_quadratic
from lissom.engine.search.newton import Minimum, newton_step
from lissom.engine.search.objective import Objective
from lissom.engine.search.scan import WIDEST_PENALTY, WITHIN_REACH
from lissom.linalg import NotPositiveDefinite, invert

# A walk takes tens of passes for each parameter, and what a few rows can gain matters only among few rows.
FEW_ROWS = 5000
_MOST_PARAMETERS = 12
_ROWS_PER_COEFFICIENT = 50  # with more, leverages are too small to part a criterion from its pilot
_LARGEST_ERROR = 0.04  # of a quadratic in any one row, in units of log likelihood
_ROUGH = 7.0  # this far under the middle of its range, a penalty leaves a term nearly free
_STRIDE = 3.0
_LEVEL = 2e-3  # a rise or slope under this is none


def needs_walk(objective: Objective, found: Minimum[Trial], middle: Floats) -> bool:
    """Whether a working model could misjudge the roughest fits that are in question. It takes one pass at most."""
    likelihood, mode = objective.likelihood, found.detail.mode
    if likelihood.n_rows > FEW_ROWS or not 0 < len(middle) <= _MOST_PARAMETERS:
        return False
    if not isinstance(likelihood, Exact):
        return likelihood.n_rows < _ROWS_PER_COEFFICIENT * len(mode.penalty)
    problem, fitted = likelihood.problem, mode.expansion
    penalty = objective.penalties.total(np.minimum(middle - _ROUGH, found.at[: len(middle)]))
    try:
        inverse = invert((fitted.information or fitted.hessian).plus_diagonal(penalty))[0]
    except NotPositiveDefinite:
        return True
    fit = problem.family, problem.transform.expand(mode.coefficients), fitted.shape
    spread = problem.transform.expand_matrix(inverse.pattern()), objective.scale_at(found)
    return problem.shards.sum(count_far_from_quadratic, *fit, *spread, _LARGEST_ERROR) > 0


def walk(objective: Objective, found: Minimum[Trial], middle: Floats) -> Iterator[Floats]:
    """A point in each valley, each way along each smoothing or shape parameter. Then all terms free, and all stiff."""
    count = len(middle)
    narrow = np.count_nonzero(objective.penalties.diagonals, axis=1) <= WIDEST_PENALTY
    for j in [*np.flatnonzero(narrow), *range(count, count + objective.n_shape)]:
        low, high = objective.lower[j], objective.upper[j]
        low, high = (low + 6, high - 17) if j < count else (low, min(high, 6))  # past these the fit hardly changes
        here = np.clip(found.at[j], low - _STRIDE, high + _STRIDE)
        for stops in np.arange(here - _STRIDE, low, -_STRIDE), np.arange(here + _STRIDE, high, _STRIDE):
            yield from _valleys(objective.exploring_from(found), found, j, stops)
    for shift in (-_ROUGH, _ROUGH):
        yield np.append(middle + shift, found.at[count:])


def _valleys(objective: Objective, found: Minimum[Trial], j: int, stops: Floats) -> list[Floats]:
    """Those stops of parameter j at which a fall ends."""
    at, score, floors, is_falling = found.at, found.score, list[Floats](), False
    for stop in stops:
        at = np.clip(at + _adaptation(score, j), objective.lower, objective.upper)
        at[j] = stop
        if not (point := objective(at)) or point[0].value > found.score.value + WITHIN_REACH:
            break
        rise, score = point[0].value - score.value, point[0]
        if is_falling and rise < 0:
            floors.pop()
        elif not (is_falling := rise < -_LEVEL or score.gradient[j] * np.sign(stop - found.at[j]) < -_LEVEL):
            continue
        floors.append(at)
    return floors


def _adaptation(score: Score, j: int) -> Floats:
    """A short Newton step in the other parameters that matter, which keeps the walk near the valley floor."""
    sizes = np.abs(score.gradient) + np.abs(score.hessian.diagonal())
    others = [k for k, size in enumerate(sizes) if k != j and size > 1e-2]
    return newton_step(score.gradient, score.hessian, others, longest=1.0) if others else np.zeros(len(sizes))
