"""Figures for local regression: the fit, and the scores of its windows."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from lissom.arrays import Floats
from lissom.errors import InputError
from lissom.local.score_curves import Panel
from lissom.plot import style
from lissom.plot.maps import draw_map, is_near

_CURVE_POINTS = 400
_SURFACE_POINTS = 50
_TOO_FAR = 0.15  # a surface is hidden farther than this from the data, as a share of each covariate's range
_SLICES = (0.25, 0.5, 0.75)


class Data(NamedTuple):
    """The rows to draw. x has a column for each covariate, and `dates` says which of them hold dates."""

    x: Floats
    y: Floats
    x_names: tuple[str, ...]
    y_name: str
    dates: tuple[bool, ...]


def plot_curve(
    data: Data,
    fit_at: Callable[[Floats], Floats],
    band_at: Callable[[Floats], Mapping[str, Floats]],
    level: float,
    ax: Axes | None,
) -> Figure:
    """`band_at` gives `lower` and `upper` at a column of targets."""
    x = data.x[:, 0]
    sample = np.sort(x[:: len(x) // _CURVE_POINTS + 1])  # so that skewed data get detail where they are dense
    grid = np.union1d(np.linspace(x.min(), x.max(), _CURVE_POINTS), sample)
    band = band_at(grid[:, None])
    figure, (ax,) = style.new_figure(ax=ax)
    style.draw_points(ax, x, data.y)
    style.draw_curve(ax, grid, fit_at(grid[:, None]), name="fit")
    style.draw_band(ax, grid, band["lower"], band["upper"], name=f"{100 * level:g}% confidence band")
    _keep_within(ax, data.y.min(), data.y.max())
    style.label(ax, data.x_names[0], data.y_name)
    style.legend(ax)
    if data.dates[0]:
        style.show_dates(ax)
    return figure


def plot_surfaces(data: Data, fit_at: Callable[[Floats], Floats], ax: Axes | None) -> Figure:
    """The fit over the first two covariates, at the quartiles of the third if there is one."""
    slices = np.unique(np.quantile(data.x[:, 2], _SLICES)) if data.x.shape[1] == 3 else None
    if slices is not None and ax is not None:
        raise InputError("A fit to three covariates is drawn in several panels; leave out ax.")
    low, width = data.x.min(axis=0), np.ptp(data.x, axis=0)
    width[width == 0] = 1
    steps = np.linspace(0, 1, _SURFACE_POINTS)
    across, up = np.meshgrid(low[0] + width[0] * steps, low[1] + width[1] * steps)
    plane = np.column_stack([across.ravel(), up.ravel()])
    shown = data.x[:: len(data.x) // style.MOST_POINTS + 1]
    near = is_near(plane, shown[:, :2], _TOO_FAR * width[:2])
    grids = [plane] if slices is None else [np.column_stack([plane, np.full(len(plane), z)]) for z in slices]
    surfaces = np.full((len(grids), len(plane)), np.nan)
    for surface, grid in zip(surfaces, grids, strict=True):
        surface[near] = fit_at(grid[near])

    # Wild extrapolations at the rim must not use up the colours.
    known = np.clip(surfaces[np.isfinite(surfaces)], data.y.min(), data.y.max())
    known = known if len(known) else data.y
    levels = np.asarray(MaxNLocator(12).tick_values(known.min(), known.max()))
    figure, axes = style.new_figure(len(grids), ax=ax)
    for panel, (each, surface) in enumerate(zip(axes, surfaces, strict=True)):
        filled = draw_map(each, (across, up), surface, levels, style.SEQUENTIAL)
        if data.dates[0]:
            style.show_dates(each, "x")
        if data.dates[1]:
            style.show_dates(each, "y")
        if slices is None and len(data.x) <= 2000:
            each.plot(*data.x.T, "o", markersize=2.5, color="white", markeredgecolor=style.INK, markeredgewidth=0.4)
        title = None if slices is None else f"{data.x_names[2]} = {style.describe(slices[panel], data.dates[2])}"
        style.label(each, data.x_names[0], None if panel else data.x_names[1], title)
    style.colour_bar(filled, axes, data.y_name)
    return figure


def plot_scores(panels: Sequence[Panel], ax: Axes | None) -> Figure:
    if len(panels) > 1 and ax is not None:
        raise InputError("The scores of a bandwidth for each covariate are drawn in several panels; leave out ax.")
    figure, axes = style.new_figure(len(panels), ax=ax)
    for each, panel in zip(axes, panels, strict=True):
        _draw_scores(each, panel)
        style.label(each, panel.x_name, panel.y_name if each is axes[0] else None)
    return figure


def _draw_scores(ax: Axes, panel: Panel) -> None:
    colours = iter(style.PALETTE)
    for (name, curve), colour in zip(panel.curves, colours, strict=False):
        order = curve.candidates.argsort()
        scores = np.where(np.isfinite(curve.scores), curve.scores, np.nan)
        ax.plot(curve.candidates[order], scores[order], ".-", color=colour, linewidth=1.2, markersize=3)
        colour = colour if len(panel.curves) > 1 else next(colours)
        ax.plot(curve.choice, curve.score, "o", color=colour, label=f"{name}, {style.describe(curve.choice)}")
    for (name, bandwidth), colour in zip(panel.marks, colours, strict=False):
        ax.axvline(bandwidth, color=colour, linewidth=1.2, linestyle="--", label=f"{name}, {style.describe(bandwidth)}")
    first = panel.curves[0][1]
    if len(unusable := first.candidates[~np.isfinite(first.scores)]):
        along_top, where = np.full(len(unusable), 0.97), ax.get_xaxis_transform()
        ax.plot(unusable, along_top, "x", color=style.POINTS, markersize=4, transform=where, label="unusable")
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(_PlainLogFormatter(minor_thresholds=(1.5, 0.4)))
    if len(usable := first.scores[np.isfinite(first.scores)]):
        _keep_within(ax, min(curve.score for _, curve in panel.curves), float(np.quantile(usable, 0.9)))
    style.legend(ax)


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that Matplotlib would, as 0.2 rather than 2e-01."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def _keep_within(ax: Axes, low: float, high: float) -> None:
    """Stop a few wild values from flattening all that lies between `low` and `high`."""
    if (margin := (high - low) / 2) > 1e-9 * abs(high):
        bottom, top = ax.get_ylim()
        if bottom < low - margin or top > high + margin:
            ax.set_ylim(max(bottom, low - margin / 5), min(top, high + margin))
