"""Average predictions along the data's own columns, on the scale of the response."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lissom.arrays import Floats
from lissom.backends import InMemory
from lissom.data import Columns, Factor, read_columns
from lissom.data.conforming import conform
from lissom.design import Observations
from lissom.design.variables import MISSING_LEVEL, Categorical
from lissom.errors import InputError, each_warning_once, unknown_name
from lissom.fitting import Fit
from lissom.inference import sample_rows
from lissom.inference.arguments import check_count
from lissom.inference.averages import Question, average_prediction
from lissom.inference.groups import group_rows
from lissom.inference.labels import readers_of
from lissom.inference.scenarios import side_by_side
from lissom.plot import style
from lissom.plot.axis import Axis
from lissom.plot.curves import draw_lines
from lissom.plot.heights import Heights, set_range
from lissom.plot.levels import draw_named
from lissom.plot.terms import shortened, spread

_SAMPLE = 5000  # rows to average over
_POINTS = 60
_MOST_LEVELS = 40
_MOST_GROUPS = 50


class _Drawing(NamedTuple):
    """One panel. The table's arrays have a row for each of `names`, and a column for each row of the grid."""

    column: str
    grid: Columns
    names: list[str]
    table: dict[str, Floats]
    title: str | None = None


def plot_predictions(
    question: Question,
    panels: Sequence[tuple[str, tuple[str, ...]]],
    *,
    n: int | None = None,
    rug: bool = True,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Each of `panels` is a column to go along, and the columns whose groups are overlaid.

    Classes are overlaid too, unless there are groups; then each class has a panel.
    """
    check_count("n", n := _POINTS if n is None else n, 2)
    fit, known = question.selection.fit, question.selection.columns
    if not panels:
        raise InputError("There is no column to draw predictions along. Plot the terms with scale='link'.")
    if unknown := [column for column, _ in panels if column not in known]:
        raise InputError(unknown_name("column of the model", unknown[0], known))
    sample = sample_rows(question.rows.derive(Observations, ()), _SAMPLE).variables
    sample = conform(sample, {**sample.types, **fit.design.layout.types})
    with each_warning_once():
        drawings = [each for column, by in panels for each in _drawings(replace(question, by=by), sample, column, n)]
    with style.figure_of(len(drawings), columns=columns, ax=ax) as (figure, axes):
        for own, drawing in zip(axes, drawings, strict=True):
            _draw(own, fit, drawing, sample if rug else None)
    return figure


def _drawings(question: Question, sample: Columns, column: str, n: int) -> list[_Drawing]:
    if column in question.by or column in question.at:
        raise InputError(f"{column!r} runs along the axis, so it cannot also be in by= or at=.")
    if question.at.n_rows > 1:
        raise InputError("In a plot, at= takes one value for each column.")
    if (count := group_rows(read_columns(sample, question.by))[0].n_rows) > _MOST_GROUPS:
        raise InputError(f"by= makes {count:,} groups, over the limit of {_MOST_GROUPS} for a plot. Bin the column.")
    fit, grid = question.selection.fit, _grid(question.selection.fit, sample, column, n)
    at = side_by_side(grid, question.at.take(np.zeros(grid.n_rows, np.intp)))
    result = average_prediction(replace(question, rows=InMemory(sample), at=at))
    classes = list(fit.family.classes or [f"quantile {level:g}" for level in fit.family.quantile_levels]) or [""]
    table = {key: np.asarray(result[key]).reshape(grid.n_rows, -1, len(classes)).T for key in ("fit", "lower", "upper")}
    if not question.by:
        return [_Drawing(column, grid, classes, {key: values[:, 0] for key, values in table.items()})]
    keys = result.take(slice(0, table["fit"][..., 0].size, len(classes)))
    groups = [", ".join(parts) for parts in zip(*(_labels(keys, name) for name in question.by), strict=True)]
    titles = [f"{label} by {', '.join(question.by)}".strip() for label in classes]
    return [
        _Drawing(column, grid, groups, {key: values[k] for key, values in table.items()}, title)
        for k, title in enumerate(titles)
    ]


def _grid(fit: Fit, sample: Columns, column: str, n: int) -> Columns:
    values, known = sample[column], fit.design.layout.variables
    if not isinstance(values, Factor) and values.ndim > 1:
        raise InputError(f"{column!r} is a matrix, so it cannot run along an axis. Plot its term instead.")
    present = read_columns(sample, [column]).take(
        values.codes >= 0 if isinstance(values, Factor) else ~np.isnan(values)
    )
    distinct = group_rows(present)[0]
    is_factor = any(isinstance(known[e.text], Categorical) for e in readers_of(fit, column))
    if isinstance(values, Factor) or (is_factor and distinct.n_rows <= max(n, _MOST_LEVELS)):
        distinct = distinct.take(spread(distinct.n_rows, _MOST_LEVELS))
        return replace(distinct, values={column: _as_factor(distinct, column)}, types={})
    low, high = np.asarray(distinct[column])[[0, -1]]
    points = (np.geomspace if low > 0 and _is_logged(fit, column) else np.linspace)(low, high, n)
    return Columns({column: points}, n, distinct.types)


def _is_logged(fit: Fit, column: str) -> bool:
    return any(e.text.startswith("log") for e in fit.model.variables if e.columns == (column,) and not e.is_column)


def _as_factor(columns: Columns, name: str) -> Factor:
    if isinstance(values := columns[name], Factor):
        return values
    return Factor.of_times(values, held) if (held := columns.type_of(name)).is_time else Factor.of_numbers(values)


def _labels(columns: Columns, name: str) -> list[str]:
    factor = _as_factor(columns, name)
    return [shortened((*factor.levels, MISSING_LEVEL)[code], 20) for code in factor.codes]


def _draw(ax: Axes, fit: Fit, drawing: _Drawing, rows: Columns | None) -> None:
    (column, grid, names, table, title), quantity = drawing, _quantity(fit)
    if isinstance(x := grid[column], Factor):
        draw_named(ax, _labels(grid, column), table, (shortened(column), quantity, title), series=names)
        return
    places = None if rows is None else np.asarray(rows[column])
    Axis(column, column in grid.dates, _is_logged(fit, column)).scale(ax, x)
    draw_lines(ax, x, table, names)
    if places is not None:
        style.draw_rug(ax, np.sort(places[~np.isnan(places)]))
    style.label(ax, shortened(column), quantity, title)
    set_range([(ax, Heights.of(x, table, places))])


def _quantity(fit: Fit) -> str:
    family, levels = fit.family, fit.design.layout.response
    response = shortened(fit.model.response_label, 20)
    if family.classes or family.accepts_trials:
        level = f" = {shortened(levels.levels[1], 12)}" if levels and not family.classes else ""
        return f"probability of {response}{level}"
    if family.has_baseline:
        return "relative hazard"
    return f"{'quantile of' if family.quantile_levels else 'predicted'} {response}"
