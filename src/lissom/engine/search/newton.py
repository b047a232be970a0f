"""Newton's method within bounds, for criteria on the log scale."""

from collections.abc import Callable
from dataclasses import dataclass
from math import copysign, log, log1p
from typing import Generic, TypeVar

import numpy as np

from lissom.arrays import Floats
from lissom.engine.score import Score
from lissom.linalg import symmetric_eigen

Detail = TypeVar("Detail")
# It takes a point and the detail of one nearby, from which to start. It gives None where it is undefined.
Function = Callable[[Floats, Detail], tuple[Score, Detail] | None]

TOLERANCE = 1e-6
_ACCEPTABLE_SLOPE = 1e-2  # where rounding or a kink stops Newton short of its tolerance
_NEGLIGIBLE_GAIN = 1e-4  # where penalties can stand in for each other, steps creep along a valley and change no fit
_CURVED = 0.01
_LONGEST_STEP = 3.0
_LEAST_STRIDE = 1e-3  # a steep descent in shorter steps has met the edge of where the criterion is defined
_MOST_HALVINGS = 10
_HALVINGS_IN_NOISE = 3  # where steps fail on a slope that is already slight, shorter ones only cost passes
_SHORT_STEP = 0.85
_PATIENCE = 8  # steps, after which an approximate Hessian has had its chance


@dataclass(frozen=True)
class Minimum(Generic[Detail]):
    at: Floats
    score: Score
    detail: Detail
    iterations: int
    slope: float  # the largest gradient that is not held by a bound

    @property
    def converged(self) -> bool:
        return self.slope <= _ACCEPTABLE_SLOPE


@dataclass(frozen=True)
class Newton:
    """An approximate Hessian learns from each step. Should it still fail, differences of the gradient replace it."""

    lower: Floats
    upper: Floats
    exact_hessian: bool
    tolerance: float = TOLERANCE
    most_steps: int = 100
    has_kinks: bool = False  # then a minimum may have a slope, and shows only in that steps gain nothing
    move: Callable[[Floats, Floats], Floats] | None = None  # where a step leads, if parameters share valleys

    def minimise(self, function: Function[Detail], at: Floats, point: tuple[Score, Detail]) -> Minimum[Detail]:
        """`point` is the function's result at `at`."""
        score, detail = point
        slopes, receding, rates = self._slopes(score, at), set[int](), [0.0] * len(at)
        correction: Floats = np.zeros(score.hessian.shape)
        measure = False
        for iteration in range(self.most_steps + 1):
            if max(slopes, default=0) <= self.tolerance or iteration == self.most_steps:
                break
            hessian, least = score.hessian, self.tolerance / 100
            # A parameter rests against a bound or on a flat end. One at a true minimum must follow the others.
            moving = [j for j, slope in enumerate(slopes) if slope > least or (slope and hessian[j, j] > _CURVED)]
            if not self.exact_hessian:
                if measure := measure or iteration > _PATIENCE + len(moving):
                    hessian = _measured_hessian(function, at, score, detail, slopes, self.tolerance / 10)
                else:
                    hessian = hessian + correction * np.outer(units := _units(score), units)
            step = newton_step(score.gradient, hessian, moving)
            receding = self._adjust(step, score, slopes, rates, receding)
            found = self._search_line(function, at, step, score, detail, max(slopes))
            if self.has_kinks and (not found or score.value - found[1].value < self.tolerance):
                return Minimum(at, score, detail, iteration, 0.0)
            if found:
                step, gain = found[0] - at, score.value - found[1].value
                if not self.exact_hessian:
                    correction = _corrected(correction, score, found[1], step)
                elif not self.move:  # stretching each parameter's step on its own would lead out of a valley
                    rates = _curvature_rates(score, found[1], step)
                at, score, detail = found
                old_slope, slopes = max(slopes), self._slopes(score, at)
                is_late = iteration >= _PATIENCE * (2 if self.exact_hessian else 1)
                # A slope that falls fast is no creep: a step or two more reach the tolerance.
                if is_late and gain < _NEGLIGIBLE_GAIN and old_slope / 5 < max(slopes) < _ACCEPTABLE_SLOPE:
                    return Minimum(at, score, detail, iteration + 1, max(slopes))
                if not self.exact_hessian and max(slopes) > 1 and np.abs(step).max() < _LEAST_STRIDE:
                    break
            elif measure or self.exact_hessian or max(slopes) < _ACCEPTABLE_SLOPE / 10:
                break
            else:
                measure = True
        return Minimum(at, score, detail, iteration, max(slopes, default=0))

    def _slopes(self, score: Score, at: Floats) -> list[float]:
        """The gradient's sizes: in standard errors where the curvature is over one, and zero against a bound."""
        columns = map(np.ndarray.tolist, (score.gradient, score.hessian.diagonal(), at, self.lower, self.upper))
        return [
            abs(slope) / max(bend, 1) ** 0.5 if (x > low if slope > 0 else x < high) else 0.0
            for slope, bend, x, low, high in zip(*columns, strict=True)
        ]

    def _adjust(self, step: Floats, old: Score, slopes: list[float], rates: list[float], tails: set[int]) -> set[int]:
        """Allows for a curvature that is exponential in rho, where Newton would creep. Returns those in tails."""
        in_tail = set()
        for j, (move, slope, rate) in enumerate(zip(step.tolist(), slopes, rates, strict=True)):
            if rate and abs(move) < _SHORT_STEP:
                step[j] = log1p(rate * move) / rate
            elif -1.25 < move < 0 and old.gradient[j] > 1:  # far too smooth: the gradient is like exp(rho) - c
                root = log(max(1 + move, 0.05))
                step[j] = root if old.gradient[j] > 10 else (root + move) / 2  # c varies too, near the minimum
            elif _SHORT_STEP < abs(move) < 1.25 and 0 < slope < 0.2:  # heading for zero: it decays like exp(-rho)
                in_tail.add(j)
                if j in tails:
                    step[j] = copysign(max(log(slope / self.tolerance) + 3, 1), move)
        return in_tail

    def _search_line(
        self, function: Function[Detail], at: Floats, step: Floats, old: Score, near: Detail, slope: float
    ) -> tuple[Floats, Score, Detail] | None:
        # Near the minimum the values differ by less, and the gradient decides. Fits that take passes are less exact.
        noise = (1e-8 if self.exact_hessian else 1e-6) + 1e-11 * abs(old.value)
        for _ in range(_MOST_HALVINGS if self.exact_hessian or slope > _ACCEPTABLE_SLOPE else _HALVINGS_IN_NOISE):
            trial = np.minimum(np.maximum(self.move(at, step) if self.move else at + step, self.lower), self.upper)
            if point := function(trial, near):
                rise = point[0].value - old.value
                if rise < 0 or (rise < noise and max(self._slopes(point[0], trial)) < slope):
                    return trial, *point
            step = step * min(0.4, _LONGEST_STEP / np.abs(step).max())
        return None


def newton_step(gradient: Floats, hessian: Floats, moving: list[int], longest: float = _LONGEST_STEP) -> Floats:
    """Downhill whatever the Hessian: its eigenvalues count by magnitude, and no direction is followed too far."""
    if len(moving) < len(gradient):
        step = np.zeros(len(gradient))
        step[moving] = newton_step(gradient[moving], hessian.take(moving, 0).take(moving, 1), moving, longest)
        return step
    values, vectors = symmetric_eigen(hessian)
    pairs = zip(gradient.dot(vectors).tolist(), values.tolist(), strict=True)
    return vectors.dot([-slope / max(abs(bend), abs(slope) / longest, 1e-300) for slope, bend in pairs])


def _curvature_rates(old: Score, new: Score, step: Floats) -> list[float]:
    """How fast the logarithm of each parameter's curvature grew along it. They spare Newton its last step or so."""
    columns = map(np.ndarray.tolist, (old.hessian.diagonal(), new.hessian.diagonal(), step))
    return [
        min(max((log(after) - log(before)) / move, -1), 1) if move and min(before, after) > _CURVED else 0.0
        for before, after, move in zip(*columns, strict=True)
    ]


def _units(score: Score) -> Floats:
    """In these the Hessian's diagonal is about one, even on a flat end."""
    return np.sqrt(np.abs(score.hessian.diagonal()) + np.abs(score.gradient) + 1e-300)


def _corrected(correction: Floats, old: Score, new: Score, step: Floats) -> Floats:
    """Powell's (1970) least change to `correction` after which the Hessians account for the change in gradient."""
    units = np.sqrt(_units(old) * _units(new))
    scaled = step * units
    if np.abs(step) @ scaled**2 >= 0.5 * scaled @ scaled:  # a long step is no test of the Hessians at its ends
        return correction
    surprise = (new.gradient - old.gradient - (old.hessian + new.hessian) @ step / 2) / units - correction @ scaled
    direction = scaled / (scaled @ scaled)
    half = np.outer(surprise - surprise @ scaled / 2 * direction, direction)
    return correction + half + half.T


def _measured_hessian(
    function: Function[Detail], at: Floats, score: Score, near: Detail, slopes: list[float], least: float
) -> Floats:
    hessian, indices = score.hessian.copy(), np.flatnonzero(np.array(slopes) > least)
    for j in indices:
        shift = 1e-3 / max(score.hessian[j, j], 1) ** 0.5
        if point := function(at + shift * (np.arange(len(at)) == j), near):
            hessian[j, indices] = (point[0].gradient - score.gradient)[indices] / shift
    # Of each pair of estimates, the one that differences the smaller gradient has the smaller error.
    flatter = np.abs(hessian.diagonal()).argsort().argsort()
    return np.where(flatter[:, None] > flatter, hessian, hessian.T)
