"""Four views of a fit's residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.design import Observations
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.inference import fitted_predictors, row_residuals, sample_rows
from lissom.inference.hazards import risk_residuals, with_risk_means
from lissom.inference.whitening import independent_rows
from lissom.plot import style

_MOST_ROWS = 200_000
_MOST_QUANTILES = 2000
_MOST_BINS = 30


def plot_diagnostics(fit: Fit, rows: Partitions[Observations], seed: int | None = 0) -> Figure:
    """Quantile residuals are standard normal under every correct model, so one set of references serves them all.

    A quasi family has none, and gets its deviance residuals in units of the root of the scale.
    """
    with independent_rows(fit, rows) as checked:
        sample = sample_rows(checked, _MOST_ROWS)
    assert sample.response is not None
    eta, y = fitted_predictors(fit, sample), fit.design.layout.numeric_response(sample.response)
    if fit.family.quantile_levels:
        return _plot_shares(fit, eta, y)
    if fit.family.has_baseline or (fit.family.has_density and fit.family.has_distribution):
        name, residuals = (
            "whitened residual" if fit.serial else "quantile residual",
            row_residuals(fit, sample, "quantile", seed),
        )
    else:
        name, residuals = "scaled deviance residual", row_residuals(fit, sample, "deviance") / np.sqrt(fit.scale or 1)
    known = np.isfinite(residuals)
    if not known.any():
        raise InputError("The fit passes through every row, so it has no residuals to plot.")

    figure, (quantiles, trend, histogram, agreement) = style.new_figure(4, columns=2)
    _draw_quantiles(quantiles, residuals[known])
    style.label(quantiles, "normal quantile", name, "Normal quantiles, with 95% band")
    trend.axhline(0, color=style.LINE, linewidth=1)
    _draw_with_means(trend, eta[0][known], residuals[known])
    style.label(trend, "linear predictor", name, "Residuals, with binned means")
    _draw_histogram(histogram, residuals[known])
    style.label(histogram, name, "density", "Histogram, with normal density")
    if fit.serial:
        sample = sample_rows(rows, _MOST_ROWS)
        eta, y = fitted_predictors(fit, sample), np.asarray(sample.response)
    if fit.baseline:
        _draw_schoenfeld(agreement, *risk_residuals(with_risk_means(fit, rows), sample))
    else:
        _draw_agreement(agreement, fit, eta, y, sample.weights)
    if len(sample) < fit.n_obs:
        note = f"A random sample of {len(sample):,} of the {fit.n_obs:,} rows."
        figure.supxlabel(note, fontsize=style.TICK_SIZE, color=style.POINTS)
    return figure


def _plot_shares(fit: Fit, eta: list[Floats], y: Floats) -> Figure:
    """A fitted quantile should have its share of the rows under it, whatever its value."""
    levels, fitted = fit.family.quantile_levels, fit.family.mean(eta).reshape(len(y), -1)
    figure, axes = style.new_figure(len(levels), columns=min(len(levels), 3))
    for ax, level, values in zip(axes, levels, fitted.T, strict=True):
        ax.axhline(level, color=style.LINE, linewidth=1)
        _draw_with_means(ax, values, 1.0 * (y < values))
        style.label(ax, "fitted quantile", "share of rows under it", f"Quantile {level:g}, with binned means")
    return figure


def _draw_schoenfeld(ax: Axes, times: Floats, residuals: Floats) -> None:
    """A trend means that the model's hazard ratios grow or fade with time."""
    ax.axhline(0, color=style.LINE, linewidth=1)
    if len(times):
        _draw_with_means(ax, times, residuals)
    style.label(ax, "time of event", "Schoenfeld residual of the predictor", "Proportional hazards, with binned means")


def _draw_agreement(ax: Axes, fit: Fit, eta: list[Floats], y: Floats, weights: Floats | None) -> None:
    """What was observed against what was fitted. Every class of every row is a point."""
    family, labels = fit.family, ("fitted value", fit.model.response_label, "Response, with binned means")
    mean = family.mean(eta)
    if not family.response.is_one_number:
        y = mean + family.residuals("response", y, weights, eta)
        labels = "fitted value", "response (censored: its median)", labels[2]
    if family.classes:
        mean, y, weights = mean.ravel(), y.ravel(), None if weights is None else weights.repeat(len(family.classes))
        labels = "fitted probability of a class", "share of rows in the class", "Calibration, with binned means"
    ends = [mean.min(), mean.max()]
    ax.plot(ends, ends, color=style.LINE, linewidth=1)
    _draw_with_means(ax, mean, y, weights)
    style.label(ax, *labels)


def _draw_quantiles(ax: Axes, residuals: Floats) -> None:
    """Of many ranks, those evenly spaced along the axis are drawn. That keeps every one in the far tails."""
    n = len(residuals)
    expected = ndtri((np.arange(n) + 0.5) / n)
    ranks = np.arange(n)
    if n > _MOST_QUANTILES:
        ranks = np.unique(expected.searchsorted(np.linspace(expected[0], expected[-1], _MOST_QUANTILES)))
    lower, upper = (ndtri(betaincinv(ranks + 1, n - ranks, tail)) for tail in (0.025, 0.975))
    style.draw_band(ax, expected[ranks], lower, upper)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=style.LINE, linewidth=1)
    ax.plot(expected[ranks], np.sort(residuals)[ranks], "o", color=style.INK, markersize=2.6, mew=0, zorder=3)


def _draw_with_means(ax: Axes, x: Floats, y: Floats, weights: Floats | None = None) -> None:
    """The rows, and their means in bins of equal count, which show a trend that a cloud or 0s and 1s hide."""
    style.draw_points(ax, x, y)
    n_bins = int(np.clip(np.sqrt(len(x)) / 2, 1, _MOST_BINS))
    bins = np.quantile(x, np.arange(1, n_bins) / n_bins).searchsorted(x)
    w = np.ones(len(x)) if weights is None else weights
    totals = np.bincount(bins, w)
    across, up = (np.bincount(bins, w * values)[totals > 0] / totals[totals > 0] for values in (x, y))
    ax.plot(across, up, "o-", color=style.ACCENT, markersize=3, linewidth=1.1, zorder=3)


def _draw_histogram(ax: Axes, residuals: Floats) -> None:
    low, high = min(residuals.min(), -3), max(residuals.max(), 3)
    edges = np.linspace(low, high, int(np.clip(3 * len(residuals) ** (1 / 3), 8, 80)) + 1)
    ax.stairs(np.histogram(residuals, edges, density=True)[0], edges, fill=True, color="#C4C4C4")
    grid = np.linspace(max(low, -5), min(high, 5), 200)
    style.draw_curve(ax, grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi))
