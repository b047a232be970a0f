"""Least squares under one penalty, diagonalised so that each lambda costs O(p) (Demmler and Reinsch 1975).

The reduced problem is |f - R b|^2 + lambda b'Sb. In the letters of `directions`, once R N is projected out, the
singular values s of R P give the shrinkage s^2 / (s^2 + lambda).
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack, null_space

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.engine.criteria.deletion import left_out_loss
from lissom.engine.penalty import multiplier_range
from lissom.engine.search.scan import global_minimum, grid_between
from lissom.linalg.factors import checked
from lissom.penalized.directions import FreeFit, directions_of
from lissom.penalized.fit import Fit
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.reduction import EPSILON, as_dense, reduce_rows, row_blocks, squared_lengths

_MOST_CONDITION = 1e7  # past this, the usual SVD has few digits of the smallest singular values
_SPACING = 0.2  # of the scan of rho. A component takes about 4 to shrink, so no valley is narrower
_TOLERANCE = 1e-5


class OnePenalty:
    """The `Solver` for one dense penalty, or none."""

    def __init__(self, problem: LeastSquares, *, parabolic: bool) -> None:
        self.problem, self._parabolic, self.reduced = problem, parabolic, reduce_rows(problem.rows, problem.response)
        [(name, penalty)] = problem.penalties.items() or [("S", np.zeros((problem.matrix.shape[1],) * 2))]
        directions = directions_of(as_dense(penalty), name)
        self.free, self.penalised = FreeFit(self.reduced, directions), directions.penalised
        left, self.singular, self.right = _graded_svd(self.free.rest.T @ (self.reduced.matrix @ self.penalised))
        self.bends = self.free.projected_out(self.penalised @ self.right)
        self.squares = np.maximum(self.singular**2, np.finfo(float).tiny)
        self.loadings = self.free.remaining_target @ self.free.rest @ left
        if np.linalg.norm(self.loadings) < 32 * EPSILON * np.linalg.norm(self.reduced.target):
            self.loadings[:] = 0  # rounding is all that is left, and it must not choose lambda
        self.smoothest = self.free.coefficients + self.free.from_target @ self.free.remaining_target

    @property
    def search_range(self) -> tuple[Floats, Floats]:
        squares = self.squares if len(self.squares) else np.ones(1)
        lower, _, upper = multiplier_range(np.ones((1, len(squares))), squares)
        return np.maximum(lower, -700), np.minimum(upper, 700)

    def search(self, criterion: str, lower: Floats, upper: Floats) -> Floats:
        def value(rho: Any) -> Any:
            return _Fit(self, np.exp(rho)).value(criterion)

        grid = grid_between(lower[0], upper[0], _SPACING)
        return np.array([global_minimum(value, grid, value(grid[:, None]), _TOLERANCE, parabolic=self._parabolic)])

    def at(self, smoothing: Floats) -> Fit:
        return _Fit(self, smoothing.sum())

    @cached_property
    def by_row(self) -> list[tuple[Floats, Floats, Floats]]:
        """In blocks of rows: the components' fitted values, which are orthonormal, and the free fit's residuals and
        leverages."""
        rows, residuals = self.problem.rows, self.problem.residuals(self.smoothest)
        components, leverage = rows @ (self.bends / self.singular), squared_lengths(rows, self.free.basis)
        return [(components[block].T, residuals[block], leverage[block]) for block in row_blocks(rows)]


class _Fit(Fit):
    """At one lambda. Its totals can also be those of a column of lambdas."""

    def __init__(self, solver: OnePenalty, smoothing: Any) -> None:
        self._solver, self._smoothing, self.problem, self.n_free = solver, smoothing, solver.problem, len(solver.free)
        self._shrinkage = smoothing / (solver.squares + smoothing)  # the share of each component that is taken away

    @property
    def loss(self) -> Any:
        return (self._solver.reduced.remainder + self._shrinkage**2 @ self._solver.loadings**2) / 2

    @property
    def penalised_loss(self) -> Any:
        return (self._solver.reduced.remainder + self._shrinkage @ self._solver.loadings**2) / 2

    @property
    def edf(self) -> Any:
        return self.n_free + (1 - self._shrinkage).sum(axis=-1)

    @property
    def coefficients(self) -> Floats:
        solver = self._solver
        return solver.smoothest + solver.bends @ (
            solver.loadings / (solver.singular + self._smoothing / solver.singular)
        )

    @property
    def log_volume(self) -> Any:
        return self._solver.free.log_volume + np.log1p(self._solver.squares / self._smoothing).sum(axis=-1)

    @property
    def left_out_loss(self) -> Any:
        kept = 1 - self._shrinkage
        fitted = kept * self._solver.loadings
        return sum(left_out_loss(r - fitted @ block, h + kept @ block**2) for block, r, h in self._solver.by_row)

    def variances(self, matrix: Any) -> Floats:
        solver, smoothing = self._solver, self._smoothing
        roots = [solver.free.basis, solver.bends / np.sqrt(solver.squares + smoothing)]
        if smoothing and len(solver.singular) < len(solver.right):  # these directions reach only rows of weight 0
            roots.append(solver.free.projected_out(solver.penalised @ null_space(solver.right.T)) / np.sqrt(smoothing))
        return squared_lengths(matrix, np.hstack(roots))


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a matrix of full row rank. Jacobi's method keeps small s where columns differ greatly in size."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    if not len(singular) or singular[0] < _MOST_CONDITION * singular[-1]:
        return left, singular, right.T
    singular, right, left, work, _ = checked(lapack.dgejsv, matrix.T, joba=2, jobr=0, jobt=1, jobp=1)
    return left, np.maximum(singular * (work[0] / work[1]), 1e-150), right
