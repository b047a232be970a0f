"""The method that suits a problem, and what is done where it fails."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lissom.arrays import Booleans, Floats
from lissom.errors import FitError, InputError, warn
from lissom.linalg import NotPositiveDefinite, SparseInverse
from lissom.penalized.criteria import Fit, Fits
from lissom.penalized.directions import ROUNDING_SHARE, directions_of
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.line_search import Refinement
from lissom.penalized.one_penalty import OnePenalty
from lissom.penalized.reduction import as_dense

MOST_DENSE_COLUMNS = 6000

_FEW_COLUMNS = 500  # so few are quickly diagonalised, which is exact at any lambda
_SPARSE_SHARE = 0.05
_NEAR_LIMIT = 0.03  # of the heaviest sparse penalty. Past this, a problem that is small enough is made dense
_MOST_DENSE_ENTRIES = 20_000_000  # of a sparse X. With one dense penalty, leave-one-out holds as many


def fit_at(problem: LeastSquares, smoothing: Floats) -> Fit:
    return _solve(problem, smoothing, smoothing, "GCV", lambda fits, low, high: low)[1]


def choose(
    problem: LeastSquares, criterion: str, least: Floats, most: Floats, refine: Refinement
) -> tuple[Floats, Fit]:
    return _solve(problem, least, most, criterion, lambda fits, low, high: fits.choose(criterion, low, high, refine))


def _solve(
    problem: LeastSquares, least: Floats, most: Floats, criterion: str, pick: Callable[[Fits, Floats, Floats], Floats]
) -> tuple[Floats, Fit]:
    """A penalty that is zero, or whose lambda must be, plays no part, and its lambda is the least allowed."""
    active = np.flatnonzero((most > 0) & [abs(penalty).max() > 0 for penalty in problem.penalties])
    smoothing, penalties, size = least.copy(), [problem.penalties[j] for j in active], problem.matrix.shape[1]
    try:
        if _is_sparse(problem, criterion) and (len(active) or size > MOST_DENSE_COLUMNS):
            from lissom.penalized.sparse_penalties import SparsePenalties

            if not len(active):
                raise InputError(
                    f"With over {MOST_DENSE_COLUMNS:,} columns, some penalty and its lambda must be above 0."
                )
            fits = SparsePenalties(problem, list(map(sparse.csr_array, penalties)))
            if (least[active] <= fits.limit).all():
                smoothing[active] = pick(fits, least[active], most[active])
            is_past, is_near = smoothing[active] > fits.limit, smoothing[active] > _NEAR_LIMIT * fits.limit
            if size > MOST_DENSE_COLUMNS:
                _mind_limit(smoothing[active], fits.limit, is_past, is_near & (least < most)[active])
            if size > MOST_DENSE_COLUMNS or not is_near.any():
                return smoothing, fits.at(smoothing[active])
        dense = _dense_fits(problem, penalties)
        if not len(active):
            return smoothing, dense.at(np.zeros(1))
        smoothing[active] = pick(dense, least[active], most[active])
        return smoothing, dense.at(smoothing[active])
    except NotPositiveDefinite:
        raise _explain(problem) from None


def _is_sparse(problem: LeastSquares, criterion: str) -> bool:
    n_rows, size = problem.matrix.shape
    if not sparse.issparse(problem.matrix):
        return False
    if criterion == "LOO" and n_rows * size > _MOST_DENSE_ENTRIES:
        return True
    filled = (penalty.nnz if sparse.issparse(penalty) else np.count_nonzero(penalty) for penalty in problem.penalties)
    return size > _FEW_COLUMNS and max(filled) <= _SPARSE_SHARE * size**2


def _dense_fits(problem: LeastSquares, penalties: list[Floats]) -> Fits:
    if (size := problem.matrix.shape[1]) > MOST_DENSE_COLUMNS:
        raise InputError(
            f"X has {size:,} columns, over the limit of {MOST_DENSE_COLUMNS:,} for dense matrices. Use a smaller "
            "basis, or give X and S as sparse matrices."
        )
    if len(penalties) < 2:
        return OnePenalty(problem, as_dense(penalties[0]) if penalties else np.zeros((size, size)))
    from lissom.penalized.several_penalties import SeveralPenalties

    return SeveralPenalties(problem, list(map(as_dense, penalties)))


def _mind_limit(smoothing: Floats, limit: Floats, is_past: Booleans, is_held_back: Booleans) -> None:
    reason = "A heavier penalty would round X'WX away. For a smoother fit, use a basis with fewer columns."
    if is_past.any():
        raise InputError(
            f"lambda is {smoothing[is_past][0]:g}, but it can be at most {limit[is_past][0]:.3g}. {reason}"
        )
    if is_held_back.any():
        warn(f"The score is lowest near the largest lambda that was searched, {limit[is_held_back][0]:.3g}. {reason}")


def _explain(problem: LeastSquares) -> InputError:
    for j, penalty in enumerate(problem.penalties):
        if not _is_semidefinite(penalty):
            return InputError(
                f"{problem.name_of(j)} has a negative eigenvalue, but a penalty must be positive semi-definite. "
                "Build it as D.T @ D, in double precision."
            )
    return FitError("The lambdas are so far apart that rounding hides the lighter penalties. Bring them closer.")


def _is_semidefinite(penalty: Floats) -> bool:
    try:
        if sparse.issparse(penalty) and len(diagonal := penalty.diagonal()) > _FEW_COLUMNS:
            SparseInverse.of(
                sparse.csr_array(penalty + sparse.diags_array(ROUNDING_SHARE * (diagonal + (diagonal == 0))))
            )
        else:
            directions_of(as_dense(penalty))
    except NotPositiveDefinite:
        return False
    return True
