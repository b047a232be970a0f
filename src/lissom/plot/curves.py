"""Terms of one covariate: a curve, or one for each level."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lissom.arrays import Floats
from lissom.inference import row_residuals
from lissom.plot import style
from lissom.plot.terms import TermView, shortened, spread

_CURVE_POINTS = 200
_MOST_COLOURED = 6
_MOST_CURVES = 200
_STRAY_SHARE = 0.001  # of the partial residuals at each end, which may fall outside the panel


def draw_curves(ax: Axes, view: TermView, *, rug: bool, residuals: bool, n: int | None) -> tuple[float, float]:
    """Returns the range of heights that is worth showing."""
    (covariate,) = view.covariates
    grid = np.linspace(covariate.low, covariate.high, n or _grid_size(view))
    cells = spread(view.n_cells, _MOST_CURVES)
    table = view.table(grid[:, None], cells)
    x = None if view.points is None or not len(view.points) else view.points[:, 0]
    shown, x_label = [table["fit"].ravel()], view.axis_label(covariate)

    style.draw_zero(ax)
    if len(cells) > _MOST_COLOURED:
        _draw_bundle(ax, grid, table["fit"])
        share = f"{len(cells)} of " if len(cells) < view.n_cells else ""
        x_label += f" ({share}{view.n_cells:,} levels)"
    else:
        for cell, colour in zip(cells, style.PALETTE, strict=False):
            # Without the space, Matplotlib would leave a level such as "_other" out of the legend.
            name = f" {shortened(view.cell_label(cell), 20)}" if view.factors else None
            style.draw_band(ax, grid, table["lower"][cell], table["upper"][cell], colour=colour)
            style.draw_curve(ax, grid, table["fit"][cell], colour=colour, name=name)
        # A band flares where the term has no rows, and must not flatten the rest.
        inside = slice(None) if x is None else slice(grid.searchsorted(x.min()), grid.searchsorted(x.max()) + 1)
        shown += [table[edge][:, inside].ravel() for edge in ("lower", "upper")]
        if view.factors:
            style.legend(ax)
    if x is not None:
        if rug:
            style.draw_rug(ax, x)
        if (
            residuals
            and not (view.smooth and view.smooth.matrices)
            and not (view.factors or view.multipliers or view.term.predictor)
        ):
            shown.append(_draw_partial_residuals(ax, view, x))
    style.label(ax, x_label, view.quantity, view.title)
    if covariate.is_date:
        style.show_dates(ax)
    heights = np.concatenate(shown)
    heights = heights[np.isfinite(heights)]
    return float(heights.min()), float(heights.max())


def _grid_size(view: TermView) -> int:
    """A large basis can bend between the points of the usual grid."""
    return max(_CURVE_POINTS, 5 * len(view.term.indices) // view.n_cells)


def _draw_bundle(ax: Axes, grid: Floats, curves: Floats) -> None:
    """Too many curves to name, or to give bands."""
    lines = [np.column_stack([grid, curve]) for curve in curves]
    ax.add_collection(LineCollection(lines, color=style.LINE, linewidth=0.7, alpha=min(0.8, 3 / len(lines) ** 0.5)))
    ax.autoscale_view()


def _draw_partial_residuals(ax: Axes, view: TermView, x: Floats) -> Floats:
    """The term plus the working residuals. Returns their range."""
    assert view.rows is not None
    partial = view.contributions(view.rows) + row_residuals(view.fit, view.rows, "working")
    finite = partial[np.isfinite(partial)]
    if not len(finite):
        return finite
    strays = int(_STRAY_SHARE * len(finite))
    low, high = ends = np.sort(finite)[[strays, -1 - strays]]
    within = np.abs(partial - (low + high) / 2) <= high - low  # the panel's edge cuts the cloud, not this
    style.draw_points(ax, x[within], partial[within])
    return ends
