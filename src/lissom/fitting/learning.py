"""The passes in which a formula's functions learn from the rows. Their results are exact for any partitioning."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import Partitions
from lissom.design import Observations, Specification
from lissom.design.observations import check_size
from lissom.design.sketches import Distinct, Moments
from lissom.families.responses import as_numbers
from lissom.formula import Expression
from lissom.formula.expressions import read_expression
from lissom.formula.learning import Lesson, Taught, argument_of, learning_calls
from lissom.sorting import sort


def learn_functions(rows: Partitions[Observations], model: Specification) -> tuple[Specification, int]:
    """The model with what scale(), cut(), ns() and bs() take from these rows, and the passes that this took."""
    model, passes = model.taught({}), 0
    while arguments := _next_to_learn(model):
        moments = rows.sum(_moments, list(arguments.values()))
        lessons = dict(zip(arguments, map(_lesson, moments), strict=True))
        model, passes = model.taught({**model.lessons, **lessons}), passes + 1
    if splines := [variable for variable in model.variables if variable.spline and len(variable.spline.probabilities)]:
        knots, more = _quantiles(rows, splines)
        lessons = {variable.text: tuple(each.tolist()) for variable, each in zip(splines, knots, strict=True)}
        model, passes = model.taught({**model.lessons, **lessons}), passes + more
    return model, passes


def _next_to_learn(model: Specification) -> dict[str, Expression]:
    """The arguments of the calls that are not yet taught, once all the calls inside them are."""
    return {
        str(call): replace(read_expression(argument_of(call)), text=str(call), is_column=False)
        for variable in model.variables
        if variable.learns
        for call in learning_calls(variable.tree)
        if not isinstance(call, Taught) and all(isinstance(inner, Taught) for inner in learning_calls(call)[1:])
    }


def _values(rows: Observations, expression: Expression) -> Floats:
    """Those that are present, and for a spline within its boundary."""
    variables = rows.variables
    column = variables[expression.text] if expression.text in variables else expression.evaluate(variables)
    values = as_numbers(column, f"The variable of {expression}").ravel()
    check_size(values, f"The variable of {expression}")
    low, high = (expression.spline and expression.spline.boundary) or (-np.inf, np.inf)
    return values[(low <= values) & (values <= high)]


def _moments(rows: Observations, expressions: list[Expression]) -> tuple[Moments | None, ...]:
    return tuple(Moments.of(values) if len(values := _values(rows, each)) else None for each in expressions)


def _lesson(moments: Moments | None) -> Lesson:
    if moments is None:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    count = float(moments.sums[0])
    return moments.low, moments.high, moments.mean, moments.sd**2 * count / max(count - 1, 1), count


@dataclass(frozen=True, eq=False)
class _Tally:
    """Sorted, distinct values, and the rows at each."""

    values: Floats
    counts: Integers

    def __add__(self, other: "_Tally") -> "_Tally":
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        return _Tally(values, np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64))

    def quantiles(self, variable: Expression) -> Floats:
        sides, share = _places(self.counts, variable)
        lower, upper = self.values[sides]
        return lower + share * (upper - lower)


def _quantiles(rows: Partitions[Observations], splines: list[Expression]) -> tuple[list[Floats], int]:
    """R's default quantiles, in bounded memory.

    A sample of the distinct values cuts the line into bins. A second pass counts the rows in each, and a third
    gathers only the bins that hold the wanted ranks. With few distinct values, the first pass has counted them all.
    """
    samples = rows.sum(_samples, splines)
    edges = [np.zeros(1) if sample is None else sample.points[:, 0] for sample in samples]
    counts: Any = [np.ones(1, int) if sample is None else sample.counts for sample in samples]
    if all(own is not None for own in counts):
        return list(map(_Tally.quantiles, map(_Tally, edges, counts), splines)), 1
    counts = rows.sum(_bin_counts, splines, edges)
    wanted = [_wanted_bins(own, spline) for own, spline in zip(counts, splines, strict=True)]
    gathered = rows.sum(_gather, splines, edges, wanted)
    # The rows of any other bin only need to be counted, and may as well lie at its edge.
    rest = [_Tally(ends, own * ~is_wanted) for ends, own, is_wanted in zip(edges, counts, wanted, strict=True)]
    return [(a + b).quantiles(spline) for a, b, spline in zip(gathered, rest, splines, strict=True)], 3


def _places(counts: Integers, variable: Expression) -> tuple[Integers, Floats]:
    """Among sorted entries with these counts, those on either side of each quantile, and the share of the upper."""
    assert variable.spline is not None
    ranks = max(counts.sum() - 1, 0) * variable.spline.probabilities
    sides = np.searchsorted(counts.cumsum(), [np.floor(ranks), np.ceil(ranks)], side="right")
    return sides.clip(max=len(counts) - 1), ranks % 1


def _wanted_bins(counts: Integers, variable: Expression) -> Booleans:
    return np.isin(np.arange(len(counts)), _places(counts, variable)[0])


def _samples(rows: Observations, splines: list[Expression]) -> tuple[Distinct | None, ...]:
    columns = (_values(rows, spline) for spline in splines)
    return tuple(Distinct.of([values], is_sketch=True) if len(values) else None for values in columns)


def _bin_counts(rows: Observations, splines: list[Expression], edges: list[Floats]) -> tuple[Integers, ...]:
    columns = (sort(_values(rows, spline)) for spline in splines)
    return tuple(np.diff(x.searchsorted(own), append=len(x)) for x, own in zip(columns, edges, strict=True))


def _gather(
    rows: Observations, splines: list[Expression], edges: list[Floats], wanted: list[Booleans]
) -> tuple[_Tally, ...]:
    tallies = []
    for spline, own, is_wanted in zip(splines, edges, wanted, strict=True):
        values = sort(_values(rows, spline))
        is_inside = is_wanted.repeat(np.diff(values.searchsorted(own), append=len(values)))
        tallies.append(_Tally(*np.unique(values[is_inside], return_counts=True)))
    return tuple(tallies)
