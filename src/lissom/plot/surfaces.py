"""Terms of several covariates: a map over the first two, in slices along the third or by level."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lissom.arrays import Floats
from lissom.plot import style
from lissom.plot.grounds import ground_of
from lissom.plot.maps import draw_map
from lissom.plot.terms import TermView, shortened, spread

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
        return [Slice(medians, cell) for cell in view.cells[spread(len(view.cells), _MOST_LEVELS)]]
    thirds = np.quantile(points[:, 2], _QUANTILES, method="linear" if points is ranges else "nearest")
    return [Slice(np.append(third, medians[1:]), 0) for third in np.unique(thirds)]


def draw_surfaces(axes: list[Axes], view: TermView, *, rug: bool, too_far: float, n: int | None) -> None:
    """One slice in each of `axes`, on one scale of colours that is white at no effect."""
    ground = ground_of(view)
    low, high = ground.corners
    axes_points = np.linspace(low, high, n or ground.resolution).T
    mesh = np.stack(np.meshgrid(*axes_points), axis=-1)
    points = mesh.reshape(-1, 2)
    positions = list(ground.project(points).reshape(2, *mesh.shape[:2]))
    slices, surfaces = slices_of(view), []
    for held, cell in slices:
        grid = np.column_stack([points, np.tile(held, (len(points), 1))])
        heights, near = np.full(len(grid), np.nan), ground.is_shown(grid, too_far)
        if near.any():
            heights[near] = view.table(grid[near], np.array([cell]))["fit"][0]
        surfaces.append(heights)
    reach = np.nan_to_num(np.abs(surfaces)).max() or 1.0
    levels = np.asarray(MaxNLocator(14, steps=[1, 2, 2.5, 5, 10], symmetric=True).tick_values(-reach, reach))

    for ax, piece, surface in zip(axes, slices, surfaces, strict=True):
        filled = draw_map(ax, positions, surface, levels, style.DIVERGING)
        if rug and len(slices) == 1 and view.rows and view.points is not None and len(view.points) <= _MOST_DOTS:
            ax.plot(*ground.project(view.points), "o", color=style.INK, markersize=1.8, markeredgewidth=0, alpha=0.6)
        ground.finish(ax, _title(view, piece))
    style.colour_bar(filled, axes[-1:], view.quantity)


def _title(view: TermView, piece: Slice) -> str:
    settings = [
        f"{shortened(axis.label, 16)} = {style.describe(axis.place(held)[0], axis.is_date)}"
        for axis, held in zip(map(view.axis, view.covariates[2:]), piece.held[:, None], strict=True)
    ]
    if view.factors:
        settings.append(f"{view.factor_label} = {view.cell_label(piece.cell)} ({piece.cell + 1:,} of {view.n_cells:,})")
    return "\n".join([view.title, *map(shortened, settings)])
