"""The covariance of coefficients that have been shifted along a few directions."""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.linalg.inverse import Inverse, Symmetric


class Shifted(Symmetric):
    """Of b + N C'b, where b has the covariance V. That is V + N W' + W N', for a W as narrow as N."""

    def __init__(self, base: Inverse, directions: Floats, weights: Floats) -> None:
        self._base, self._directions, self._weights = base, directions, weights
        mixed = base @ weights
        mixed += directions @ (weights.T @ mixed) / 2
        self._left, self._right = np.hstack([directions, mixed]), np.hstack([mixed, directions])

    def __matmul__(self, right: Floats) -> Floats:
        return self._base @ right + self._left @ (self._right.T @ right)

    def columns(self, indices: Integers) -> Floats:
        return self._base.columns(indices) + self._left @ self._right[indices].T

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        return self._base.entries(rows, columns) + (self._left[rows] * self._right[columns]).sum(axis=-1)

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        draws = self._base.draws(rng, count)
        return draws + self._directions @ (self._weights.T @ draws)
