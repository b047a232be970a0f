"""The loss of each held-out row, weight included. It is NaN where a prediction is outside the family's range."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.families import Family
from lissom.families.classes import indicators
from lissom.families.jets import weighted
from lissom.fitting.overshoots import Overshoot

# The distribution function is smooth between these quantiles, and its square adds next to nothing beyond them.
_BREAKS = (1e-6, 1e-3, 0.03, 0.5, 0.97, 1 - 1e-3, 1 - 1e-6)
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)
_MOST_COUNTS = 200  # that are summed one by one; of more, evenly spaced ones stand for the rest


class Forecast(NamedTuple):
    """What a fold's fit says of some rows. A model that is no GAM gives only the `mean`."""

    mean: Floats  # a number for each row, or rows by classes or quantiles
    family: Family
    eta: Sequence[Floats] | None = None
    scale: float = 1.0
    new_levels: Counter[str] | None = None  # by factor, the rows whose level the training rows lacked
    in_gaps: Booleans | None = None  # the rows that are scored, but whose prediction is withheld
    deviances: Floats | None = None  # where they depend on the other rows, as in a Cox model
    overshoot: Overshoot | None = None

    @property
    def predictors(self) -> Sequence[Floats]:
        return self.eta or [self.family.link.link(self.mean.clip(*self.family.mean_range))]


def deviance(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    if forecast.deviances is not None:
        return forecast.deviances
    if forecast.eta is None and forecast.family.classes:
        return 2 * log_score(y, w, forecast)
    return forecast.family.unit_deviance(y, w, forecast.predictors)


def log_score(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    if forecast.eta is None and forecast.family.classes:
        chances = forecast.mean[np.arange(len(y)), y.astype(np.intp)]
        return weighted(-np.log(np.maximum(chances, np.finfo(float).eps)), w)
    return -forecast.family.log_density(y, w, forecast.predictors, forecast.scale)


def squared_error(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    return weighted((y - forecast.mean) ** 2, w)


def absolute_error(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    return weighted(np.abs(y - forecast.mean), w)


def brier(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    """For a proportion, the mean over its trials. For classes, the sum over all of them."""
    p = forecast.mean
    if forecast.family.classes:
        return weighted(((p - indicators(y, p.shape[1])) ** 2).sum(axis=1), w)
    return weighted(y * (1 - p) ** 2 + (1 - y) * p**2, w)


def pinball(q: tuple[float, ...], y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    """The mean over the levels `q`, of the predicted quantiles or those of the predicted distribution."""
    family, levels = forecast.family, np.array(q)
    if forecast.eta is None or not family.has_distribution:
        quantiles = forecast.mean.reshape(len(y), -1)
    else:
        quantiles = np.column_stack([family.quantile(level, w, forecast.eta, forecast.scale) for level in q])
    errors = y[:, None] - quantiles
    return weighted(np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1), w)


def crps(y: Floats, w: Floats | None, forecast: Forecast) -> Floats:
    """The integral over t of (F(t) - [y <= t])^2. For ordered classes that is the ranked probability score."""
    family, scale = forecast.family, forecast.scale
    if family.classes:
        return weighted(((forecast.mean - indicators(y, len(family.classes))).cumsum(axis=1) ** 2).sum(axis=1), w)
    eta, total = forecast.predictors, np.zeros(len(y))

    if family.discrete:
        # Where weights are trials or exposures, they narrow the variance and the spacing of the values alike.
        spacing = np.nan_to_num(family.variance(w, eta, scale) / family.variance(None, eta, scale), nan=1.0)
        low, high = (family.quantile(q, w, eta, scale) for q in (_BREAKS[0], _BREAKS[-1]))
        counts = np.rint((high - low) / spacing)
        n_steps = np.minimum(counts, _MOST_COUNTS)
        stride = counts / np.maximum(n_steps, 1)
        for step in range(int(np.nanmax(n_steps, initial=0))):
            t = np.minimum(low + spacing * np.floor((step + 0.5) * stride), high)
            gaps = family.cdf(t, w, eta, scale) - (y < t + spacing / 2)
            total += np.where(step < n_steps, spacing * stride * gaps**2, 0)
        return weighted(total + np.maximum(low - y, 0) + np.maximum(y - high, 0), w)
    breaks = np.sort([y, *(family.quantile(q, w, eta, scale) for q in _BREAKS)], axis=0)
    for low, width in zip(breaks, np.diff(breaks, axis=0), strict=False):
        for node, weight in zip(_NODES, _NODE_WEIGHTS, strict=True):
            t = low + width * (node + 1) / 2
            total += weight / 2 * width * (family.cdf(t, w, eta, scale) - (y <= t)) ** 2
    return weighted(total, w)
