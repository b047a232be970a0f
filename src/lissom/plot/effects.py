"""A figure with a panel for each of a model's terms."""

from collections.abc import Iterable
from itertools import accumulate, islice
from numbers import Integral, Real
from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lissom.backends import Partitions
from lissom.blas import single_threaded_blas
from lissom.design import Observations, Term
from lissom.errors import InputError, warn
from lissom.families.responses import Response
from lissom.fitting import Fit
from lissom.inference import sample_rows
from lissom.inference.grids import origin_of
from lissom.plot import style
from lissom.plot.curves import draw_curves
from lissom.plot.levels import draw_levels
from lissom.plot.surfaces import draw_surfaces, slices_of
from lissom.plot.terms import TermView

MOST_PANELS = 36
_MOST_ROWS = 100_000
_MOST_GRID_POINTS = 1000

Heights = dict[Axes, tuple[float, float]]


def plottable_terms(fit: Fit) -> list[Term]:
    """All but the intercepts: for each predictor its smooths, and then its parametric terms."""
    terms = [term for term in fit.design.terms if term.variables]
    smooth = set(fit.design.smooth_terms)
    return sorted(terms, key=lambda term: (term.predictor, term not in smooth))


@single_threaded_blas()
def plot_effects(
    fit: Fit,
    rows: Partitions[Observations] | None,
    terms: str | Iterable[str] | None = None,
    *,
    kind: str = "confidence",
    level: float = 0.95,
    residuals: bool | None = None,
    rug: bool = True,
    same_scale: bool = True,
    too_far: float = 0.1,
    n: int | None = None,
    columns: int | None = None,
    seed: Any = 0,
    ax: Axes | None = None,
) -> Figure:
    """Each term's effect on its linear predictor. Without `rows`, there are no rugs or residuals.

    Args:
        terms: Labels; by default every term but the intercept.
        kind: Of the bands, "confidence" or "simultaneous", with coverage `level`.
        residuals: Whether curves get partial residuals. By default they do, for a continuous, uncensored response.
        rug: Whether to mark where the rows lie.
        same_scale: Whether the smooth curves of a predictor share their vertical range.
        too_far: A surface is hidden farther than this from the data, as a share of the covariates' ranges; 0 shows all.
        n: The number of grid points along each axis.
        columns: The number of panels in a row.
        seed: Of simultaneous bands.
        ax: Where to draw a lone panel.
    """
    _check_options(too_far, n, columns)
    chosen = _choose_terms(fit, terms)
    sample = None if rows is None else sample_rows(rows, _MOST_ROWS)
    band = {"kind": kind, "level": level, "seed": seed}
    views = [
        TermView(fit, term, sample, band, summed)
        for term in chosen
        for summed in ((False, True) if origin_of(fit, term, None) and ax is None else (False,))
    ]
    sizes = [len(slices_of(view)) if len(view.covariates) > 1 else 1 for view in views[:MOST_PANELS]]
    sizes = [size for size, total in zip(sizes, accumulate(sizes), strict=True) if total <= MOST_PANELS]
    if len(sizes) < len(views):
        warn(f"Only the first {len(sizes)} of {len(views):,} terms are drawn. Choose others with terms=.")
    if ax is not None and sum(sizes) > 1:
        raise InputError(f"These terms take {sum(sizes)} panels, but ax is one. Choose one term, or leave out ax.")
    if residuals is None:
        residuals = fit.family.response == Response() and not fit.family.discrete

    figure, axes = style.new_figure(sum(sizes), columns=columns or (2 if sum(sizes) == 4 else 3), ax=ax)
    unused, scales = iter(axes), dict[object, Heights]()
    try:
        for view, size in zip(views, sizes, strict=False):
            own = list(islice(unused, size))
            if len(view.covariates) > 1:
                draw_surfaces(own, view, rug=rug, too_far=too_far, n=n)
            elif view.covariates:
                shares = same_scale and view.smooth and not (view.multipliers or view.smooth.matrices)
                heights = scales.setdefault(view.term.predictor if shares else view, {})
                heights[own[0]] = draw_curves(own[0], view, rug=rug, residuals=residuals, n=n)
            else:
                draw_levels(own[0], view)
    except InputError:
        if ax is None:
            pyplot.close(figure)  # or a notebook would show it, empty, under the error
        raise
    for heights in scales.values():
        _set_common_range(heights)
    return figure


def _choose_terms(fit: Fit, labels: str | Iterable[str] | None) -> list[Term]:
    if labels is None:
        terms = plottable_terms(fit)
    else:
        listed = labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
        terms = [term for label in listed for term in fit.design.terms_labelled(label) if term.variables]
    if not terms:
        raise InputError("There is no term to plot: an intercept alone has no figure.")
    return terms


def _check_options(too_far: Any, n: Any, columns: Any) -> None:
    if not (isinstance(too_far, Real) and float(too_far) >= 0):
        raise InputError(f"too_far is {too_far!r}; give a share of the range such as 0.1, or 0 to hide nothing.")
    for name, value, least, most in [("n", n, 2, _MOST_GRID_POINTS), ("columns", columns, 1, MOST_PANELS)]:
        if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
            raise InputError(f"{name} is {value!r}; give a whole number from {least} to {most:,}.")


def _set_common_range(heights: Heights) -> None:
    """With more room below, for the rug."""
    low, high = min(low for low, _ in heights.values()), max(high for _, high in heights.values())
    span = high - low if high - low > 1e-12 * max(abs(low), abs(high)) else max(abs(high), 1.0)
    for ax in heights:
        ax.set_ylim(low - 0.08 * span, high + 0.05 * span)
