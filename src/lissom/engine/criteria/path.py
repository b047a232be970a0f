"""A quadratic fit along the whole range of one smoothing parameter, from a single eigendecomposition."""

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.cached import cached_property
from lissom.engine.likelihood.expansion import Mode
from lissom.engine.penalty import Penalties
from lissom.linalg import Inverse, invert, symmetric_eigen


class PenaltyPath:
    """The fits with the part `weighted` of the penalty multiplied by each of `factors`.

    With R the root of that part and U diag(e) U' = R V R, Woodbury's identity gives V - Y diag(c) Y' for the new
    inverse, where Y = V R U and c = (t - 1) / (1 + (t - 1) e) for the factor t.
    """

    def __init__(self, base: Mode, penalties: Penalties, weighted: Floats, factors: Floats) -> None:
        self.base, self.penalties, self._factors = base, penalties, factors[:, None]
        self._support = weighted.nonzero()[0]
        self._weights = weighted[self._support]
        self._root = np.sqrt(self._weights)
        self._columns, self._eigenvalues, self._rotation = self._decompose(base.inverse)
        self._shrinkage = (self._factors - 1) / self._spread(self._eigenvalues)
        self._loadings = (self._root * base.coefficients[self._support]) @ self._rotation

    @property
    def penalised_loss(self) -> Floats:
        return self.base.penalised_loss + self._shrinkage @ self._loadings**2 / 2

    @property
    def loss(self) -> Floats:
        moves, gradient = -self._shrinkage * self._loadings, -(self.base.penalty @ self.base.coefficients)
        return self.base.loss + moves @ (gradient @ self._directions) + ((moves @ self._curvature) * moves).sum(1) / 2

    @property
    def edf(self) -> Floats:
        return self.base.edf.sum() - self._shrinkage @ self._curvature.diagonal()

    def log_determinant_ratio(self, kept: Booleans | None) -> Floats:
        """The change in log|H + S| - log|S|+, over the `kept` coefficients or all."""
        eigenvalues = self._eigenvalues
        if kept is not None:
            matrix = self.base.penalty.added_to(self.base.expansion.hessian)
            eigenvalues = self._decompose(invert(matrix, kept)[0])[1]
        shares = np.minimum(self._weights / self.base.penalty.weights[self._support], 1)
        return np.log(self._spread(eigenvalues) / self._spread(shares)).sum(axis=1)

    @cached_property
    def _directions(self) -> Floats:
        return self._columns @ self._rotation

    @cached_property
    def _curvature(self) -> Floats:
        return self._directions.T @ (self.base.expansion.hessian @ self._directions)

    def _decompose(self, inverse: Inverse) -> tuple[Floats, Floats, Floats]:
        columns = inverse.columns(self._support) * self._root
        eigenvalues, rotation = symmetric_eigen(self._root[:, None] * columns[self._support])
        return columns, np.minimum(np.maximum(eigenvalues, 0), 1), rotation

    def _spread(self, shares: Floats) -> Floats:
        return 1 - shares + self._factors * shares
