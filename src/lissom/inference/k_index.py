"""Whether the residuals of neighbouring points are alike, as when a basis is too small."""

from statistics import NormalDist

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.design import Observations, Smooth, Term
from lissom.design.variables import Numeric

_NEIGHBOURS = 3  # of each point, in more than one dimension


def k_index(term: Term, rows: Observations, residuals: Floats) -> tuple[float, float]:
    """The variance of the residuals from differences of neighbours, over their plain variance (Wood 2017, 5.9)."""
    smooth = term.source
    assert isinstance(smooth, Smooth)
    covariates = [v for margin in smooth.covariates for v in margin if isinstance(v, Numeric)]
    if (
        not covariates
        or smooth.matrices
        or smooth.stated.is_ridge
        or len(covariates) < sum(map(len, smooth.covariates))
    ):
        return np.nan, np.nan
    if (is_lacking := np.any([variable.lacking(rows.variables) for variable in covariates], axis=0)).any():
        rows, residuals = rows.take(~is_lacking), residuals[~is_lacking]
    if not len(rows) or any(variable.is_unseen for variable in covariates):
        return np.nan, np.nan
    points = np.column_stack([variable.read(rows.variables) for variable in covariates])
    if len(smooth.bases) > 1:  # a tensor product is indifferent to the units of its margins
        points /= [variable.high - variable.low or 1.0 for variable in covariates]
    # Each level of a factor smooth has its own curve, so levels are set too far apart to be neighbours.
    gap = 2 * np.ptp(points, axis=0).sum()
    for factor in smooth.random:
        points[:, 0] += gap * factor.read(rows.variables)
    if smooth.by:
        own = smooth.by.read(rows.variables) == smooth.by.levels.index(str(term.level))
        points, residuals = points[own], residuals[own]
    return _geary(residuals, *_neighbours(points)) if len(points) > 2 * _NEIGHBOURS else (np.nan, np.nan)


def _neighbours(points: Floats) -> tuple[Integers, Integers]:
    """Pairs of rows. Ties are shuffled, or else rows at one point would be paired by their order in the data."""
    shuffled = np.random.default_rng(0).permutation(len(points))
    if points.shape[1] == 1:
        order = shuffled[np.argsort(points[shuffled, 0], kind="stable")]
        return order[:-1], order[1:]
    from scipy.spatial import KDTree

    points = points - points.min(axis=0)
    points += np.random.default_rng(0).uniform(0, 1e-9 * points.max() or 1.0, points.shape)
    nearest = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
    return np.repeat(np.arange(len(points)), _NEIGHBOURS), nearest.ravel()


def _geary(residuals: Floats, first: Integers, second: Integers) -> tuple[float, float]:
    """The index is Geary's c. Its variance over all shuffles of the residuals is known (Cliff and Ord 1981)."""
    n, centred = float(len(residuals)), residuals - residuals.mean()
    differences = np.mean((residuals[first] - residuals[second]) ** 2) / 2
    kurtosis = np.mean(centred**4) / np.mean(centred**2) ** 2
    repeats = np.unique(np.minimum(first, second) * len(residuals) + np.maximum(first, second), return_counts=True)[1]
    pairs, degrees = (np.sum(c**2.0) / len(first) ** 2 for c in (repeats, np.bincount(np.append(first, second))))
    variance = (
        (n - 1) * pairs * (n**2 - 3 * n + 3 - (n - 1) * kurtosis)
        - (n - 1) * degrees * (n**2 + 3 * n - 6 - (n**2 - n + 2) * kurtosis) / 4
        + (n**2 - 3 - (n - 1) ** 2 * kurtosis)
    ) / (n * (n - 2) * (n - 3))
    z = (differences / centred.var(ddof=1) - 1) / np.sqrt(variance)
    return differences / np.mean(residuals**2), NormalDist().cdf(z)
