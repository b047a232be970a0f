"""Each row's fit without itself, its group or its neighbours in x, and the score of those fits."""

import math
from typing import Any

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
_REFIT_COST = 30
"""A group is fitted afresh once it has this many pairs of sites for each site of all the rows."""


def deleted_fits(smoother: Smoother) -> Floats:
    """NaN where the other rows do not determine the polynomial."""
    rows = smoother.rows
    if rows.groups is not None:
        return _without_groups(smoother, rows.groups)
    if rows.gap:
        targets = Targets(rows.points, smoother.site_targets.bandwidths, gap=rows.gap / rows.scales)
        return rows.spread(_refit(smoother, smoother.sites, targets))
    if smoother.recipe.is_least_squares:
        return rows.response.y - _deleted_residuals(smoother, smoother.at_sites, 0, rows.weight)[0]
    return _by_one_step(smoother)


def total_deviance(smoother: Smoother, importance: Floats) -> float:
    """Of the deleted fits, each times its importance, or inf if one does not exist."""
    if not (smoother.recipe.is_least_squares and smoother.rows.are_independent):
        total = float(np.sum(importance * smoother.rows.response.deviance(deleted_fits(smoother))))
        return math.inf if math.isnan(total) else total
    total, first = 0.0, 0
    for part in smoother.sites.stream(smoother.site_targets, smoother.recipe):
        total += _deleted_residuals(smoother, part, first, importance, only_total=True)[1]
        first += len(part.value)
        if total == math.inf:
            break
    return total


def _deleted_residuals(
    smoother: Smoother, fits: Estimates, first: int, importance: Floats, *, only_total: bool = False
) -> tuple[Floats, float]:
    """Of the rows of consecutive sites from `first` on, and their weighted sum of squares."""
    rows = smoother.rows
    bounds = rows.bounds[first : first + len(fits.value) + 1]
    within = slice(bounds[0], bounds[-1])
    y, weight, prior = rows.response.y[within], smoother.weight[within], importance[within]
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
    """A cell is a group's rows at one site. Small groups are taken out of each window, and large ones refitted."""
    rows, count = smoother.rows, len(smoother.rows.points)
    cells, cell_of_row = np.unique(groups.astype(np.int64) * count + rows.site_of_row, return_inverse=True)
    group, site = np.divmod(cells, count)
    bounds = group.searchsorted(np.arange(group[-1] + 2))
    is_large = np.diff(bounds) ** 2 > _REFIT_COST * count + 100_000
    fits = np.empty(len(cells))
    for large in np.flatnonzero(is_large):
        own = slice(bounds[large], bounds[large + 1])
        fits[own] = _refit(smoother, rows.merge(smoother.weight * (groups != large)), smoother.site_targets[site[own]])
    if len(small := np.flatnonzero(~is_large[group])):
        small = small[site[small].argsort(kind="stable")]
        weight, y = smoother.weight, rows.response.fitted_y
        rest = (_of_others(site, np.bincount(cell_of_row, amount)) for amount in (weight, weight * y))
        targets = smoother.site_targets[site[small]]
        targets.remains = Remains(bounds[group[small]], bounds[group[small] + 1], site, *rest)
        fits[small] = _refit(smoother, smoother.sites, targets)
    return fits[cell_of_row]


def _of_others(site: Integers, amount: Any) -> Floats:
    """For each cell, the amount in the other cells of its site. A cell that holds most of it is never subtracted."""
    is_most = np.abs(amount) > 0.75 * np.bincount(site, np.abs(amount))[site]
    lesser, most = np.bincount(site, amount * ~is_most)[site], np.bincount(site, amount * is_most)[site]
    return np.where(is_most, lesser, (lesser - amount) + most)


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
