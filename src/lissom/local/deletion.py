"""Each row's fit without itself, its group or its neighbours in x, and the score of those fits."""

import math

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.queries import Estimates, Remains, Targets
from lissom.local.sites import Sites
from lissom.local.smoother import Smoother

_HIGH_LEVERAGE = 0.99
"""Above this the deletion identity loses digits, so the row is really left out."""
_LONGEST_STEP = 0.5
"""For a likelihood, the most leverage, and the longest step in the predictor, at which one Newton step is trusted."""


def deleted_fits(smoother: Smoother) -> Floats:
    """NaN where the other rows do not determine the polynomial."""
    rows = smoother.rows
    if rows.groups is not None:
        return _without_groups(smoother, rows.groups)
    if rows.gap:
        targets = Targets(rows.points, smoother.site_targets.bandwidths, gap=rows.gap / rows.scales)
        return rows.spread(_refit(smoother, smoother.sites, targets))
    if smoother.recipe.is_least_squares:
        return rows.response.y - _deleted_residuals(smoother, smoother.at_sites, 0)[0]
    return _by_one_step(smoother)


def mean_deviance(smoother: Smoother) -> float:
    """Of the deleted fits, or inf if one does not exist."""
    rows = smoother.rows
    if not (smoother.recipe.is_least_squares and rows.are_independent):
        return rows.average(rows.response.deviance(deleted_fits(smoother)))
    total, first = 0.0, 0
    for part in smoother.sites.stream(smoother.site_targets, smoother.recipe):
        total += _deleted_residuals(smoother, part, first, only_total=True)[1]
        first += len(part.value)
        if total == math.inf:
            break
    return total / rows.total_weight


def _deleted_residuals(
    smoother: Smoother, fits: Estimates, first: int, *, only_total: bool = False
) -> tuple[Floats, float]:
    """Of the rows of consecutive sites from `first` on, and their weighted sum of squares."""
    rows = smoother.rows
    bounds = rows.bounds[first : first + len(fits.value) + 1]
    within = slice(bounds[0], bounds[-1])
    y, weight, prior = rows.response.y[within], smoother.weight[within], rows.weight[within]
    residuals = np.empty(len(y))
    total, lowered, hard = _deletion_identity(fits, smoother.recipe.degree, bounds, y, weight, prior, residuals)
    if hard and not (lowered and only_total):
        chosen = np.flatnonzero(residuals == np.inf)
        residuals[chosen] = y[chosen] - _without_rows(smoother, chosen + bounds[0])
        total += float(np.sum(prior[chosen] * residuals[chosen] ** 2))
    return residuals, math.inf if lowered or math.isnan(total) else total


def _by_one_step(smoother: Smoother) -> Floats:
    """One Newton step from each row's own fit, and a real refit where that step is long."""
    rows, leverage = smoother.rows, smoother.leverage
    pull = smoother.weight * smoother.row_terms.score * rows.spread(smoother.at_sites.influence)
    step = pull / (1 - np.minimum(leverage, _LONGEST_STEP))
    exists = rows.spread(smoother.at_sites.degree) == smoother.recipe.degree
    fits = np.where(exists, smoother.fitted - step, np.nan)
    if len(hard := np.flatnonzero(exists & (np.maximum(np.abs(step), leverage) > _LONGEST_STEP))):
        fits[hard] = _without_rows(smoother, hard)
    return fits


def _without_rows(smoother: Smoother, chosen: Integers) -> Floats:
    """The fit at each of some rows, in their order, from the points of its window and without that row."""
    rows, weight, y = smoother.rows, smoother.weight, smoother.rows.response.fitted_y
    sites = rows.bounds.searchsorted(chosen, side="right") - 1
    rest = np.zeros((2, len(chosen)))
    for k in np.flatnonzero(rows.bounds[sites + 1] - rows.bounds[sites] > 1):  # subtracting the row would cancel
        twins = np.r_[rows.bounds[sites[k]] : chosen[k], chosen[k] + 1 : rows.bounds[sites[k] + 1]]
        rest[:, k] = weight[twins].sum(), weight[twins] @ y[twins]
    targets, entries = smoother.site_targets[sites], np.arange(len(sites))
    targets.remains = Remains(entries, entries + 1, sites, *rest)
    return _refit(smoother, smoother.sites, targets, directly=True)


def _without_groups(smoother: Smoother, groups: Integers) -> Floats:
    rows = smoother.rows
    cells = rows.cells if smoother.robustness is None else rows.find_cells(smoother.weight)
    fits = []
    if len(cells.small):
        targets = smoother.site_targets[cells.small]
        targets.remains = cells.remains
        fits.append(_refit(smoother, smoother.sites, targets))
    for group, own in cells.large.items():
        fits.append(_refit(smoother, rows.merge(smoother.weight * (groups != group)), smoother.site_targets[own]))
    return np.concatenate(fits)[cells.of_row]


def _refit(smoother: Smoother, sites: Sites, targets: Targets, *, directly: bool = False) -> Floats:
    recipe = smoother.recipe
    fits = smoother.tamed(
        (sites.estimate_directly if directly else sites.estimate)(targets, recipe), sites, targets, recipe
    )
    return np.where(fits.degree == recipe.degree, fits.value, np.nan)


@kernel
def _deletion_identity(
    fits: Estimates, degree: int, bounds: Integers, y: Floats, weight: Floats, prior: Floats, residuals: Floats
) -> tuple[float, bool, bool]:
    """Write NaN where the degree was lowered and inf where leverage is high, and say whether each of those occurs."""
    total, lowered, hard = 0.0, False, False
    site, one, tied = np.uint64(0), np.uint64(1), len(y) > len(fits.value)
    for row in range(len(y)):
        leverage = weight[row] * fits.influence[site]
        residual = (y[row] - fits.value[site]) / (1 - leverage)
        if fits.degree[site] < degree:
            residual, lowered = np.nan, True
        elif leverage > _HIGH_LEVERAGE:
            residual, hard = np.inf, True
        else:
            total += prior[row] * residual * residual
        residuals[row] = residual
        site += np.uint64(bounds[0] + row + 1 == bounds[site + one]) if tied else one
    return total, lowered, hard
