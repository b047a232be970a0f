"""GCV, n D / (n - gamma edf)^2, and where the scale is known UBRE, D / n + (2 gamma edf / n - 1) scale.

D is the deviance, and edf = tr(V H) with the expected H (Wood 2008).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.score import Score
from lissom.linalg import invert


def generalised_cv(deviance: Any, edf: Any, n_rows: float, gamma: float = 1.0) -> Any:
    """The GCV score, which is infinite where no degrees of freedom remain."""
    remaining = n_rows - gamma * edf
    defined = remaining > 1e-9 * n_rows
    return np.where(defined, n_rows * deviance / np.where(defined, remaining, 1.0) ** 2, np.inf)


@dataclass(frozen=True)
class PredictionError:
    gamma: float = 1.0
    needs_information = True
    needs_normaliser = False
    detours = ()
    fallback = None
    rugged = True

    @property
    def pilot(self) -> Self:
        return self

    def score(self, trial: Trial) -> Score:
        loss, edf, likelihood = _loss(trial), _edf(trial), trial.likelihood
        value = float(self._value(loss.value, edf.value, likelihood))
        if likelihood.scale is not None:
            by_loss, by_edf, bend = 1 / likelihood.scale, self.gamma, np.zeros(())
        else:
            n = likelihood.n_rows
            by_loss, by_edf = n / (2 * loss.value), n * self.gamma / max(n - self.gamma * edf.value, 1e-9)
            of_edf, of_loss = by_edf * edf.gradient, by_loss * loss.gradient
            bend = (np.outer(of_edf, of_edf) - 2 * np.outer(of_loss, of_loss)) / n
        gradient = by_loss * loss.gradient + by_edf * edf.gradient
        return Score(value, gradient, by_loss * loss.hessian + by_edf * edf.hessian + bend)

    def along(self, path: PenaltyPath, likelihood: Likelihood) -> Floats:
        return self._value(path.loss, path.edf, likelihood)

    def profiled(self, loss: Any, edf: Any, n_rows: int) -> Any:
        """Its value where the scale is unknown."""
        return n_rows / 2 * np.log(generalised_cv(2 * loss, edf, n_rows, self.gamma))

    def report(self, trial: Trial, value: float, edf: float) -> tuple[float, float]:
        n, deviance, scale = trial.likelihood.n_rows, 2 * trial.mode.loss, trial.likelihood.scale
        if scale is None:
            return float(generalised_cv(deviance, edf, n, self.gamma)), deviance / max(n - edf, 1e-9)
        return deviance / n + (2 * self.gamma * edf / n - 1) * scale, scale

    def _value(self, loss: Any, edf: Any, likelihood: Likelihood) -> Any:
        if likelihood.scale is not None:
            return loss / likelihood.scale + self.gamma * edf
        return self.profiled(loss, edf, likelihood.n_rows)


def _loss(trial: Trial) -> Score:
    mode = trial.mode
    gradient, hessian = trial.through_coefficients(-(mode.penalty @ mode.coefficients))
    return Score(mode.loss, gradient, hessian + trial.drift.T @ (mode.expansion.hessian @ trial.drift))


def _edf(trial: Trial) -> Score:
    mode, slopes = trial.mode, trial.slopes
    inverse, information = mode.inverse, mode.expansion.information or mode.expansion.hessian
    if information is not mode.expansion.hessian:
        inverse = invert(mode.penalty.added_to(information))[0]
    frequentist = inverse.sandwich(information)
    value, (traces, bends) = mode.penalty.edf(inverse).sum(), slopes.of_trace(frequentist)
    gradient, hessian = -traces, 2 * slopes.pair_traces(inverse, frequentist) - bends
    if trial.likelihood.constant_curvature:
        return Score(value, gradient, hessian)
    pull, _ = trial.curvature_gradient(inverse - frequentist, expected=True)
    moved, bent = trial.through_coefficients(pull)
    return Score(value + pull.dot(mode.step), gradient + moved, hessian + bent)
