"""Parametric terms, coded as R codes them."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, product
from math import prod
from operator import mul

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Columns
from lissom.design.limits import check_core_size
from lissom.design.sketches import Moments
from lissom.design.summary import DataSummary
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.formula import Expression, Formula
from lissom.matrices import RUN, RunMatrix, runs_for

INTERCEPT = "(Intercept)"
_MOST_CENTRED = 4

Key = frozenset[tuple[str, int]]  # a column, as the level or power that it takes of each variable


@dataclass(frozen=True, eq=False)
class Slope:
    """A numeric variable's columns: itself less `centre`, polynomials in that, or a spline's pieces."""

    variable: Numeric
    centre: float = 0.0
    polynomials: Floats | None = None  # (powers from 0, columns), for a spline after an axis of pieces
    starts: Floats | None = None

    @property
    def width(self) -> int:
        return 1 if self.polynomials is None else self.polynomials.shape[-1]

    def columns(self, variables: Columns) -> list[Floats]:
        shifted = self.variable.read(variables) - self.centre
        if self.polynomials is None:
            return [shifted]
        if self.starts is not None:
            piece = np.searchsorted(self.starts[1:], shifted, side="right")
            along, values = (shifted - self.starts[piece])[:, None], 0.0
            for coefficients in self.polynomials.swapaxes(0, 1)[::-1]:
                values = values * along + coefficients[piece]
            return list(np.transpose(values))
        return list(np.polynomial.polynomial.polyval(shifted, self.polynomials))


@dataclass(frozen=True, eq=False)
class Parametric:
    """One term. Its raw columns are the products of `slopes`, for every combination of the levels of `factors`."""

    label: str
    slopes: tuple[Slope, ...]
    factors: tuple[Categorical, ...]
    names: tuple[str, ...]  # of its coefficients
    chosen: Integers  # each coefficient's raw column
    dense = False

    @property
    def lanes(self) -> int:
        return prod(slope.width for slope in self.slopes)

    @property
    def n_runs(self) -> int:
        return runs_for(self.lanes)

    @property
    def width(self) -> int:
        return self.lanes * prod(len(factor.levels) for factor in self.factors)

    def entries(self, variables: Columns) -> list[Floats | float]:
        columns = [slope.columns(variables) for slope in self.slopes]
        return [reduce(mul, chosen) for chosen in product(*columns)] if columns else [1.0]

    def cell(self, variables: Columns) -> Integers | int:
        """Each row's combination of levels."""
        cell: Integers | int = 0
        for factor in self.factors:
            cell = cell * len(factor.levels) + factor.read(variables)
        return cell

    def fill(self, variables: Columns, out: RunMatrix, run: int, column: int) -> None:
        out.write(run, column + self.cell(variables) * self.lanes, self.entries(variables))


@dataclass(frozen=True, eq=False)
class Plain:
    """The terms without factors, packed side by side."""

    terms: tuple[Parametric, ...]
    dense = True

    @property
    def lanes(self) -> int:
        return max(sum(term.lanes for term in self.terms), 1)

    @property
    def n_runs(self) -> int:
        return runs_for(self.lanes)

    @property
    def width(self) -> int:
        return RUN * self.n_runs

    def fill(self, variables: Columns, out: RunMatrix, run: int, column: int) -> None:
        out.write(run, column, [entry for term in self.terms for entry in term.entries(variables)] or [0.0])


def learn_parametric(
    formula: Formula, known: dict[str, Variable], summary: DataSummary
) -> tuple[list[Parametric], Floats]:
    """The terms, and the matrix that turns their coefficients into R's.

    A variable is centred wherever the model's other columns make up for it, because cross-products of columns far
    from zero lose their digits.
    """
    if formula.has_baseline and not formula.intercept:  # terms are coded as beside an intercept, and stay centred
        terms, uncentre = learn_parametric(replace(formula, intercept=True), known, summary)
        return terms[1:], uncentre[1:, 1:]
    terms, positions, entries = [], dict[Key, int](), []
    if formula.intercept:
        terms.append(Parametric(INTERCEPT, (), (), (INTERCEPT,), np.zeros(1, np.intp)))
        positions[frozenset()] = 0
    spanned = formula.intercept
    for stated in formula.terms:
        contrasts = list(stated.contrasts)
        for j, variable in enumerate(stated.variables):
            if not spanned and isinstance(known[variable.text], Categorical):
                contrasts[j], spanned = False, True  # the first factor stands in for the intercept
        term, keys = _code(stated.label, stated.variables, contrasts, known, summary)
        term = _centred(term, keys, positions, summary)
        centres = {(s.variable.name, 0): s.centre for s in term.slopes if s.centre and s.polynomials is None}
        for key in keys:
            positions[key] = position = len(positions)
            for dropped in _subsets(list(centres)):
                entries.append((positions[key - dropped], position, prod(-centres[part] for part in dropped)))
        terms.append(term)
        check_core_size(len(positions), stated.label)
    uncentre = np.eye(len(positions))
    for row, column, value in entries:
        uncentre[row, column] = value
    return terms, uncentre


def _code(
    label: str,
    variables: tuple[Expression, ...],
    contrasts: list[bool],
    known: dict[str, Variable],
    summary: DataSummary,
) -> tuple[Parametric, list[Key]]:
    slopes, factors, choices = [], [], []
    for expression, contrast in zip(variables, contrasts, strict=True):
        variable = known[expression.text]
        if isinstance(variable, Numeric):
            slopes.append(slope := _slope(expression, variable, summary))
            choices.append([(j, f"{expression}{j + 1 if slope.width > 1 else ''}") for j in range(slope.width)])
        elif expression.is_expanded:
            raise InputError(f"{expression} needs numbers, but its variable holds {variable.levels[0]!r}.")
        else:
            factors.append(variable)
            choices.append([(j, f"{expression}{level}") for j, level in enumerate(variable.levels)][contrast:])
    sizes = {f.name: len(f.levels) for f in factors} | {s.variable.name: s.width for s in slopes}
    check_core_size(prod(sizes.values()), label)
    names, keys, chosen = [], [], []
    for backwards in product(*choices[::-1]):  # in R the first variable varies fastest
        picks = {expression.text: j for expression, (j, _) in zip(variables, backwards[::-1], strict=True)}
        names.append(":".join(name for _, name in backwards[::-1]))
        keys.append(frozenset(picks.items()))
        chosen.append(reduce(lambda cell, name: cell * sizes[name] + picks[name], sizes, 0))
    return Parametric(label, tuple(slopes), tuple(factors), tuple(names), np.array(chosen, np.intp)), keys


def _slope(expression: Expression, variable: Numeric, summary: DataSummary) -> Slope:
    if expression.spline:
        quantiles = np.array(summary.lessons.get(expression.text, ()))
        starts, polynomials = expression.spline.pieces(variable.low, variable.high, quantiles, expression.text)
        return Slope(variable, 0.0, polynomials, starts)
    if expression.degree is None:
        return Slope(variable)
    size = expression.degree + 1
    if expression.raw:
        return Slope(variable, 0.0, np.eye(size)[:, 1:])
    moments = _moments(variable, summary)
    units = (moments.sd or 1.0) ** -np.arange(2.0 * size - 1)
    gram = (moments.sums * units)[np.add.outer(np.arange(size), np.arange(size))]
    values = np.linalg.eigvalsh(gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))) if moments.sd else [0]
    if values[0] < 1e-14:
        raise InputError(f"{expression} needs more than {size - 1} distinct values. Lower the degree.")
    return Slope(variable, moments.mean, units[:size, None] * np.linalg.inv(np.linalg.cholesky(gram)).T[:, 1:])


def _centred(term: Parametric, keys: list[Key], earlier: dict[Key, int], summary: DataSummary) -> Parametric:
    centred: list[tuple[str, int]] = []
    slopes = []
    for slope in term.slopes:
        trial = [*centred, (slope.variable.name, 0)]
        possible = slope.polynomials is None and len(trial) <= _MOST_CENTRED
        if possible and all(key - dropped in earlier for dropped in _subsets(trial) for key in keys):
            centred, slope = trial, replace(slope, centre=_moments(slope.variable, summary).mean)
        slopes.append(slope)
    return replace(term, slopes=tuple(slopes))


def _subsets(parts: list[tuple[str, int]]) -> list[Key]:
    return [frozenset(chosen) for size in range(1, len(parts) + 1) for chosen in combinations(parts, size)]


def _moments(variable: Numeric, summary: DataSummary) -> Moments:
    moments = summary.variables[variable.name]
    assert isinstance(moments, Moments)
    return moments
