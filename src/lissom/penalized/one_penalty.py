"""Least squares under one penalty, diagonalised so that each lambda costs O(p) (Demmler and Reinsch 1975).

The reduced problem is |f - R b|^2 + lambda b'Sb. With b = N a + P c, where S N = 0 and P'SP = I, the penalty is
lambda |c|^2. Once R N is projected out, the singular values s of R P give the shrinkage s^2 / (s^2 + lambda).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Floats
from lissom.engine.criteria.gcv import generalised_cv
from lissom.linalg import NotPositiveDefinite, symmetric_eigen
from lissom.linalg.factors import checked
from lissom.penalized.reduction import EPSILON, Reduced, column_lengths, rank_tolerance

ROUNDING_SHARE = 1e-9  # a penalty may be this far from symmetric and semi-definite, for its size
_MOST_CONDITION = 1e7  # past this, the usual SVD has few digits of the smallest singular values
_REACH = 21.0  # this far past the singular values, on the log scale, the fit is within 1e-9 of its limit


class Directions(NamedTuple):
    """N and P. The columns of N are the coordinates that S ignores, then `n_computed` that are known to `error`."""

    free: Floats
    penalised: Floats
    n_computed: int
    error: float


class OnePenalty:
    """The fits for every lambda. Raises NotPositiveDefinite if the penalty is not semi-definite."""

    def __init__(self, reduced: Reduced, penalty: Floats) -> None:
        self._reduced = reduced
        matrix, directions = reduced.matrix, _directions(penalty)
        self._fit_free, rest = _unpenalised_fit(reduced, directions)
        self._n_free = len(matrix) - rest.shape[1]
        left, self._singular, right = _graded_svd(rest.T @ (matrix @ directions.penalised))
        self._bends, self._squares = directions.penalised @ right, np.maximum(self._singular**2, np.finfo(float).tiny)

        # The error in N would let a large constant in y leak into the penalised part. One step of refinement stops it.
        smoothest = self._fit_free @ reduced.target
        force = (penalty @ smoothest.astype(np.longdouble)).astype(float)
        self._smoothest = smoothest - directions.penalised @ (force @ directions.penalised)
        self._target = reduced.target - matrix @ self._smoothest
        self._loadings = self._target @ rest @ left
        if np.linalg.norm(self._loadings) < 32 * EPSILON * np.linalg.norm(reduced.target):
            self._loadings[:] = 0  # rounding is all that is left, and it must not choose lambda

    @property
    def log_range(self) -> tuple[float, float]:
        """Two values of log lambda between which the edf runs from one limit to the other."""
        if not len(self._singular):
            return 0.0, 0.0
        ends = 2 * np.log([self._singular.min(), self._singular.max()]) + [-_REACH, _REACH]
        low, high = np.clip(ends, -700, 700)
        return low, high

    def edf(self, smoothing: float) -> float:
        return float(self._n_free + (1 - self._shrinkage(smoothing)).sum())

    def score(self, smoothing: Any) -> Any:
        """GCV at one lambda, or at each of a column of them."""
        shrinkage = self._shrinkage(smoothing)
        squares = self._reduced.remainder + ((shrinkage * self._loadings) ** 2).sum(axis=-1)
        return generalised_cv(squares, self._n_free + (1 - shrinkage).sum(axis=-1), self._reduced.n_rows)

    def coefficients(self, smoothing: float) -> Floats:
        bent = self._bends @ (self._loadings / (self._singular + smoothing / self._singular))
        return self._smoothest + bent + self._fit_free @ (self._target - self._reduced.matrix @ bent)

    def _shrinkage(self, smoothing: Any) -> Floats:
        """The share of each component that the penalty takes away."""
        return smoothing / (self._squares + smoothing)


def _directions(penalty: Floats) -> Directions:
    touched = penalty.any(axis=0)
    block = penalty[touched][:, touched]
    units, values, vectors = _balanced_eigen(block)
    largest = values.max(initial=0.0)
    positive = values > max(16 * EPSILON * largest, -4 * values.min(initial=0.0))
    whole = np.zeros((len(penalty), len(block)))
    whole[touched] = vectors / units[:, None]
    free = np.hstack([np.eye(len(penalty))[:, ~touched], whole[:, ~positive]])
    error = min(4 * EPSILON * largest / values[positive].min(initial=np.inf), 1e-3)
    return Directions(free, whole[:, positive] / np.sqrt(values[positive]), int((~positive).sum()), error)


def _balanced_eigen(penalty: Floats) -> tuple[Floats, Floats, Floats]:
    """Scaled to a unit diagonal, so that units do not decide the rank, unless part of the diagonal is only rounding."""
    diagonal = penalty.diagonal()
    if not penalty.size:
        return diagonal, diagonal, penalty
    for units in [np.sqrt(diagonal)] * bool(diagonal.min() > 0) + [np.ones(len(penalty))]:
        values, vectors = symmetric_eigen(penalty / units / units[:, None])
        if values[0] >= -ROUNDING_SHARE * values[-1]:
            return units, values, vectors
    raise NotPositiveDefinite


def _unpenalised_fit(reduced: Reduced, directions: Directions) -> tuple[Floats, Floats]:
    """The matrix that takes f to its least-squares coefficients within N, and a basis of what that fit cannot reach."""
    lengths = column_lengths(reduced.matrix)[:, None]
    free = np.linalg.qr(lengths * directions.free)[0] / lengths
    left, singular, right = np.linalg.svd(reduced.matrix @ free)
    right = right[: len(singular)]
    computed_share = np.linalg.norm(right[:, free.shape[1] - directions.n_computed :], axis=1)
    seen = np.flatnonzero(singular > rank_tolerance(reduced.n_rows, len(free)) + directions.error * computed_share)
    return free @ (right[seen].T / singular[seen]) @ left[:, seen].T, np.delete(left, seen, axis=1)


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a matrix of full row rank. Jacobi's method keeps small s where columns differ greatly in size."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    if not len(singular) or singular[0] < _MOST_CONDITION * singular[-1]:
        return left, singular, right.T
    singular, right, left, work, _ = checked(lapack.dgejsv, matrix.T, joba=2, jobr=0, jobt=1, jobp=1)
    return left, np.maximum(singular * (work[0] / work[1]), 1e-150), right
