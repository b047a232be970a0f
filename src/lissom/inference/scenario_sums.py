"""The pass behind every average: sums of predictions and of their gradients, by group and scenario."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.backends import DataShard
from lissom.blas import single_threaded_blas
from lissom.data import Columns, Factor, missing_in, read_columns
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.inference.groups import GroupSums, group_rows
from lissom.inference.means import mean_slopes
from lissom.inference.scenarios import Scenario
from lissom.parallel import map_threads

MOST_GRADIENT_ENTRIES = 100_000_000
_ROWS_AT_ONCE = 20_000


def scenario_sums(
    columns: Columns, selection: Selection, scenarios: list[Scenario], by: tuple[str, ...], weights: str | None
) -> GroupSums | None:
    """By group, scenario and class: the rows' total weight, and the weighted sums of the value and its gradient."""
    if not columns.n_rows:
        return None
    family, (keys, groups) = selection.fit.family, group_rows(read_columns(columns, by))
    shape = keys.n_rows, len(scenarios), family.n_outputs, 2 + len(selection.raw_coefficients) + family.n_shape
    if np.prod(shape, dtype=float) > MOST_GRADIENT_ENTRIES:
        raise InputError(
            f"{keys.n_rows:,} groups at {len(scenarios):,} settings are too many for a model of this size. "
            "Ask for fewer at a time."
        )
    if by:
        order = groups.argsort(kind="stable")
        columns, groups = columns.take(order), groups[order]

    def block_sums(first: int) -> tuple[int, Floats]:
        block, own = columns.take(slice(first, first + _ROWS_AT_ONCE)), groups[first : first + _ROWS_AT_ONCE]
        sums = np.zeros((own[-1] - own[0] + 1, *shape[1:]))
        row_weights = _row_weights(block, weights)
        counted = (row_weights > 0) & _is_complete(selection, block, scenarios)
        if not counted.all():
            block, row_weights = block.take(counted), row_weights[counted]
        ends = own[counted].searchsorted(own[0] + np.arange(len(sums) + 1))
        for index, scenario in enumerate(scenarios if block.n_rows else []):
            for version, factor in scenario.versions(selection.fit, block):
                _add_sums(sums[:, index], selection, selection.read(version), row_weights * factor, ends)
        sums[..., 0] = np.diff(np.append(0, row_weights.cumsum())[ends])[:, None, None]
        return own[0], sums

    total = np.zeros(shape)
    with single_threaded_blas():
        for group, sums in map_threads(block_sums, range(0, columns.n_rows, _ROWS_AT_ONCE)):
            total[group : group + len(sums)] += sums
    return GroupSums(keys, total)


def _row_weights(columns: Columns, name: str | None) -> Floats:
    weights = np.ones(columns.n_rows) if name is None else columns[name]
    if isinstance(weights, Factor) or (weights < 0).any() or np.isinf(weights).any():
        raise InputError(f"The weights {name!r} must be finite numbers of 0 or more.")
    return weights


def _is_complete(selection: Selection, columns: Columns, scenarios: list[Scenario]) -> Booleans:
    """The rows that lack no input in any scenario, so that all averages are over the same rows."""
    complete = np.ones(columns.n_rows, bool)
    for scenario in {tuple(scenario.values.values): scenario for scenario in scenarios}.values():
        [(version, _)] = replace(scenario, slope_in=None).versions(selection.fit, columns)
        if (kept := selection.read(version).kept) is not None:
            complete &= kept
        if scenario.slope_in is not None:
            complete &= ~missing_in(version[scenario.slope_in])
    return complete


@np.errstate(all="ignore")
def _add_sums(sums: Floats, selection: Selection, given: Observations, weights: Floats, ends: Any) -> None:
    """Rows are sorted by group, and `ends` are where the groups begin and end."""
    if given.kept is not None:
        raise InputError("A value to set a column to is missing. Give a number or a level.")
    family, (rows, undefined) = selection.fit.family, selection.screened(given)
    shard = DataShard(rows, selection.fit.design.layout)
    linked, slopes = mean_slopes(family, linear_predictors(shard, selection.raw_coefficients))
    weights = (weights if undefined is None else np.where(undefined, np.nan, weights))[:, None]
    means, slopes = weights * family.mean_link.mean(linked), weights * family.mean_link.slope(linked) * slopes
    count = family.n_predictors
    for group, own in enumerate(slice(*pair) for pair in pairwise(ends)):
        matrix = shard.matrix.take(own)
        for index, by_variable in enumerate(np.moveaxis(slopes[:, own], -1, 0) if len(matrix) else []):
            in_raw = matrix.transpose_times(list(np.ascontiguousarray(by_variable[:count])))
            sums[group, index, 1:] += np.concatenate([[means[own, index].sum()], in_raw, by_variable[count:].sum(1)])
