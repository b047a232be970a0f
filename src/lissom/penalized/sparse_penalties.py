"""Least squares with sparse X and sparse penalties. Each set of lambdas costs one sparse factorisation of X'WX + S."""

from math import inf

import numpy as np
from scipy import sparse

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.engine.search.scan import minimum_by_values
from lissom.linalg import NotPositiveDefinite, SingularSums, SparseSums, times_smooth
from lissom.penalized.fit import Fit
from lissom.penalized.inputs import ROUNDING_SHARE, LeastSquares, not_semidefinite
from lissom.penalized.reduction import EPSILON

_STIFFEST = 1e13  # a penalty's diagonal over that of X'WX. Their sum then has three digits of the latter
_FAINTEST = 1e-4  # the same, at which the fit is within that share of having no penalty
_SPACINGS = (1.0, 4.5)  # the least and the most, in the scan of rho
_FINE_SCAN_ENTRIES = 15_000  # of the factor


class SparsePenalties:
    """The `Solver` for penalties that are not zero. In its sums, X'WX comes first and the penalties follow."""

    def __init__(self, problem: LeastSquares) -> None:
        self.problem, self.penalties = problem, list(map(sparse.csr_array, problem.penalties.values()))
        self.columns = problem.rows.T
        self.target = self.columns @ problem.response
        self.sums = SparseSums([(self.columns @ problem.rows).T, *self.penalties], problem.matrix)
        for name, alone in zip(problem.penalties, np.eye(len(self.penalties) + 1)[1:], strict=True):
            try:
                self.sums.inverse(alone, ridge=ROUNDING_SHARE)
            except NotPositiveDefinite:
                raise not_semidefinite(name) from None

        curvatures, strengths = self.sums.diagonals[0], self.sums.diagonals[1:]
        self.balance = np.array(
            [(curvatures[own > 0].mean() or curvatures.mean() or 1.0) / own.max() for own in strengths]
        )
        self._ratios = np.where((strengths > 0) & (curvatures > 0), curvatures / strengths, self.balance[:, None])
        is_diagonal = np.count_nonzero(strengths, axis=1) == [np.count_nonzero(each.data) for each in self.penalties]
        self.limit = np.where(is_diagonal, inf, _STIFFEST * self.balance)
        self.posterior = SingularSums(self.sums, np.append(1, self.balance))
        self._lowest: tuple[float, _Fit | None] = inf, None

    @property
    def search_range(self) -> tuple[Floats, Floats]:
        low, high = np.quantile(self._ratios, 0.01, axis=1), self._ratios.max(axis=1)
        return np.log(_FAINTEST * low), np.log(_STIFFEST * high)

    def search(self, criterion: str, lower: Floats, upper: Floats) -> Floats:
        def value(rho: Floats) -> float:
            try:
                found = float((fit := _Fit(self, np.exp(rho))).value(criterion))
            except NotPositiveDefinite:
                return inf
            self._lowest = min(self._lowest, (found, fit), key=lambda each: each[0])
            return found

        spacing = float(np.clip(np.sqrt(self.sums.elimination.n_entries / _FINE_SCAN_ENTRIES), *_SPACINGS))
        return minimum_by_values(value, np.log(self.balance).clip(lower, upper), lower, upper, spacing)

    def at(self, smoothing: Floats) -> Fit:
        known, self._lowest = self._lowest[1], (inf, None)  # a cycle with the fit would keep both in memory
        return known if known and np.array_equal(known.smoothing, smoothing) else _Fit(self, smoothing)

    @cached_property
    def prior(self) -> SingularSums:
        """The penalties alone. A ridge of the size of rounding lets a very long chain be factorised."""
        return SingularSums(self.sums, np.append(0, self.balance), ridge=4 * EPSILON)


class _Fit(Fit):
    def __init__(self, solver: SparsePenalties, smoothing: Floats) -> None:
        self._solver, self.smoothing, self.problem = solver, smoothing, solver.problem
        self._inverse = solver.posterior.inverse(np.append(1, smoothing))
        self.coefficients = self._inverse @ solver.target
        self._residuals = super().residuals

        # A heavy penalty rounds away digits of X'WX. Each step of refinement, from the rows, wins them back.
        lost = EPSILON * max((smoothing / solver.limit).max() * _STIFFEST, 1.0)
        error = lost * np.linalg.norm(self.problem.response)
        for _ in range(4):
            if error <= 1e-7 * np.linalg.norm(self._residuals):
                break
            self.coefficients += self._inverse @ (solver.columns @ self._residuals - self._pull()[0])
            self._residuals, error = super().residuals, error * lost
        self.loss = self._residuals @ self._residuals / 2

    @property
    def residuals(self) -> Floats:
        return self._residuals

    @property
    def n_free(self) -> int:
        return len(self._solver.prior.pinned) - len(self._solver.posterior.pinned)

    @property
    def penalised_loss(self) -> float:
        return self.loss + max(self._pull()[1], 0) / 2

    @property
    def edf(self) -> float:
        return self._solver.sums.trace_with_first(self._inverse)

    @property
    def log_volume(self) -> float:
        whole = self._solver.posterior.log_determinant(np.append(1, self.smoothing), self._inverse)
        return whole - self._solver.prior.log_determinant(np.append(0, self.smoothing))

    def variances(self, matrix: sparse.csr_array) -> Floats:
        return self._inverse.quadratic_forms(matrix)

    def _pull(self) -> tuple[Floats, float]:
        """S b and b'S b."""
        return times_smooth(self._solver.penalties, self.smoothing, self.coefficients)
