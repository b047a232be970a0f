"""Single terms on the scale of their predictor: effects, their slopes and their differences."""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.data import Column, Columns, Factor
from lissom.design import Observations, Smooth, Term
from lissom.design.labels import distinct_labels
from lissom.design.variables import Numeric
from lissom.errors import InputError, unknown_name
from lissom.fitting import Fit, Selection, evaluate
from lissom.inference.combinations import Combination, Part
from lissom.inference.grids import free_variables, held_values, points_of
from lissom.inference.intervals import Coverage
from lissom.inference.labels import variable_label

_STEP = 1e-5  # of a central difference, as a share of the variable's range


def effect_table(
    fit: Fit,
    term: Term,
    at: Any = None,
    *,
    kind: str = "confidence",
    level: float = 0.95,
    seed: Any = None,
    n: int | None = None,
) -> dict[str, Column]:
    """The term's variables, and then `fit`, `se`, `lower` and `upper`. See `points_of` for the rows."""
    coverage, points = Coverage(kind, level, seed), points_of(fit, term, at, n)
    return _table(points, coverage.band(fit, Combination([_part(fit, [term], points.variables)])))


def derivative_table(
    fit: Fit, term: Term, at: Any, coverage: Coverage, n: int | None, variable: str | None
) -> dict[str, Column]:
    """The slope in `variable`, or in the term's first numeric variable."""
    numbers = {variable_label(fit, v.name): v for v in free_variables(term) if isinstance(v, Numeric)}
    if not numbers:
        raise InputError(f"{term.label} has no numeric variable, so it has no derivative. Use effect() instead.")
    if variable is not None and variable not in numbers:
        raise InputError(f"{term.label}: {unknown_name('numeric variable', variable, numbers)}")
    along, points = numbers[variable or next(iter(numbers))], points_of(fit, term, at, n)
    x = along.read(points.variables)
    step = np.maximum(_STEP * (along.high - along.low or 1.0), 1e-10 * np.abs(x))
    span = (x + step) - (x - step)
    parts = [_part(fit, [term], _with(points.variables, {along.name: x + s * step}), s / span) for s in (1, -1)]
    return _table(points, coverage.band(fit, Combination(parts)))


def difference_table(
    fit: Fit, first: Term, second: Term, at: Any, coverage: Coverage, n: int | None, group_means: bool
) -> dict[str, Column]:
    """The first term less the second."""
    if set(free_variables(first)) != set(free_variables(second)):
        raise InputError(
            f"{first.label} and {second.label} have different variables. A difference needs two terms of the same "
            "variables, such as two levels of s(x, by=group)."
        )
    points = points_of(fit, first, at, n)
    shown = {v.name: points.variables[v.name] for v in free_variables(first)}
    parts, shared = [], Columns(shown, len(points))
    for term, sign in ((first, 1.0), (second, -1.0)):
        held = {name: value[np.zeros(len(points), np.intp)] for name, value in held_values(term).items()}
        parts.append(_part(fit, [term, *(_group_mean(fit, term) if group_means else [])], _with(shared, held), sign))
    return _table(replace(points, variables=shared), coverage.band(fit, Combination(parts)))


def term_contribution(fit: Fit, term: Term, observations: Observations) -> Floats:
    return term_contributions(fit, [term], observations)[0]


def term_contributions(fit: Fit, terms: list[Term], observations: Observations) -> list[Floats]:
    """What each term adds to its predictor, at rows that hold all of the model's variables."""
    raw = [(Selection(fit, (term,)).raw_coefficients, term.predictor) for term in terms]
    return evaluate(fit, observations, _contributions, raw)


def _contributions(shard: DataShard, terms: list[tuple[Floats, int]]) -> list[Floats]:
    return [shard.matrix.times(coefficients)[predictor] for coefficients, predictor in terms]


def _group_mean(fit: Fit, smooth: Term) -> list[Term]:
    """The main effect of the smooth's `by` factor, which holds the level that centring took from it."""
    by = smooth.source.by if isinstance(smooth.source, Smooth) else None
    return [term for term in fit.design.terms if term.variables == (by,) and term.predictor == smooth.predictor]


def _with(columns: Columns, changes: dict[str, Column]) -> Columns:
    return Columns(columns.values | changes, columns.n_rows)


def _part(fit: Fit, terms: list[Term], variables: Columns, weight: Floats | float = 1.0) -> Part:
    selection = Selection(fit, tuple(terms))
    return Part(selection, Observations(selection.completed(variables), ()), weight)


def _table(points: Observations, band: dict[str, Floats]) -> dict[str, Column]:
    return labelled(points, points.variables.values, band)


def labelled(rows: Observations, variables: dict[str, Column], results: dict[str, Floats]) -> dict[str, Column]:
    """Variables and results side by side, for each input row. A variable named like a result gains an underscore."""
    table: dict[str, Column] = {}
    names = distinct_labels(f"{name}_" if name in results else name for name in variables)
    renamed = dict(zip(names, variables.values(), strict=True))
    for name, column in (renamed | results).items():
        if isinstance(column, Factor):
            table[name] = Factor(rows.aligned(column.codes, -1), column.levels, column.order)
        else:
            table[name] = rows.aligned(column)
    return table
