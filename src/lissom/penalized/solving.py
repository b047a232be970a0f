"""The solver that suits a problem, and the lambdas that it finds within the user's bounds."""

import numpy as np
from scipy import sparse

from lissom.arrays import Floats
from lissom.errors import FitError, InputError, warn
from lissom.linalg import NotPositiveDefinite
from lissom.penalized.fit import Fit, Solver
from lissom.penalized.inputs import LeastSquares, entries_of
from lissom.penalized.one_penalty import OnePenalty
from lissom.penalized.several_penalties import SeveralPenalties
from lissom.penalized.sparse_penalties import SparsePenalties

MOST_DENSE_COLUMNS = 6000

_FEW_COLUMNS = 500  # so few are quickly diagonalised, which is exact at any lambda
_SPARSE_SHARE = 0.05
_NEAR_LIMIT = 0.03  # of the heaviest sparse penalty. Past this, a problem that is small enough is made dense
_MOST_DENSE_ENTRIES = 20_000_000  # of a sparse X. With one dense penalty, leave-one-out holds as many
_TOO_HEAVY = "A heavier penalty would round X'WX away. For a smoother fit, use a basis with fewer columns."


def solve(
    problem: LeastSquares, least: Floats, most: Floats, criterion: str = "GCV", *, parabolic: bool = True
) -> tuple[Floats, Fit]:
    """The best lambdas and their fit. A penalty that is zero, or whose lambda must be, plays no part."""
    is_active = (most > 0) & [entries_of(penalty).any() for penalty in problem.penalties.values()]
    penalties = {name: each for (name, each), kept in zip(problem.penalties.items(), is_active, strict=True) if kept}
    problem, smoothing = problem._replace(penalties=penalties), least.copy()
    bounds = least[is_active], most[is_active]
    try:
        found = _solve_sparse(problem, criterion, *bounds) if _is_sparse(problem, criterion) else None
        smoothing[is_active], fit = found or _solve_dense(problem, criterion, *bounds, parabolic=parabolic)
    except NotPositiveDefinite:
        raise FitError(
            "The lambdas are so far apart that rounding hides the lighter penalties. Bring them closer."
        ) from None
    return smoothing, fit


def _is_sparse(problem: LeastSquares, criterion: str) -> bool:
    if not sparse.issparse(problem.matrix) or not problem.penalties:
        return False
    n_rows, size = problem.matrix.shape
    if criterion == "LOO" and n_rows * size > _MOST_DENSE_ENTRIES:
        return True
    filled = (np.count_nonzero(entries_of(each)) for each in problem.penalties.values())
    return size > _FEW_COLUMNS and max(filled) <= _SPARSE_SHARE * size**2


def _solve_sparse(problem: LeastSquares, criterion: str, least: Floats, most: Floats) -> tuple[Floats, Fit] | None:
    """None where a dense solver would do better."""
    solver, could_be_dense = SparsePenalties(problem), problem.matrix.shape[1] <= MOST_DENSE_COLUMNS
    limit = solver.limit
    if (is_past := least > limit).any() and not could_be_dense:
        raise InputError(
            f"lambda is {least[is_past][0]:g}, but it can be at most {limit[is_past][0]:.3g}. {_TOO_HEAVY}"
        )
    smoothing = least if is_past.any() else _best(solver, criterion, least, np.minimum(most, limit))
    if (is_near := smoothing > _NEAR_LIMIT * limit).any() and could_be_dense:
        return None
    for held_at in limit[is_near & (least < most)][:1]:
        warn(f"The score is lowest near the largest lambda that was searched, {held_at:.3g}. {_TOO_HEAVY}")
    return smoothing, solver.at(smoothing)


def _solve_dense(
    problem: LeastSquares, criterion: str, least: Floats, most: Floats, *, parabolic: bool
) -> tuple[Floats, Fit]:
    if (size := problem.matrix.shape[1]) > MOST_DENSE_COLUMNS:
        raise InputError(
            f"X has {size:,} columns, over the limit of {MOST_DENSE_COLUMNS:,} for dense matrices. Use a smaller "
            "basis, or give X and S as sparse matrices, with some penalty and its lambda above 0."
        )
    solver = SeveralPenalties(problem) if len(problem.penalties) > 1 else OnePenalty(problem, parabolic=parabolic)
    smoothing = _best(solver, criterion, least, most)
    return smoothing, solver.at(smoothing)


def _best(solver: Solver, criterion: str, least: Floats, most: Floats) -> Floats:
    """The solver's own range stands in for bounds of 0 and inf. A lambda at a bound is exactly that bound."""
    if (least == most).all():
        return least
    low, high = np.exp(solver.search_range)
    high = np.where(most < np.inf, most, np.maximum(high, least))
    low = np.where(least > 0, least, np.minimum(low, high))
    rho = solver.search(criterion, lower := np.log(low), upper := np.log(high))
    return np.where(rho <= lower, low, np.where(rho >= upper, high, np.exp(rho)))
