"""The loss as a quadratic in the coefficients, and its penalised minimum."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.engine.inequalities import Projection
from lissom.engine.penalty import Penalty
from lissom.engine.score import Score
from lissom.linalg import Arrow, Inverse, invert
from lissom.matrices import Gram, Transform
from lissom.parallel import stop_if_abandoned


@dataclass(frozen=True, eq=False)
class Expansion:
    """The loss to second order about the coefficients `at` and the shape parameters `shape`."""

    at: Floats
    loss: float
    gradient: Floats
    hessian: Arrow
    information: Arrow | None = None  # the expected Hessian, if it differs and was asked for
    shape: Floats = field(default_factory=lambda: np.empty(0))
    in_shape: Score | None = None
    mixed: Floats | None = None  # (coefficients, shape parameters)
    normaliser: Score | None = None
    is_observed: bool = False  # whether `hessian` is the loss's own at `at`, and no stand-in

    @classmethod
    def about_zero(cls, sums: tuple[float, Floats, Gram], transform: Transform) -> Self:
        loss, gradient, hessian = sums
        return cls(np.zeros(transform.size), loss, transform.reduce(gradient), transform.reduce_matrix(hessian))

    @cached_property
    def curvatures(self) -> Floats:
        return self.hessian.diagonal()

    def penalised_loss(self, penalty: Penalty) -> float:
        return self.loss + self.at.dot(penalty @ self.at) / 2

    def as_working_model(self) -> "Expansion":
        """In the coefficients alone, and with the expected Hessian where there is one."""
        return Expansion(self.at, self.loss, self.gradient, self.information or self.hessian)

    def moved_to(self, coefficients: Floats) -> "Expansion":
        """The same quadratic about another point, near which its values then cancel less."""
        step = coefficients - self.at
        change = self.hessian @ step
        loss = self.loss + step.dot(self.gradient + change / 2)
        return replace(self, at=coefficients, loss=loss, gradient=self.gradient + change)

    def mode(self, penalty: Penalty, shape: Floats | None = None) -> "Mode":
        """One Newton step. Given other shape parameters, it allows for their first-order effect."""
        stop_if_abandoned()
        inverse, log_determinant = invert(penalty.added_to(self.hessian))
        gradient = (
            self.gradient if self.mixed is None or shape is None else self.gradient + self.mixed @ (shape - self.shape)
        )
        # Stepping from zero where the penalty dominates keeps small coefficients exact under huge penalties.
        origin = self.at * (penalty.diagonal() < self.curvatures)
        coefficients: Floats = origin + inverse @ (self.hessian @ (self.at - origin) - gradient - penalty @ origin)
        active = None
        if penalty.inequalities and not penalty.inequalities.hold_at(coefficients):
            coefficients, active = Projection(penalty.inequalities, inverse)(coefficients)
        step = coefficients - self.at
        loss = self.loss + step.dot(self.gradient) + step.dot(self.hessian @ step) / 2
        return Mode(self, penalty, coefficients, step, loss, inverse, log_determinant, active)


@dataclass(slots=True, eq=False)
class Mode:
    """The minimum of an expansion plus the penalty b'Sb / 2."""

    expansion: Expansion
    penalty: Penalty
    coefficients: Floats
    step: Floats  # from the point of expansion
    loss: float
    inverse: Inverse
    log_determinant: float
    active: Floats | None = None  # the normals of the inequalities that bind, as `Projection` gives them

    def response_to(self, forces: Floats) -> Floats:
        """How far the coefficients move under these changes in the gradient, while the active constraints hold."""
        moves = self.inverse @ forces
        return moves if self.active is None else moves - self.inverse @ (self.active @ (self.active.T @ moves))

    @property
    def penalised_loss(self) -> float:
        return self.loss + self.coefficients.dot(self.penalty @ self.coefficients) / 2

    @property
    def edf(self) -> Floats:
        """Each coefficient's effective degrees of freedom. They ignore active constraints, and so never jump."""
        return self.penalty.edf(self.inverse)

    @property
    def move(self) -> float:
        """The predictors' squared changes, weighted by the rows' curvatures. The expansion's error grows with it."""
        return abs(self.step.dot(self.expansion.hessian @ self.step))

    @property
    def decrement(self) -> float:
        """Twice the fall in the penalised loss that the step promises."""
        return self.step.dot(self.expansion.hessian @ self.step + self.penalty @ self.step)
