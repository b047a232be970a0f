"""Terms of several covariates: a map over the first two, in slices along the third or by level."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lissom.arrays import Booleans, Floats
from lissom.plot import style
from lissom.plot.maps import draw_map, is_near
from lissom.plot.terms import TermView, shortened, spread

_SURFACE_POINTS = 80
_QUANTILES = (0.1, 0.5, 0.9)
_MOST_LEVELS = 6
_MOST_DOTS = 1000


class Slice(NamedTuple):
    held: Floats  # the covariates after the first two
    cell: int


def slices_of(view: TermView) -> list[Slice]:
    """Later covariates are held at their medians, or without rows at the middle of their range."""
    ranges = np.array([[v.low for v in view.covariates], [v.high for v in view.covariates]])
    points = ranges if view.points is None or not len(view.points) else view.points
    medians = np.median(points[:, 2:], axis=0)
    if view.factors or len(view.covariates) == 2:
        return [Slice(medians, cell) for cell in spread(view.n_cells, _MOST_LEVELS)]
    thirds = np.quantile(points[:, 2], _QUANTILES, method="linear" if points is ranges else "nearest")
    return [Slice(np.append(third, medians[1:]), 0) for third in np.unique(thirds)]


def draw_surfaces(axes: list[Axes], view: TermView, *, rug: bool, too_far: float, n: int | None) -> None:
    """One slice in each of `axes`, on one scale of colours that is white at no effect."""
    first, second = view.covariates[:2]
    across, up = np.meshgrid(*(np.linspace(v.low, v.high, n or _SURFACE_POINTS) for v in (first, second)))
    slices, surfaces = slices_of(view), []
    for held, cell in slices:
        grid = np.column_stack([across.ravel(), up.ravel(), np.tile(held, (across.size, 1))])
        heights, near = np.full(len(grid), np.nan), _is_near(view, grid, too_far)
        if near.any():
            heights[near] = view.table(grid[near], np.array([cell]))["fit"][0]
        surfaces.append(heights)
    reach = np.nan_to_num(np.abs(surfaces)).max() or 1.0
    levels = np.asarray(MaxNLocator(14, steps=[1, 2, 2.5, 5, 10], symmetric=True).tick_values(-reach, reach))

    for ax, piece, surface in zip(axes, slices, surfaces, strict=True):
        filled = draw_map(ax, (across, up), surface, levels, style.DIVERGING, (first.is_date, second.is_date))
        if rug and len(slices) == 1 and view.rows and view.points is not None and len(view.points) <= _MOST_DOTS:
            ax.plot(*view.points.T[:2], "o", color=style.INK, markersize=1.8, markeredgewidth=0, alpha=0.6)
        style.label(ax, view.axis_label(first), view.axis_label(second), _title(view, piece))
    style.colour_bar(filled, axes[-1:], view.quantity)


def _title(view: TermView, piece: Slice) -> str:
    pairs = zip(view.covariates[2:], piece.held, strict=True)
    settings = [f"{shortened(v.name, 16)} = {style.describe(value, v.is_date)}" for v, value in pairs]
    if view.factors:
        settings.append(f"{view.factor_label} = {view.cell_label(piece.cell)} ({piece.cell + 1:,} of {view.n_cells:,})")
    return "\n".join([view.title, *map(shortened, settings)])


def _is_near(view: TermView, grid: Floats, too_far: float) -> Booleans:
    """Distances are shares of each covariate's range. A slice is thick: it counts distances across it by half."""
    if view.points is None or not too_far:
        return np.ones(len(grid), bool)
    units = np.array([(v.high - v.low or 1.0) * (1 if j < 2 else 2) for j, v in enumerate(view.covariates[:3])])
    return is_near(grid[:, :3], view.points[:, :3], too_far * units)
