"""REML and ML: the Laplace approximation to the marginal likelihood (Wood 2011; Wood, Pya and Säfken 2016).

With F the penalised loss, c the normaliser and q the number of unpenalised coefficients, REML minimises

    (F / scale + c) / gamma + (log|H + S| - log|S|+) / 2 - q log(2 pi scale / gamma) / 2.

ML integrates out only the penalised coefficients: it takes log|H + S| over those, and has no last term.
"""

from dataclasses import dataclass, replace
from math import exp, log, pi
from typing import Any, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.penalty import Penalties
from lissom.engine.score import Score
from lissom.linalg import invert


@dataclass(frozen=True)
class MarginalLikelihood:
    restricted: bool = True
    gamma: float = 1.0
    needs_information: bool = False  # whether the expected H stands in the determinant
    maximised: tuple[int, ...] = ()  # unpenalised coefficients that REML too leaves out of the integral
    needs_normaliser = True
    detours = ()
    rugged = False

    @property
    def pilot(self) -> Self:
        return self

    @property
    def fallback(self) -> Self | None:
        """Where the loss is not convex, H + S can come near singular, and the approximation falls without limit."""
        return None if self.needs_information else replace(self, needs_information=True)

    def score(self, trial: Trial) -> Score:
        likelihood, fit, volume = trial.likelihood, _penalised_loss(trial), self._log_volume(trial)
        free, scale = self._n_integrated(trial.penalties), self._scale(trial, fit.value)
        if likelihood.constant_curvature:
            value = fit.value / scale + likelihood.normaliser(np.empty(0), log(scale)).value
            _, gradient, hessian = fit
            if likelihood.scale is None:  # it is profiled out
                hessian -= gradient[:, None] * (gradient / fit.value)
            divisor = scale * self.gamma
        else:
            (value, gradient, hessian), divisor = trial.with_normaliser(fit), self.gamma
        gradient, hessian, size = gradient / divisor, hessian / divisor, len(volume.gradient)
        gradient[:size] += volume.gradient / 2
        if trial.log_scale is not None:
            gradient[-1] -= free / 2
        hessian[:size, :size] += volume.hessian / 2
        value = value / self.gamma + volume.value / 2 - free / 2 * log(2 * pi * scale / self.gamma)
        return Score(value, gradient, hessian)

    def along(self, path: PenaltyPath, likelihood: Likelihood) -> Floats:
        volume = path.log_determinant_ratio(self._integrated(path.penalties))
        if likelihood.scale is None:
            return self.profiled(path.penalised_loss, volume, likelihood.n_rows, self._n_integrated(path.penalties))
        return path.penalised_loss / self.gamma / likelihood.scale + volume / 2

    def profiled(self, penalised_loss: Any, log_volume: Any, n_rows: int, n_integrated: int) -> Any:
        """Its value for Gaussian rows of unit weight, at the best scale. With a gamma, it is right up to a constant."""
        freedom = self._residual_df(n_rows, n_integrated)
        return freedom / (2 * self.gamma) * (1 + np.log(4 * pi * penalised_loss / freedom)) + log_volume / 2

    def report(self, trial: Trial, value: float, edf: float) -> tuple[float, float]:
        return value, self._scale(trial, trial.mode.penalised_loss)

    def _scale(self, trial: Trial, penalised_loss: float) -> float:
        if trial.likelihood.scale is not None:
            return trial.likelihood.scale
        if trial.log_scale is not None:
            return exp(trial.log_scale)
        return 2 * penalised_loss / self._residual_df(trial.likelihood.n_rows, self._n_integrated(trial.penalties))

    def _n_integrated(self, penalties: Penalties) -> int:
        return penalties.n_free - len(self.maximised) if self.restricted else 0

    def _integrated(self, penalties: Penalties) -> Booleans | None:
        """Which coefficients are, or None for all."""
        if not self.restricted:
            return penalties.penalised
        return np.bincount(self.maximised, minlength=len(penalties.penalised)) == 0 if self.maximised else None

    def _residual_df(self, n_rows: int, n_integrated: int) -> float:
        return max(n_rows - self.gamma * n_integrated, 1e-3)

    def _log_volume(self, trial: Trial) -> Score:
        """log|H + S| - log|S|+."""
        mode, slopes = trial.mode, trial.slopes
        inverse, log_determinant = mode.inverse, mode.log_determinant
        information = mode.expansion.information if self.needs_information else None
        if (kept := self._integrated(trial.penalties)) is not None or information:
            inverse, log_determinant = invert(mode.penalty.added_to(information or mode.expansion.hessian), kept)
        prior, (gradient, hessian) = slopes.of_log_determinant(mode.penalty), slopes.of_trace(inverse)
        value, gradient = log_determinant - prior.value, gradient - prior.gradient
        hessian -= prior.hessian + slopes.pair_traces(inverse, inverse)
        if trial.likelihood.constant_curvature:
            return Score(value, gradient, hessian)
        pull, in_shape = trial.curvature_gradient(inverse, expected=information is not None)
        moved, bent = trial.through_coefficients(pull)
        bent[: len(slopes), : len(slopes)] += hessian
        # H was computed one small step short of the mode.
        return Score(value + pull.dot(mode.step), moved + np.concatenate([gradient, in_shape]), bent)


def _penalised_loss(trial: Trial) -> Score:
    mode, count = trial.mode, len(trial.slopes)
    gradient, bends = trial.slopes.of_form(mode.coefficients, mode.coefficients / 2)
    hessian = trial.forces.dot(trial.drift)
    hessian[:count, :count] += bends
    if in_shape := mode.expansion.in_shape:
        gradient = np.append(gradient, in_shape.gradient + trial.forces[count:] @ mode.step)
        hessian[count:, count:] += in_shape.hessian
    return Score(mode.penalised_loss, gradient, hessian)
