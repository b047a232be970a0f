"""A smooth term's raw columns."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases import BASES, BY_LEVEL, Basis, Film, Request, in_b_splines
from lissom.bases.basis import raw_matrix
from lissom.data import Columns
from lissom.design.limits import check_stretch
from lissom.design.summary import Summary
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.formula import Margin, SmoothTerm
from lissom.matrices import RUN, RunMatrix, kernels, runs_for


@dataclass(frozen=True, eq=False)
class Smooth:
    """The tensor product of `bases`, times the `multipliers`, with a copy for each level of `by` and of `random`.

    The levels of `by` each have their own penalties. The levels of `random` share theirs, and have one spare copy
    that no row was fitted to: it serves new levels, for which it gives a zero effect and the prior's variance.
    """

    stated: SmoothTerm
    label: str
    bases: tuple[Basis, ...]
    covariates: tuple[tuple[Variable, ...], ...]  # of each basis
    multipliers: tuple[Numeric, ...]
    random: tuple[Categorical, ...]
    by: Categorical | None

    @property
    def variables(self) -> tuple[Variable, ...]:
        covariates = (variable for margin in self.covariates for variable in margin)
        return (*covariates, *self.multipliers, *self.random, *([self.by] if self.by else []))

    @property
    def centred(self) -> bool:
        """Whether it must sum to zero as a whole, so as not to contain the intercept."""
        varies = any(multiplier.low < multiplier.high for multiplier in self.multipliers)
        has_constant = all(basis.needs_centring for basis in self.bases)
        return self.stated.kind != "ti" and has_constant and not self.random and not varies

    @cached_property
    def films(self) -> dict[int, Film]:
        """The margins that have a boundary."""
        return {j: basis.columns for j, basis in enumerate(self.bases) if isinstance(basis.columns, Film)}

    @property
    def n_random(self) -> int:
        return prod(len(factor.levels) for factor in self.random) + 1 if self.random else 1

    @property
    def n_copies(self) -> int:
        return self.n_random * (len(self.by.levels) if self.by else 1)

    @property
    def by_levels(self) -> tuple[str | None, ...]:
        """Those that have coefficients. The first level of an ordered factor has none: the others differ from it."""
        return self.by.levels[self.by.is_ordered :] if self.by else (None,)

    @property
    def n_fitted_copies(self) -> int:
        """They are the last of the copies. The others only count in the sums that centre the smooth."""
        return self.n_random * len(self.by_levels)

    @cached_property
    def copy_width(self) -> int:
        return prod(basis.columns.width for basis in self.bases)

    @property
    def lanes(self) -> int:
        """How many columns one row uses."""
        return prod(basis.columns.lanes for basis in self.bases)

    @cached_property
    def n_runs(self) -> int:
        lanes = [basis.columns.lanes for basis in self.bases] or [1]
        return prod(lanes[:-1]) * runs_for(lanes[-1])

    @property
    def fills_its_runs(self) -> bool:
        """Whether every row uses all the columns of its copy."""
        return len(self.bases) < 2 and all(basis.columns.lanes == basis.columns.width for basis in self.bases)

    @property
    def dense(self) -> bool:
        return self.n_copies == 1 and self.fills_its_runs

    @property
    def width(self) -> int:
        return RUN * self.n_runs if self.dense else self.copy_width * self.n_copies

    def fill(self, variables: Columns, out: RunMatrix, run: int, column: int, stride: int | None = None) -> None:
        """`stride` is the distance between copies, if they are not adjacent."""
        runs = slice(run, run + self.n_runs)
        if not self.bases:
            out.write(run, column, [1.0])
        elif len(self.bases) == 1:
            self.bases[0].columns.fill(self._points(0, variables), out, run, column)
        else:
            self._fill_product(0, variables, out, run, column)
        for multiplier in self.multipliers:
            out.values[:, runs] *= multiplier.read(variables)[:, None, None]
        if self.random or self.by:
            out.starts[:, runs] += (self._copy(variables) * (stride or self.copy_width))[:, None]

    def outside(self, variables: Columns) -> Booleans | None:
        """Which rows lie outside the boundary of a soap film, if any do."""
        for margin, film in self.films.items():
            if not (covered := film.covers(np.column_stack(self._points(margin, variables)))).all():
                return ~covered
        return None

    def check_inside(self, variables: Columns) -> None:
        if (outside := self.outside(variables)) is not None:
            row = outside.argmax()
            place = (f"{v.name} = {v.read(variables)[row]:g}" for margin in self.covariates for v in margin)
            raise InputError(f"{self.label}: a row lies outside the boundary, at {', '.join(place)}.")

    def margin_sums(self, variables: Columns) -> tuple[Floats, ...]:
        """Each margin's raw columns, summed over the rows."""
        ones = np.ones(variables.n_rows)
        return tuple(self._margin(j, variables).transpose_times(ones)[: 1 - RUN] for j in range(len(self.bases)))

    def _points(self, margin: int, variables: Columns) -> list[Floats]:
        return [variable.read(variables).astype(float, copy=False) for variable in self.covariates[margin]]

    def _margin(self, margin: int, variables: Columns) -> RunMatrix:
        return raw_matrix(self.bases[margin].columns, self._points(margin, variables))

    def _fill_product(self, first: int, variables: Columns, out: RunMatrix, run: int, column: int) -> None:
        """The product of the margins from `first` on."""
        left, rest = self._margin(first, variables), [basis.columns for basis in self.bases[first + 1 :]]
        if len(rest) == 1:
            right = self._margin(first + 1, variables)
        else:
            right = RunMatrix.empty(len(out), prod(c.lanes for c in rest[:-1]) * runs_for(rest[-1].lanes), 0)
            self._fill_product(first + 1, variables, right, 0, 0)
        lanes, width = self.bases[first].columns.lanes, prod(columns.width for columns in rest)
        kernels.row_products(
            left.starts, left.values, lanes, right.starts, right.values, width, out.starts, out.values, run, column
        )

    def _copy(self, variables: Columns) -> Integers:
        copy, new = np.zeros(variables.n_rows, np.int32), np.zeros(variables.n_rows, bool)
        for factor in self.random:
            codes = factor.codes(variables)
            copy, new = copy * len(factor.levels) + codes, new | (codes < 0)
        copy[new] = self.n_random - 1
        return copy + self.by.read(variables) * self.n_random if self.by else copy


def learn_smooth(
    stated: SmoothTerm, predictor: int, known: dict[str, Variable], summary: Summary, knots: dict[str, Floats]
) -> Smooth:
    label = stated.label.replace("(", f".{predictor}(", 1) if predictor else stated.label
    bases, covariates, multipliers, random = [], [], [], []
    for margin in stated.margins:
        variables = tuple(known[variable.text] for variable in margin.variables)
        numeric = tuple(variable for variable in variables if isinstance(variable, Numeric))
        factors = [variable for variable in variables if isinstance(variable, Categorical)]
        _check_kinds(label, margin, numeric, factors)
        if margin.basis == "re" and stated.kind == "s":
            multipliers, random = list(numeric), factors
            continue
        if margin.basis == "re":
            points, counts = np.arange(float(len(factors[0].levels)))[:, None], None
        else:
            distinct = summary.margins[tuple(variable.name for variable in numeric)].without_ties()
            points, counts, variables, random = distinct.points, distinct.counts, numeric, factors
            if len(numeric) > 1:
                for variable, values in zip(numeric, points.T, strict=True):
                    check_stretch(np.unique(values), variable.name, label, has_own_basis=False)
            elif len(stated.margins) > 1:
                check_stretch(points[:, 0], numeric[0].name, label, has_own_basis=True)
        default_k = None if stated.kind == "s" else 5 ** len(variables)
        given = _given_knots(label, variables, knots)
        names = tuple(variable.name for variable in variables)
        request = Request(
            label, points, counts, margin.k, default_k, margin.m, given, margin.xt, margin.further_k, names
        )
        basis, has_copies = BASES[margin.basis].build(request), factors or stated.by or len(stated.margins) > 1
        bases.append(basis if has_copies else in_b_splines(basis, request))  # copies would multiply its many columns
        covariates.append(variables)
    by = known[stated.by.text] if stated.by else None
    if isinstance(by, Numeric):
        multipliers, label, by = [*multipliers, by], f"{label}:{by.name}", None
    return Smooth(stated, label, tuple(bases), tuple(covariates), tuple(multipliers), tuple(random), by)


def _check_kinds(label: str, margin: Margin, numeric: tuple[Numeric, ...], factors: list[Categorical]) -> None:
    if margin.basis == "re" and not factors:
        group = max(numeric, key=lambda variable: variable.high)  # identifiers tend to be the larger numbers
        written = ", ".join(f"factor({v.name})" if v is group else v.name for v in numeric)
        slopes = " A variable that stays a number gets a slope for each group." if numeric[1:] else ""
        raise InputError(
            f"{label}: bs='re' needs a factor, but has only numbers. If {group.name!r} names the groups, write "
            f"s({written}, bs='re').{slopes}"
        )
    if margin.basis == "fs" and (len(factors) != 1 or not numeric):
        raise InputError(f"{label}: bs='fs' needs a numeric variable and one factor, as in s(x, factor(g), bs='fs').")
    if margin.basis not in BY_LEVEL and factors:
        name = factors[0].name
        raise InputError(
            f"{label} needs numbers, but {name!r} holds text or categories such as {factors[0].levels[0]!r}. "
            f"Convert it, or use it as a factor: {name}, by={name} or s({name}, bs='re')."
        )


def _given_knots(label: str, variables: tuple[Variable, ...], knots: dict[str, Floats]) -> Floats | None:
    given = [knots[variable.name] for variable in variables if variable.name in knots]
    if not given:
        return None
    if len(given) < len(variables) or len({len(each) for each in given}) > 1:
        raise InputError(f"{label}: give the same number of knots for each of its variables, or none.")
    return given[0] if len(given) == 1 else np.column_stack(given)
