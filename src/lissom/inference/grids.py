"""The points at which a term is shown."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from lissom.arrays import Integers
from lissom.data import Column, Columns, Factor, column_names, conform, is_lazy, read_columns, table_kind
from lissom.data.columns import is_matrix
from lissom.data.identifiers import Identifier
from lissom.design import Observations, Smooth, Term, observe_covariates
from lissom.design.specification import indicator_of
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.formula import Expression
from lissom.formula.nodes import Name
from lissom.inference.arguments import check_count
from lissom.inference.labels import branches_of

MOST_GRID_ROWS = 10_000_000
_POINTS = (200, 40, 15)  # along each of one, two or three numeric variables
_USUAL_ROWS = 200_000  # a default grid is thinned to about this size


def held_values(term: Term) -> dict[str, Column]:
    """What makes a smooth show itself alone: its own level of `by`, and 1 for each number that multiplies it."""
    if not isinstance(smooth := term.source, Smooth):
        return {}
    curved = {variable.name for margin in smooth.covariates for variable in margin}
    held: dict[str, Column] = {v.name: np.ones(1) for v in smooth.multipliers if v.name not in curved}
    if smooth.by:
        held[smooth.by.name] = Factor(np.array([smooth.by.levels.index(str(term.level))], np.int32), smooth.by.levels)
    return held


def free_variables(term: Term) -> list[Variable]:
    held = held_values(term)
    return [variable for variable in dict.fromkeys(term.variables) if variable.name not in held]


def lag_variables(term: Term) -> list[Numeric]:
    """The matrices of a smooth that are the same in every row, such as the lags themselves."""
    return [matrix for matrix in term.source.matrices if matrix.index] if isinstance(term.source, Smooth) else []


def origin_of(fit: Fit, term: Term, reference: Any) -> dict[str, float]:
    """The values that an effect is measured from, if any.

    No data can tell a function of the lag alone from the intercept. So by default a distributed lag is measured from
    its variable's mean, which takes that function away.
    """
    if reference is None:
        free, is_scaled = free_variables(term), isinstance(term.source, Smooth) and term.source.multipliers
        if is_scaled or not set(free) & set(lag_variables(term)):
            return {}
        return {v.name: v.lags.mean for v in free if isinstance(v, Numeric) and v.lags and not v.index}
    point = _read(fit, term, reference).variables
    if point.n_rows != 1 or any(isinstance(value, Factor) or is_matrix(value) for value in point.values.values()):
        raise InputError(f"reference is one number, or a dict with one for some of the numbers in {term.label}.")
    return {name: float(np.asarray(value)[0]) for name, value in point.values.items()}


def points_of(fit: Fit, term: Term, at: Any, n: int | None, *, summed: bool = False) -> Observations:
    """Each row of `at`, crossed with a grid of the variables that it lacks. Factors vary slowest.

    A grid leaves out what lies outside a soap film's boundary. If `summed`, each row holds all of a smooth's lags.
    """
    given = Observations(Columns({}, 1), ()) if at is None else _read(fit, term, at)
    if any(map(is_matrix, given.variables.values.values())):
        raise InputError("`at` holds single values, not matrices. For whole rows, use predict_terms().")
    lags = lag_variables(term) if summed else []
    lacking = [v for v in free_variables(term) if v.name not in given.variables and v not in lags]
    factors = [variable for variable in lacking if isinstance(variable, Categorical)]
    numbers = [variable for variable in lacking if isinstance(variable, Numeric)]
    n_cells = len(given) * prod(len(factor.levels) for factor in factors)
    own_axes = {v.name: np.unique(v.index) for v in numbers if v.index and n is None and len(v.index) <= _POINTS[1]}
    indicators = {indicator_of(column).text for column in fit.model.indicators}
    own_axes |= {variable.name: np.array([0.0, 1.0]) for variable in numbers if variable.name in indicators}
    numbers = [variable for variable in numbers if variable.name not in own_axes]
    n_cells *= prod(map(len, own_axes.values()))
    if n is None:
        usual = _POINTS[min(len(numbers), len(_POINTS)) - 1]
        n = min(usual, max(int((_USUAL_ROWS / max(n_cells, 1)) ** (1 / max(len(numbers), 1))), 3))
    check_count("n", n, 2)
    if (size := n_cells * int(n) ** len(numbers)) > MOST_GRID_ROWS and lacking:
        raise InputError(f"{term.label}: a grid of {size:,} rows is over the limit of {MOST_GRID_ROWS:,}. Lower n.")

    axes: dict[str, Column] = {f.name: Factor(np.arange(len(f.levels), dtype=np.int32), f.levels) for f in factors}
    axes |= own_axes
    axes |= {variable.name: np.linspace(variable.low, variable.high, n) for variable in numbers}
    row, *positions = np.indices((len(given), *map(len, axes.values()))).reshape(len(axes) + 1, size)
    values = {name: held[np.zeros(size, np.intp)] for name, held in held_values(term).items()}
    values |= given.variables.take(row).values
    values |= {name: axis[position] for (name, axis), position in zip(axes.items(), positions, strict=True)}
    values |= {variable.name: np.tile(variable.index or (), (size, 1)) for variable in lags}
    kept = None if given.kept is None else np.repeat(given.kept, prod(map(len, axes.values())))
    points = Observations(Columns({v.name: values[v.name] for v in term.variables}, size), (), kept=kept)
    if isinstance(term.source, Smooth) and (outside := term.source.outside(points.variables)) is not None:
        return replace(points.take(~outside), kept=None if lacking else points.aligned(~outside, False))
    random = term.source.random if isinstance(term.source, Smooth) else ()
    if not random or not set(random) <= set(factors):
        return points
    cells = np.ravel_multi_index([f.read(points.variables) for f in random], [len(f.levels) for f in random])
    return points.take(np.isin(cells, fitted_cells(fit, term))) if kept is None else points


def fitted_cells(fit: Fit, term: Term) -> Integers:
    """The combinations of a random term's levels that have rows. With `by`, other groups' subjects have none."""
    assert isinstance(term.source, Smooth)
    information = fit.solution.information.diagonal()[term.indices]
    return np.flatnonzero(information.reshape(term.source.n_random - 1, -1).any(axis=1))


def _name_in_data(fit: Fit, variable: Variable) -> str:
    """What a bare array holds: values of x, for a variable such as log(x)."""
    found = branches_of(fit, variable) if isinstance(variable, Numeric) else []
    return found[0].column if found else variable.name


def _read(fit: Fit, term: Term, at: Any) -> Observations:
    """A variable such as log(x) is found under that name, or else computed from its columns."""
    free = free_variables(term)
    is_frame = isinstance(at, Columns) or is_lazy(at) or hasattr(at, "columns")
    is_table = is_frame or (hasattr(at, "keys") and table_kind(at) == "dict")
    if not is_table:
        numbers_first = sorted(
            free, key=lambda variable: (isinstance(variable, Categorical), variable in lag_variables(term))
        )
        at = {_name_in_data(fit, variable): at for variable in numbers_first[:1]}
    names = set(column_names(at))
    wanted = {v.name for v in term.variables if v in free or isinstance(v, Numeric)}
    wanted -= {variable.name for variable in lag_variables(term)} - names
    factors = {variable.name for variable in term.variables if isinstance(variable, Categorical)}
    found = [
        Expression(e.text, (Identifier(e.text) if e.text in factors else e.text,), True, Name(name=e.text, position=0))
        if e.text in names
        else e
        for e in fit.model.variables
        if e.text in wanted and (e.text in names or names.issuperset(set(e.columns) - {"pi"}))
    ]
    if not found:
        needed = ", ".join(repr(variable.name) for variable in free) or "none"
        raise InputError(f"`at` holds none of the variables of {term.label}, which are: {needed}.")
    columns = read_columns(at, dict.fromkeys(name for e in found for name in e.columns))
    # An effect's table shows durations as days, which may be given back.
    types = {name: held for name, held in fit.design.layout.types.items() if held.kind != "durations"}
    return observe_covariates(conform(columns, types), found, ())
