"""The penalties as the search sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom.arrays import Booleans, Floats

# How far past the data's curvature a penalty may go, on the log scale. There it is within 1e-9 of its limit.
_REACH = 21.0


@dataclass(frozen=True, eq=False)
class Penalties:
    """S is the diagonal matrix `fixed + exp(rho) @ diagonals`."""

    diagonals: Floats  # (smoothing parameters to estimate, coefficients)
    fixed: Floats

    def __len__(self) -> int:
        return len(self.diagonals)

    @cached_property
    def penalised(self) -> Booleans:
        return self.diagonals.any(axis=0) | (self.fixed > 0)

    @cached_property
    def n_free(self) -> int:
        """The number of unpenalised coefficients."""
        return int(np.count_nonzero(~self.penalised))

    def weighted(self, rho: Floats) -> Floats:
        """The derivative of S in each rho."""
        return np.exp(rho)[:, None] * self.diagonals

    def total(self, rho: Floats) -> Floats:
        return self.fixed + np.exp(rho).dot(self.diagonals)

    def search_range(self, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
        """Lower bounds, a middle and upper bounds for rho, set by the diagonal of H so that units do not matter."""
        informed = (self.diagonals > 0) & (curvatures > 0)
        balances = np.log(np.divide(curvatures, self.diagonals, out=np.ones(informed.shape), where=informed))
        middle = balances.sum(axis=1) / np.maximum(informed.sum(axis=1), 1)
        balances = np.where(informed, balances, middle[:, None])
        return balances.min(axis=1) - _REACH, middle, balances.max(axis=1) + _REACH
