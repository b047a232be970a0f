"""Local fits in two or three covariates from their moments.

z are the monomials about some centre. With M the sum of K w z z' over a window, and e the monomials at its target,
the estimate is c' times the sum of K z times the response, where c = M^-1 e.
"""

from functools import cache

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.local.monomials import monomials
from lissom.local.queries import Estimates, Recipe

_MOST_INFLATION = 1e6
"""Of the trace of M^-1, where M is in units of the terms that made it. Below this, about ten digits survive."""


class Equations:
    """Every array has a column for each target. Moments have a row for each monomial, up to twice the degree.

    `gross` is the size of the terms that made each moment.
    """

    @np.errstate(all="ignore")
    def __init__(self, recipe: Recipe, offsets: Floats, moments: Floats, gross: Floats) -> None:
        self._degree, self._products = recipe.degree, _products(len(offsets), recipe.degree)
        self._wanted = monomials(len(offsets), recipe.degree).derivative_at(offsets, recipe.derivative)
        self._weight = moments[0]
        matrix, size = moments[self._products], len(self._wanted)
        self._inflation, self._equivalent = np.zeros(offsets.shape[1]), np.zeros_like(self._wanted)

        # Elimination turns the identity into L^-1, whose rows are orthogonal polynomials with the pivots as norms.
        rows = np.concatenate([matrix, np.broadcast_to(np.eye(size)[:, :, None], matrix.shape)], axis=1)
        sizes = gross[self._products.diagonal()]
        for k in range(size):
            pivot, polynomial = rows[k, k], rows[k, size:]
            rows[k + 1 :] -= (rows[k + 1 :, k] / pivot)[:, None] * rows[k]
            self._equivalent += polynomial * ((polynomial * self._wanted).sum(axis=0) / pivot)
            self._inflation += (polynomial**2 * sizes).sum(axis=0) / np.maximum(pivot, 0)

    def are_sound(self, magnification: Floats | float = 1.0) -> Booleans:
        """Which estimates are safe from rounding, if their sums carry so many times the usual error."""
        return self._inflation * magnification < _MOST_INFLATION

    @np.errstate(all="ignore")
    def estimates(self, loads: Floats, noise_moments: Floats | None = None) -> Estimates:
        """`loads` sum K z times the response, and `noise_moments` sum K^2 z z' times the noise."""
        equivalent = self._equivalent
        value, influence = (equivalent * loads).sum(axis=0), (equivalent * self._wanted).sum(axis=0)
        variance = np.empty(len(value))
        if noise_moments is not None:
            variance = np.einsum("jt,jkt,kt->t", equivalent, noise_moments[self._products], equivalent)
        return Estimates(value, influence, variance, np.full(len(value), self._degree, np.int8), self._weight)


@cache
def _products(dimension: int, degree: int) -> Integers:
    """For each pair of monomials, the index of their product."""
    powers, index = monomials(dimension, degree).powers, monomials(dimension, 2 * degree).index
    return np.array([[index[tuple(a + b)] for a in powers] for b in powers])
