"""Figures of cross-validation scores."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lissom.arrays import Floats
from lissom.plot import style

_MOST_FOLDS_IN_A_ROW = 200
_METRIC_LABELS = {
    "deviance": "held-out deviance per row",
    "mse": "held-out mean squared error",
    "mae": "held-out mean absolute error",
    "log_score": "held-out log score",
    "brier": "held-out Brier score",
    "crps": "held-out CRPS",
    "pinball": "held-out pinball loss",
    "auc": "held-out area under the ROC curve",
    "gini": "held-out Gini coefficient",
    "concordance": "held-out concordance",
}


def plot_scores(scores: Floats, mean: float, error: float, metric: str, title: str, ax: Axes | None) -> Figure:
    """A point for each fold, or a histogram if they are many. Folds whose loss is not finite are left out."""
    figure, [ax] = style.new_figure(ax=ax)
    finite, loss = np.isfinite(scores), _METRIC_LABELS.get(metric, metric)
    if len(scores) <= _MOST_FOLDS_IN_A_ROW:
        ax.plot(np.flatnonzero(finite), scores[finite], "o", color=style.POINTS, markersize=5, zorder=3)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        style.label(ax, "fold", loss)
        line, band = ax.axhline, ax.axhspan
    else:
        ax.hist(scores[finite], bins=60, color=style.POINTS, alpha=0.6, log=bool(finite.any()))
        style.label(ax, loss, "folds")
        line, band = ax.axvline, ax.axvspan  # type: ignore[assignment]
    if np.isfinite(mean):
        line(mean, color=style.LINE, linewidth=1.7, label=f"mean, {mean:.4g}")
        if np.isfinite(error):
            name = f"one standard error, {error:.2g}"
            band(mean - error, mean + error, color=style.LINE, alpha=style.BAND_ALPHA, linewidth=0, label=name)
        style.legend(ax)
    style.label(ax, title=shorten(title, 70, placeholder=" ..."))
    return figure


def plot_ranking(
    names: Sequence[str],
    scores: Floats,
    errors: Floats,
    paired_errors: Floats,
    metric: str,
    ax: Axes | None,
    *,
    greater_is_better: bool,
) -> Figure:
    """Each score with its own standard error, and with that of its difference from the best."""
    is_own = ax is None
    figure, [ax] = style.new_figure(ax=ax)
    if is_own:
        figure.set_size_inches(7.0, min(1.7 + 0.38 * len(names), 40))
    places, scores = np.arange(len(names)), np.where(np.isfinite(scores), scores, np.nan)
    low, high = scores - errors, scores + errors
    ax.hlines(places, low, high, color=style.LINE, alpha=style.BAND_ALPHA, linewidth=9, label="standard error")
    ax.hlines(places, scores - paired_errors, scores + paired_errors, color=style.LINE, label="paired with the best")
    ax.plot(scores, places, "o", color=style.LINE, markersize=5)
    if np.isfinite(high).any():
        limit = low[np.nanargmax(scores)] if greater_is_better else high[np.nanargmin(scores)]
        name = f"best {'-' if greater_is_better else '+'} one standard error"
        ax.axvline(limit, color=style.ACCENT, linestyle="--", linewidth=1.2, label=name)
    ax.set_yticks(places, [style.literal(name if len(name) <= 45 else f"{name[:42]}...") for name in map(str, names)])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", visible=False)
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize=style.TICK_SIZE, labelcolor=style.INK
    )
    style.label(ax, _METRIC_LABELS.get(metric, metric))
    return figure


def plot_calibration(table: Mapping[str, np.ndarray], title: str, ax: Axes | None) -> Figure:
    """Each bin's mean with its interval. Means should lie on the diagonal, and a quantile's shares at its level."""
    figure, [ax] = style.new_figure(ax=ax)
    keys = table.get("class", table.get("quantile", np.zeros(len(table["rows"]))))
    for key, colour in zip(dict.fromkeys(keys), cycle(style.PALETTE), strict=False):
        x, y, lower, upper = (table[name][keys == key] for name in ("predicted", "observed", "lower", "upper"))
        ax.vlines(x, lower, upper, color=colour, alpha=0.5, linewidth=1.2)
        ax.plot(x, y, "o-", color=colour, markersize=4, linewidth=0.8, label=style.literal(key))
        if "quantile" in table:
            ax.axhline(key, color=colour, linestyle="--", linewidth=1)
    if "quantile" in table:
        style.label(ax, "held-out prediction", "share of responses at or below it")
    else:
        ends = [table["predicted"].min(), table["predicted"].max()]
        ax.plot(ends, ends, color=style.POINTS, linestyle="--", linewidth=1, zorder=1)
        style.label(ax, "held-out prediction", "observed mean, with 95% interval")
    if len(set(keys)) > 1:
        style.legend(ax)
    style.label(ax, title=shorten(title, 70, placeholder=" ..."))
    return figure
