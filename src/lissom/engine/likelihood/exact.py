"""The loss as a criterion uses it: a quadratic that costs no passes, or the exact one."""

from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.likelihood.expansion import Expansion, Mode, Score
from lissom.engine.likelihood.row_sums import curvature_sums, expansion_sums, normaliser_sums
from lissom.engine.problem import Problem
from lissom.linalg import Arrow, NotPositiveDefinite

_MOST_STEPS = 60
_MOST_HALVINGS = 25
_DAMPINGS = [3 * 10.0**power for power in range(-8, 5)]
_STEP_TOLERANCE = 1e-6  # the root mean square move of the predictors, in standard deviations of the response
_ROUGH_DECREMENT = 1e-4  # in units of log likelihood. Any looser, and a far row would keep a weight that it should lose
_SAME_EDF = 3e-3  # fits that differ by less share the small part of a gradient that comes through the weights
# A prior on the unpenalised coefficients, as a share of what the data say. It keeps a separated fit finite.
_TETHER = 1e-9


class NoMode(ArithmeticError):
    """The penalised loss could not be minimised."""


@dataclass(frozen=True)
class Quadratic:
    """A Gaussian likelihood: the true one where the curvature is constant, and otherwise a working model."""

    expansion: Expansion
    n_rows: int
    scale: float | None
    normaliser: float = 0.0  # at unit scale

    def mode(self, penalty: Floats, shape: Floats, log_scale: float | None, rough: bool) -> tuple[Mode, Score | None]:
        return self.expansion.mode(penalty), None


class Exact:
    """The family's own likelihood. It remembers its last fit, from which the next is one pass away, or none."""

    def __init__(self, problem: Problem, start: Mode, needs_information: bool) -> None:
        self.problem, self.n_rows = problem, problem.n_rows
        self.scale = 1.0 if problem.family.known_scale else None
        self.needs_information = needs_information and not problem.family.canonical
        self.last = problem.opening
        self.anchor = start.coefficients
        self.tether = np.where(problem.penalties.penalised, 0.0, _TETHER / start.inverse.diagonal())
        self._fixed_normaliser: Score | None = None
        self._settled: Expansion | None = None  # the last that `mode` ended on, which has all that a criterion needs
        self._curvature: tuple[Mode, tuple[Floats, Floats]] | None = None

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> tuple[Expansion, Score | None]:
        """One pass. Without `observed`, the expected Hessian stands in for it. The loss may be NaN or infinite."""
        problem, transform, family = self.problem, self.problem.transform, self.problem.family
        if family.canonical:
            observed, expected = True, False
        known = self._fixed_normaliser
        in_shape, gradient, hessian, information, mixed, normaliser = problem.shards.sum(
            expansion_sums,
            family,
            transform.expand(coefficients),
            shape,
            observed,
            expected,
            None if known else log_scale,
        )
        normaliser = known or (normaliser and Score(*normaliser))
        if family.known_scale and not len(shape):
            self._fixed_normaliser = normaliser
        hessians = [transform.reduce_matrix(h).plus_diagonal(self.tether) for h in (hessian, information) if h]
        pull = self.tether * (coefficients - self.anchor)
        gradient = transform.reduce(gradient) + pull
        loss = in_shape[0] + pull @ (coefficients - self.anchor) / 2 if np.isfinite(gradient).all() else np.nan
        expansion = Expansion(coefficients, loss, gradient, hessians[0], hessians[1] if hessians[1:] else None, shape)
        if len(shape):
            expansion = replace(expansion, in_shape=Score(*in_shape), mixed=transform.reduce(mixed))
        return expansion, normaliser

    def mode(self, penalty: Floats, shape: Floats, log_scale: float | None, rough: bool) -> tuple[Mode, Score | None]:
        """The penalised fit, and the normaliser if given a scale."""
        guess, is_minimum = _descent(self.last, penalty, shape)
        same_shape = np.array_equal(shape, self.last.shape)
        if self.last is self._settled and same_shape and is_minimum and self._is_settled(guess, rough):
            return guess, self._normaliser(shape, log_scale)
        expansion, normaliser = self.expand(
            guess.coefficients, shape, log_scale, observed=True, expected=self.needs_information
        )
        before = self.last.penalised_loss(penalty) if same_shape else np.inf
        expansion = self._backtrack(expansion, self.last.at, penalty, before)
        for _ in range(_MOST_STEPS):
            mode, is_minimum = _descent(expansion, penalty)
            if self._is_settled(mode, rough):
                if not is_minimum:
                    break
                self.last = self._settled = expansion
                return mode, normaliser
            trial = self._expand_again(expansion, mode.coefficients)
            expansion = self._backtrack(trial, expansion.at, penalty, expansion.penalised_loss(penalty))
        raise NoMode

    def curvature_gradient(self, mode: Mode, matrix: Arrow, expected: bool) -> tuple[Floats, Floats]:
        """The derivatives of tr(matrix H) in the coefficients and the shape parameters.

        A criterion always makes `matrix` from `mode` in the same way, so the last answer serves for the same fit.
        """
        problem, transform, at = self.problem, self.problem.transform, mode.expansion
        known = self._curvature
        if known and known[0].expansion is at and np.abs(known[0].edf - mode.edf).sum() < _SAME_EDF:
            return known[1]
        raw, in_shape = problem.shards.sum(
            curvature_sums, problem.family, transform.expand(at.at), at.shape, transform.expand_matrix(matrix), expected
        )
        self._curvature = mode, (transform.reduce(raw), in_shape)
        return self._curvature[1]

    def separates(self, mode: Mode, suspect: bool = False) -> bool:
        """Whether the fit predicts some responses perfectly. It takes a pass only if something suggests so."""
        is_tethered = self.tether.dot(mode.inverse.diagonal()) > 1e-3
        is_too_good = self.problem.family.discrete and mode.loss < mode.edf.sum()
        return bool(suspect or is_tethered or is_too_good) and self.problem.rows_at_boundary(mode.coefficients) > 0

    def _is_settled(self, mode: Mode, rough: bool) -> bool:
        scale = self.scale or 2 * abs(mode.expansion.loss) / self.n_rows
        return mode.decrement <= scale * (_ROUGH_DECREMENT if rough else _STEP_TOLERANCE**2 * self.n_rows)

    def _normaliser(self, shape: Floats, log_scale: float | None) -> Score | None:
        if self._fixed_normaliser or log_scale is None:
            return self._fixed_normaliser
        return Score(*self.problem.shards.sum(normaliser_sums, self.problem.family, shape, log_scale))

    def _expand_again(self, like: Expansion, coefficients: Floats) -> Expansion:
        return self.expand(coefficients, like.shape, observed=True, expected=self.needs_information)[0]

    def _backtrack(self, trial: Expansion, origin: Floats, penalty: Floats, before: float) -> Expansion:
        for _ in range(_MOST_HALVINGS):
            after = trial.penalised_loss(penalty)
            if np.isfinite(after) and after <= before + 1e-9 * (abs(before) + self.n_rows * (self.scale or 0)):
                return trial
            trial = self._expand_again(trial, (trial.at + origin) / 2)
        raise NoMode


def _descent(expansion: Expansion, penalty: Floats, shape: Floats | None = None) -> tuple[Mode, bool]:
    """The Newton step and True, or a damped step and False if the Hessian is indefinite."""
    damped = expansion
    for damping in _DAMPINGS:
        try:
            return damped.mode(penalty, shape), damped is expansion
        except NotPositiveDefinite:
            damped = replace(expansion, hessian=expansion.hessian.plus_diagonal(damping * np.abs(expansion.curvatures)))
    raise NoMode
