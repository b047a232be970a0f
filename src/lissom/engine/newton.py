"""Newton's method within bounds, for criteria on the log scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.engine.expansion import Score
from lissom.linalg import symmetric_eigen

Detail = TypeVar("Detail")
Function = Callable[[Floats], tuple[Score, Detail] | None]  # None where it is undefined

TOLERANCE = 1e-6
_LONGEST_STEP = 3.0
_MOST_HALVINGS = 10
_PATIENCE = 12  # steps, after which an approximate Hessian has had its chance


@dataclass(frozen=True)
class Minimum(Generic[Detail]):
    at: Floats
    score: Score
    detail: Detail
    iterations: int
    slope: float  # the largest gradient that is not held by a bound


@dataclass(frozen=True)
class Newton:
    """An approximate Hessian is used while it predicts the gradient well, and then differences of the gradient."""

    lower: Floats
    upper: Floats
    exact_hessian: bool
    tolerance: float = TOLERANCE
    most_steps: int = 100

    def minimise(self, function: Function[Detail], at: Floats, point: tuple[Score, Detail]) -> Minimum[Detail]:
        """`point` is the function's result at `at`."""
        (score, detail), receding, trusted = point, np.zeros(len(at), bool), True
        slopes = self._slopes(score, at)
        for iteration in range(self.most_steps + 1):
            if slopes.max(initial=0) <= self.tolerance or iteration == self.most_steps:
                break
            moving = slopes > self.tolerance / 100
            hessian = score.hessian if trusted else _measured_hessian(function, at, score, slopes > self.tolerance / 10)
            step, receding = self._leap(newton_step(score.gradient, hessian, moving), slopes, receding)
            found = self._search_line(function, at, step, score, slopes.max())
            if found is None and (self.exact_hessian or not trusted):
                break
            if trusted and not self.exact_hessian:
                trusted = found is not None and iteration < _PATIENCE and _foresaw(score, found[1], found[0] - at)
            if found is not None:
                at, score, detail = found
                slopes = self._slopes(score, at)
        return Minimum(at, score, detail, iteration, slopes.max(initial=0))

    def _slopes(self, score: Score, at: Floats) -> Floats:
        """The gradient's sizes: in standard errors where the curvature is over one, and zero against a bound."""
        free = np.where(score.gradient > 0, at > self.lower, at < self.upper)
        return np.abs(score.gradient) * free / np.sqrt(np.maximum(score.hessian.diagonal(), 1))

    def _leap(self, step: Floats, slopes: Floats, receding: Booleans) -> tuple[Floats, Booleans]:
        """As a term heads for zero the criterion decays like exp(-rho), and Newton would creep by one each step."""
        in_tail = (np.abs(np.abs(step) - 1.05) < 0.2) & (slopes < 0.2)
        if (leaping := in_tail & receding).any():
            step[leaping] = np.sign(step[leaping]) * np.maximum(np.log(slopes[leaping] / self.tolerance) + 3, 1)
        return step, in_tail

    def _search_line(
        self, function: Function[Detail], at: Floats, step: Floats, old: Score, slope: float
    ) -> tuple[Floats, Score, Detail] | None:
        noise = 1e-8 + 1e-11 * abs(old.value)  # near the minimum the values differ by less, and the gradient decides
        for _ in range(_MOST_HALVINGS):
            trial = np.minimum(np.maximum(at + step, self.lower), self.upper)
            if point := function(trial):
                rise = point[0].value - old.value
                if rise < 0 or (rise < noise and self._slopes(point[0], trial).max() < slope):
                    return trial, *point
            step = step * min(0.4, _LONGEST_STEP / np.abs(step).max())
        return None


def newton_step(gradient: Floats, hessian: Floats, moving: Booleans, longest: float = _LONGEST_STEP) -> Floats:
    """Downhill whatever the Hessian: its eigenvalues count by magnitude, and no direction is followed too far."""
    step = np.zeros(len(gradient))
    values, vectors = symmetric_eigen(hessian if moving.all() else hessian[moving][:, moving])
    slopes = gradient[moving] @ vectors
    step[moving] = vectors @ (-slopes / np.maximum(np.abs(values), np.abs(slopes) / longest + 1e-300))
    return step


def _foresaw(old: Score, new: Score, step: Floats) -> bool:
    """Whether the Hessians at the two ends account for the change in gradient. A long step is no test of that."""
    units = np.sqrt(np.maximum(old.hessian.diagonal(), 1))
    slopes = np.abs(old.gradient) / units
    surprises = np.abs(new.gradient - old.gradient - (old.hessian + new.hessian) @ step / 2) / units
    return bool(np.abs(step[slopes > 0.1 * slopes.max()]).max() > 1.5 or surprises.max() < 0.25 * slopes.max())


def _measured_hessian(function: Function[Detail], at: Floats, score: Score, wanted: Booleans) -> Floats:
    hessian, indices = score.hessian.copy(), np.flatnonzero(wanted)
    for j in indices:
        shift = 1e-3 / max(score.hessian[j, j], 1) ** 0.5
        if point := function(at + shift * (np.arange(len(at)) == j)):
            hessian[j, indices] = (point[0].gradient - score.gradient)[indices] / shift
    # Of each pair of estimates, the one that differences the smaller gradient has the smaller error.
    flatter = np.abs(hessian.diagonal()).argsort().argsort()
    return np.where(flatter[:, None] > flatter, hessian, hessian.T)
