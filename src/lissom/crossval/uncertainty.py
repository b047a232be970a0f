"""How far a cross-validation score may lie from the loss of the model that is fitted to all rows."""

from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.crossval.folds.plan import Plan


def power_sums(losses: Floats, shares: Floats | None) -> Floats:
    """The sums over rows of loss^a share^b, for a and b up to 3. They add across shards and folds."""
    squares = losses * losses
    if shares is None:
        return np.array([[len(losses)], [losses.sum()], [squares.sum()], [squares @ losses]]).repeat(4, axis=1)
    return np.array([np.ones(len(losses)), losses, squares, squares * losses]) @ np.vander(shares, 4, increasing=True)


@np.errstate(all="ignore")
def mean_and_error(scores: Floats, sizes: Integers, plan: Plan) -> tuple[float, float]:
    """The mean of a value for each fold, and its standard error. Folds in which it is undefined do not count."""
    if np.isnan(scores).all():
        return np.nan, np.nan
    scores, sizes = scores[~np.isnan(scores)], sizes[~np.isnan(scores)]
    spread = scores.std(ddof=1) if len(scores) > 1 else np.nan
    mean = np.average(scores, weights=sizes if plan.weighs_by_size else None)
    return float(mean), float(spread / min(plan.n_disjoint, len(scores)) ** 0.5)


@dataclass(frozen=True)
class Uncertainty:
    """The standard error of a mean of `count` independent units, and their skewness."""

    error: float
    count: float
    skewness: float = 0.0

    @classmethod
    @np.errstate(all="ignore")
    def of_rows(cls, sums: Floats, n_rows: int, edf: float) -> Self:
        """From the `power_sums` of all folds.

        Each row also trains the fits that score the others, which correlates their losses (Bates, Hastie and
        Tibshirani 2024). In a linear model that multiplies the variance by about 1 + 2 edf / n.
        """
        moments, mean = sums / sums[0, 0], sums[1, 0] / sums[0, 1]
        second, third = (sum(comb(k, b) * (-mean) ** b * moments[k - b, b] for b in range(k + 1)) for k in (2, 3))
        variance = max(second, 0.0) / (n_rows - 1) * (1 + 2 * edf / n_rows)
        return cls(float(variance**0.5 / moments[0, 1]), n_rows, float(third / second**1.5) if second > 0 else 0.0)

    def interval(self, score: float, level: float) -> tuple[float, float]:
        """Student's, with Hall's (1992) transformation to remove the skewness: a few rows carry most of a loss."""
        from scipy.special import stdtrit

        pivots, tilt = stdtrit(self.count - 1, [(1 + level) / 2, (1 - level) / 2]), self.skewness / self.count**0.5
        if abs(tilt) > 1e-6:
            pivots = 3 * (np.cbrt(1 + tilt * (pivots - tilt / 6)) - 1) / tilt
        lower, upper = score - self.error * pivots
        return float(lower), float(upper)
