"""Single terms on the scale of their predictor: effects, their slopes and their differences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from lissom.arrays import Booleans, Floats
from lissom.backends import DataShard
from lissom.data import Column, Columns, Factor, concatenate
from lissom.data.columns import is_matrix
from lissom.design import Observations, Smooth, Term
from lissom.design.labels import distinct_labels
from lissom.design.variables import Numeric
from lissom.errors import InputError, unknown_name
from lissom.fitting import Fit, Selection, evaluate
from lissom.formula.inversion import Branch
from lissom.inference.combinations import Combination, Part
from lissom.inference.grids import free_variables, held_values, lag_variables, points_of
from lissom.inference.intervals import Coverage
from lissom.inference.labels import column_behind, variable_label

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
    origin: Mapping[str, float] | None = None,
    summed: bool = False,
) -> dict[str, Column]:
    """The term's variables, and then `fit`, `se`, `lower` and `upper`. See `points_of` for the rows.

    With `origin`, the effect is measured from the point at which those variables have those values.
    A smooth of matrices is shown lag by lag, unless it is to be `summed` over them.
    """
    coverage, points = Coverage(kind, level, seed), points_of(fit, term, at, n, summed=summed)
    part, in_gap = _screened_part(fit, [term], points.variables)
    weight = _copies_in_sum(term) if summed else 1.0
    parts = [part._replace(weight=weight)]
    if origin:
        moved: dict[str, Column] = {name: np.full(len(points), value) for name, value in origin.items()}
        parts.append(_moved(part, moved, -weight))
    return _table(fit, points, coverage.band(fit, Combination(parts)), in_gap)


def derivative_table(
    fit: Fit, term: Term, at: Any, coverage: Coverage, n: int | None, variable: str | None
) -> dict[str, Column]:
    """The slope in `variable`, or in the term's first numeric variable. For s(log(x)), it may be "log(x)" or "x"."""
    numbers = {variable_label(fit, v.name): v for v in free_variables(term) if isinstance(v, Numeric)}
    behind = {branch.column: (v, branch) for v in numbers.values() if (branch := column_behind(fit, v))}
    choices: dict[str, tuple[Numeric, Branch | None]] = {**behind, **{name: (v, None) for name, v in numbers.items()}}
    if not numbers:
        raise InputError(f"{term.label} has no numeric variable, so it has no derivative. Use effect() instead.")
    if variable is not None and variable not in choices:
        raise InputError(f"{term.label}: {unknown_name('numeric variable', variable, choices)}")
    (along, branch), points = choices[variable or next(iter(numbers))], points_of(fit, term, at, n)
    part, in_gap = _screened_part(fit, [term], points.variables)
    x = along.read(part.rows.variables)
    step = np.maximum(_STEP * (along.high - along.low or 1.0), 1e-10 * np.abs(x))
    span = (x + step) - (x - step) if branch is None else branch.inverse(x + step) - branch.inverse(x - step)
    is_free = x == along.read(points.variables)  # where a value is held, the curve is flat
    parts = [_moved(part, {along.name: x + sign * step}, sign * is_free / span) for sign in (1, -1)]
    return _table(fit, points, coverage.band(fit, Combination(parts)), in_gap)


def difference_table(
    fit: Fit, first: Term, second: Term, at: Any, coverage: Coverage, n: int | None, *, group_means: bool
) -> dict[str, Column]:
    """The first term less the second."""
    if set(free_variables(first)) != set(free_variables(second)):
        raise InputError(
            f"{first.label} and {second.label} have different variables. A difference needs two terms of the same "
            "variables, such as two levels of s(x, by=group)."
        )
    points = points_of(fit, first, at, n)
    shown = {v.name: points.variables[v.name] for v in free_variables(first)}
    parts, shared, in_gap = [], Columns(shown, len(points)), np.zeros(len(points), bool)
    for term, sign in ((first, 1.0), (second, -1.0)):
        held = {name: value[np.zeros(len(points), np.intp)] for name, value in held_values(term).items()}
        terms = [term, *(_group_mean(fit, term) if group_means else [])]
        part, own_gap = _screened_part(fit, terms, _with(shared, held))
        parts.append(part._replace(weight=sign))
        in_gap |= own_gap
    return _table(fit, replace(points, variables=shared), coverage.band(fit, Combination(parts)), in_gap)


def stacked(tables: Iterable[dict[str, Column]]) -> dict[str, Column]:
    """Tables with the same columns, end to end."""
    return concatenate([Columns(table, len(table["fit"])) for table in tables]).values


def term_contribution(fit: Fit, term: Term, observations: Observations) -> Floats:
    return term_contributions(fit, [term], observations)[0]


def term_contributions(fit: Fit, terms: list[Term], observations: Observations) -> list[Floats]:
    """What each term adds to its predictor, at rows that hold all of the model's variables."""
    return evaluate(fit, observations, _contributions, raw_by_term(fit, terms))


def raw_by_term(fit: Fit, terms: Sequence[Term]) -> list[tuple[Floats, int]]:
    """Each term's raw coefficients, and its predictor."""
    alone = np.reshape([coefficients_of(fit, [term]) for term in terms], (len(terms), fit.design.transform.size))
    raw = np.ascontiguousarray(fit.design.transform.expand(alone.T).T)
    return list(zip(raw, (term.predictor for term in terms), strict=True))


def coefficients_of(fit: Fit, terms: Iterable[Term]) -> Floats:
    """The coefficients that give the sum of these terms alone. A parametric term is as R codes it."""
    design, size = fit.design, len(fit.design.uncentre)
    public, kept = design.uncentred(fit.solution.coefficients), np.zeros(design.transform.size)
    for term in terms:
        kept[term.indices] = public[term.indices]
    if np.array_equal(kept[:size], public[:size]):
        kept[:size] = (fit.solution.coefficients * ~design.aliased)[:size]
    else:
        kept[:size] = solve_triangular(design.uncentre, kept[:size], check_finite=False)
    return kept


def _contributions(shard: DataShard, terms: list[tuple[Floats, int]]) -> list[Floats]:
    return [shard.matrix.times(coefficients)[predictor] for coefficients, predictor in terms]


def _copies_in_sum(term: Term) -> float:
    """If no variable tells the lags apart, their sum is a multiple of one of them."""
    counts = [v.lags.count for v in term.variables if isinstance(v, Numeric) and v.lags]
    if not counts:
        raise InputError(f"{term.label} has no matrix, so it has no lags to sum over. Leave out summed=True.")
    return 1.0 if lag_variables(term) else counts[0]


def _group_mean(fit: Fit, smooth: Term) -> list[Term]:
    """The main effect of the smooth's `by` factor, which holds the level that centring took from it."""
    by = smooth.source.by if isinstance(smooth.source, Smooth) else None
    return [term for term in fit.design.terms if term.variables == (by,) and term.predictor == smooth.predictor]


def _with(columns: Columns, changes: dict[str, Column]) -> Columns:
    return Columns(columns.values | changes, columns.n_rows)


def _screened_part(fit: Fit, terms: list[Term], variables: Columns) -> tuple[Part, Booleans]:
    """The sum of the terms at these points, and which of the points lie in a gap of the design."""
    selection = Selection(fit, tuple(terms))
    rows, in_gap = Observations(selection.completed(variables), ()), None
    if not any(isinstance(term.source, Smooth) and term.source.matrices for term in terms):  # one lag is not a row
        rows, in_gap = selection.screened(rows)
    return Part(selection, rows), np.zeros(len(rows), bool) if in_gap is None else in_gap


def _moved(part: Part, changes: dict[str, Column], weight: Floats | float) -> Part:
    return Part(part.selection, replace(part.rows, variables=_with(part.rows.variables, changes)), weight)


def _table(fit: Fit, points: Observations, band: dict[str, Floats], in_gap: Booleans) -> dict[str, Column]:
    """A variable such as log(x) has its column beside it."""
    variables: dict[str, Column] = {}
    for name, values in points.variables.values.items():
        branch = column_behind(fit, fit.design.layout.variables[name])
        if branch and branch.column not in points.variables:
            variables[branch.column] = branch.inverse(np.asarray(values))
        variables[name] = values
    return labelled(points, variables, {name: np.where(in_gap, np.nan, values) for name, values in band.items()})


def labelled(rows: Observations, variables: dict[str, Column], results: dict[str, Floats]) -> dict[str, Column]:
    """Variables and results side by side, for each input row. A variable named like a result gains an underscore."""
    table: dict[str, Column] = {}
    variables = {name: column for name, column in variables.items() if not is_matrix(column)}
    names = distinct_labels(f"{name}_" if name in results else name for name in variables)
    renamed = dict(zip(names, variables.values(), strict=True))
    for name, column in (renamed | results).items():
        if isinstance(column, Factor):
            table[name] = Factor(rows.aligned(column.codes, -1), column.levels, column.order)
        else:
            table[name] = rows.aligned(column)
    return table
