"""A fit at given lambdas, and the totals of it that the engine's criteria read."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from lissom.arrays import Floats
from lissom.engine import MarginalLikelihood, NeighbourhoodCV, PredictionError
from lissom.engine.criteria.deletion import left_out_loss
from lissom.penalized.inputs import LeastSquares

CRITERIA = ("GCV", "REML", "LOO")


class Fit(ABC):
    """In the engine's terms, so that the loss is half the weighted sum of squares. Dear totals wait to be read."""

    problem: LeastSquares
    n_free: Any  # the directions that the rows see and no penalty does
    coefficients: Any
    loss: Any
    penalised_loss: Any
    edf: Any
    log_volume: Any  # log|X'WX + S| - log|S|+

    @abstractmethod
    def variances(self, matrix: Any) -> Floats:
        """x'Vx for each row x, where V is the inverse of X'WX + S."""

    @property
    def residuals(self) -> Floats:
        return self.problem.residuals(self.coefficients)

    @property
    def left_out_loss(self) -> Any:
        return left_out_loss(self.residuals, self.variances(self.problem.rows))

    def value(self, criterion: str) -> Any:
        """In units of log likelihood, and infinite where it is undefined."""
        n_rows = self.problem.n_rows
        if criterion == "GCV":
            value = PredictionError().profiled(self.loss, self.edf, n_rows)
        elif criterion == "LOO":
            value = NeighbourhoodCV.profiled(self.left_out_loss, n_rows)
        elif self.n_free < n_rows:
            value = MarginalLikelihood().profiled(self.penalised_loss, self.log_volume, n_rows, self.n_free)
        else:
            value = np.full(np.shape(self.loss), np.inf)
        return np.fmin(value, np.inf)

    def score(self, criterion: str) -> float:
        """As users know it."""
        value, weights = float(self.value(criterion)), self.problem.weights
        if criterion != "REML":
            return float(np.exp(2 * value / self.problem.n_rows))
        return value if weights is None else value - float(np.log(weights[weights > 0]).sum()) / 2


class Solver(Protocol):
    """Each array has an entry for each penalty, and rho are the logarithms of the lambdas."""

    @property
    def search_range(self) -> tuple[Floats, Floats]:
        """Bounds of rho that cover every edf."""

    def search(self, criterion: str, lower: Floats, upper: Floats) -> Floats: ...

    def at(self, smoothing: Floats) -> Fit: ...
