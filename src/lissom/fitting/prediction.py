"""Linear predictors and their variances at new rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, blocks_of
from lissom.data import Column, Columns, Factor, read_columns
from lissom.design import Observations, Term, observe_covariates
from lissom.design.variables import Categorical, Variable
from lissom.engine.shards import linear_predictors
from lissom.fitting.fit import Fit
from lissom.formula import Expression
from lissom.linalg import Arrow
from lissom.matrices import Transform
from lissom.parallel import map_threads, single_threaded_blas


@dataclass(frozen=True, eq=False)
class Selection:
    """The sum of some of a fit's terms. Only the columns that they use are read."""

    fit: Fit
    terms: tuple[Term, ...]
    with_offsets: bool

    @classmethod
    def excluding(cls, fit: Fit, labels: str | Iterable[str] = ()) -> Self:
        labels = [labels] if isinstance(labels, str) else list(labels)
        excluded = [fit.design.term(label) for label in labels if label != "offset"]
        return cls(fit, tuple(term for term in fit.design.terms if term not in excluded), "offset" not in labels)

    @cached_property
    def transform(self) -> Transform:
        design = self.fit.design
        return design.transform if len(self.terms) == len(design.terms) else design.transform_for(self.terms)

    @cached_property
    def raw_coefficients(self) -> Floats:
        return self.transform.expand(self.fit.solution.coefficients)

    @cached_property
    def raw_covariance(self) -> Arrow:
        """At unit scale."""
        with single_threaded_blas():
            return self.transform.expand_matrix(self.fit.covariance.pattern())

    @cached_property
    def columns(self) -> list[str]:
        offsets = (expression for expressions in self._offsets for expression in expressions)
        return list(dict.fromkeys(name for expression in (*self._variables, *offsets) for name in expression.columns))

    def observe(self, data: Any) -> Observations:
        columns = data if isinstance(data, Columns) else read_columns(data, self.columns)
        rows = observe_covariates(columns, self._variables, self._offsets)
        return Observations(self.completed(rows.variables), rows.offsets, kept=rows.kept)

    def completed(self, variables: Columns) -> Columns:
        """With harmless values for the variables that are absent, which only other terms can use."""
        known = self.fit.design.layout.variables
        absent = {name: _filler(known[name], variables.n_rows) for name in known if name not in variables}
        return Columns(variables.values | absent, variables.n_rows, variables.dates) if absent else variables

    @cached_property
    def _variables(self) -> list[Expression]:
        used = {variable.name for term in self.terms for variable in term.variables}
        return [expression for expression in self.fit.model.variables if expression.text in used]

    @cached_property
    def _offsets(self) -> list[tuple[Expression, ...]]:
        return [formula.offsets if self.with_offsets else () for formula in self.fit.model.formulas]


def evaluate(fit: Fit, rows: Observations, function: Callable[..., list[Floats]], *arguments: Any) -> list[Floats]:
    """The arrays `function(shard, *arguments)`, joined over all shards of `rows`."""
    layout = fit.design.layout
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


def _link_moments(shard: DataShard, coefficients: Floats, covariance: Arrow, scale: float, k: int) -> list[Floats]:
    variance = shard.matrix.quadratic(covariance, [(k, k)])[k, k]
    return [linear_predictors(shard, coefficients)[k], np.sqrt(scale * np.maximum(variance, 0))]


def _filler(variable: Variable, n_rows: int) -> Column:
    if isinstance(variable, Categorical):
        return Factor(np.zeros(n_rows, np.int32), variable.levels)
    return np.full(n_rows, variable.low / 2 + variable.high / 2)
