"""What a criterion for smoothing parameters provides, and the calculus that all of them share."""

from typing import NamedTuple, Protocol

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.expansion import Mode
from lissom.engine.likelihood.protocol import CurvatureGradient, Likelihood
from lissom.engine.penalty import Penalties, Slopes
from lissom.engine.score import Score
from lissom.linalg import Symmetric

_SAME_EDF = 3e-3  # fits that differ by less in each coefficient share the part of a gradient that comes through weights
# The root mean square move of the predictors, in standard deviations. Steps shrink some fiftyfold, so after one this
# short the fit has settled, and what a new curvature gradient would add is under its tolerance.
_LAST_STEP = 5e-5
# That part of the gradient errs by about its size times the move. With many rows it is slight, and allows more.
_STALE_ERROR, _LONGEST_LAST_STEP = 5e-7, 5e-4


class _Measured(NamedTuple):
    """A curvature gradient, and the fit at which a pass found it."""

    gradient: CurvatureGradient
    at: Floats
    shape: Floats
    edf: Floats


class Trial:
    """The fit at one setting of the outer parameters: rho, the shape parameters, and perhaps the log scale.

    `log_scale` is None where it is not an outer parameter. `near` is the trial that this one started from.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        penalties: Penalties,
        rho: Floats,
        mode: Mode,
        log_scale: float | None = None,
        normaliser: Score | None = None,
        near: "Trial | None" = None,
    ) -> None:
        self.likelihood, self.penalties, self.mode = likelihood, penalties, mode
        self.slopes, self.log_scale, self.normaliser = Slopes(penalties, rho), log_scale, normaliser
        forces, mixed = self.slopes @ mode.coefficients, mode.expansion.mixed
        # The derivatives in each rho and shape parameter: of the penalised gradient as rows, and of b as columns.
        self.forces = forces if mixed is None else np.vstack([forces, mixed.T])
        self.drift = -mode.response_to(self.forces.T)
        self._measured: _Measured | None = near._measured if near else None

    def curvature_gradient(self, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        """A criterion always makes `matrix` from the fit in the same way, so one pass serves fits that are alike."""
        if self._measured is None or not self._is_served_by(self._measured):
            at = self.mode.expansion
            gradient = self.likelihood.curvature_gradient(at, matrix, expected=expected)
            self._measured = _Measured(gradient, at.at, at.shape, self.mode.edf)
        return self._measured.gradient

    def _is_served_by(self, measured: _Measured) -> bool:
        here, n_rows = self.mode.expansion, self.likelihood.n_rows
        if here.shape.tolist() != measured.shape.tolist() or np.abs(self.mode.edf - measured.edf).max() >= _SAME_EDF:
            return False
        step, scale = here.at - measured.at, self.likelihood.scale or 2 * abs(here.loss) / n_rows
        size = np.abs(measured.gradient.in_coefficients.dot(self.drift)).max(initial=_STALE_ERROR / _LONGEST_LAST_STEP)
        return abs(step.dot(here.hessian @ step)) <= max(_STALE_ERROR / size, _LAST_STEP) ** 2 * n_rows * scale

    def through_coefficients(self, pull: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of pull'b. The Hessian takes H as constant, and is exact where it is."""
        gradient, count, echo = pull.dot(self.drift), len(self.slopes), self.mode.response_to(pull)
        hessian = np.zeros((len(gradient), len(gradient)))
        hessian[:count] = -(self.slopes @ echo).dot(self.drift)
        hessian = hessian + hessian.T
        hessian[:count, :count] -= self.slopes.of_form(echo, self.mode.coefficients)[1]
        return gradient, hessian

    def with_normaliser(self, loss: Score) -> Score:
        """The negative log likelihood, loss / scale + normaliser, in all of the outer parameters."""
        assert self.normaliser is not None
        return add_normaliser(loss, self.normaliser, self.log_scale)


def add_normaliser(loss: Score, normaliser: Score, log_scale: float | None) -> Score:
    """loss / scale + normaliser. A given log scale becomes the last parameter, and the normaliser's come last."""
    precision, size = np.exp(-(log_scale or 0.0)), len(loss.gradient)
    value, gradient, hessian = precision * loss.value, precision * loss.gradient, precision * loss.hessian
    if log_scale is not None:
        gradient, inner, hessian = np.append(gradient, -value), hessian, np.empty((size + 1, size + 1))
        hessian[:size, :size] = inner
        hessian[size] = hessian[:, size] = -gradient
    first = len(gradient) - len(normaliser.gradient)
    gradient[first:] += normaliser.gradient
    hessian[first:, first:] += normaliser.hessian
    return Score(value + normaliser.value, gradient, hessian)


class Criterion(Protocol):
    """Scores are in units of log likelihood, so that one tolerance serves every criterion."""

    @property
    def needs_information(self) -> bool:
        """Whether it uses the expected Hessian."""

    @property
    def needs_normaliser(self) -> bool:
        """Whether it uses the whole likelihood, and so can estimate shape parameters."""

    @property
    def pilot(self) -> "Pilot":
        """A criterion like it that needs no rows, for working models and scans. Most are their own pilot."""

    @property
    def detours(self) -> tuple[float, ...]:
        """Shifts of all rho, from the pilot's optimum, that are also worth starting from."""

    @property
    def fallback(self) -> "Criterion | None":
        """A steadier form of it, for where this one has no minimum."""

    def score(self, trial: Trial) -> Score: ...

    def report(self, trial: Trial, value: float, edf: float) -> tuple[float, float]:
        """The criterion as users know it, and the scale that it implies."""


class Pilot(Criterion, Protocol):
    @property
    def rugged(self) -> bool:
        """Whether even a sharp minimum often has a rival."""

    def along(self, path: PenaltyPath, likelihood: Likelihood) -> Floats:
        """Its values along the path, up to a constant."""
