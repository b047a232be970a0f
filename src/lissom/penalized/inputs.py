"""Users' y, X, S, weights and lambda, checked and turned into arrays."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import LARGEST_VALUE, Floats
from lissom.data.objects import is_missing
from lissom.errors import InputError, report_dropped

ROUNDING_SHARE = 1e-9  # a penalty may be this far from symmetric and semi-definite, for its size


class LeastSquares(NamedTuple):
    """`rows` and `response` are the rows of positive weight, each times the root of its weight."""

    matrix: Any  # X with all of its rows, dense or CSR
    rows: Any
    response: Floats
    weights: Floats | None  # of all the rows
    penalties: dict[str, Any]  # each dense or CSR, and named "S", or in a list "S[0]" and so on

    @property
    def n_rows(self) -> int:
        return len(self.response)

    def residuals(self, coefficients: Floats) -> Floats:
        return self.response - self.rows @ coefficients


def read_problem(y: Any, X: Any, S: Any, weights: Any) -> LeastSquares:
    matrix = _read_numbers(X, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}; give a matrix with a row for each y and one or more columns.")
    given = {f"S[{j}]": each for j, each in enumerate(S)} if _is_list_of_matrices(S) else {"S": S}
    penalties = {name: _read_penalty(values, name, matrix.shape[1]) for name, values in given.items()}
    rows, response = matrix, _read_vector(y, "y", matrix.shape[0])
    if weights is not None or not (_is_moderate(response) and _is_moderate(matrix)):
        weights = np.ones(len(response)) if weights is None else _read_vector(weights, "weights", len(response))
        weights = _without_missing(matrix, response, weights)
        rows, response = _weighted(matrix, response, weights)
        _check_values(response, "y")
        _check_values(rows, "X")
    return LeastSquares(matrix, rows, response, weights, penalties)


def not_semidefinite(name: str) -> InputError:
    return InputError(
        f"{name} has a negative eigenvalue, but a penalty must be positive semi-definite. "
        "Build it as D.T @ D, in double precision."
    )


def _is_list_of_matrices(S: Any) -> bool:
    """A matrix may itself be a list, of rows."""
    if not isinstance(S, list | tuple):
        return isinstance(S, np.ndarray) and S.ndim == 3 and len(S) > 0
    first = S[0] if S else None
    return getattr(first, "ndim", 1) == 2 or (isinstance(first, list | tuple) and np.ndim(first[:1]) == 2)


def _without_missing(matrix: Any, response: Floats, weights: Floats) -> Floats:
    """The weights, with 0 for each row that has a missing value."""
    in_matrix = False if _is_moderate(matrix) else np.isnan(abs(matrix).sum(axis=1))
    gaps = {"y": np.isnan(response), "X": in_matrix, "weights": np.isnan(weights)}
    dropped = (gaps["y"] | gaps["X"] | gaps["weights"]) & (weights != 0)
    kept = np.where(dropped, 0.0, weights)
    report_dropped((kept != 0).sum(), dropped.sum(), {name: (gap & dropped).sum() for name, gap in gaps.items()})
    return kept


def _weighted(matrix: Any, response: Floats, weights: Floats) -> tuple[Any, Floats]:
    """The rows of positive weight, each times the root of its weight."""
    _check_values(weights, "weights")
    if weights.min() < 0:
        raise InputError(f"The weights include {weights.min():g}; weights must be 0 or more.")
    if not weights.all():
        used = np.flatnonzero(weights)
        matrix, response, weights = matrix[used], response[used], weights[used]
    roots = np.sqrt(weights)
    return sparse.diags_array(roots) @ matrix if sparse.issparse(matrix) else roots[:, None] * matrix, roots * response


def _read_penalty(values: Any, name: str, size: int) -> Any:
    penalty = _read_numbers(values, name)
    if penalty.shape != (size, size):
        raise InputError(f"{name} has shape {penalty.shape}, but X has {size} columns; give a {size}-by-{size} matrix.")
    _check_values(penalty, name)
    if sparse.issparse(penalty) and _is_stored_symmetrically(penalty):
        return penalty
    gaps = abs(penalty - penalty.T)
    if gaps.max() > ROUNDING_SHARE * abs(penalty).max():
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(
            f"{name} is not symmetric: {name}[{i}, {j}] is {penalty[i, j]:.10g} but {name}[{j}, {i}] is "
            f"{penalty[j, i]:.10g}. For a difference matrix D, the penalty is D.T @ D."
        )
    return (penalty + penalty.T) / 2


def _is_stored_symmetrically(matrix: sparse.csr_array) -> bool:
    mirrored = matrix.tocsc()
    return all(np.array_equal(getattr(matrix, part), getattr(mirrored, part)) for part in ("indptr", "indices", "data"))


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
        array = _as_floats(array)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers ({error}).") from None
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def _as_floats(array: Any) -> Any:
    try:
        return array.astype(float, copy=False)
    except TypeError:  # NumPy knows None, but not the missing values of other libraries
        return np.where(np.vectorize(is_missing)(array), np.nan, array).astype(float)


def entries_of(values: Any) -> Floats:
    return values.data if sparse.issparse(values) else values.ravel(order="K")


def _is_moderate(values: Any) -> bool:
    """A quick proof that no entry is missing, infinite or too large."""
    return bool((flat := entries_of(values)) @ flat < LARGEST_VALUE**2)


def _check_values(values: Any, name: str) -> None:
    if _is_moderate(values) or not len(faults := (flat := entries_of(values))[~(np.abs(flat) <= LARGEST_VALUE)]):
        return
    if np.isfinite(faults[0]):
        raise InputError(f"{name} holds {faults[0]:g}, over the limit of {LARGEST_VALUE:g}. Use larger units.")
    raise InputError(f"{name} holds {faults[0]}, but must be finite. Correct or remove those entries.")


def read_smoothing(given: Any, name: str, count: int, *, may_be_infinite: bool = False) -> Floats:
    """One number for all of `count` penalties, or one for each."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    values: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(values) not in (1, count):
        raise InputError(f"{name} has {len(values)} entries, but S has {count}; give one number, or one for each.")
    for value in values:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and value >= 0 and (may_be_infinite or value < math.inf)):
            raise InputError(
                f"{name} {'holds' if len(values) > 1 else 'is'} {value!r}; give a finite number of 0 or more."
            )
    return np.full(count, values, float)
