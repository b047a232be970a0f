"""Newton's method within bounds, for criteria on the log scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.engine.expansion import Score
from lissom.linalg import symmetric_eigen

Detail = TypeVar("Detail")
Objective = Callable[[Floats], tuple[Score, Detail] | None]  # None where it is undefined

TOLERANCE = 1e-6
_LONGEST_STEP = 3.0
_MOST_HALVINGS = 12


@dataclass(frozen=True)
class Minimum(Generic[Detail]):
    at: Floats
    score: Score
    detail: Detail
    iterations: int
    slope: float  # the largest gradient that is not held by a bound


def minimise(
    objective: Objective[Detail],
    start: Floats,
    lower: Floats,
    upper: Floats,
    *,
    exact_hessian: bool,
    tolerance: float = TOLERANCE,
    most_steps: int = 200,
) -> Minimum[Detail] | None:
    """None if the objective is undefined at the start. Secant updates make up what an inexact Hessian lacks."""
    at = start
    if (point := objective(at)) is None:
        return None
    (score, detail), correction, receding = point, np.zeros((len(at), len(at))), np.zeros(len(at), bool)
    for iteration in range(most_steps + 1):
        slopes = _free_slopes(score, at, lower, upper)
        if (slope := slopes.max(initial=0)) <= tolerance or iteration == most_steps:
            break
        step = newton_step(score.gradient, score.hessian + correction, slopes > tolerance / 100)
        step, receding = _leap_along_tails(step, slopes, receding, tolerance)
        for _ in range(_MOST_HALVINGS):
            trial = np.minimum(np.maximum(at + step, lower), upper)
            if (point := objective(trial)) and _improves(point[0], score, trial, slope, lower, upper):
                break
            step, receding = step * min(0.4, _LONGEST_STEP / np.abs(step).max()), receding & False
        else:
            if not correction.any():
                break
            correction[:] = 0
            continue
        if not exact_hessian:
            correction = _secant_update(correction, trial - at, score, point[0])
        at, (score, detail) = trial, point
    return Minimum(at, Score(score.value, score.gradient, score.hessian + correction), detail, iteration, slope)


def newton_step(gradient: Floats, hessian: Floats, moving: Booleans, longest: float = _LONGEST_STEP) -> Floats:
    """Downhill whatever the Hessian: its eigenvalues count by magnitude, and no direction is followed too far."""
    step = np.zeros(len(gradient))
    values, vectors = symmetric_eigen(hessian[moving][:, moving])
    slopes = gradient[moving] @ vectors
    step[moving] = vectors @ (-slopes / np.maximum(np.abs(values), np.abs(slopes) / longest + 1e-300))
    return step


def _free_slopes(score: Score, at: Floats, lower: Floats, upper: Floats) -> Floats:
    """The gradient's sizes: in standard errors where the curvature is over one, and zero against a bound."""
    held = np.where(score.gradient > 0, at <= lower, at >= upper)
    return np.abs(score.gradient) * ~held / np.sqrt(np.maximum(score.hessian.diagonal(), 1))


def _leap_along_tails(step: Floats, slopes: Floats, receding: Booleans, tolerance: float) -> tuple[Floats, Booleans]:
    """Where a term is heading for zero the criterion decays as exp(-rho), and Newton would creep by one at each step."""
    in_tail = (np.abs(np.abs(step) - 1.05) < 0.2) & (slopes < 0.2)
    if (leaping := in_tail & receding).any():
        step[leaping] = np.sign(step[leaping]) * np.maximum(np.log(slopes[leaping] / tolerance) + 3, 1)
    return step, in_tail


def _improves(new: Score, old: Score, at: Floats, slope: float, lower: Floats, upper: Floats) -> bool:
    """Near the minimum the change in value is lost in rounding, and the gradient decides."""
    if new.value < old.value:
        return True
    return new.value < old.value + 1e-8 + 1e-11 * abs(old.value) and _free_slopes(new, at, lower, upper).max() < slope


def _secant_update(correction: Floats, step: Floats, old: Score, new: Score) -> Floats:
    """The symmetric rank-one update. Long steps say little about the curvature at their end, and reset it."""
    weights = np.abs(new.hessian.diagonal()) > 1e-2
    if np.abs(step[weights]).max(initial=0) > 0.7 or np.abs(step).max() > 1.5:
        return np.zeros_like(correction)
    residual = (new.gradient - old.gradient - ((old.hessian + new.hessian) / 2 + correction) @ step) * weights
    along = residual @ step
    if abs(along) <= 0.05 * np.linalg.norm(residual) * np.linalg.norm(step * weights):
        return correction
    return correction + np.outer(residual, residual) / along
