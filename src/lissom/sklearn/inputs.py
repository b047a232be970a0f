"""X, y and sample_weight under scikit-learn's rules. Its own checks are slow, so they see only the unusual cases."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from lissom.arrays import Floats
from lissom.data import OPTIONAL_NAMES, Column, Columns, Factor, column_names, read_columns
from lissom.data.columns import is_matrix
from lissom.data.identifiers import named_like
from lissom.errors import InputError, unknown_name


def read_features(estimator: BaseEstimator, X: Any, *, reset: bool, used: Collection[str] | None = None) -> Columns:
    """The `used` columns, or all of them. They have the names that they had in `fit`: a frame's own, or x0, x1, ..."""
    if type(X) is dict:
        raise InputError("X is a dict, which scikit-learn cannot split into folds. Give a data frame or a 2-D array.")
    is_frame = hasattr(X, "columns")
    if not is_frame and not (type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size):
        X = check_array(X, dtype=float, ensure_all_finite=False, estimator=estimator, input_name="X")
    if reset and is_frame and {type(name) for name in list(X.columns)} == {str}:
        estimator.feature_names_in_, estimator.n_features_in_ = np.array(column_names(X), object), X.shape[1]
    elif reset and not is_frame and not hasattr(estimator, "feature_names_in_"):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = feature_names(estimator)
    as_used = {name: name for name in (names if used is None else used)}  # a name's type tells how to read it
    positions = {as_used[name]: j for j, name in enumerate(names) if name in as_used}
    if absent := set(used or ()) - positions.keys() - OPTIONAL_NAMES:
        raise InputError(unknown_name("column", min(absent), names))
    if is_frame:
        own = column_names(X)
        read = read_columns(X, [named_like(name, own[j]) for name, j in positions.items()])
        values = {name: read[own[j]] for name, j in positions.items()}
        types = {name: read.types[own[j]] for name, j in positions.items() if own[j] in read.types}
    else:
        values, types = {name: np.ascontiguousarray(X[:, j]) for name, j in positions.items()}, {}
    takes_gaps = getattr(estimator, "missing", None) == "indicator"
    for name, column in values.items():
        if is_matrix(column) or not takes_gaps:
            check_complete(column, f"Column {name!r} of X")
    return Columns(values, len(X), types)


def feature_names(estimator: BaseEstimator) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_.tolist()
    return [f"x{j}" for j in range(estimator.n_features_in_)]


def read_target(y: Any, n_rows: int) -> NDArray[Any]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    target = np.asarray(y)
    if target.ndim != 1 or target.dtype.kind == "c":
        target = column_or_1d(target, warn=True)
    if len(target) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(target)}.")
    if target.dtype.kind == "f":
        check_complete(target, "y")
    return target


def read_numeric_target(y: Any, n_rows: int) -> Floats:
    return _finite_numbers(read_target(y, n_rows), "y")


def read_censored_target(y: Any, n_rows: int) -> Floats:
    """Rows by two. A record array may hold its flag of an event first, as those of scikit-survival do."""
    target = np.asarray(y)
    if target.dtype.names:
        target = np.column_stack(
            [target[name] for name in sorted(target.dtype.names, key=lambda n: target[n].dtype == bool)]
        )
    try:
        target = target.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}).") from None
    if target.shape != (n_rows, 2):
        raise InputError(f"A censored y needs {n_rows:,} rows of a time and an event, not the shape {target.shape}.")
    return target


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = _finite_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if len(weights) != n_rows:
        raise InputError(f"sample_weight has {len(weights):,} values, but X has {n_rows:,} rows. Give one for each.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit. Give some rows a positive weight.")
    return weights


def check_complete(column: Column, subject: str) -> None:
    """The library would drop such rows or predict NaN, but a pipeline must keep its rows and score every one."""
    if not (column.codes >= 0 if isinstance(column, Factor) else np.isfinite(column)).all():
        raise InputError(f"{subject} contains NaN, infinity or a missing value. Impute those values, or drop the rows.")


def _finite_numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from None
    check_complete(numbers, name)
    return numbers
