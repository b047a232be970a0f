"""A figure with a panel for each of a model's terms."""

from collections.abc import Iterable
from itertools import accumulate, islice
from numbers import Integral, Real
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lissom.backends import Partitions
from lissom.blas import single_threaded_blas
from lissom.data import OPTIONAL_NAMES
from lissom.design import Observations, Smooth, Term
from lissom.design.specification import indicator_of
from lissom.errors import InputError, each_warning_once, warn
from lissom.fitting import Fit
from lissom.inference import sample_rows
from lissom.inference.grids import origin_of
from lissom.plot import style
from lissom.plot.curves import draw_curves
from lissom.plot.heights import Heights, set_range
from lissom.plot.levels import draw_correlated, draw_levels
from lissom.plot.regions import draw_regions, has_outlines
from lissom.plot.surfaces import draw_surfaces, slices_of
from lissom.plot.terms import TermView

MOST_PANELS = 36
_MOST_OVERLAID = 6
_MOST_ROWS = 100_000
_MOST_GRID_POINTS = 1000


def plottable_terms(fit: Fit) -> list[Term]:
    """All but intercepts and indicators of missing values: for each predictor its smooths, then its other terms."""
    indicators = {indicator_of(name).text for name in fit.model.indicators}
    terms = [term for term in fit.design.terms if {v.name for v in term.variables} - indicators]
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
    overlay: bool = False,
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
        residuals: Whether curves get partial residuals. By default they do, for the mean of a continuous, uncensored
            response, but only True stretches the axis to hold them.
        rug: Whether to mark where the rows lie.
        same_scale: Whether the smooth curves of a predictor share their vertical range.
        overlay: Whether the curves of a `by` factor's levels share one panel.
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
    panels = _panels(views, overlay=overlay)
    sizes = [_count_panels(view) for view, *_ in panels[:MOST_PANELS]]
    sizes = [size for size, total in zip(sizes, accumulate(sizes), strict=True) if total <= MOST_PANELS]
    if len(sizes) < len(panels):
        warn(f"Only the first {len(sizes)} of {len(panels):,} terms are drawn. Choose others with terms=.")

    scales: dict[object, list[tuple[Axes, Heights]]] = {}
    with style.figure_of(sum(sizes), columns=columns, ax=ax) as (figure, axes), each_warning_once():
        unused = iter(axes)
        for panel, size in zip(panels, sizes, strict=False):
            view, own = panel[0], list(islice(unused, size))
            if view.term in fit.design.correlated:
                draw_correlated(own, view)
            elif has_outlines(view):
                draw_regions(own[0], view)
            elif len(view.covariates) > 1:
                draw_surfaces(own, view, rug=rug, too_far=too_far, n=n)
            elif view.covariates:
                shares = same_scale and view.smooth and not (view.multipliers or view.smooth.matrices)
                heights = draw_curves(own[0], panel, rug=rug, residuals=residuals, n=n)
                scales.setdefault(view.term.predictor if shares else view, []).append((own[0], heights))
            else:
                draw_levels(own[0], view)
    for shared in scales.values():
        set_range(shared)
    return figure


def response_panels(
    fit: Fit, labels: str | Iterable[str] | None, *, with_groups: bool
) -> list[tuple[str, tuple[str, ...]]]:
    """Each column of the terms, with the factor by which its curve differs. Random factors count `with_groups`."""
    reads, panels = {e.text: e.columns for e in fit.model.variables}, dict[str, tuple[str, ...]]()
    for term in _choose_terms(fit, labels):
        smooth = term.source if isinstance(term.source, Smooth) else None
        by = reads[smooth.by.name] if smooth and smooth.by and len(smooth.by.levels) <= _MOST_OVERLAID else ()
        skipped = (*smooth.matrices, *(() if with_groups else smooth.random)) if smooth else ()
        for column in (name for v in term.variables if v not in skipped for name in reads[v.name] if name not in by):
            panels[column] = panels.get(column) or by
    if len(shown := [panel for panel in panels.items() if panel[0] not in OPTIONAL_NAMES]) > MOST_PANELS:
        warn(f"Only the first {MOST_PANELS} of {len(shown):,} columns are drawn. Choose others with terms=.")
    return shown[:MOST_PANELS]


def _panels(views: list[TermView], *, overlay: bool) -> list[list[TermView]]:
    panels: dict[object, list[TermView]] = {}
    for view in views:
        is_joined = overlay and len(view.covariates) == 1 and not view.factors
        panels.setdefault((view.term.shared_label, view.summed) if is_joined else view, []).append(view)
    return list(panels.values())


def _count_panels(view: TermView) -> int:
    if view.term in view.fit.design.correlated:
        return view.fit.design.correlated[view.term].shape[1]
    return len(slices_of(view)) if len(view.covariates) > 1 else 1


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
