"""Linear predictors and their variances at new rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.backends import DataShard, blocks_of
from lissom.blas import single_threaded_blas
from lissom.cached import cached_property
from lissom.data import Column, Columns, Factor, conform, read_columns, to_column
from lissom.design import Observations, Smooth, Term, observe_covariates
from lissom.design.gaps import Gap, describe_gaps
from lissom.design.labels import offset_label, without_spaces
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, RowError, name_row, warn
from lissom.fitting.extrapolation import check_exposure, held_in_range, is_far, rows_in_gaps, warn_of_far_value
from lissom.fitting.fit import Fit
from lissom.fitting.rows import WEIGHTS
from lissom.formula import Expression
from lissom.matrices import RawCovariance, Transform
from lissom.parallel import map_threads


@dataclass(frozen=True, eq=False)
class Selection:
    """The sum of some of a fit's terms. Only the columns that they use are read."""

    fit: Fit
    terms: tuple[Term, ...]
    offsets: frozenset[str] = frozenset()  # by label, such as "offset(log(n))"
    fills_gaps: bool = False  # whether a row in a gap is predicted all the same, as scikit-learn needs
    averages_new: bool = False  # whether a new level of a fixed factor takes the average of the known ones
    with_strata: bool = False  # whether their columns are read too, as survival curves need

    @classmethod
    def excluding(cls, fit: Fit, labels: str | Iterable[str] = (), *, averages_new: bool = False) -> Self:
        """The label "offset" stands for all offsets, unless a term has it."""
        if not isinstance(labels, Iterable):
            raise InputError(f"exclude must be a term's label or a list of labels, such as ['s(x)'], not {labels!r}.")
        terms, offsets = fit.design.terms, {offset_label(e) for formula in fit.model.formulas for e in formula.offsets}
        excluded: list[Term] = []
        dropped: set[str] = set()
        for label in [labels] if isinstance(labels, str) else labels:
            if own := {offset for offset in offsets if without_spaces(offset) == without_spaces(label)}:
                dropped |= own
            elif label == "offset" and all(term.label != label for term in terms):
                dropped |= offsets
            else:
                excluded += fit.design.terms_labelled(label)
        kept = tuple(term for term in terms if term not in excluded)
        return cls(fit, kept, frozenset(offsets - dropped), averages_new=averages_new)

    @cached_property
    def for_new_rows(self) -> "Selection":
        """The same, with a fit that can predict the rows that `read` puts at the average of a factor's levels."""
        return replace(self, fit=self.fit.averaging) if self.averages_new or self.fit.model.keeps_missing else self

    @cached_property
    def transform(self) -> Transform:
        design = self.fit.design
        return design.transform if len(self.terms) == len(design.terms) else design.transform_for(self.terms)

    @cached_property
    def raw_coefficients(self) -> Floats:
        return self.transform.expand(self.fit.solution.coefficients)

    @cached_property
    def raw_covariance(self) -> RawCovariance:
        """At unit scale."""
        with single_threaded_blas():
            return self.transform.expand_matrix(self.fit.covariance)

    @cached_property
    def columns(self) -> list[str]:
        offsets = (expression for expressions in self._offsets for expression in expressions)
        return list(dict.fromkeys(name for expression in (*self._variables, *offsets) for name in expression.columns))

    def observe(self, data: Any, weights: Any = None) -> Observations:
        """The rows of `data` that can be predicted. `weights` is a column's name, one number, or one for each row."""
        rows, undefined = self.screened(self.read(data, weights))
        return rows if undefined is None else replace(rows.take(~undefined), kept=rows.aligned(~undefined, False))

    def read(self, data: Any, weights: Any = None) -> Observations:
        """The complete rows of `data`."""
        columns = read_columns(data, self.columns) if weights is None else _with_weights(data, self.columns, weights)
        first_row, columns = columns.first_row, conform(columns, self.fit.design.layout.types)
        try:
            rows = self._observe(columns)
        except RowError as error:
            raise InputError(f"Cannot predict {name_row(first_row + error.row)}: {error}") from None
        for number in self._smoothed:
            number.check_width(rows.variables)
        for factor in self._random:
            factor.warn_of_new_levels(rows.variables)
        prior = None
        if weights is not None:
            prior = np.asarray(columns[WEIGHTS] if rows.kept is None else columns[WEIGHTS][rows.kept])
        variables = self.completed(rows.variables)
        variables = replace(variables, first_row=first_row) if first_row else variables
        return Observations(variables, rows.offsets, weights=prior, kept=rows.kept)

    def _observe(self, columns: Columns) -> Observations:
        """With the fixed factors at the model's own levels."""
        rows = observe_covariates(columns, self._variables, self._offsets, keeps_missing=self.fit.model.keeps_missing)
        for factor in self._fixed:
            try:
                rows.variables.values[factor.name] = factor.settled(rows.variables, averages_new=self.averages_new)
            except RowError as error:
                raise error.among(rows.kept) from None
        return rows

    def screened(self, given: Observations) -> tuple[Observations, Booleans | None]:
        """The rows with far values held or named, and which of them the model says nothing about, if any."""
        rows = given
        if self.fit.options.extrapolate == "flat":
            rows = held_in_range(given, self._bounded)
        else:
            for variable in (variable for variable in self._bounded if is_far(variable, given.variables)):
                warn_of_far_value(variable, next(e.columns for e in self._variables if e.text == variable.name))
        if self._offsets[0] and self.fit.largest_offset is not None and self.fit.family.link.name == "log":
            check_exposure(given, self._offsets[0], self.fit.largest_offset)
        in_gap, names = rows_in_gaps(self._gaps, self.fit.design.layout, given, rows)
        if in_gap is not None:
            first = int(in_gap.argmax())
            outcome = "rest on an arbitrary choice among those columns" if self.fills_gaps else "are NaN"
            warn(
                f"Some rows have {describe_gaps(names)}. Their results {outcome}. The first is {given.name_row(first)}."
            )
        undefined = None if self.fills_gaps else in_gap
        for smooth in self._films:
            if (outside := smooth.outside(given.variables)) is not None:
                where = given.name_row(int(outside.argmax()))
                warn(f"Some rows lie outside the boundary of {smooth.label}. Their results are NaN, as in {where}.")
                undefined = outside if undefined is None else undefined | outside
        return rows, undefined

    def completed(self, variables: Columns) -> Columns:
        """With harmless values for the variables that are absent, which only other terms can use."""
        known = self.fit.design.layout.variables
        absent = {name: _filler(known[name], variables.n_rows) for name in known if name not in variables}
        return Columns(variables.values | absent, variables.n_rows, variables.types) if absent else variables

    @cached_property
    def _variables(self) -> list[Expression]:
        used = {variable.name for term in self.terms for variable in term.variables}
        used |= {factor.text for factor in self.fit.model.formulas[0].strata if self.with_strata}
        return [expression for expression in self.fit.model.variables if expression.text in used]

    @cached_property
    def _fixed(self) -> list[Categorical]:
        """The factors for which a new level has no effect of its own."""
        found = (v for term in self.terms for v in term.variables if v not in getattr(term.source, "random", ()))
        return list({variable.name: variable for variable in found if isinstance(variable, Categorical)}.values())

    @cached_property
    def _random(self) -> list[Categorical]:
        smooths = (term.source for term in self.terms if isinstance(term.source, Smooth))
        return list({factor.name: factor for smooth in smooths for factor in smooth.random}.values())

    @cached_property
    def _offsets(self) -> list[tuple[Expression, ...]]:
        return [tuple(e for e in f.offsets if offset_label(e) in self.offsets) for f in self.fit.model.formulas]

    @cached_property
    def _bounded(self) -> list[Numeric]:
        used = {expression.text for expression in self._variables}
        return [variable for variable in self.fit.design.bounded if variable.name in used]

    @cached_property
    def _smoothed(self) -> list[Numeric]:
        """The numbers that could be given as matrices."""
        smooths = (term for term in self.terms if isinstance(term.source, Smooth))
        return list(
            {variable: None for term in smooths for variable in term.variables if isinstance(variable, Numeric)}
        )

    @cached_property
    def _films(self) -> list[Smooth]:
        return [term.source for term in self.terms if isinstance(term.source, Smooth) and term.source.films]

    @cached_property
    def _gaps(self) -> list[Gap]:
        """Those that these terms' variables can fall into."""
        used = {expression.text for expression in self._variables}
        return [gap for gap in self.fit.design.gaps if used.issuperset(gap.variables)]


def evaluate(fit: Fit, rows: Observations, function: Callable[..., list[Floats]], *arguments: Any) -> list[Floats]:
    """The arrays `function(shard, *arguments)`, joined over all shards of `rows`."""
    layout, rows = fit.design.layout, fit.as_modelled(rows)
    blocks = blocks_of(rows, layout)
    if len(blocks) < 2:
        return function(DataShard(rows, layout), *arguments)
    with single_threaded_blas():
        results = list(map_threads(lambda block: function(DataShard(block, layout), *arguments), blocks))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def link_moments(selection: Selection, rows: Observations, predictor: int = 0) -> tuple[Floats, Floats]:
    """One linear predictor and its standard error."""
    arguments = selection.raw_coefficients, selection.raw_covariance, selection.fit.scale, predictor
    eta, se = evaluate(selection.fit, rows, _link_moments, *arguments)
    return eta, se


def _link_moments(
    shard: DataShard, coefficients: Floats, covariance: RawCovariance, scale: float, k: int
) -> list[Floats]:
    variance = shard.matrix.quadratic(covariance, [(k, k)])[k, k]
    return [linear_predictors(shard, coefficients)[k], np.sqrt(scale * np.maximum(variance, 0))]


def _with_weights(data: Any, names: list[str], weights: Any) -> Columns:
    """A weight of zero counts as missing, since such a row has no distribution."""
    named = isinstance(weights, str)
    columns = read_columns(data, dict.fromkeys([*names, weights]) if named else names)
    values = columns[weights] if named else to_column([weights] if np.isscalar(weights) else weights, "weights")
    if isinstance(values, Factor) or (values < 0).any():
        raise InputError("weights must be numbers that are not negative, or the name of a column of them.")
    if len(values) not in (1, columns.n_rows):
        raise InputError(f"weights has {len(values):,} values, but the data have {columns.n_rows:,} rows.")
    values = np.broadcast_to(np.where(values == 0, np.nan, values), columns.n_rows)
    return Columns(columns.values | {WEIGHTS: values}, columns.n_rows, columns.types, columns.first_row)


def _filler(variable: Variable, n_rows: int) -> Column:
    if isinstance(variable, Categorical):
        return Factor(np.zeros(n_rows, np.int32), variable.levels)
    return np.full(n_rows, variable.low / 2 + variable.high / 2)
