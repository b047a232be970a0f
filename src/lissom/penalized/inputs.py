"""Users' y, X, S, weights and lambda, checked and turned into arrays."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import LARGEST_VALUE, Floats
from lissom.errors import InputError
from lissom.penalized.one_penalty import ROUNDING_SHARE

MOST_COLUMNS = 6000


class LeastSquares(NamedTuple):
    """`rows` and `response` are the rows of positive weight, each times the root of its weight."""

    matrix: Any  # X with all of its rows, dense or CSR
    rows: Any
    response: Floats
    penalty: Floats


def read_problem(y: Any, X: Any, S: Any, weights: Any) -> LeastSquares:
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
    return LeastSquares(matrix, rows, response, penalty)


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
    if flat @ flat < LARGEST_VALUE**2 or not len(faults := flat[~(np.abs(flat) <= LARGEST_VALUE)]):
        return
    if np.isfinite(faults[0]):
        raise InputError(f"{name} holds {faults[0]:g}, over the limit of {LARGEST_VALUE:g}. Use larger units.")
    raise InputError(f"{name} holds {faults[0]}, but must be finite. Correct or remove those entries.")


def read_smoothing(value: Any, name: str) -> float:
    number = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"{name} is {value!r}; give a finite number of 0 or more.")
    return float(number)
