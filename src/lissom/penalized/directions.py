"""The directions in the coefficients that a dense penalty S leaves free, and those that it penalises.

Every b is N a + P c, where S N = 0 and P'SP = I. The penalty is then |c|^2.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.linalg import symmetric_eigen
from lissom.penalized.inputs import ROUNDING_SHARE, not_semidefinite
from lissom.penalized.reduction import EPSILON, Reduced, column_lengths, rank_tolerance


class Directions(NamedTuple):
    """N and P. The columns of N are the coordinates that S ignores, then `n_computed` that are known to `error`."""

    penalty: Floats
    free: Floats
    penalised: Floats
    n_computed: int
    error: float


def directions_of(penalty: Floats, name: str = "S") -> Directions:
    touched = penalty.any(axis=0)
    block = penalty[touched][:, touched]
    units, values, vectors = _balanced_eigen(block, name)
    largest = values.max(initial=0.0)
    positive = values > max(16 * EPSILON * largest, -4 * values.min(initial=0.0))
    whole = np.zeros((len(penalty), len(block)))
    whole[touched] = vectors / units[:, None]
    free = np.hstack([np.eye(len(penalty))[:, ~touched], whole[:, ~positive]])
    error = min(4 * EPSILON * largest / values[positive].min(initial=np.inf), 1e-3)
    return Directions(penalty, free, whole[:, positive] / np.sqrt(values[positive]), int((~positive).sum()), error)


def _balanced_eigen(penalty: Floats, name: str) -> tuple[Floats, Floats, Floats]:
    """Scaled to a unit diagonal, so that units do not decide the rank, unless part of the diagonal is only rounding."""
    diagonal = penalty.diagonal()
    if not penalty.size:
        return diagonal, diagonal, penalty
    for units in [np.sqrt(diagonal)] * bool(diagonal.min() > 0) + [np.ones(len(penalty))]:
        values, vectors = symmetric_eigen(penalty / units / units[:, None])
        if values[0] >= -ROUNDING_SHARE * values[-1]:
            return units, values, vectors
    raise not_semidefinite(name)


class FreeFit:
    """The least-squares fit within N to a reduced problem |f - R b|^2.

    R times `basis` is orthonormal, and `rest` completes it. Directions that R does not see are left out.
    """

    def __init__(self, reduced: Reduced, directions: Directions) -> None:
        self._matrix, self._directions = reduced.matrix, directions
        lengths = column_lengths(reduced.matrix)[:, None]
        free = np.linalg.qr(lengths * directions.free)[0] / lengths
        left, singular, right = np.linalg.svd(reduced.matrix @ free)
        right = right[: len(singular)]
        computed_share = np.linalg.norm(right[:, free.shape[1] - directions.n_computed :], axis=1)
        seen = np.flatnonzero(singular > rank_tolerance(reduced.n_rows, len(free)) + directions.error * computed_share)
        self.basis, self.rest = free @ (right[seen].T / singular[seen]), np.delete(left, seen, axis=1)
        self.from_target = self.basis @ left[:, seen].T

        # The error in N would let a large constant in y leak into the penalised part. One step of refinement stops it.
        smoothest = self.from_target @ reduced.target
        force = (directions.penalty @ smoothest.astype(np.longdouble)).astype(float)
        self.coefficients = smoothest - directions.penalised @ (force @ directions.penalised)
        self.remaining_target = reduced.target - reduced.matrix @ self.coefficients

    def __len__(self) -> int:
        return self.basis.shape[1]

    def projected_out(self, directions: Floats) -> Floats:
        """Moved within N, so that their fitted values are orthogonal to all of its."""
        return directions - self.from_target @ (self._matrix @ directions)

    @cached_property
    def log_volume(self) -> float:
        """log|N'R'RN|+ for an orthonormal N."""
        singular = np.linalg.svd(self._matrix @ np.linalg.qr(self._directions.free)[0], compute_uv=False)
        return 2 * float(np.log(singular[: len(self)]).sum())
