"""The slope of a curve, with the stretches marked in which it surely rises or falls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lissom.blas import single_threaded_blas
from lissom.design import Term
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.inference.effects import derivative_table
from lissom.inference.intervals import Coverage
from lissom.inference.labels import variable_label
from lissom.plot import style
from lissom.plot.heights import Heights, set_range
from lissom.plot.terms import TermView, shortened

_RISING, _FALLING = style.ACCENT, style.PALETTE[2]


@single_threaded_blas()
def plot_slopes(fit: Fit, terms: list[Term], coverage: Coverage, n: int | None, ax: Axes | None) -> Figure:
    """A panel for each term."""
    with style.figure_of(len(terms), ax=ax) as (figure, axes):
        for own, term in zip(axes, terms, strict=True):
            _draw_slope(own, TermView(fit, term, None, {}), coverage, n)
    return figure


def _draw_slope(ax: Axes, view: TermView, coverage: Coverage, n: int | None) -> None:
    if len(view.covariates) != 1 or view.factors:
        raise InputError(
            f"{view.term.label} is not one curve. derivative() gives the slopes of other terms as a table."
        )
    fit, (variable,) = view.fit, view.covariates
    axis, unit = view.axis(variable), "day" if variable.is_date else f"unit of {variable_label(fit, variable.name)}"
    table: Mapping[str, Any] = derivative_table(fit, view.term, None, coverage, n, None)
    x = np.asarray(next(iter(table.values())))
    axis.scale(ax, x)
    style.draw_zero(ax)
    style.draw_band(ax, x, table["lower"], table["upper"])
    style.draw_curve(ax, x, table["fit"])
    for word, is_sure, colour in (("rising", table["lower"] > 0, _RISING), ("falling", table["upper"] < 0, _FALLING)):
        if is_sure.any():
            ax.plot(x, np.where(is_sure, table["fit"], np.nan), color=colour, linewidth=3, zorder=4, label=word)
            ax.fill_between(x, 0, 1, is_sure, color=colour, alpha=0.08, lw=0, transform=ax.get_xaxis_transform())
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax)
    style.label(ax, axis.label, shortened(f"slope per {unit}"), shortened(view.term.label))
    set_range([(ax, Heights.of(x, table, None)._replace(required=np.zeros(1)))])
