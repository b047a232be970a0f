"""Users' x, y, weights and groups, checked and turned into plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import LARGEST_VALUE, Booleans, Floats, Integers
from lissom.data import (
    Column,
    Columns,
    ColumnType,
    Factor,
    TableKind,
    column_names,
    conform,
    is_lazy,
    read_columns,
    table_kind,
)
from lissom.data.identifiers import Identifier, as_labels
from lissom.errors import InputError, report_dropped, warn

MOST_COVARIATES = 3


class Days(float):
    """A length that was given as a duration."""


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
    types: tuple[ColumnType, ...]
    table_kind: TableKind
    groups: Integers | None = None
    """Each row's group, numbered from 0 without gaps."""
    gap: float = 0.0

    @property
    def dates(self) -> tuple[bool, ...]:
        return tuple(held.kind == "dates" for held in self.types)

    @property
    def deletion(self) -> str:
        return "leave-group-out" if self.groups is not None else "leave-gap-out" if self.gap else "leave-one-out"


def read_sample(x: Any, y: Any, weights: Any, family: str, groups: Any, gap: Any) -> Sample:
    if not (distance := read_length(gap)) >= 0:
        raise InputError(f"gap is {gap!r}; give a distance of 0 or more, in the units of x.")
    if distance and groups is not None:
        raise InputError("Both groups and gap are set; give only one of them.")
    columns, named = _covariates(x)
    if not 1 <= len(columns.values) <= MOST_COVARIATES:
        raise InputError(
            f"x has {len(columns.values)} columns; local regression takes 1 to {MOST_COVARIATES}. For more, use a GAM."
        )
    points = _matrix(columns)
    responses, y_name = _read_response(y, len(points), family)
    amounts = np.ones(len(points)) if weights is None else read_vector(weights, "weights", len(points))
    if (amounts < 0).any():
        raise InputError(f"The weights include {np.nanmin(amounts):g}; weights must be 0 or more.")
    present = amounts != 0
    used = [*zip(columns.values, points.T, strict=True), (y_name, responses), ("weights", amounts)]
    if groups is not None:
        used.append(("groups", labels := _read_groups(groups, len(points))))
    kept = _usable_rows(used, present)
    if family == "binomial" and responses[kept].max() > 1:
        raise InputError(
            f"The response {y_name!r} holds {responses[kept].max():g}, but a binomial one lies between 0 and 1. "
            "Divide counts by their trials, and give those as weights."
        )
    if family != "gaussian":
        from lissom.families import resolve_family

        resolve_family(family).check_response(responses[kept], y_name)
    if family == "binomial" and weights is None and (responses[kept] % 1).any():
        warn(f"{y_name!r} holds proportions, and each counts as one trial. Give the numbers of trials as weights.")
    codes = None if groups is None else np.unique(labels[kept], return_inverse=True)[1]
    if codes is not None and not codes.any():
        raise InputError("All the rows are in one group, so that leaving it out leaves nothing. Leave out groups.")
    names = tuple(columns.values)
    types = tuple(map(columns.type_of, names))
    check_lengths("gap", distance, types)
    points = points if kept.all() else points[kept]
    return Sample(
        points, responses[kept], amounts[kept], kept, names, y_name, named, types, table_kind(x), codes, distance
    )


def _usable_rows(columns: list[tuple[str, Floats]], present: Booleans) -> Booleans:
    """Those of the `present` rows that lack no value."""
    kept = present
    if not all(np.abs(values).max(initial=0) <= LARGEST_VALUE for _, values in columns):
        for name, values in columns:
            _check_size(values[present], name)
        kept = present & ~np.any([np.isnan(values) for _, values in columns], axis=0)
    if not kept.any():
        raise InputError(f"None of the {len(kept)} rows has x, y and a positive weight, so there is nothing to fit.")
    if dropped := int(np.count_nonzero(present != kept)):
        report_dropped(kept.sum(), dropped, {name: np.isnan(values[present]).sum() for name, values in columns})
    return kept


def read_targets(x: Any, sample: Sample) -> Floats:
    """One row per input row, with NaN for missing values."""
    columns = read_columns(x, sample.x_names) if sample.named and _is_frame(x) else _covariates(x)[0]
    if len(columns.values) != len(sample.x_names):
        raise InputError(
            f"The model was fitted to {len(sample.x_names)} column(s) of x, but this x has {len(columns.values)}. "
            "Give one row for each target and one column for each covariate."
        )
    columns = conform(columns, dict(zip(columns.values, sample.types, strict=True)))
    targets = _matrix(columns)
    for name, values in zip(sample.x_names, targets.T, strict=True):
        _check_size(values, name)
    return targets


def read_vector(values: Any, name: str, length: int | None = None) -> Floats:
    return _numbers(_column(values, name, length), name)


def read_length(length: Any) -> float:
    """A number, or a duration in days. Anything else, and anything too large, is NaN."""
    if type(length) in (int, float):
        return float(length) if abs(length) <= LARGEST_VALUE else np.nan
    if np.ndim(length) or isinstance(length, str | bool | np.bool_):
        return np.nan
    column = read_columns({"length": [length]}, ["length"])
    if not (number := float(_numbers(column["length"], "length")[0])) <= LARGEST_VALUE:
        return np.nan
    return Days(number) if column.type_of("length").kind == "durations" else number


def check_lengths(name: str, lengths: Any, types: tuple[ColumnType, ...]) -> None:
    """There is one length for each covariate, or one for all of them."""
    each = lengths if isinstance(lengths, tuple) else (lengths,) * len(types)
    if any(isinstance(length, Days) and held.kind == "numbers" for length, held in zip(each, types, strict=True)):
        raise InputError(f"{name} is a duration, but x holds plain numbers. Give it as a number in the units of x.")


def _read_response(y: Any, length: int, family: str) -> tuple[Floats, str]:
    """Of two levels the second is modelled, as in a GAM, and the response's name then says which that is."""
    name = _name_of(y) or "y"
    column = _column(y, name, length)
    if family == "binomial" and isinstance(column, Factor) and not column.is_boolean:
        used = np.unique(column.codes[column.codes >= 0])
        if len(used) == 2:
            return column.lookup(1.0 * (np.arange(len(column.levels)) == used[1])), f"{name} = {column.levels[used[1]]}"
    return _numbers(column, name), name


def _read_groups(groups: Any, length: int) -> Floats:
    """A number for each label, and NaN for a missing one."""
    labels = as_labels(_column(groups, Identifier("groups"), length), "groups")
    return labels.lookup(np.arange(float(len(labels.levels))))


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
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    return (
        isinstance(data, Mapping | Columns)
        or hasattr(type(data), "columns")
        or (is_lazy(data) and not isinstance(data, str))
    )


def _name_of(values: Any) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def _matrix(columns: Columns) -> Floats:
    return np.column_stack([_numbers(column, name) for name, column in columns.values.items()])


def _column(values: Any, name: str, length: int | None) -> Column:
    if isinstance(values, str):
        raise InputError(f"{name} is the text {values!r}; give the values themselves, as in data[{values!r}].")
    if _is_frame(values):
        columns = read_columns(values, [type(name)(each) for each in column_names(values)])
    else:
        columns = read_columns({name: values}, [name])
    if len(columns.values) != 1:
        raise InputError(f"{name} has {len(columns.values)} columns; give one.")
    if length not in (None, columns.n_rows):
        raise InputError(f"x has {length} rows but {name} has {columns.n_rows}; give one value for each row of x.")
    (column,) = columns.values.values()
    return column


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
