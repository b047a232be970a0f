"""The penalty of correlated random effects: the inverse of their covariance, relative to the scale.

The covariance is L L' + a floor, where the entries of the lower triangular L are the hyperbolic sines of the
parameters. Like logarithms, those reach any size in a few steps. Unlike them, they pass through zero, so a variance of
zero or a correlation of one is an ordinary minimum, and no sign is ever shut out.
"""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.engine.score import Score

_FLOOR = 1e-5  # keeps the inverse finite, and moves an effect by no more than this share of its standard error
_REACH = 16.0


@dataclass(frozen=True, eq=False)
class Correlated:
    """A Block. `units` are the standard errors with which a typical level's rows alone would give each effect."""

    indices: Integers
    parameters: Integers
    units: Floats

    @property
    def rank(self) -> int:
        return len(self.units)

    def root(self, rho: Floats) -> Floats:
        """L."""
        root = np.zeros((self.rank, self.rank))
        root[self._places] = np.sinh(rho)
        return self.units[:, None] * root

    def covariance_slopes(self, rho: Floats) -> Floats:
        half = self._root_slopes(rho) @ self.root(rho).T
        return half + half.mT

    def matrix(self, rho: Floats) -> Floats:
        root = self.root(rho) / self.units[:, None]
        vectors, values, _ = np.linalg.svd(root)
        whiten = vectors / np.sqrt(values**2 + _FLOOR) / self.units[:, None]
        return whiten @ whiten.T

    def slopes(self, rho: Floats) -> Floats:
        precision = self.matrix(rho)
        return -precision @ self.covariance_slopes(rho) @ precision

    def bends(self, rho: Floats, weights: Floats) -> Floats:
        precision, slopes = self.matrix(rho), self.covariance_slopes(rho)
        pulled = precision @ (weights + weights.T) @ precision / 2
        return 2 * np.einsum("jab,kba->jk", pulled @ slopes, precision @ slopes) - self._covariance_bends(rho, pulled)

    def log_determinant(self, rho: Floats) -> Score:
        precision = self.matrix(rho)
        shares, values = (
            precision @ self.covariance_slopes(rho),
            np.linalg.svdvals(self.root(rho) / self.units[:, None]),
        )
        value = -np.log(values**2 + _FLOOR).sum() - 2 * np.log(self.units).sum()
        hessian = np.einsum("jab,kba->jk", shares, shares) - self._covariance_bends(rho, precision)
        return Score(value, -shares.trace(axis1=1, axis2=2), hessian)

    def search_range(self, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
        """No entry starts at exactly zero, where the sparse pattern would lose it."""
        middle = np.where(np.equal(*self._places), 1.0, 0.01)
        return np.full(len(middle), -_REACH), middle, np.full(len(middle), _REACH)

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        return np.tril_indices(self.rank)

    def _root_slopes(self, rho: Floats) -> Floats:
        slopes = np.zeros((len(rho), self.rank, self.rank))
        slopes[np.arange(len(rho)), *self._places] = np.cosh(rho)
        return self.units[:, None] * slopes

    def _covariance_bends(self, rho: Floats, weights: Floats) -> Floats:
        """The Hessian of the sum of the covariance's entries times symmetric `weights`."""
        slopes = self._root_slopes(rho)
        own = np.tanh(rho) * (self.covariance_slopes(rho) * weights).sum(axis=(1, 2))
        return 2 * np.einsum("jab,kab->jk", weights @ slopes, slopes) + np.diag(own)
