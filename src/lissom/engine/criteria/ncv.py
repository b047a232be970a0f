"""Neighbourhood cross-validation: the loss of each row under the fit without its neighbours (Wood 2024).

With L that total and L0 the loss of the fit itself, it minimises gamma L - (gamma - 1) L0.
"""

from dataclasses import dataclass
from math import exp
from typing import Any

import numpy as np

from lissom.cached import cached_property
from lissom.engine.criteria.criterion import Pilot, Trial
from lissom.engine.criteria.gcv import PredictionError
from lissom.engine.criteria.ncv_sums import each_row_sums, neighbour_sums
from lissom.engine.criteria.reml import MarginalLikelihood
from lissom.engine.likelihood.expansion import Mode
from lissom.engine.likelihood.row_sums import Shards
from lissom.engine.problem import Problem
from lissom.engine.score import Score
from lissom.linalg import Inverse


@dataclass(frozen=True, eq=False)
class NeighbourhoodCV:
    problem: Problem
    neighbours: Shards | None = None  # of NeighbourShard; without them each row is left out alone
    gamma: float = 1.0
    needs_information = False
    fallback = None

    @property
    def needs_normaliser(self) -> bool:
        return self.problem.family.n_shape > 0

    @cached_property
    def pilot(self) -> Pilot:
        has_deviance = not self.needs_normaliser and self.problem.family.n_predictors == 1
        return PredictionError(self.gamma) if has_deviance else MarginalLikelihood(True, self.gamma)

    @property
    def detours(self) -> tuple[float, ...]:
        """Under autocorrelation the pilot is far too rough."""
        return (20.0,) if self.neighbours else ()

    def score(self, trial: Trial) -> Score:
        loss, n = self._loss(trial), trial.likelihood.n_rows
        if trial.normaliser is not None:
            return trial.with_normaliser(loss)
        if trial.likelihood.scale is not None:
            return loss
        total = max(loss.value, trial.mode.loss)  # which keeps the floor that a noise-free fit has
        slope = loss.gradient / total
        return Score(self.profiled(total, n), n / 2 * slope, n / 2 * (loss.hessian / total - np.outer(slope, slope)))

    @staticmethod
    def profiled(left_out_loss: Any, n_rows: int) -> Any:
        """Its value where the scale is unknown."""
        return n_rows / 2 * np.log(2 * left_out_loss / n_rows)

    def report(self, trial: Trial, value: float, edf: float) -> tuple[float, float]:
        """The leave-out deviance, or with estimated shape parameters twice the negative log likelihood."""
        n, scale = trial.likelihood.n_rows, trial.likelihood.scale
        if scale is None and trial.log_scale is None:
            return n * exp(2 * value / n), 2 * trial.mode.loss / max(n - edf, 1e-9)
        return 2 * value, scale or exp(trial.log_scale or 0.0)

    def _loss(self, trial: Trial) -> Score:
        """The gradient is exact. The Hessian is that of L0 + tr(V M), with M held fixed."""
        mode, slopes, count = trial.mode, trial.slopes, len(trial.slopes)
        value, pull, in_shape, spread = self._sums(mode)
        if not trial.likelihood.constant_curvature:
            through_hessian = trial.curvature_gradient(spread, expected=False)
            pull, in_shape = pull - through_hessian[0], in_shape - through_hessian[1]
        gamma, (traces, bends), fitted = self.gamma, slopes.of_trace(spread), mode.expansion.in_shape
        gradient, hessian = trial.through_coefficients(gamma * pull + (gamma - 1) * (mode.penalty @ mode.coefficients))
        gradient += gamma * np.append(-traces, in_shape)
        hessian += trial.drift.T @ (mode.expansion.hessian @ trial.drift)
        hessian[:count, :count] += gamma * (2 * slopes.pair_traces(mode.inverse, spread) - bends)
        if fitted is not None:
            mixed = trial.forces[count:]
            gradient[count:] -= (gamma - 1) * (fitted.gradient + mixed @ mode.step)
            hessian[count:] += mixed @ trial.drift
            hessian[:, count:] += (mixed @ trial.drift).T
            hessian[count:, count:] += fitted.hessian
        return Score(gamma * value - (gamma - 1) * mode.loss, gradient, hessian)

    def _sums(self, mode: Mode) -> tuple[float, np.ndarray, np.ndarray, Inverse]:
        """L, its partial derivatives in the coefficients and the shape parameters, and V M V."""
        family, transform, shape = self.problem.family, self.problem.transform, mode.expansion.shape
        if self.neighbours is None:
            raw = transform.expand(mode.coefficients), shape, transform.expand_matrix(mode.inverse)
            value, pull, in_shape, middle = self.problem.shards.sum(each_row_sums, family, *raw)
            return value, transform.reduce(pull), in_shape, mode.inverse.sandwich(transform.reduce_matrix(middle))
        arguments = family, transform, mode.coefficients, shape, mode.inverse
        value, pull, in_shape, middle = self.neighbours.sum(neighbour_sums, *arguments)
        return value, transform.reduce(pull), in_shape, mode.inverse.whitened_sandwich(middle)
