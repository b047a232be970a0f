"""Terms of one covariate: a curve, or one for each level."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lissom.arrays import Floats
from lissom.inference import row_residuals
from lissom.plot import style
from lissom.plot.heights import Heights
from lissom.plot.terms import TermView, shortened, spread

_CURVE_POINTS = 200
_MOST_COLOURED = 6
_MOST_CURVES = 200
_STRAY_SHARE = 0.001  # of the partial residuals at each end, which may fall outside the panel


def draw_curves(ax: Axes, views: list[TermView], *, rug: bool, residuals: bool | None, n: int | None) -> Heights:
    """The curves of one term, or of the levels of its `by`. Partial residuals stretch the axis only if asked for."""
    view = views[0]
    (covariate,) = view.covariates
    grid = np.linspace(covariate.low, covariate.high, n or _grid_size(view))
    cells = [each.cells[spread(len(each.cells), _MOST_CURVES)] for each in views]
    tables = [each.table(grid[:, None], own) for each, own in zip(views, cells, strict=True)]
    table = {name: np.vstack([each[name] for each in tables]) for name in tables[0]}
    if views[1:]:
        names = [str(each.term.level) for each in views]
    else:
        names = [view.cell_label(cell) if view.factors else "" for cell in cells[0]]
    rows = None if view.points is None else np.concatenate([np.asarray(each.points)[:, 0] for each in views])
    rows = rows[~np.isnan(rows)] if rows is not None and not np.isnan(rows).all() else None

    axis = view.axis(covariate)
    axis.scale(ax, x := axis.place(grid))
    x_label = axis.label
    style.draw_zero(ax)
    draw_lines(ax, x, table, [shortened(name, 20) for name in names])
    heights = Heights.of(grid, table, rows)
    if len(names) > _MOST_COLOURED:
        count = sum(len(each.cells) for each in views)
        x_label += f" ({f'{len(names)} of ' if len(names) < count else ''}{count:,} levels)"
        heights = heights._replace(band=heights.curve, rest=heights.curve)
    if rows is not None and rug:
        style.draw_rug(ax, axis.place(rows))
    if rows is not None and len(views) == 1 and view.has_residuals(residuals):
        ends = _draw_partial_residuals(ax, view, axis.place)
        heights = heights._replace(required=ends) if residuals else heights._replace(rest=np.append(heights.rest, ends))
    style.label(ax, x_label, view.quantity, shortened(view.term.shared_label) if views[1:] else view.title)
    return heights


def draw_lines(ax: Axes, x: Floats, table: Mapping[str, Floats], names: Sequence[str]) -> None:
    """The table's `fit`, `lower` and `upper` have a row for each name."""
    if len(names) > _MOST_COLOURED:
        _draw_bundle(ax, x, table["fit"])
        return
    for row, (name, colour) in enumerate(zip(names, style.PALETTE, strict=False)):
        style.draw_band(ax, x, table["lower"][row], table["upper"][row], colour=colour)
        # Without the space, Matplotlib would leave a level such as "_other" out of the legend.
        style.draw_curve(ax, x, table["fit"][row], colour=colour, name=f" {name}" if name else None)
    if any(names):
        style.legend(ax)


def _grid_size(view: TermView) -> int:
    """A large basis can bend between the points of the usual grid."""
    return max(_CURVE_POINTS, 5 * len(view.term.indices) // view.n_cells)


def _draw_bundle(ax: Axes, grid: Floats, curves: Floats) -> None:
    """Too many curves to name, or to give bands."""
    lines = [np.column_stack([grid, curve]) for curve in curves]
    ax.add_collection(LineCollection(lines, color=style.LINE, linewidth=0.7, alpha=min(0.8, 3 / len(lines) ** 0.5)))
    ax.autoscale_view()


def _draw_partial_residuals(ax: Axes, view: TermView, place: Callable[[Floats], Floats]) -> Floats:
    """The term plus the working residuals. Returns their range."""
    assert view.rows is not None
    # The cells of a density are even, so another axis gets dots.
    rows = view.rows if ax.get_xscale() == "linear" else view.rows.take(spread(len(view.rows), style.MOST_POINTS))
    x = place(view.covariates[0].read(rows.variables))
    partial = view.contributions(rows) + row_residuals(view.fit, rows, "working")
    finite = partial[np.isfinite(partial)]
    if not len(finite):
        return finite
    strays = int(_STRAY_SHARE * len(finite))
    low, high = ends = np.sort(finite)[[strays, -1 - strays]]
    within = (np.abs(partial - (low + high) / 2) <= high - low) & ~np.isnan(x)  # the panel's edge cuts the cloud
    style.draw_points(ax, x[within], partial[within])
    return ends
