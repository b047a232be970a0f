"""Terms with one value for each level: factors, random intercepts and random slopes."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from lissom.arrays import Floats
from lissom.inference.random_effects import effect_names, level_effects
from lissom.plot import style
from lissom.plot.terms import TermView, shortened, spread

_MOST_NAMED = 20
_MOST_BARS = 2000
_MOST_CHARACTERS_ACROSS = 32


def draw_levels(ax: Axes, view: TermView) -> None:
    """A dot and an interval for each level. Levels that are random, or too many to name, are sorted by effect."""
    cells = view.cells
    table = {name: values[:, 0] for name, values in view.table(np.empty((1, 0)), cells).items()}
    _draw(ax, view, view.quantity, lambda row: view.cell_label(cells[row]), table)


def draw_correlated(axes: Sequence[Axes], view: TermView) -> None:
    """A panel like that of `draw_levels` for each of the term's effects."""
    whole = level_effects(view.fit, [view.term], view.band["level"])
    for ax, effect in zip(axes, effect_names(view.term), strict=True):
        table = {name: whole[name][whole["effect"] == effect] for name in ("level", "fit", "lower", "upper")}
        _draw(ax, view, shortened(f"{effect}: {view.quantity}"), table.pop("level").__getitem__, table)


def _draw(ax: Axes, view: TermView, quantity: str, name_of: Callable[[int], str], table: dict[str, Floats]) -> None:
    rows = np.arange(len(table["fit"]))
    if view.smooth or len(rows) > _MOST_NAMED:
        rows = table["fit"].argsort(kind="stable")
        table = {name: values[rows] for name, values in table.items()}
    if len(rows) > _MOST_NAMED:
        _draw_ranked(ax, view, quantity, **table)
    else:
        names = [shortened(name_of(row), 18) for row in rows.tolist()]
        style.draw_zero(ax, upright=not _fit_across(names))
        one_series = {key: values[None] for key, values in table.items()}
        draw_named(ax, names, one_series, (view.factor_label, quantity, view.title))


def draw_named(
    ax: Axes,
    names: list[str],
    table: Mapping[str, Floats],
    texts: tuple[str, str, str | None],
    series: Sequence[str] = ("",),
) -> None:
    """The table has a row for each of `series`. `texts` name the factor, the quantity and the panel.

    Names go along the bottom if they fit there, and else down the side.
    """
    places, labels, (factor, quantity, title) = np.arange(len(names)), list(map(style.literal, names)), texts
    is_across = _fit_across(names)
    for row, (name, colour) in enumerate(zip(series, cycle(style.PALETTE))):
        own, fit = places + 0.6 * ((row + 0.5) / len(series) - 0.5), table["fit"][row]
        (ax.vlines if is_across else ax.hlines)(own, table["lower"][row], table["upper"][row], color=colour, lw=1.4)
        points, label = (own, fit) if is_across else (fit, own), style.literal(f" {name}") if name else None
        ax.plot(*points, "o", color=colour, markersize=5 if is_across else 4, label=label)
    if is_across:
        ax.set_xticks(places, labels)
        ax.set_xlim(-0.5, len(names) - 0.5)
        style.label(ax, factor, quantity, title)
    else:
        ax.set_yticks(places, labels, size=min(style.TICK_SIZE, 130 / len(names)))
        ax.set_ylim(len(names) - 0.5, -0.5)
        style.label(ax, quantity, None, title or factor)
    if any(series):
        style.legend(ax)


def _fit_across(names: list[str]) -> bool:
    return len(names) * (max(map(len, names)) + 1) <= _MOST_CHARACTERS_ACROSS


def _draw_ranked(ax: Axes, view: TermView, quantity: str, fit: Floats, lower: Floats, upper: Floats) -> None:
    """Every level has its dot. Intervals that would only paint over one another are thinned."""
    ranks, bars, is_crowded = np.arange(1, len(fit) + 1), spread(len(fit), _MOST_BARS), len(fit) > 500
    width, size = np.clip(90 / len(bars), 0.25, 1.4), np.clip(25 / len(fit) ** 0.5, 1.6, 4)
    style.draw_zero(ax)
    ax.vlines(ranks[bars], lower[bars], upper[bars], color=style.LINE, lw=width, alpha=0.3, rasterized=is_crowded)
    ax.plot(ranks, fit, "o", color=style.LINE, markersize=size, markeredgewidth=0, rasterized=is_crowded)
    style.label(ax, f"{view.factor_label}: {len(fit):,} levels, by rank", quantity, view.title)
