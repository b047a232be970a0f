"""Cleveland's (1979) robust passes, which weight rows by the bisquare of their residuals."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lissom.arrays import Floats
from lissom.local.queries import Targets
from lissom.local.smoother import Smoother
from lissom.sorting import sort
from lissom.ties import rounding_error

_PASSES = 3
_LEAST_KEPT = 0.7
"""Outliers are a scattered minority. Where rows that agree lose more of a window's weight, the fit is what is wrong."""


def make_robust(plain: Smoother) -> Smoother:
    """At a sharp bend in nearly noise-free data, loess rejects every row and extrapolates across the hole. Where its
    passes end like that, they are made again with each window's own median residual, if that is the larger."""
    loess = _passes(plain, lambda residuals, median: median)
    return _passes(plain, partial(_local_medians, plain)) if _has_hole(plain, loess) else loess


def _has_hole(plain: Smoother, loess: Smoother) -> bool:
    rows, robustness = plain.rows, loess.robustness
    if robustness is None or len(rows.points) < 2 or _kept(plain, robustness, plain.site_targets).min() >= _LEAST_KEPT:
        return False
    sites, distances = plain.sites.around(rows.points)
    neighbour = np.take_along_axis(sites, np.where(distances > 0, distances, np.inf).argmin(axis=1)[:, None], 1)[:, 0]
    residuals = rows.response.y - loess.fitted
    agrees = np.abs(residuals - rows.spread(residuals[rows.bounds[neighbour]])) < np.abs(residuals) / 2
    return bool(_kept(plain, np.where(agrees, robustness, 1), plain.site_targets).min() < _LEAST_KEPT)


def _passes(plain: Smoother, scale: Callable[[Floats, float], Floats | float]) -> Smoother:
    smoother, y = plain, plain.rows.response.y
    sizes = np.abs(y + plain.rows.response.level)
    for _ in range(_PASSES):
        residuals = np.abs(y - smoother.fitted)
        median = float(sort(residuals)[(len(y) - 1) // 2 : len(y) // 2 + 1].mean())  # quicker than np.median
        # Only a response that the fit follows has a say in what is rounding error. The others may be wild.
        if median <= rounding_error(sizes.max(initial=0, where=residuals <= sizes / 10)):
            break
        smoother = plain.reweighted(_bisquare(residuals / (6 * scale(residuals, median))))
    return smoother


def _local_medians(plain: Smoother, residuals: Floats, least: float) -> Floats:
    """For each row, the first doubling of `least` that is over the residuals of half of its window's weight."""
    medians, short = np.full(len(plain.rows.points), least), np.arange(len(plain.rows.points))
    while len(short := short[_kept(plain, 1.0 * (residuals <= least), plain.site_targets[short]) < 0.5]):
        least *= 2
        medians[short] = least
    return plain.rows.spread(medians)


def _kept(plain: Smoother, robustness: Floats, targets: Targets) -> Floats:
    """The share of each window's weight that is kept."""
    return plain.rows.merge(plain.weight, robustness).estimate(targets, plain.recipe._replace(degree=0)).value


def _bisquare(ratios: Floats) -> Floats:
    return (1 - np.minimum(ratios, 1) ** 2) ** 2
