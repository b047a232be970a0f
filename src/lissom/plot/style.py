"""The look that all of lissom's figures share. It is set on each figure, and never in Matplotlib's global settings."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.dates
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from lissom.arrays import Floats
from lissom.data import days_to_dates
from lissom.errors import InputError

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE, ACCENT = PALETTE[:2]
INK, POINTS, GRID = "#222222", "#555555", "#E8E8E8"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
LABEL_SIZE, TICK_SIZE = 10, 9
BAND_ALPHA = 0.22

MOST_POINTS = 20_000
"""Beyond this a scatter is drawn as its density, which is quicker and shows more."""
_MOST_NAMES_INSIDE = 3  # a longer legend would hide the curves, and goes below them
_MOST_ALIGNED = 6
_DENSITY_CELLS = (240, 160)
_DENSITY_COLOURS = LinearSegmentedColormap.from_list("density", ["#D0D0D0", POINTS])


def new_figure(
    panels: int = 1, *, columns: int = 3, ax: Axes | None = None, apart: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with `panels` styled axes, at most `columns` to a row. A lone panel may go into the caller's `ax`.

    Panels `apart` have their own margins, so that one's long labels or colour bar do not squeeze a whole column.
    pyplot manages the figure, so that `pyplot.show()` and notebooks display it.
    """
    if not isinstance(ax, Axes | None):
        raise InputError(f"ax must be one Matplotlib Axes, such as axes[0], not {type(ax).__name__}.")
    if ax is not None:
        figure, axes = ax.figure.figure, [ax]
    else:
        columns = min(columns, panels)
        rows = math.ceil(panels / columns)
        size = (6.0, 3.9) if panels == 1 else (3.5 * columns, 2.9 * rows)
        figure = pyplot.figure(figsize=size, dpi=130, layout=ConstrainedLayoutEngine(hspace=0.06, wspace=0.05))
        cells = map(figure.add_gridspec(rows, columns).__getitem__, range(panels))
        axes = [figure.add_subfigure(cell).add_subplot() if apart else figure.add_subplot(cell) for cell in cells]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.spines[["left", "bottom"]].set(color=POINTS, linewidth=0.8)
        each.tick_params(which="both", color=POINTS, labelcolor=INK, labelsize=TICK_SIZE)
        each.grid(color=GRID, linewidth=0.6)
        each.set_axisbelow(True)
    assert isinstance(figure, Figure)
    return figure, axes


@contextmanager
def figure_of(
    panels: int, *, columns: int | None = None, ax: Axes | None = None
) -> Iterator[tuple[Figure, list[Axes]]]:
    """`new_figure`, which is closed if drawing is refused, or a notebook would show it empty under the error."""
    if ax is not None and panels > 1:
        raise InputError(f"This takes {panels} panels, but ax is one. Choose one term, or leave out ax.")
    figure, axes = new_figure(panels, columns=columns or (2 if panels == 4 else 3), ax=ax, apart=panels > _MOST_ALIGNED)
    try:
        yield figure, axes
    except InputError:
        if ax is None:
            pyplot.close(figure)
        raise


def literal(text: object) -> str:
    """Text that Matplotlib shows as it is, and never reads as mathematics. For tick labels and legends too."""
    return str(text).replace("$", r"\$")


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Label axes with text that may come from the user."""
    font: dict[str, Any] = {"fontsize": LABEL_SIZE, "color": INK, "usetex": False, "parse_math": False}
    if x is not None:
        ax.set_xlabel(x, **font)
    if y is not None:
        ax.set_ylabel(y, **font)
    if title is not None:
        ax.set_title(title, loc="left", **font)


def legend(ax: Axes) -> None:
    """A legend of the labelled artists. Pass users' text in their labels through `literal`."""
    look: dict[str, Any] = {"fontsize": TICK_SIZE, "framealpha": 0.85, "edgecolor": "none", "labelcolor": INK}
    if len(names := ax.get_legend_handles_labels()[1]) > _MOST_NAMES_INSIDE:
        below = offset_copy(ax.transAxes, ax.figure.figure, y=-30, units="points")
        columns = max(int(ax.bbox.width / ax.figure.dpi * 16 / (max(map(len, names)) + 5)), 1)
        look |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below, "ncols": columns}
        look |= {"handlelength": 1.2, "handletextpad": 0.2, "columnspacing": 1, "labelspacing": 0.2}
    ax.legend(**look)


def colour_bar(shown: ScalarMappable, axes: list[Axes], text: str) -> None:
    bar = axes[0].figure.colorbar(shown, ax=axes, aspect=30)
    bar.ax.spines["outline"].set_visible(False)
    bar.ax.tick_params(color=POINTS, labelcolor=INK, labelsize=TICK_SIZE)
    label(bar.ax, y=text)


def show_dates(ax: Axes, which: Literal["x", "y"] = "x") -> None:
    """Label an axis that counts days since 1970, as Matplotlib's own dates do, with dates."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=8)
    axis.set_major_locator(locator)
    axis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))


def describe(value: float, is_date: bool = False) -> str:
    """A number or a date, short enough for a title."""
    return str(days_to_dates(np.array(value)).astype("datetime64[D]")) if is_date else f"{value:.4g}"


def draw_points(ax: Axes, x: Floats, y: Floats) -> None:
    """A scatter of finite values that is lighter the more rows it has."""
    if len(x) <= MOST_POINTS:
        crowding = max(len(x) / 200, 1)
        size, alpha = 3.6 / crowding**0.15, 0.6 / crowding**0.25
        ax.plot(x, y, "o", color=POINTS, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=len(x) > 2000)
        return
    edges, cells = [], np.zeros(len(x), np.intp)
    for values, count in zip((x, y), _DENSITY_CELLS, strict=True):
        low, width = values.min(), np.ptp(values) or 1.0
        edges.append(np.linspace(low, low + width, count + 1))
        cells = cells * count + np.minimum((values - low) / width * count, count - 1).astype(np.intp)
    counts = np.bincount(cells, minlength=math.prod(_DENSITY_CELLS)).reshape(_DENSITY_CELLS).T
    norm = PowerNorm(0.5, vmin=0, vmax=1.5 * float(np.quantile(counts[counts > 0], 0.98)))
    mesh = ax.pcolormesh(*edges, np.ma.masked_equal(counts, 0), cmap=_DENSITY_COLOURS, norm=norm, rasterized=True)
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def draw_curve(ax: Axes, x: Floats, y: Floats, *, colour: str = LINE, name: str | None = None) -> None:
    ax.plot(x, y, color=colour, linewidth=1.7, zorder=3, label=name and literal(name))


def draw_band(
    ax: Axes, x: Floats, lower: Floats, upper: Floats, *, colour: str = LINE, name: str | None = None
) -> None:
    ax.fill_between(
        x, lower, upper, color=colour, alpha=BAND_ALPHA, linewidth=0, zorder=2.5, label=name and literal(name)
    )


def draw_zero(ax: Axes, *, upright: bool = False) -> None:
    """The line of no effect."""
    (ax.axvline if upright else ax.axhline)(0, color=POINTS, linewidth=0.6, linestyle=":")


def draw_rug(ax: Axes, x: Floats) -> None:
    """Ticks along the bottom where x has values. Values too close to tell apart share a tick."""
    if len(x) > 1000 and (width := np.ptp(along := ax.xaxis.get_transform().transform(x))) > 0:
        x = x[np.unique(((along - along.min()) / width * 1000).astype(np.intp), return_index=True)[1]]
    ax.vlines(x, 0, 0.025, transform=ax.get_xaxis_transform(), color=POINTS, linewidth=0.5, alpha=0.6)
