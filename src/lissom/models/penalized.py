"""Penalised least squares on the user's own matrices: min sum w (y - X b)^2 + lambda b'Sb."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import Floats
from lissom.engine.line_search import REFINEMENTS, global_minimum
from lissom.engine.one_penalty import ROUNDING_SHARE, OnePenalty
from lissom.engine.reduction import reduce_rows
from lissom.errors import FitError, InputError, unknown_name
from lissom.linalg import NotPositiveDefinite
from lissom.parallel import single_threaded_blas

MOST_COLUMNS = 6000
_LARGEST_VALUE = 1e100  # sums of squares of larger numbers overflow


class _Prepared(NamedTuple):
    matrix: Any  # X with all of its rows, dense or CSR
    fits: OnePenalty


@np.errstate(all="ignore")
def gcv_score(y: Any, X: Any, S: Any, lambda_: float, weights: Any = None) -> float:
    """m RSS / (m - edf)^2 at this smoothing parameter, or inf where edf reaches m, the rows of positive weight.

    X and S may be dense or SciPy sparse, and X may lack full column rank.
    """
    smoothing = _read_smoothing(lambda_, "lambda_")
    with single_threaded_blas():
        return float(_prepare(y, X, S, weights).fits.score(smoothing))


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
    least = 0.0 if lambda_min is None else _read_smoothing(lambda_min, "lambda_min")
    most = (
        None
        if lambda_max is None or np.array_equal(lambda_max, math.inf)
        else _read_smoothing(lambda_max, "lambda_max")
    )
    if most is not None and least > most:
        raise InputError(f"lambda_min ({least:g}) is above lambda_max ({most:g}); swap them, or leave one out.")
    with single_threaded_blas():
        matrix, fits = _prepare(y, X, S, weights)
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
            "fitted_values": matrix @ coefficients,
        }


def _prepare(y: Any, X: Any, S: Any, weights: Any) -> _Prepared:
    matrix = _read_numbers(X, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}; give a matrix with a row for each y and one or more columns.")
    if matrix.shape[1] > MOST_COLUMNS:
        raise InputError(f"X has {matrix.shape[1]:,} columns, over the limit of {MOST_COLUMNS:,}. Use a smaller basis.")
    penalty = _read_penalty(S, matrix.shape[1])
    rows, response = matrix, _read_vector(y, "y", matrix.shape[0])
    if weights is not None:
        rows, response = _weighted(matrix, response, _read_vector(weights, "weights", len(response)))
    _check_values(response, "y")
    _check_values(rows.data if sparse.issparse(rows) else rows, "X")
    try:
        return _Prepared(matrix, OnePenalty(reduce_rows(rows, response), penalty))
    except NotPositiveDefinite:
        raise InputError(
            f"S has the eigenvalue {np.linalg.eigvalsh(penalty)[0]:.3g}, but a penalty must be positive semi-definite. "
            "Build it as D.T @ D, in double precision."
        ) from None


def _weighted(matrix: Any, response: Floats, weights: Floats) -> tuple[Any, Floats]:
    """The rows of positive weight, each times the root of its weight."""
    _check_values(weights, "weights")
    if weights.min() < 0:
        raise InputError(f"The weights include {weights.min():g}; weights must be 0 or more.")
    if not weights.any():
        raise InputError("All the weights are zero, so there is nothing to fit. Give some rows a positive weight.")
    if not weights.all():
        used = np.flatnonzero(weights)
        matrix, response, weights = matrix[used], response[used], weights[used]
    roots = np.sqrt(weights)
    return sparse.diags_array(roots) @ matrix if sparse.issparse(matrix) else roots[:, None] * matrix, roots * response


def _read_penalty(values: Any, size: int) -> Floats:
    penalty = _read_numbers(values, "S")
    if penalty.shape != (size, size):
        raise InputError(f"S has shape {penalty.shape}, but X has {size} columns; give a {size}-by-{size} matrix.")
    penalty = penalty.toarray() if sparse.issparse(penalty) else penalty
    _check_values(penalty, "S")
    gaps = np.abs(penalty - penalty.T)
    if gaps.max() > ROUNDING_SHARE * np.abs(penalty).max():
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(
            f"S is not symmetric: S[{i}, {j}] is {penalty[i, j]:.10g} but S[{j}, {i}] is {penalty[j, i]:.10g}. "
            "For a difference matrix D, the penalty is D.T @ D."
        )
    return (penalty + penalty.T) / 2


def _read_vector(values: Any, name: str, length: int) -> Floats:
    vector = _read_numbers(values, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(f"{name} has shape {vector.shape}, but X has {length} rows; give one value for each row.")
    return (vector.toarray() if sparse.issparse(vector) else vector).ravel()


def _read_numbers(values: Any, name: str) -> Any:
    try:
        array = sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds values of type {array.dtype}")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers ({error}).") from None
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def _check_values(values: Floats, name: str) -> None:
    flat = values.ravel(order="K")
    if flat @ flat < _LARGEST_VALUE**2 or not len(faults := flat[~(np.abs(flat) <= _LARGEST_VALUE)]):
        return
    if np.isfinite(faults[0]):
        raise InputError(f"{name} holds {faults[0]:g}, over the limit of {_LARGEST_VALUE:g}. Use larger units.")
    raise InputError(f"{name} holds {faults[0]}, but must be finite. Correct or remove those entries.")


def _read_smoothing(value: Any, name: str) -> float:
    number = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"{name} is {value!r}; give a finite number of 0 or more.")
    return float(number)
