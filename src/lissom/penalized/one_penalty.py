"""Least squares under one penalty, diagonalised so that each lambda costs O(p) (Demmler and Reinsch 1975).

The reduced problem is |f - R b|^2 + lambda b'Sb. In the letters of `directions`, once R N is projected out, the
singular values s of R P give the shrinkage s^2 / (s^2 + lambda).
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import lapack, null_space

from lissom.arrays import Floats
from lissom.linalg.factors import checked
from lissom.penalized.criteria import Fit, as_variance, deleted_squares, search_bounds
from lissom.penalized.directions import FreeFit, directions_of
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.line_search import Refinement, global_minimum
from lissom.penalized.reduction import EPSILON, reduce_rows, row_blocks, squared_lengths

_MOST_CONDITION = 1e7  # past this, the usual SVD has few digits of the smallest singular values
_REACH = 21.0  # this far past the singular values, on the log scale, the fit is within 1e-9 of its limit


class OnePenalty:
    """The `Fits` of a dense penalty. Raises NotPositiveDefinite if that is not semi-definite."""

    def __init__(self, problem: LeastSquares, penalty: Floats) -> None:
        self.problem, self.reduced = problem, reduce_rows(problem.rows, problem.response)
        directions = directions_of(penalty)
        self.free, self._penalised = FreeFit(self.reduced, penalty, directions), directions.penalised
        left, self._singular, self._right = _graded_svd(self.free.rest.T @ (self.reduced.matrix @ self._penalised))
        self._bends = self.free.projected_out(self._penalised @ self._right)
        self.squares = np.maximum(self._singular**2, np.finfo(float).tiny)
        self.loadings = self.free.remaining_target @ self.free.rest @ left
        if np.linalg.norm(self.loadings) < 32 * EPSILON * np.linalg.norm(self.reduced.target):
            self.loadings[:] = 0  # rounding is all that is left, and it must not choose lambda

    def at(self, smoothing: Floats) -> Fit:
        (weight,), free = smoothing, self.free
        bent = self._bends @ (self.loadings / (self._singular + weight / self._singular))
        coefficients = free.coefficients + free.from_target @ free.remaining_target + bent
        return Fit(_Totals(self, weight), coefficients, partial(self._variances, weight))

    def choose(self, criterion: str, least: Floats, most: Floats, refine: Refinement) -> Floats:
        ends = 2 * np.log(self._singular[[-1, 0]]) + [-_REACH, _REACH] if len(self._singular) else np.zeros(2)
        low, high = map(float, search_bounds(least[0], most[0], *np.exp(np.clip(ends, -700, 700))))
        return np.array([global_minimum(lambda at: as_variance(_Totals(self, at), criterion), low, high, refine)])

    @cached_property
    def by_row(self) -> tuple[Floats, Floats, Floats]:
        """Each component's fitted values, which are orthonormal, and the free fit's residuals and leverages."""
        rows, free = self.problem.rows, self.free
        residuals = self.problem.response - rows @ (free.coefficients + free.from_target @ free.remaining_target)
        return rows @ (self._bends / self._singular), residuals, squared_lengths(rows, free.basis)

    def _variances(self, smoothing: float, matrix: Any) -> Floats:
        roots = [self.free.basis, self._bends / np.sqrt(self.squares + smoothing)]
        if smoothing and len(self._singular) < len(self._right):  # these directions reach only rows of weight 0
            roots.append(self.free.projected_out(self._penalised @ null_space(self._right.T)) / np.sqrt(smoothing))
        return squared_lengths(matrix, np.hstack(roots))


class _Totals:
    """At one lambda, or at each of a column of them."""

    def __init__(self, fits: OnePenalty, smoothing: Any) -> None:
        self._fits, self._smoothing = fits, smoothing
        self.n_rows, self.n_free = fits.reduced.n_rows, len(fits.free)
        self._shrinkage = smoothing / (fits.squares + smoothing)  # the share of each component that is taken away

    @property
    def squares(self) -> Any:
        return self._fits.reduced.remainder + self._shrinkage**2 @ self._fits.loadings**2

    @property
    def penalised_squares(self) -> Any:
        return self._fits.reduced.remainder + self._shrinkage @ self._fits.loadings**2

    @property
    def edf(self) -> Any:
        return self.n_free + (1 - self._shrinkage).sum(axis=-1)

    @property
    def log_volume(self) -> Any:
        return self._fits.free.log_volume + np.log1p(self._fits.squares / self._smoothing).sum(axis=-1)

    @property
    def deleted_squares(self) -> Any:
        (components, residuals, leverage), kept = self._fits.by_row, 1 - self._shrinkage
        return sum(
            deleted_squares(
                residuals[rows] - (kept * self._fits.loadings) @ components[rows].T,
                leverage[rows] + kept @ components[rows].T ** 2,
            )
            for rows in row_blocks(components)
        )


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a matrix of full row rank. Jacobi's method keeps small s where columns differ greatly in size."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    if not len(singular) or singular[0] < _MOST_CONDITION * singular[-1]:
        return left, singular, right.T
    singular, right, left, work, _ = checked(lapack.dgejsv, matrix.T, joba=2, jobr=0, jobt=1, jobp=1)
    return left, np.maximum(singular * (work[0] / work[1]), 1e-150), right
