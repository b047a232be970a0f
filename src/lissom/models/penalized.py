"""Penalised least squares on the user's own matrices: min sum w (y - X b)^2 + lambda b'Sb."""

import math
from typing import Any

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.errors import FitError, InputError, unknown_name
from lissom.linalg import NotPositiveDefinite
from lissom.penalized.inputs import LeastSquares, read_problem, read_smoothing
from lissom.penalized.line_search import REFINEMENTS, global_minimum
from lissom.penalized.one_penalty import OnePenalty
from lissom.penalized.reduction import reduce_rows


@np.errstate(all="ignore")
def gcv_score(y: Any, X: Any, S: Any, lambda_: float, weights: Any = None) -> float:
    """m RSS / (m - edf)^2 at this smoothing parameter, or inf where edf reaches m, the rows of positive weight.

    X and S may be dense or SciPy sparse, and X may lack full column rank.
    """
    smoothing = read_smoothing(lambda_, "lambda_")
    with single_threaded_blas():
        return float(_diagonalise(read_problem(y, X, S, weights)).score(smoothing))


@np.errstate(all="ignore")
def select_smoothing_parameter(
    y: Any,
    X: Any,
    S: Any,
    weights: Any = None,
    lambda_min: float | None = None,
    lambda_max: float | None = None,
    method: str = "golden",
) -> dict[str, Any]:
    """The lambda with the lowest `gcv_score`, as a dict of `lambda_opt`, `gcv_score`, `edf`, `coefficients` and
    `fitted_values`.

    The search is global. Bounds that are left out cover every edf. `method`, "golden" or "brent", refines the best
    points of a scan.
    """
    if (refinement := str(method).lower()) not in REFINEMENTS:
        raise InputError(unknown_name("method", method, REFINEMENTS))
    least = 0.0 if lambda_min is None else read_smoothing(lambda_min, "lambda_min")
    is_unbounded = lambda_max is None or np.array_equal(lambda_max, math.inf)
    most = None if is_unbounded else read_smoothing(lambda_max, "lambda_max")
    if most is not None and least > most:
        raise InputError(f"lambda_min ({least:g}) is above lambda_max ({most:g}); swap them, or leave one out.")
    with single_threaded_blas():
        problem = read_problem(y, X, S, weights)
        fits = _diagonalise(problem)
        low, high = map(math.exp, fits.log_range)
        high = max(high, least) if most is None else most
        best = global_minimum(fits.score, least or min(low, high), high, refinement) if high else 0.0
        if (score := float(fits.score(best))) == math.inf:
            raise FitError(
                "The fit passes through every row at every lambda searched, so GCV is undefined. "
                "Penalise more of the columns, raise lambda_max, or add rows."
            )
        coefficients = fits.coefficients(best)
        return {
            "lambda_opt": best,
            "gcv_score": score,
            "edf": fits.edf(best),
            "coefficients": coefficients,
            "fitted_values": problem.matrix @ coefficients,
        }


def _diagonalise(problem: LeastSquares) -> OnePenalty:
    try:
        return OnePenalty(reduce_rows(problem.rows, problem.response), problem.penalty)
    except NotPositiveDefinite:
        lowest = np.linalg.eigvalsh(problem.penalty)[0]
        raise InputError(
            f"S has the eigenvalue {lowest:.3g}, but a penalty must be positive semi-definite. "
            "Build it as D.T @ D, in double precision."
        ) from None
