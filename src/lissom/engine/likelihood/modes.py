"""Newton's method in the coefficients: the minimum of a likelihood's loss plus a penalty."""

from dataclasses import dataclass, replace
from math import isfinite, log1p
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.engine.likelihood.expansion import Expansion, Mode
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.penalty import Penalty
from lissom.engine.score import Score
from lissom.linalg import NotPositiveDefinite

_MOST_STEPS = 60
_MOST_HALVINGS = 25
_GENTLE_HALVINGS = 8
_DAMPINGS = [3 * 10.0**power for power in range(-8, 5)]
_STEP_TOLERANCE = 1e-6  # the root mean square move of the predictors, in standard deviations of the response
_CLOSE = 0.1  # a decrement in units of log likelihood
_SHARE_LEFT = 1e-3  # of the first decrement
_TETHER = 1e-9  # as a share of the precision that the data give
_LEAST_WEIGHT = 1e-3  # with which the move of a separated row counts, as a share of its weight at the anchor


class NoMode(ArithmeticError):
    """The penalised loss could not be minimised."""


@dataclass(frozen=True, eq=False)
class Tether:
    """A very slight prior on the unpenalised coefficients, which keeps a separated fit finite."""

    anchor: Floats
    precisions: Floats

    @classmethod
    def about(cls, mode: Mode, penalised: Booleans) -> Self:
        return cls(mode.coefficients, np.where(penalised, 0.0, _TETHER / mode.inverse.diagonal()))

    def added_to(self, expansion: Expansion) -> Expansion:
        offset, information = expansion.at - self.anchor, expansion.information
        pull = self.precisions * offset
        return replace(
            expansion,
            loss=expansion.loss + pull.dot(offset) / 2,
            gradient=expansion.gradient + pull,
            hessian=expansion.hessian.plus_diagonal(self.precisions),
            information=information and information.plus_diagonal(self.precisions),
        )

    def hidden_move(self, step: Floats) -> float:
        """Separated rows have next to no weight, so the decrement misses their moves. But log|H + S| follows them."""
        return self.precisions.dot(step**2) * _LEAST_WEIGHT / _TETHER

    def step_ahead(self, mode: Mode, before: Mode) -> Floats:
        """The coefficients to try next, beyond the mode if its step repeats the last and moves separated rows.

        Their loss decays exponentially, so each step would only divide its slope by e, until it met the tether's.
        """
        move, change = self.hidden_move(mode.step), self.hidden_move(mode.step - before.step)
        if move <= max(mode.decrement, 100 * change) or mode.penalty.inequalities:
            return mode.coefficients
        pull = (self.precisions * (mode.expansion.at - self.anchor)).dot(mode.step)
        steps = log1p(mode.decrement / pull) if 0 < pull < mode.decrement else 0.0
        return mode.coefficients + max(steps - 1, 0) * mode.step

    def holds(self, mode: Mode) -> bool:
        """Whether the prior, rather than the data, decides some coefficient."""
        return self.precisions.dot(mode.inverse.diagonal()) > 1e-3


@dataclass(frozen=True, eq=False)
class ModeFinder:
    likelihood: Likelihood
    tether: Tether | None = None
    with_information: bool = False
    hasty: bool = False  # whether a fit need only be exact beside the step that led to it

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool = True
    ) -> Expansion:
        expected = self.with_information or not observed
        expansion = self.likelihood.expand(coefficients, shape, log_scale, observed=observed, expected=expected)
        return self.tether.added_to(expansion) if self.tether else expansion

    def find(
        self, start: Expansion, penalty: Penalty, shape: Floats, log_scale: float | None, *, rough: bool = False
    ) -> tuple[Mode, Score | None]:
        """The penalised fit, and with a `log_scale` the normaliser. From a near `start` it takes one pass, or none.

        With `rough`, a start that is close serves as it is.
        """
        if self.likelihood.constant_curvature:
            return start.mode(penalty), None
        guess, is_minimum = _descent(start, penalty, shape)
        same_shape = shape.tolist() == start.shape.tolist()
        is_close = self.is_settled(guess) or (rough and guess.move < _CLOSE * self._scale(guess))
        if same_shape and is_minimum and self._is_complete(start) and is_close:
            return guess, None if log_scale is None else self.likelihood.normaliser(shape, log_scale)
        first = self.expand(guess.coefficients, shape, log_scale)
        expansion = self._backtrack(first, start.at, penalty, start.penalised_loss(penalty) if same_shape else np.inf)
        mode = guess
        for _ in range(_MOST_STEPS):
            before, (mode, is_minimum) = mode, _descent(expansion, penalty)
            enough = min(_SHARE_LEFT * guess.decrement, _CLOSE * self._scale(mode)) if self.hasty and is_minimum else 0
            if self.is_settled(mode, enough):
                if not is_minimum:
                    break
                return mode, first.normaliser
            ahead = self.tether.step_ahead(mode, before) if self.tether and is_minimum else mode.coefficients
            trial = self.expand(ahead, shape)
            expansion = self._backtrack(trial, expansion.at, penalty, expansion.penalised_loss(penalty))
        raise NoMode

    def is_settled(self, mode: Mode, enough: float = 0.0) -> bool:
        """`enough` is a decrement that will do, though it is over the tolerance."""
        limit = max(_STEP_TOLERANCE**2 * self.likelihood.n_rows * self._scale(mode), enough)
        return mode.decrement <= limit and (self.tether is None or self.tether.hidden_move(mode.step) <= limit)

    def separates(self, mode: Mode, *, suspect: bool = False) -> bool:
        """Whether the fit predicts some responses perfectly. It takes a pass only if something suggests so."""
        is_tethered = self.tether is not None and self.tether.holds(mode)
        is_too_good = self.likelihood.scale is not None and 0 <= mode.loss < mode.edf.sum()
        if not (suspect or is_tethered or is_too_good):
            return False
        return self.likelihood.rows_at_boundary(mode.coefficients, mode.expansion.shape) > 0

    def _is_complete(self, expansion: Expansion) -> bool:
        return expansion.is_observed and (expansion.information is not None or not self.with_information)

    def _scale(self, mode: Mode) -> float:
        return self.likelihood.scale or 2 * abs(mode.expansion.loss) / self.likelihood.n_rows

    def _backtrack(self, trial: Expansion, origin: Floats, penalty: Penalty, before: float) -> Expansion:
        noise = 1e-9 * (abs(before) + self.likelihood.n_rows * (self.likelihood.scale or 0))
        for count in range(_MOST_HALVINGS):
            after = trial.penalised_loss(penalty)
            if isfinite(after) and after <= before + noise:
                return trial
            # From where the loss is straight, as far out in a tail, the step may be too long by a factor of 1e10.
            share = share_to_keep(before, after) if count < _GENTLE_HALVINGS else 0.1
            trial = self.expand(origin + share * (trial.at - origin), trial.shape)
        raise NoMode


def share_to_keep(before: float, after: float) -> float:
    """Of a step that raised the loss: half, or less if it overshot by far, as one does where rows have no weight."""
    return min(max(abs(before / after), 0.1), 0.5) if 0 < after < np.inf else 0.5


def _descent(expansion: Expansion, penalty: Penalty, shape: Floats | None = None) -> tuple[Mode, bool]:
    """The Newton step and True, or a damped step and False if the Hessian is indefinite."""
    damped = expansion
    for damping in _DAMPINGS:
        try:
            return damped.mode(penalty, shape), damped is expansion
        except NotPositiveDefinite:
            damped = replace(expansion, hessian=expansion.hessian.plus_diagonal(damping * np.abs(expansion.curvatures)))
    raise NoMode
