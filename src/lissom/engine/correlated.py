"""The penalty of correlated random effects: the inverse of their covariance, relative to the scale.

The covariance is L L' + a floor, where the entries of the lower triangular L are the hyperbolic sines of the
parameters. Like logarithms, those reach any size in a few steps. Unlike them, they pass through zero, so a variance of
zero or a correlation of one is an ordinary minimum, and no sign is ever shut out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.engine.score import Score

_FLOOR = 1e-5  # keeps the inverse finite, and moves an effect by no more than this share of its standard error
_REACH = 16.0


class _Whitened(NamedTuple):
    """Derivatives in coordinates where the covariance is the identity.

    Near a singular covariance, products with its inverse would lose twice the digits of its condition number.
    """

    rho: Floats
    variances: Floats  # along the principal axes, in units
    whiten: Floats  # W, where the inverse is W W'
    root_slopes: Floats
    slopes: Floats  # of the covariance

    def bends(self, weights: Floats) -> Floats:
        """The Hessian of the sum of the covariance's entries times symmetric `weights`."""
        own = np.tanh(self.rho) * (self.slopes * weights).sum(axis=(1, 2))
        return 2 * np.einsum("jab,kab->jk", weights @ self.root_slopes, self.root_slopes) + np.diag(own)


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
        whiten = self._whitened(rho).whiten
        return whiten @ whiten.T

    def slopes(self, rho: Floats) -> Floats:
        at = self._whitened(rho)
        return -at.whiten @ at.slopes @ at.whiten.T

    def bends(self, rho: Floats, weights: Floats) -> Floats:
        at = self._whitened(rho)
        pulled = at.whiten.T @ (weights + weights.T) @ at.whiten / 2
        return 2 * np.einsum("jab,kab->jk", pulled @ at.slopes, at.slopes) - at.bends(pulled)

    def log_determinant(self, rho: Floats) -> Score:
        at = self._whitened(rho)
        value = -np.log(at.variances).sum() - 2 * np.log(self.units).sum()
        hessian = np.einsum("jab,kab->jk", at.slopes, at.slopes) - at.bends(np.eye(self.rank))
        return Score(value, -at.slopes.trace(axis1=1, axis2=2), hessian)

    def moved(self, rho: Floats, step: Floats) -> Floats:
        """Each row of L turns, and its length changes by the step's first-order part alone.

        A row's length is a standard deviation, which data can fix while leaving its correlations nearly free.
        Straight steps would creep round that circular valley.
        """
        rows, old, new = self._places[0], np.sinh(rho), np.sinh(rho + step)
        before, after = (np.sqrt(np.bincount(rows, entries**2)) + 1e-100 for entries in (old, new))
        growth = np.bincount(rows, old * np.cosh(rho) * step) / before / np.hypot(1, before)
        return np.arcsinh(new * (np.abs(np.sinh(np.arcsinh(before) + growth)) / after)[rows])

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

    def _whitened(self, rho: Floats) -> _Whitened:
        left, values, right = np.linalg.svd(self.root(rho) / self.units[:, None])
        variances = values**2 + _FLOOR
        whiten = left / np.sqrt(variances) / self.units[:, None]
        root_slopes = whiten.T @ self._root_slopes(rho)
        half = root_slopes @ (right.T * values / np.sqrt(variances))
        return _Whitened(rho, variances, whiten, root_slopes, half + half.mT)
