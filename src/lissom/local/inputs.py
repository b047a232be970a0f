"""Users' x, y, weights and options, checked and turned into plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from lissom.arrays import LARGEST_VALUE, Booleans, Floats
from lissom.data import Columns, Factor, TableKind, column_names, is_lazy, read_columns, table_kind
from lissom.errors import InputError, unknown_name, warn
from lissom.local.kernels import KERNELS

MOST_COVARIATES = 3
HIGHEST_DEGREE = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """The usable rows, in input order. `kept` marks them among all the input rows.

    `named` says whether `x_names` came from the data, and so can pick columns from a frame at prediction.
    """

    x: Floats
    y: Floats
    weights: Floats
    kept: Booleans
    x_names: tuple[str, ...]
    y_name: str
    named: bool
    dates: tuple[bool, ...]
    table_kind: TableKind


def read_sample(x: Any, y: Any, weights: Any) -> Sample:
    columns, named = _covariates(x)
    if not 1 <= len(columns.values) <= MOST_COVARIATES:
        raise InputError(
            f"x has {len(columns.values)} columns; local regression takes 1 to {MOST_COVARIATES}. For more, use a GAM."
        )
    points, y_name = _matrix(columns), _name_of(y) or "y"
    responses = _vector(y, y_name, len(points))
    amounts = np.ones(len(points)) if weights is None else _vector(weights, "weights", len(points))
    if (amounts < 0).any():
        raise InputError(f"The weights include {np.nanmin(amounts):g}; weights must be 0 or more.")
    present = amounts != 0
    used = [*zip(columns.values, points.T, strict=True), (y_name, responses), ("weights", amounts)]
    for name, values in used:
        _check_size(values if weights is None else values[present], name)
    missing = present & (np.isnan(points).any(axis=1) | np.isnan(responses) | np.isnan(amounts))
    kept = present & ~missing
    if not kept.any():
        raise InputError(f"None of the {len(kept)} rows has x, y and a positive weight, so there is nothing to fit.")
    if dropped := np.count_nonzero(missing):
        gaps = ((name, np.count_nonzero(np.isnan(values[missing]))) for name, values in used)
        counts = ", ".join(f"{name}: {count:,}" for name, count in gaps if count)
        warn(f"Dropped {dropped:,} of {len(kept):,} rows for missing values ({counts}).")
    names = tuple(columns.values)
    dates = tuple(name in columns.dates for name in names)
    points = points if kept.all() else points[kept]
    return Sample(points, responses[kept], amounts[kept], kept, names, y_name, named, dates, table_kind(x))


def read_targets(x: Any, sample: Sample) -> Floats:
    """One row per input row, with NaN for missing values."""
    columns = read_columns(x, sample.x_names) if sample.named and _is_frame(x) else _covariates(x)[0]
    if len(columns.values) != len(sample.x_names):
        raise InputError(
            f"The model was fitted to {len(sample.x_names)} column(s) of x, but this x has {len(columns.values)}. "
            "Give one row for each target and one column for each covariate."
        )
    columns.check_dates(dict(zip(columns.values, sample.dates, strict=True)))
    targets = _matrix(columns)
    for name, values in zip(sample.x_names, targets.T, strict=True):
        _check_size(values, name)
    return targets


def read_candidates(candidates: Any) -> Floats:
    values = np.array(_vector(candidates, "candidates"))
    unusable = values[~((values > 0) & (values <= LARGEST_VALUE))]
    if len(unusable) or not len(values):
        found = f"include {unusable[0]:g}" if len(unusable) else "are empty"
        raise InputError(f"The candidates {found}; give positive, finite bandwidths.")
    return values


def read_bandwidth(bandwidth: Any) -> float:
    """A number, or a duration in days."""
    if np.ndim(bandwidth) == 0 and not isinstance(bandwidth, str | bool):
        days = float(_vector([bandwidth], "bandwidth")[0])
        if 0 < days <= LARGEST_VALUE:
            return days
    raise InputError(f"bandwidth is {bandwidth!r}; give a positive number, or None to choose it by leave-one-out.")


def check_span(span: Any) -> None:
    if not (span == "cv" if isinstance(span, str) else _is_number(span) and 0 < span <= 1):
        raise InputError(f"span is {span!r}; give a share of the rows, above 0 and at most 1, or 'cv' to choose it.")


def check_level(level: Any) -> None:
    if not (_is_number(level) and 0 < level < 1):
        raise InputError(f"level is {level!r}; give a probability between 0 and 1, such as 0.95.")


def read_degree(degree: Any) -> int:
    if not _is_order(degree) or degree > HIGHEST_DEGREE:
        raise InputError(f"degree is {degree!r}; give a whole number from 0 to {HIGHEST_DEGREE}.")
    return int(degree)


def read_kernel(kernel: Any) -> str | None:
    if kernel is None:
        return None
    if not isinstance(kernel, str) or kernel.lower() not in KERNELS:
        raise InputError(unknown_name("kernel", kernel, KERNELS))
    return kernel.lower()


def read_derivative(derivative: Any, dimension: int, degree: int) -> tuple[int, ...]:
    """An order for each covariate."""
    if _is_order(derivative) and derivative == 0:
        return ()
    orders = tuple(derivative) if isinstance(derivative, tuple | list) else (derivative,)
    if len(orders) != dimension or not all(map(_is_order, orders)):
        example = f"one for each column of x, such as {(1, 0, 0)[:dimension]}" if dimension > 1 else "such as 1"
        raise InputError(f"derivative is {derivative!r}; give a whole-number order, {example}.")
    if sum(orders) > degree:
        raise InputError(f"A fit of degree {degree} has no derivative of order {sum(orders)}; fit a higher degree.")
    return tuple(map(int, orders))


def _covariates(x: Any) -> tuple[Columns, bool]:
    """The columns of a frame, a matrix or a vector, and whether they came with names."""
    if _is_frame(x):
        return read_columns(x, column_names(x)), True
    if isinstance(x, list | tuple) and x and np.ndim(x[0]) == 1:
        if len({np.size(row) for row in x}) > 1:
            raise InputError("The rows of x differ in length; give each row one value for every covariate.")
        x = np.array(x, dtype=object)
    if getattr(x, "ndim", 1) == 2 and x.shape[1] != 1:
        matrix = x if isinstance(x, np.ma.MaskedArray) else np.asarray(x)
        if matrix.ndim != 2:
            raise InputError(f"x is a {type(x).__name__}; give a dense array or a frame.")
        named = {f"x{j + 1}": matrix[:, j] for j in range(matrix.shape[1])}
        return read_columns(named, named), False
    name = _name_of(x)
    return read_columns({name or "x": x}, [name or "x"]), name is not None


def _is_frame(data: Any) -> bool:
    has_columns = hasattr(type(data), "columns") or bool(getattr(getattr(data, "dtype", None), "names", None))
    return isinstance(data, Mapping) or has_columns or (is_lazy(data) and not isinstance(data, str))


def _name_of(values: Any) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def _matrix(columns: Columns) -> Floats:
    return np.column_stack([_numbers(column, name) for name, column in columns.values.items()])


def _vector(values: Any, name: str, length: int | None = None) -> Floats:
    columns = read_columns(values, column_names(values)) if _is_frame(values) else read_columns({name: values}, [name])
    if len(columns.values) != 1:
        raise InputError(f"{name} has {len(columns.values)} columns; give one.")
    if length not in (None, columns.n_rows):
        raise InputError(f"x has {length} rows but {name} has {columns.n_rows}; give one value for each row of x.")
    (column,) = columns.values.values()
    return _numbers(column, name)


def _numbers(column: Floats | Factor, name: str) -> Floats:
    if not isinstance(column, Factor):
        return column
    if column.is_boolean:
        return column.lookup([0.0, 1.0])
    found = ", ".join(map(repr, column.levels[:3]))
    raise InputError(f"Column {name!r} holds text or categories ({found}); local regression needs numbers or dates.")


def _check_size(values: Floats, name: str) -> None:
    if len(large := values[np.abs(values) > LARGEST_VALUE]):
        remedy = "replace it with NaN to leave the row out" if np.isinf(large[0]) else "rescale the column"
        raise InputError(f"Column {name!r} holds {large[0]:g}, beyond the limit of {LARGEST_VALUE:g}; {remedy}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_order(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
