"""Everything that knots, levels and starting values are learned from. Summaries of parts add up to the whole's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lissom.arrays import Booleans
from lissom.data import Column, Columns, ColumnType, Factor, merge_types, missing_in
from lissom.data.columns import is_matrix
from lissom.data.matrix_columns import ONLY_IN_SMOOTHS, long_form
from lissom.design.lags import LagRanges
from lissom.design.observations import Observations, with_derived
from lissom.design.sketches import Distinct, LevelCounts, Moments
from lissom.design.specification import Specification
from lissom.errors import InputError
from lissom.families.responses import Ends, recorded
from lissom.formula import Margin
from lissom.formula.learning import Lesson
from lissom.parallel import map_if_worth

HIGHEST_DEGREE = 10


@dataclass(frozen=True, eq=False)
class DataSummary:
    n_rows: int
    n_missing: int
    missing: Counter[str]  # missing values by column
    types: Mapping[str, ColumnType]  # of the columns that do not hold numbers
    response: Moments | LevelCounts | None = None
    variables: dict[str, Moments | LevelCounts] = field(default_factory=dict)
    margins: dict[tuple[str, ...], Distinct] = field(default_factory=dict)
    censoring: Counter[str] = field(default_factory=Counter)  # the rows of each kind, for a censored response
    matrices: dict[str, LagRanges] = field(default_factory=dict)
    absent: dict[str, Moments | LevelCounts] = field(
        default_factory=dict
    )  # the response where each variable is missing
    lessons: Mapping[str, Lesson] = field(default_factory=dict)  # those by which its variables were evaluated
    total_weight: float = 0.0
    largest_offset: float = -np.inf  # of the first predictor

    def count_missing(self, name: str) -> int:
        """The usable rows that lack this variable or column."""
        if (response := self.absent.get(name)) is None:
            return 0
        return int(response.sums[0] if isinstance(response, Moments) else sum(response.counts.values()))

    def share_missing(self, name: str) -> float:
        return self.count_missing(name) / self.n_rows

    @property
    def response_counts(self) -> dict[str, int]:
        """The rows of each class that has any, or of each kind of censoring."""
        return self.response.used if isinstance(self.response, LevelCounts) else self.censoring

    @property
    def response_moments(self) -> tuple[float, float]:
        """The response's mean and standard deviation."""
        assert self.response is not None
        if isinstance(self.response, LevelCounts):
            shares = np.array(list(self.response.used.values())) / self.n_rows
            mean = shares @ (codes := np.arange(len(shares)))
            return float(mean), float(shares @ (codes - mean) ** 2) ** 0.5
        return self.response.mean, self.response.sd

    def __add__(self, other: "DataSummary") -> "DataSummary":
        totals = self.n_rows + other.n_rows, self.n_missing + other.n_missing, self.missing + other.missing
        types = merge_types([self.types, other.types])
        if not (self.n_rows and other.n_rows):
            filled = self if self.n_rows else other
            return replace(filled, n_rows=totals[0], n_missing=totals[1], missing=totals[2], types=types)
        response = _merge({"the response": self.response}, {"the response": other.response})["the response"]
        # Where a part has no values of a variable, it has nothing to say of its type.
        unseen = {name for part in (self, other) for name in part.absent if part.share_missing(name) == 1}
        for name in (self.variables.keys() ^ other.variables.keys()) - unseen:
            raise mixed_types(name)
        variables = _merge(self.variables, other.variables)
        margins = _merge(self.margins, other.margins, totals[0])
        for name in self.matrices.keys() ^ other.matrices.keys():
            raise mixed_types(name)
        matrices, absent = _merge(self.matrices, other.matrices), _merge(self.absent, other.absent)
        return DataSummary(
            *totals,
            types,
            response,
            variables,
            margins,
            self.censoring + other.censoring,
            matrices,
            absent,
            self.lessons,
            self.total_weight + other.total_weight,
            max(self.largest_offset, other.largest_offset),
        )


def summarise(
    rows: Observations,
    model: Specification,
    thinning: dict[tuple[str, ...], int] | None = None,
    is_sketch: bool = False,
) -> DataSummary:
    """`thinning`, by margin, and `is_sketch` are as for `Distinct.of`."""
    totals = len(rows), rows.n_missing, Counter(dict(rows.missing)), rows.variables.types
    if not len(rows) or (response := rows.response) is None:
        return DataSummary(*totals)
    columns = with_derived(rows, model).variables
    outcome = response if isinstance(response, Factor) else recorded(response)
    gaps = {name: missing_in(column) for name, column in columns.values.items()} if model.keeps_missing else {}
    gaps = {name: is_missing for name, is_missing in gaps.items() if is_missing.any()}
    smooths = [smooth for formula in model.formulas for smooth in formula.smooths]
    margins = {names for s in smooths for margin in s.margins if (names := numeric_names(margin, columns.values, gaps))}
    # The distinct values say all that is needed of a variable that is only ever smoothed alone.
    parametric = {variable.text for formula in model.formulas for term in formula.terms for variable in term.variables}
    parametric |= {variable.text for s in smooths if s.effects or s.is_ridge for variable in s.variables}
    described = [v for v in model.variables if model.keeps_missing or v.text in parametric or (v.text,) not in margins]
    matrices = {name: LagRanges.of(name, column) for name, column in columns.values.items() if is_matrix(column)}
    for name in parametric & matrices.keys():
        raise InputError(f"{name} holds several numbers in each row. {ONLY_IN_SMOOTHS}")
    for variable in described:
        if (variable.degree or 1) > HIGHEST_DEGREE:
            raise InputError(f"{variable}: the degree is over the limit of {HIGHEST_DEGREE}. Use a smooth instead.")

    jobs: dict[Any, Callable[[], Any]] = {}
    for names in margins:
        entries = _complete(columns, names, gaps)
        entries = long_form(entries, names) if matrices else entries
        covariates: list[Any] = [entries[name] for name in names]
        if entries.n_rows:
            jobs[names] = partial(Distinct.of, covariates, thinning[names] if thinning else 0, is_sketch)
    for variable in described:
        if len(column := _complete(columns, [variable.text], gaps)[variable.text]) or isinstance(column, Factor):
            jobs[variable.text] = partial(_describe, column, 1 if variable.raw else variable.degree or 1)
    jobs[None] = partial(_describe, outcome, 1)
    results = dict(zip(jobs, map_if_worth(len(rows), lambda job: job(), jobs.values()), strict=True))
    variables = {variable.text: results[variable.text] for variable in described if variable.text in results}
    return DataSummary(
        *totals,
        results[None],
        variables,
        {names: results[names] for names in margins if names in results},
        censoring_of(response),
        matrices,
        {name: _describe(outcome[is_missing], 1) for name, is_missing in gaps.items()},
        model.lessons,
        len(rows) if rows.weights is None else float(rows.weights.sum()),
        -np.inf if rows.offsets[0] is None else float(rows.offsets[0].max()),
    )


def _complete(columns: Columns, names: Sequence[str], gaps: dict[str, Booleans]) -> Columns:
    """These columns, in the rows that have them all."""
    if not (masks := [gaps[name] for name in names if name in gaps]):
        return columns
    return replace(columns, values={name: columns[name] for name in names}).take(~np.any(masks, axis=0))


def censoring_of(response: Column | None) -> Counter[str]:
    is_censored = isinstance(response, np.ndarray) and response.ndim == 2
    return +Counter(Ends(*np.asarray(response).T).counts()) if is_censored else Counter()


def numeric_names(margin: Margin, columns: dict[str, Column], gaps: dict[str, Booleans]) -> tuple[str, ...]:
    """The covariates of a margin that knots are placed along."""
    names = [variable.text for variable in margin.variables]
    if margin.basis in ("fs", "sz"):  # a factor without values may have come as numbers
        names = [name for name in names if name not in gaps or not gaps[name].all()]
    return () if margin.basis == "re" else tuple(name for name in names if not isinstance(columns[name], Factor))


def mixed_types(name: str) -> InputError:
    return InputError(f"{name} holds numbers in some parts of the data and text in others. Give it one type.")


def _describe(column: Column, degree: int) -> Moments | LevelCounts:
    return LevelCounts.of(column) if isinstance(column, Factor) else Moments.of(column.ravel(), 2 * degree)


def _merge(ours: dict[Any, Any], theirs: dict[Any, Any], n_rows: int = 0) -> dict[Any, Any]:
    shared = [name for name in ours if name in theirs]
    for name in shared:
        if type(ours[name]) is not type(theirs[name]):
            raise mixed_types(name)
    sums = map_if_worth(n_rows, lambda name: ours[name] + theirs[name], shared)
    return ours | theirs | dict(zip(shared, sums, strict=True))
