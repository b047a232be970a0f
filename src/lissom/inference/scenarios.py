"""Changes that are made to every row before it is predicted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.data import Columns, Factor, read_columns
from lissom.data.columns import is_matrix
from lissom.data.conforming import conform
from lissom.data.matrix_columns import width_of
from lissom.design.variables import Numeric
from lissom.errors import InputError, unknown_name
from lissom.families.responses import as_numbers
from lissom.fitting import Fit
from lissom.inference.labels import readers_of

MOST_SCENARIOS = 100_000
_STEP = 1e-5  # of a central difference, as a share of the column's spread
_LARGEST_MOVE = 2e-3  # as a share of its range; a variable that moves further in one step has jumped

Weighted = tuple[Columns, Floats | float]


@dataclass(frozen=True, eq=False)
class Scenario:
    """Some columns are set to the one row of `values`. With `slope_in`, the prediction is differentiated."""

    values: Columns
    slope_in: str | None = None

    def versions(self, fit: Fit, columns: Columns) -> list[Weighted]:
        """Versions of the rows, whose predictions times their weights add up to the quantity."""
        changed = side_by_side(columns, self.values.take(np.zeros(columns.n_rows, np.intp)))
        for name in (name for name in self.values.values if name in columns and is_matrix(columns[name])):
            held = as_numbers(changed[name], f"The value for the matrix {name!r}")  # at every lag
            changed.values[name] = held[:, None].repeat(width_of(columns, [name]), axis=1)
        return [(changed, 1.0)] if self.slope_in is None else _differences(fit, changed, self.slope_in)


def read_grid(name: str, given: Any, known: Collection[str]) -> Columns:
    """A row for each combination of the values in a dict of columns. The first column varies slowest."""
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dict from columns to values, such as {{'age': 40}}, not {given!r}.")
    if unknown := [column for column in given if column not in known]:
        raise InputError(f"{name}: {unknown_name('column of the model', unknown[0], known)}")
    as_read = {column: column for column in known}  # a name's type tells how to read it
    axes = [read_columns({column: values}, [as_read[column]]) for column, values in given.items()]
    if not 0 < (size := prod(axis.n_rows for axis in axes)) <= MOST_SCENARIOS:
        raise InputError(f"{name} has {size:,} combinations of values. Give from 1 to {MOST_SCENARIOS:,}.")
    grid = Columns({}, size)
    for axis, positions in zip(axes, np.indices([axis.n_rows for axis in axes]), strict=True):
        grid = side_by_side(grid, axis.take(positions.ravel()))
    return grid


def read_point(name: str, given: Any, known: Collection[str]) -> Columns:
    if (point := read_grid(name, given, known)).n_rows > 1:
        raise InputError(f"{name} must give one value for each column. Use at= to repeat a contrast at several values.")
    return point


def side_by_side(first: Columns, second: Columns) -> Columns:
    """Where both have a column, the second's counts."""
    types = {name: held for name, held in first.types.items() if name not in second}
    types |= {name: held for name, held in second.types.items() if name in second}
    return Columns(first.values | second.values, first.n_rows, types)


def _differences(fit: Fit, columns: Columns, name: str) -> list[Weighted]:
    layout = fit.design.layout
    columns = conform(columns, layout.types)
    x, readers = columns[name], readers_of(fit, name)
    widths = {e: v.high - v.low for e in readers if isinstance(v := layout.variables[e.text], Numeric)}
    if isinstance(x, Factor) or len(widths) < len(readers):
        raise InputError(f"The model takes {name!r} as categories, so it has no slope. Use contrast().")
    if x.ndim > 1:
        raise InputError(f"{name!r} is a matrix, so it has no single slope. Use contrast().")
    below, above = _steps(x, [width for expression, width in widths.items() if expression.is_column])
    ends = [replace(columns, values=columns.values | {name: end}) for end in (x - below, x + above)]
    for expression, width in ((e, width) for e, width in widths.items() if not e.is_column):
        low, high = (np.asarray(expression.evaluate(end)) for end in ends)
        if (np.abs(high - low) > _LARGEST_MOVE * width).any():
            raise InputError(f"{expression} changes in steps, so the model has no slope in {name!r}. Use contrast().")
    span = (x + above) - (x - below)
    return [(ends[0], -1 / span), (ends[1], 1 / span)]


def _steps(x: Floats, widths: list[float]) -> tuple[Floats, Floats]:
    """How far to go down and up from each value. A column that is never negative stays so, for the sake of log(x)."""
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    step = np.maximum(_STEP * (max([high - low, *widths]) or abs(high) or 1.0), 1e-11 * np.abs(x))
    if low < 0:
        return step, step
    step = np.where(x > 0, np.minimum(step, 10 * _STEP * x), step / 1000)
    return step * (x > 0), step
