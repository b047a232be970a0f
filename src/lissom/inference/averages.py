"""Predictions averaged over rows, with their differences, ratios and slopes, by the delta method.

An average is a function of the coefficients. One pass sums its value and its gradient, and the covariance does the
rest. A function of averages, such as a contrast, carries their gradients along by the chain rule. Where the groups
are a sample, other groups would have given another average, and the limits allow for that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.blas import single_threaded_blas
from lissom.data import Columns
from lissom.errors import InputError, each_warning_once, unknown_name
from lissom.families.links import LINKS, Link
from lissom.fitting import Fit, Selection
from lissom.inference.coefficients import shape_errors
from lissom.inference.degrees import residual_df
from lissom.inference.intervals import BAND, Coverage
from lissom.inference.populations import across_groups, grouped_indices, prior_moves, satterthwaite_df, variance_slopes
from lissom.inference.predictive import on_same_branch
from lissom.inference.scenario_sums import scenario_sums
from lissom.inference.scenarios import Scenario, read_grid, read_point, side_by_side
from lissom.inference.smoothness import reaches
from lissom.linalg import padded


@dataclass(frozen=True, eq=False)
class Question:
    """What is averaged, over which rows, and in which groups."""

    selection: Selection
    rows: Partitions[Columns]
    at: Columns
    by: tuple[str, ...]
    weights: str | None
    coverage: Coverage
    population: bool = True  # whether the levels of random terms stand for the population that they came from


@dataclass(frozen=True, eq=False)
class _Averages:
    """Values by scenario, group and class.

    The gradients' last axis has the coefficients, the shape parameters, and then the effects of sampled groups again.
    """

    groups: Columns
    values: Floats
    gradients: Floats


def settable_columns(selection: Selection) -> list[str]:
    return Selection.excluding(selection.fit).columns


def read_at(selection: Selection, at: Any, by: Sequence[str]) -> Columns:
    grid = read_grid("at", at, settable_columns(selection))
    if both := [name for name in by if name in grid]:
        raise InputError(
            f"{both[0]!r} is in both at= and by=. The first sets it in every row; the second groups by it."
        )
    return grid


def average_prediction(question: Question) -> Columns:
    """Limits are found on the scale of the link, so that they keep to the mean's range."""
    averages = _average(question, [Scenario(point) for point in _points(question.at)])
    return _table(question, averages, question.selection.fit.family.mean_link)


@np.errstate(all="ignore")
def contrast(question: Question, a: Columns, b: Columns, *, ratio: bool) -> Columns:
    """The limits of a ratio are found on the scale of its logarithm."""
    if both := [name for name in (*a.values, *b.values) if name in question.at]:
        raise InputError(f"{both[0]!r} is set both by at= and by the contrast itself. Leave it out of one.")
    scenarios = [Scenario(side_by_side(point, side)) for side in (a, b) for point in _points(question.at)]
    averages = _average(question, scenarios)
    (first, second), (of_first, of_second) = np.split(averages.values, 2), np.split(averages.gradients, 2)
    if not ratio:
        return _table(question, _Averages(averages.groups, first - second, of_first - of_second))
    gradients = (of_first - (first / second)[..., None] * of_second) / second[..., None]
    return _table(question, _Averages(averages.groups, first / second, gradients), LINKS["log"])


def read_sides(selection: Selection, a: Any, b: Any) -> tuple[Columns, Columns]:
    known = settable_columns(selection)
    return read_point("a", a, known), read_point("b", b, known)


def average_slope(question: Question, column: str) -> Columns:
    if column not in question.selection.columns:
        raise InputError(unknown_name("column of the model", column, question.selection.columns))
    return _table(question, _average(question, [Scenario(point, column) for point in _points(question.at)]))


def _points(grid: Columns) -> list[Columns]:
    return [grid.take(slice(row, row + 1)) for row in range(grid.n_rows)]


@single_threaded_blas()
@np.errstate(all="ignore")
def _average(question: Question, scenarios: list[Scenario]) -> _Averages:
    with each_warning_once():
        total = question.rows.sum(scenario_sums, question.selection, scenarios, question.by, question.weights)
    if total is None or not (counted := total.sums[:, 0, 0, 0] > 0).any():
        raise InputError("There is no row to average over: the data are empty, or every row has a missing value.")
    sums = total.sums[counted].swapaxes(0, 1)
    values, selection = sums[..., 1] / sums[..., 0], question.selection
    in_raw, in_shape = np.split(
        (sums[..., 2:] / sums[..., :1]).reshape(values.size, -1).T, [len(selection.raw_coefficients)]
    )
    gradients = selection.transform.reduce(in_raw)
    gradients = np.vstack([gradients, in_shape, across_groups(selection.fit, gradients) * question.population])
    return _Averages(total.keys.take(counted), values, gradients.T.reshape(*values.shape, -1))


@single_threaded_blas()
@np.errstate(all="ignore")
def _table(question: Question, averages: _Averages, link: Link = LINKS["identity"]) -> Columns:
    fit, values = question.selection.fit, averages.values.ravel()
    se, reach = _errors(fit, averages.gradients.reshape(len(values), -1).T, question.coverage)
    linked, moves = link.link(values), reach * [[-1], [1]]
    linked_ends = linked + moves / link.slope(linked)
    ends = np.array([link.mean(on_same_branch(link, linked, end)) for end in linked_ends])
    ends = np.where(np.isfinite(linked_ends), ends, values + moves)

    point, group, label = np.indices(averages.values.shape).reshape(3, -1)
    keys = side_by_side(question.at.take(point), averages.groups.take(group))
    results: dict[str, Any] = {outputs[0]: outputs[1][label]} if (outputs := fit.family.outputs) else {}
    results |= dict(zip(BAND, (values, se, ends.min(axis=0), ends.max(axis=0)), strict=True))
    renamed = {f"{name}_" if name in results else name: column for name, column in keys.values.items()}
    return replace(keys, values=renamed | results)


def _errors(fit: Fit, stacked: Floats, coverage: Coverage) -> tuple[Floats, Floats]:
    """For each column of gradients: the standard error, and how far the limits lie below and above."""
    size, grouped = fit.design.transform.size, grouped_indices(fit)
    gradients, in_shape, in_groups = np.split(stacked, [size, size + fit.family.n_shape])
    moves = fit.covariance @ gradients
    within, between = (gradients * moves).sum(axis=0), 0.0
    df = np.full(len(within), residual_df(fit))
    if len(grouped):
        group_moves = prior_moves(fit, padded(in_groups, grouped, size))
        between = (in_groups * group_moves[grouped]).sum(axis=0)
        df = satterthwaite_df(fit, within + between, variance_slopes(fit, moves) + variance_slopes(fit, group_moves))
    variances = fit.scale * within.clip(0)
    variances += ((shape_errors(fit).T @ np.vstack([gradients, in_shape])) ** 2).sum(axis=0)
    if fit.dependent_covariance:
        moves = replace(fit, dependent_covariance=None).covariance @ gradients
    return np.sqrt(variances), reaches(fit, moves, variances + fit.scale * between, coverage.half_widths(df))
