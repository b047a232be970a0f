"""A linear predictor in SQL.

A term is an array of coefficients with an axis for each of its margins, factors and slopes. The shortest axis is
written out first, so that the longest one's functions are summed here and not in the query.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Piecewise
from lissom.bases.levels import Indicator
from lissom.bases.markov import Lookup
from lissom.design import Design, Smooth, Term
from lissom.design.fields import Field
from lissom.design.missing import switches_off
from lissom.design.parametric import Parametric, Slope
from lissom.design.random_effects import CorrelatedEffects
from lissom.design.variables import MISSING_LEVEL, Categorical, Numeric
from lissom.errors import InputError
from lissom.sql import syntax
from lissom.sql.variables import level_literals


class Names(NamedTuple):
    """Each variable's SQL: as it is predicted at, and as it was given, which may be NULL if the model allows that."""

    values: Mapping[str, str]
    given: Mapping[str, str]
    keeps_missing: bool

    def levels(self, factor: Categorical, *, is_averaged: bool = False) -> "_Levels":
        """A missing row has a level of its own, or else the average level, or else adds nothing."""
        shares = np.zeros(len(factor.levels))
        if factor.levels[-1] == MISSING_LEVEL:
            shares[-1] = 1
        elif self.keeps_missing and is_averaged:
            shares += np.divide(factor.counts, sum(factor.counts))
        return _Levels(factor, self.values[factor.name], shares)


class _Axis(ABC):
    @abstractmethod
    def combined(self, weights: Floats) -> str:
        """The sum of its functions times numbers."""

    def expanded(self, parts: Sequence[str]) -> str:
        """The sum of its functions times expressions."""
        pairs = zip(np.eye(len(parts)), parts, strict=True)
        return syntax.total(syntax.product(self.combined(one), part) for one, part in pairs if part != syntax.ZERO)


@dataclass(frozen=True)
class _Levels(_Axis):
    """A level that is not listed adds nothing."""

    variable: Categorical
    subject: str
    shares: Floats  # of each level, in a row that has none

    def combined(self, weights: Floats) -> str:
        return self._choice(list(map(syntax.number, weights)), syntax.number(float(self.shares @ weights)))

    def expanded(self, parts: Sequence[str]) -> str:
        pairs = zip(map(syntax.number, self.shares), parts, strict=True)
        return self._choice(parts, syntax.total(syntax.product(*pair) for pair in pairs))

    def _choice(self, parts: Sequence[str], if_missing: str) -> str:
        branches = (
            branch for branch in zip(level_literals(self.variable), parts, strict=False) if branch[1] != syntax.ZERO
        )
        value = syntax.case(branches, syntax.ZERO, self.subject)
        return value if if_missing == syntax.ZERO else syntax.case([(f"{self.subject} IS NULL", if_missing)], value)


@dataclass(frozen=True)
class _Powers(_Axis):
    slope: Slope
    x: str

    def combined(self, weights: Floats) -> str:
        polynomials = np.array([[0.0], [1.0]]) if self.slope.polynomials is None else self.slope.polynomials
        if self.slope.starts is None:
            return syntax.polynomial(polynomials @ weights, self.x, self.slope.centre)
        starts = self.slope.starts + self.slope.centre
        pieces = [
            syntax.polynomial(row, self.x, start) for row, start in zip(polynomials @ weights, starts, strict=True)
        ]
        return syntax.by_interval(self.x, starts[1:], pieces)


@dataclass(frozen=True)
class _Pieces(_Axis):
    columns: Piecewise
    x: str

    def combined(self, weights: Floats) -> str:
        breaks, table, x = self.columns.breaks, self.columns.combined(weights[:, None]).table[:, :, 0], self.x
        width = breaks[-1] - breaks[0]
        if self.columns.cyclic:
            x = f"({x} - {syntax.number(width)} * FLOOR(({x} - {syntax.number(breaks[0])}) / {syntax.number(width)}))"
        table = table / width ** np.arange(table.shape[1])
        pieces = [syntax.polynomial(row, x, breaks[max(j - 1, 0)]) for j, row in enumerate(table)]
        return syntax.by_interval(x, breaks, pieces)


@dataclass(frozen=True)
class _Table(_Axis):
    values: Floats
    levels: _Levels

    def combined(self, weights: Floats) -> str:
        return self.levels.combined(self.values @ weights)


def predictor_sql(design: Design, coefficients: Floats, predictor: int, names: Names) -> str:
    """Without its offset. Terms whose coefficients are all zero are left out."""
    terms = [term for term in design.terms if term.predictor == predictor and coefficients[term.indices].any()]
    return syntax.total(f"\n{_term(design, term, coefficients[term.indices], names)}" for term in terms)


def _term(design: Design, term: Term, coefficients: Floats, names: Names) -> str:
    if isinstance(term.source, Parametric):
        return _parametric(term.source, coefficients, names)
    to_raw = design.constrained[term.source].to_raw
    by_copy = coefficients.reshape(-1, to_raw.shape[1]) @ to_raw.T
    if isinstance(term.source, CorrelatedEffects):
        return _unless_missing(term.source, _correlated(term.source, by_copy, names), names)
    if (smooth := term.source).matrices:
        raise InputError(f"{smooth.label} sums over the columns of a matrix, so it cannot be written in SQL.")
    copies = (smooth.regions,) if isinstance(smooth, Field) else smooth.random
    shape = [*(len(factor.levels) for factor in copies), *(basis.columns.width for basis in smooth.bases)]
    axes = [*(names.levels(factor) for factor in copies), *_margins(smooth, names)]
    value = syntax.product(
        _contracted(by_copy.reshape(shape), axes), *(names.values[number.name] for number in smooth.multipliers)
    )
    value = _unless_missing(smooth, value, names)
    if smooth.by is None:
        return value
    return names.levels(smooth.by, is_averaged=True).expanded(
        [value if level == term.level else syntax.ZERO for level in smooth.by.levels]
    )


def _unless_missing(smooth: Smooth, value: str, names: Names) -> str:
    switches = [
        v for v in smooth.variables if isinstance(v, Numeric) and v.mean is not None and switches_off(v, smooth)
    ]
    return syntax.case(((f"{names.given[v.name]} IS NULL", syntax.ZERO) for v in switches if not v.is_unseen), value)


def _parametric(term: Parametric, coefficients: Floats, names: Names, groups: Sequence[Categorical] = ()) -> str:
    """With `groups`, there is a row of coefficients for each combination of their levels."""
    weights, factors = np.zeros((*coefficients.shape[:-1], term.width)), (*groups, *term.factors)
    weights[..., term.chosen] = coefficients
    axes: list[_Axis] = [names.levels(factor, is_averaged=not groups) for factor in factors]
    axes += [_Powers(slope, names.values[slope.variable.name]) for slope in term.slopes]
    shape = [*(len(factor.levels) for factor in factors), *(slope.width for slope in term.slopes)]
    return _contracted(weights.reshape(shape), axes)


def _correlated(smooth: CorrelatedEffects, by_level: Floats, names: Names) -> str:
    parts = np.split(by_level, np.cumsum([len(term.chosen) for term in smooth.effects])[:-1], axis=1)
    return syntax.total(_parametric(*pair, names, smooth.random) for pair in zip(smooth.effects, parts, strict=True))


def _margins(smooth: Smooth, names: Names) -> list[_Axis]:
    axes: list[_Axis] = []
    for basis, (variable, *_) in zip(smooth.bases, smooth.covariates, strict=False):
        if isinstance(basis.columns, Piecewise):
            axes.append(_Pieces(basis.columns, names.values[variable.name]))
        elif isinstance(basis.columns, Indicator) and isinstance(variable, Categorical):
            axes.append(names.levels(variable))
        elif isinstance(basis.columns, Lookup) and isinstance(variable, Categorical):
            axes.append(_Table(basis.columns.values, names.levels(variable)))
        else:
            raise InputError(
                f"{smooth.label} is not a polynomial in pieces, so it cannot be written in SQL. Use a basis such as "
                "'cr' for one variable, and te() for several."
            )
    return axes


def _contracted(weights: Floats, axes: Sequence[_Axis]) -> str:
    if not weights.any() or not axes:
        return syntax.number(weights.sum())
    if len(axes) == 1:
        return axes[0].combined(weights)
    shortest = int(np.argmin(weights.shape))
    others = [axis for j, axis in enumerate(axes) if j != shortest]
    return axes[shortest].expanded([_contracted(layer, others) for layer in np.moveaxis(weights, shortest, 0)])
