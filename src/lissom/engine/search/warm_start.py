"""Working-model steps, which bring a non-Gaussian fit close to its optimum at one pass each.

Each step chooses rho for the current quadratic expansion, which costs no passes, and then moves the coefficients.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial, add_normaliser
from lissom.engine.likelihood.expansion import Expansion, Mode
from lissom.engine.likelihood.modes import ModeFinder, NoMode, share_to_keep
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.penalty import Penalty
from lissom.engine.problem import Problem
from lissom.engine.score import Score
from lissom.engine.search.newton import newton_step
from lissom.engine.search.objective import Objective

_MOST_STEPS = 15
_MOST_HALVINGS = 20
_LONGEST_TURN = 1.5  # of the shape parameters and the log scale, in one step
_CLOSE = 3e-3  # the root mean square move of the predictors, in standard deviations, at which exact steps take over


class WarmStart(NamedTuple):
    expansion: Expansion
    rho: Floats
    dispersion: Floats  # the shape parameters, and then the log scale


class _Point(NamedTuple):
    """An expansion, with a normaliser only where the criterion estimates a dispersion."""

    expansion: Expansion
    dispersion: Floats

    def objective(self, penalty: Penalty) -> float:
        loss, normaliser = self.expansion.penalised_loss(penalty), self.expansion.normaliser
        return loss * np.exp(-self.dispersion[-1]) + normaliser.value if normaliser else loss


def warm_start(
    problem: Problem, modes: ModeFinder, criterion: Criterion, coefficients: Floats, rho: Floats
) -> WarmStart:
    likelihood, penalties = modes.likelihood, problem.penalties
    dispersion, edf, last = np.append(problem.shape, 0.0), float(penalties.n_free), None
    estimates = criterion.needs_normaliser and (len(problem.shape) > 0 or likelihood.scale is None)
    lower, _, upper = problem.search_range
    exact = Objective(modes, problem.opening, criterion, penalties, lower, upper)

    def step_towards(coefficients: Floats, dispersion: Floats, last: _Point | None, penalty: Penalty) -> _Point | None:
        """The first point on the way back to `last` that is no worse than it, or else the first that is valid."""
        ceiling = last.objective(penalty) if last else np.inf
        back = (last.expansion.at, last.dispersion) if last else (problem.neutral, dispersion)
        for _ in range(_MOST_HALVINGS):
            shape, log_scale = dispersion[:-1], dispersion[-1] if estimates else None
            point = _Point(modes.expand(coefficients, shape, log_scale, observed=False), dispersion)
            if (value := point.objective(penalty)) < np.inf and value <= ceiling + 1e-6 * abs(ceiling):
                return point
            share = share_to_keep(ceiling, value)
            coefficients, dispersion = (
                back[0] + share * (coefficients - back[0]),
                back[1] + share * (dispersion - back[1]),
            )
        return None

    for step in range(_MOST_STEPS):
        if (point := step_towards(coefficients, dispersion, last, penalties.at(rho))) is None:
            if last is None:
                raise NoMode
            return WarmStart(last.expansion, rho, last.dispersion)
        before, last = last, point
        dispersion = _next_dispersion(likelihood, point, edf, is_first=not step)
        scale = float(np.exp(dispersion[-1]))
        objective = exact.working_model(point.expansion, scale)
        if (found := objective.minimise(rho, tolerance=1e-2, most_steps=3)) is None:
            break
        if not _is_credible(found.detail):  # it would lighten the penalties to chase rows that are far from their fit
            found = objective.minimise(rho, most_steps=0) or found
        rho, coefficients, edf = found.at, found.detail.mode.coefficients, found.detail.mode.edf.sum()
        if estimates and likelihood.scale and point.expansion.is_observed:
            coefficients, dispersion = _joint_step(likelihood, point, found.detail.mode) or (coefficients, dispersion)
        is_steady = not estimates or np.abs(dispersion - point.dispersion).max() < 0.05
        if is_steady and _is_close(found.detail):
            rho = objective.descend(rho, (found.score, found.detail), most_steps=20).at
            break
        if before and point.expansion.is_observed and not len(problem.shape):
            coefficients = coefficients + _third_order_step(found.detail.mode, before.expansion)
    assert last is not None
    return WarmStart(last.expansion, rho, dispersion)


def _next_dispersion(likelihood: Likelihood, point: _Point, edf: float, *, is_first: bool) -> Floats:
    """A Newton step on the likelihood with the coefficients held. A scale alone, or at first, follows the loss."""
    expansion, dispersion = point
    if likelihood.scale is None and (is_first or not expansion.normaliser):
        return np.append(dispersion[:-1], np.log(max(2 * expansion.loss, 1e-300) / max(likelihood.n_rows - edf, 1)))
    if not expansion.normaliser:
        return dispersion
    loss = (expansion.in_shape or Score(0.0, np.empty(0), np.empty((0, 0))))._replace(value=expansion.loss)
    _, gradient, hessian = add_normaliser(loss, expansion.normaliser, None if likelihood.scale else dispersion[-1])
    moved = dispersion.copy()
    moved[: len(gradient)] += newton_step(gradient, hessian, list(range(len(gradient))), longest=_LONGEST_TURN)
    moved[:-1] = moved[:-1].clip(*np.reshape(likelihood.shape_bounds, (-1, 2)).T)
    return moved


def _joint_step(likelihood: Likelihood, point: _Point, mode: Mode) -> tuple[Floats, Floats] | None:
    """Newton's step in the coefficients and shape parameters together, if it is sound.

    Steps in turn would zigzag where the two can stand in for each other, as an intercept and cut points do.
    """
    at = point.expansion
    assert at.in_shape is not None
    assert at.mixed is not None
    assert at.normaliser is not None
    drift = mode.response_to(at.mixed)
    hessian = at.in_shape.hessian + at.normaliser.hessian - at.mixed.T @ drift
    if not np.linalg.eigvalsh(hessian).min() > 0:
        return None
    step = -np.linalg.solve(hessian, at.in_shape.gradient + at.normaliser.gradient + mode.step @ at.mixed)
    shape, (low, high) = at.shape + step, np.transpose(likelihood.shape_bounds)
    is_sound = np.abs(step).max() < _LONGEST_TURN and (low < shape).all() and (shape < high).all()
    return (mode.coefficients - drift @ step, np.append(shape, point.dispersion[-1])) if is_sound else None


def _third_order_step(mode: Mode, before: Expansion) -> Floats:
    """What Chebyshev's method adds to Newton's step, or zero where that is no small correction.

    Successive steps point much the same way. So the change in the Hessian over the last one gives, without a pass,
    most of the third derivative along the next (Schnabel and Frank 1984).
    """
    hessian, step, stride = mode.expansion.hessian, mode.step, mode.expansion.at - before.at
    share = step.dot(along := hessian @ stride) / stride.dot(along)
    direction = share * (step - share / 2 * stride)
    correction = mode.response_to(before.hessian @ direction - hessian @ direction)
    is_small = abs(correction.dot(hessian @ correction)) < mode.move / 4
    return correction if is_small and not mode.penalty.inequalities else np.zeros_like(step)


def _is_credible(trial: Trial) -> bool:
    """A working model that promises to gain more than the whole loss says nothing of how much to smooth."""
    mode, likelihood = trial.mode, trial.likelihood
    return mode.decrement / 2 < max(
        abs(mode.expansion.penalised_loss(mode.penalty)), likelihood.n_rows * (likelihood.scale or 1.0)
    )


def _is_close(trial: Trial) -> bool:
    return trial.mode.move < _CLOSE**2 * trial.likelihood.n_rows * (trial.likelihood.scale or 1.0)
