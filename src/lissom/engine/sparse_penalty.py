"""The penalty of a Markov random field: a multiple of one sparse matrix."""

from dataclasses import dataclass, replace
from math import exp

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.linalg import Arrow, Inverse


@dataclass(frozen=True, eq=False)
class SparsePenalty:
    """`matrix`, on the coefficients `indices`. No other part of S touches them."""

    indices: Integers
    matrix: sparse.csr_array
    rank: int
    log_determinant: float

    def scaled(self, rho: float) -> "SparsePenalty":
        return replace(self, matrix=self.matrix * exp(rho), log_determinant=self.log_determinant + self.rank * rho)

    def times(self, right: Floats) -> Floats:
        """The rows `indices` of the product."""
        return self.matrix @ right[self.indices]

    def added_to(self, hessian: Arrow) -> Arrow:
        return hessian.plus_entries(*self._places, self.matrix.data)

    def diagonal_of_product(self, inverse: Inverse) -> Floats:
        """At `indices`."""
        products = inverse.entries(*self._places) * self.matrix.data
        return np.bincount(self.matrix.indices, products, len(self.indices)).astype(float, copy=False)

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        return self.indices.repeat(np.diff(self.matrix.indptr)), self.indices[self.matrix.indices]
