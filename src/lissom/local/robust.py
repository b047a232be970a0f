"""Cleveland's (1979) robust passes, which weight rows by the bisquare of their residuals."""

from collections.abc import Callable

import numpy as np

from lissom.arrays import Floats
from lissom.local.queries import Targets
from lissom.local.smoother import Smoother
from lissom.ties import rounding_error

_PASSES = 3
_LEAST_KEPT = 0.5
"""Outliers are a minority. Where a window would lose more of its weight than this, it is the fit that is wrong."""


def make_robust(plain: Smoother) -> Smoother:
    """At a sharp bend in nearly noise-free data, loess rejects every row and extrapolates across the hole. Where its
    passes end like that, they are made again with limits that leave each window most of its weight."""
    smoother = _passes(plain, lambda residuals, limit: _bisquare(residuals / limit))
    if smoother.robustness is None or _kept(plain, smoother.robustness, plain.site_targets).min() >= _LEAST_KEPT:
        return smoother
    return _passes(plain, lambda residuals, limit: _bisquare(residuals / _local_limits(plain, residuals, limit)))


def _passes(plain: Smoother, weigh: Callable[[Floats, float], Floats]) -> Smoother:
    smoother, y = plain, plain.rows.response.y
    for _ in range(_PASSES):
        residuals, sizes = np.abs(y - smoother.fitted), np.abs(y + plain.rows.response.level)
        # Only a response that the fit follows has a say in what is rounding error. The others may be wild.
        if (typical := float(np.median(residuals))) <= rounding_error(
            sizes.max(initial=0, where=residuals <= sizes / 10)
        ):
            break
        smoother = Smoother(plain.rows, plain.setting, weigh(residuals, 6 * typical))
    return smoother


def _local_limits(plain: Smoother, residuals: Floats, limit: float) -> Floats:
    """For each row, the least doubling of `limit` under which its window keeps enough weight."""
    limits, short = np.full(len(plain.rows.points), limit), np.arange(len(plain.rows.points))
    while len(short := short[_kept(plain, _bisquare(residuals / limit), plain.site_targets[short]) < _LEAST_KEPT]):
        limit *= 2
        limits[short] = limit
    return plain.rows.spread(limits)


def _kept(plain: Smoother, robustness: Floats, targets: Targets) -> Floats:
    """The share of each window's weight that is kept."""
    sites = plain.sites
    kept = type(sites)(sites.points, sites.weight, plain.rows.add_up(plain.weight * robustness), sites.grain)
    return kept.estimate(targets, plain.recipe._replace(degree=0)).value


def _bisquare(ratios: Floats) -> Floats:
    return (1 - np.minimum(ratios, 1) ** 2) ** 2
