"""Working-model steps, which bring a non-Gaussian fit close to its optimum at one pass each.

Each step chooses rho for the current quadratic expansion, which costs no passes, and then moves the coefficients.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial, add_normaliser
from lissom.engine.likelihood.exact import Exact, NoMode, Quadratic
from lissom.engine.likelihood.expansion import Expansion, Score
from lissom.engine.search.newton import newton_step
from lissom.engine.search.objective import Objective
from lissom.engine.search.restarts import best_minimum
from lissom.engine.search.walk import FEW_ROWS

_MOST_STEPS = 15
_MOST_HALVINGS = 20
_CLOSE = 3e-3  # the root mean square move of the predictors, in standard deviations, at which exact steps take over


class _Point(NamedTuple):
    """The likelihood at some coefficients and a dispersion: the shape parameters, and then the log scale."""

    expansion: Expansion
    normaliser: Score | None  # wanted only where the criterion estimates a dispersion
    dispersion: Floats

    def objective(self, penalty: Floats) -> float:
        loss = self.expansion.penalised_loss(penalty)
        return loss * np.exp(-self.dispersion[-1]) + self.normaliser.value if self.normaliser else loss


def approach(exact: Exact, criterion: Criterion, coefficients: Floats, rho: Floats) -> tuple[Floats, Floats, float]:
    """Starting values of rho, the shape parameters and the log scale. Leaves its last expansion in `exact`."""
    problem, penalties = exact.problem, exact.problem.penalties
    dispersion, edf, last = np.append(problem.shape, 0.0), float(penalties.n_free), None
    estimates = criterion.needs_normaliser and (len(problem.shape) > 0 or exact.scale is None)
    for step in range(_MOST_STEPS):
        if (point := _step_towards(exact, coefficients, dispersion, last, penalties.total(rho), estimates)) is None:
            if last is None:
                raise NoMode
            return rho, last.dispersion[:-1], last.dispersion[-1]
        exact.last, dispersion = point.expansion, _next_dispersion(exact, point, edf, is_first=not step)
        last, objective = point, _working_model(exact, criterion, float(np.exp(dispersion[-1])))
        if (found := objective.minimise(rho, tolerance=1e-2, most_steps=3)) is None:
            break
        rho, coefficients, edf = found.at, found.detail.mode.coefficients, found.detail.mode.edf.sum()
        is_steady = not estimates or np.abs(dispersion - point.dispersion).max() < 0.05
        if is_steady and _is_close(found.detail):
            found = objective.minimise(rho, most_steps=20) or found
            if exact.n_rows > FEW_ROWS and criterion.pilot.rugged:  # so that no passes go to the wrong valley
                found = best_minimum(objective, [found], penalties.search_range(exact.last.curvatures)[1])
            rho = found.at
            break
    return rho, dispersion[:-1], dispersion[-1]


def _step_towards(
    exact: Exact, coefficients: Floats, dispersion: Floats, last: _Point | None, penalty: Floats, estimates: bool
) -> _Point | None:
    """The first point on the way back to `last` that is no worse than it. With no `last`, the first that is valid."""
    ceiling = last.objective(penalty) if last else np.inf
    back = (last.expansion.at, last.dispersion) if last else (exact.problem.neutral, dispersion)
    for _ in range(_MOST_HALVINGS):
        shape, log_scale = dispersion[:-1], dispersion[-1] if estimates else None
        point = _Point(*exact.expand(coefficients, shape, log_scale, observed=False, expected=True), dispersion)
        if (value := point.objective(penalty)) < np.inf and value <= ceiling + 1e-6 * abs(ceiling):
            return point
        coefficients, dispersion = (coefficients + back[0]) / 2, (dispersion + back[1]) / 2
    return None


def _next_dispersion(exact: Exact, point: _Point, edf: float, is_first: bool) -> Floats:
    """A Newton step on the likelihood with the coefficients held. A scale alone, or at first, follows the loss."""
    expansion, normaliser, dispersion = point
    if exact.scale is None and (is_first or not normaliser):
        return np.append(dispersion[:-1], np.log(max(2 * expansion.loss, 1e-300) / max(exact.n_rows - edf, 1)))
    if not normaliser:
        return dispersion
    loss = (expansion.in_shape or Score(0.0, np.empty(0), np.empty((0, 0))))._replace(value=expansion.loss)
    _, gradient, hessian = add_normaliser(loss, normaliser, None if exact.scale else dispersion[-1])
    moved = dispersion.copy()
    moved[: len(gradient)] += newton_step(gradient, hessian, list(range(len(gradient))), longest=1.5)
    moved[:-1] = moved[:-1].clip(*np.reshape(exact.problem.family.shape_bounds, (-1, 2)).T)
    return moved


def _working_model(exact: Exact, criterion: Criterion, scale: float) -> Objective:
    last, penalties = exact.last, exact.problem.penalties
    likelihood = Quadratic(last.as_working_model(), exact.n_rows, scale)
    lower, _, upper = penalties.search_range(last.curvatures)
    return Objective(likelihood, criterion.pilot, penalties, lower, upper)


def _is_close(trial: Trial) -> bool:
    return trial.mode.decrement < _CLOSE**2 * trial.likelihood.n_rows * (trial.likelihood.scale or 1.0)
