"""What a criterion for smoothing parameters provides, and the calculus that all of them share."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.exact import Exact, Quadratic
from lissom.engine.likelihood.expansion import Mode, Score
from lissom.engine.penalty import Penalties


@dataclass(slots=True, eq=False)
class Trial:
    """The fit at one setting of the outer parameters: rho, the shape parameters, and perhaps the log scale."""

    likelihood: Quadratic | Exact
    penalties: Penalties
    weighted: Floats  # the derivative of S in each rho
    mode: Mode
    log_scale: float | None  # None where it is not an outer parameter
    normaliser: Score | None
    forces: Floats = field(init=False)  # rows: the derivative of the penalised gradient in each rho and shape parameter
    drift: Floats = field(init=False)  # columns: the derivative of the coefficients in each of them

    def __post_init__(self) -> None:
        forces, mixed = self.weighted * self.mode.coefficients, self.mode.expansion.mixed
        self.forces = forces if mixed is None else np.vstack([forces, mixed.T])
        self.drift = -(self.mode.inverse @ self.forces.T)

    def through_coefficients(self, pull: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of pull'b. The Hessian takes H as constant, and is exact where it is."""
        gradient, count = pull @ self.drift, len(self.weighted)
        hessian = np.zeros((len(gradient), len(gradient)))
        hessian[:count] = -(self.weighted * (self.mode.inverse @ pull)) @ self.drift
        hessian = hessian + hessian.T
        add_to_diagonal(hessian, gradient[:count])
        return gradient, hessian

    def with_normaliser(self, loss: Score) -> Score:
        """The negative log likelihood, loss / scale + normaliser, in all of the outer parameters."""
        assert self.normaliser is not None
        return add_normaliser(loss, self.normaliser, self.log_scale)


def add_normaliser(loss: Score, normaliser: Score, log_scale: float | None) -> Score:
    """loss / scale + normaliser. A given log scale becomes the last parameter, and the normaliser's come last."""
    value, gradient, hessian = (np.exp(-(log_scale or 0.0)) * part for part in loss)
    if log_scale is not None:
        hessian = np.block([[hessian, -gradient[:, None]], [-gradient, value]])
        gradient = np.append(gradient, -value)
    first = len(gradient) - len(normaliser.gradient)
    gradient[first:] += normaliser.gradient
    hessian[first:, first:] += normaliser.hessian
    return Score(value + normaliser.value, gradient, hessian)


def add_to_diagonal(matrix: Floats, leading: Floats) -> None:
    matrix.reshape(-1)[:: len(matrix) + 1][: len(leading)] += leading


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

    def score(self, trial: Trial) -> Score: ...

    def report(self, trial: Trial, value: float, edf: float) -> tuple[float, float]:
        """The criterion as users know it, and the scale that it implies."""


class Pilot(Criterion, Protocol):
    @property
    def rugged(self) -> bool:
        """Whether even a sharp minimum often has a rival."""

    def along(self, path: PenaltyPath, likelihood: Quadratic) -> Floats:
        """Its values along the path, up to a constant."""
