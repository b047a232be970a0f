"""Linear inequalities on the coefficients, met exactly. They belong to the prior, as the penalty does."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from lissom.arrays import Floats, Integers
from lissom.linalg import Inverse, NotPositiveDefinite, inverse_root


@dataclass(frozen=True, eq=False)
class Inequalities:
    """`rows @ b[indices] >= 0`."""

    indices: Integers
    rows: Floats

    def hold_at(self, coefficients: Floats) -> bool:
        return bool((self.rows @ coefficients[self.indices]).min(initial=0.0) >= 0)


class Projection:
    """To the nearest coefficients that meet the inequalities, in the metric whose inverse is V.

    With the constrained coefficients whitened, the move is a non-negative sum of the constraints' normals, which
    non-negative least squares finds in a finite number of steps (Lawson and Hanson 1974). No units enter.
    """

    def __init__(self, inequalities: Inequalities, inverse: Inverse) -> None:
        self._indices, columns = inequalities.indices, inverse.columns(inequalities.indices)
        self._whiten = inverse_root(columns[self._indices])[0]
        normals = solve_triangular(self._whiten, inequalities.rows.T, check_finite=False)
        self._normals, self._unwhiten = normals / np.linalg.norm(normals, axis=0), columns @ self._whiten

    def __call__(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The nearest coefficients, and columns N that span the active constraints' rows, with N'V N = I."""
        multipliers = self._multipliers(coefficients)
        whitened = np.linalg.qr(self._normals[:, multipliers > 0])[0]
        active = np.zeros((len(coefficients), whitened.shape[1]))
        active[self._indices] = self._whiten @ whitened
        return coefficients + self._unwhiten @ (self._normals @ multipliers), active

    def of_columns(self, draws: Floats) -> Floats:
        return draws + self._unwhiten @ (self._normals @ np.transpose([self._multipliers(draw) for draw in draws.T]))

    def _multipliers(self, coefficients: Floats) -> Floats:
        from scipy.optimize import nnls

        target = -coefficients[self._indices] @ self._whiten
        try:
            return nnls(self._normals, target, maxiter=30 * self._normals.shape[1])[0]
        except (RuntimeError, ValueError):  # which only values that have lost their digits cause
            raise NotPositiveDefinite from None
