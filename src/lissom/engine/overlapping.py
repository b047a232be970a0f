"""Penalties that share coefficients, and that no one basis makes diagonal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth, qr

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.engine.penalty import multiplier_range
from lissom.engine.score import Score


@dataclass(frozen=True, eq=False)
class Overlapping:
    """The `Block` that is the sum of lambda_j R_j'R_j. Each root R_j has full row rank."""

    indices: Integers
    parameters: Integers
    roots: tuple[Floats, ...]
    given: Floats  # each lambda, or NaN for those that `parameters` estimate

    @property
    def rank(self) -> int:
        return self._stacked.shape[1]

    def matrix(self, rho: Floats) -> Floats:
        return np.tensordot(self._multipliers(rho), self._squares, 1)

    def slopes(self, rho: Floats) -> Floats:
        return np.exp(rho)[:, None, None] * self._squares[np.isnan(self.given)]

    def bends(self, rho: Floats, weights: Floats) -> Floats:
        return np.diag(np.exp(rho) * np.tensordot(self._squares, weights, 2)[np.isnan(self.given)])

    def log_determinant(self, rho: Floats) -> Score:
        """The sum itself loses a light penalty in the rounding error of a heavy one (Wood 2011, appendix B).

        So this factorises the stacked roots. With the largest rows first and the columns pivoted, each row's error is
        small beside that row (Cox and Higham 1998), which separates the penalties as Wood's rotations do.
        """
        owners = np.repeat(np.arange(len(self.roots)), [len(root) for root in self.roots])
        rows = np.sqrt(self._multipliers(rho))[owners, None] * self._stacked
        order = np.abs(rows).max(axis=1).argsort()[::-1]
        directions, triangle, _ = qr(rows[order], mode="economic", pivoting=True, check_finite=False)
        parts = (directions[owners[order] == j] for j in np.flatnonzero(np.isnan(self.given)))
        shares = np.reshape([part.T @ part for part in parts], (len(rho), self.rank**2))
        gradient = shares[:, :: self.rank + 1].sum(axis=1)
        return Score(2 * np.log(np.abs(triangle.diagonal())).sum(), gradient, np.diag(gradient) - shares @ shares.T)

    def moved(self, rho: Floats, step: Floats) -> Floats:
        return rho + step

    def search_range(self, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
        diagonals = self._squares[np.isnan(self.given)].diagonal(axis1=1, axis2=2)
        return multiplier_range(diagonals, curvatures.mean(axis=0))

    def _multipliers(self, rho: Floats) -> Floats:
        multipliers = self.given.copy()
        multipliers[np.isnan(multipliers)] = np.exp(rho)
        return multipliers

    @cached_property
    def _squares(self) -> Floats:
        return np.array([root.T @ root for root in self.roots])

    @cached_property
    def _stacked(self) -> Floats:
        """All roots, in a basis of the directions that some of them penalise."""
        rows = np.vstack([root for root, given in zip(self.roots, self.given, strict=True) if given != 0])
        penalised, stacked = orth(rows.T / np.linalg.norm(rows, axis=1)), np.vstack(self.roots)
        return stacked if penalised.shape[1] == stacked.shape[1] else stacked @ penalised
