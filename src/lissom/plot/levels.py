"""Terms with one value for each level: factors, random intercepts and random slopes."""

import numpy as np
from matplotlib.axes import Axes

from lissom.arrays import Floats
from lissom.plot import style
from lissom.plot.terms import TermView, shortened, spread

_MOST_NAMED = 20
_MOST_BARS = 2000
_MOST_CHARACTERS_ACROSS = 32


def draw_levels(ax: Axes, view: TermView) -> None:
    """A dot and an interval for each level. Levels that are random, or too many to name, are sorted by effect."""
    cells = np.arange(view.n_cells)
    table = {name: values[:, 0] for name, values in view.table(np.empty((1, 0)), cells).items()}
    if view.smooth or len(cells) > _MOST_NAMED:
        cells = table["fit"].argsort(kind="stable")
        table = {name: values[cells] for name, values in table.items()}
    if len(cells) > _MOST_NAMED:
        _draw_ranked(ax, view, **table)
    else:
        _draw_named(ax, view, [shortened(view.cell_label(cell), 18) for cell in cells.tolist()], **table)


def _draw_named(ax: Axes, view: TermView, names: list[str], fit: Floats, lower: Floats, upper: Floats) -> None:
    """Names go along the bottom if they fit there, and else down the side."""
    places, labels = np.arange(len(names)), list(map(style.literal, names))
    if len(names) * (max(map(len, names)) + 1) <= _MOST_CHARACTERS_ACROSS:
        style.draw_zero(ax)
        ax.vlines(places, lower, upper, color=style.LINE, linewidth=1.4)
        ax.plot(places, fit, "o", color=style.LINE, markersize=5)
        ax.set_xticks(places, labels)
        ax.set_xlim(-0.5, len(names) - 0.5)
        style.label(ax, view.factor_label, view.quantity, view.title)
    else:
        style.draw_zero(ax, upright=True)
        ax.hlines(places, lower, upper, color=style.LINE, linewidth=1.4)
        ax.plot(fit, places, "o", color=style.LINE, markersize=4)
        ax.set_yticks(places, labels, size=min(style.TICK_SIZE, 130 / len(names)))
        ax.set_ylim(len(names) - 0.5, -0.5)
        style.label(ax, view.quantity, None, view.title)


def _draw_ranked(ax: Axes, view: TermView, fit: Floats, lower: Floats, upper: Floats) -> None:
    """Every level has its dot. Intervals that would only paint over one another are thinned."""
    ranks, bars, is_crowded = np.arange(1, len(fit) + 1), spread(len(fit), _MOST_BARS), len(fit) > 500
    width, size = np.clip(90 / len(bars), 0.25, 1.4), np.clip(25 / len(fit) ** 0.5, 1.6, 4)
    style.draw_zero(ax)
    ax.vlines(ranks[bars], lower[bars], upper[bars], color=style.LINE, lw=width, alpha=0.3, rasterized=is_crowded)
    ax.plot(ranks, fit, "o", color=style.LINE, markersize=size, markeredgewidth=0, rasterized=is_crowded)
    style.label(ax, f"{view.factor_label}: {len(fit):,} levels, by rank", view.quantity, view.title)
