"""From the arguments of `average_prediction` and its kin to the rows that they run over, and back to a table."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from lissom.backends import open_partitions
from lissom.data import Columns, days_to_dates, make_table, table_kind
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.inference.averages import Question, read_at
from lissom.inference.intervals import Coverage
from lissom.models.fitted import Fitted
from lissom.models.prediction import as_table, suggesting_exclude


def ask(
    state: Fitted,
    selection: Selection,
    data: Any,
    *,
    at: Any,
    by: Any,
    level: float,
    weights: Any,
    population: bool | None = None,
    also_set: Collection[str] = (),
) -> Question:
    """The data need not hold the columns that `at` sets, nor those that are `also_set`."""
    by = () if by is None else tuple(by) if isinstance(by, Iterable) and not isinstance(by, str) else (by,)
    extra = [*by, *([] if weights is None else [weights])]
    if not all(isinstance(name, str) for name in extra):
        raise InputError("by= and weights= take the names of columns. Add other values to the data as a column.")
    grid = read_at(selection, at, by)
    if data is not None:
        names = [name for name in selection.columns if name not in grid and name not in also_set]
        with suggesting_exclude(selection, data := as_table(data)):
            rows = open_partitions(data, list(dict.fromkeys(names + extra)), {})
    else:
        inputs = state.inputs_for("An average without data")
        if others := [name for name in extra if name not in inputs.names]:
            raise InputError(f"The model does not use the column {others[0]!r}, so it has not kept it. Pass data= too.")
        rows = inputs.usable()
    if population is None:
        population = not state.steps  # `auto` makes a factor random only to shrink its effects
    return Question(selection, rows, grid, by, weights, Coverage(level=level), population)


def answer(state: Fitted, data: Any, table: Columns) -> Any:
    columns = {name: days_to_dates(np.asarray(table[name])) for name in table.dates if name in table}
    return make_table(table.values | columns, state.table_kind if data is None else table_kind(data))
