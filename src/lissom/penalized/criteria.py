"""What a fit comes to, and its score under each criterion."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.gcv import generalised_cv
from lissom.engine.criteria.reml import MarginalLikelihood
from lissom.penalized.line_search import Refinement

CRITERIA = ("GCV", "REML", "LOO")

_CERTAIN = 1 - 1e-9  # a leverage above which a row has no fit without itself


class Totals(Protocol):
    """Of one fit, or of each of several. Only what a criterion reads is computed."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_free(self) -> int:
        """The number of directions that the rows see and no penalty does."""

    @property
    def squares(self) -> Any:
        """The weighted residual sum of squares."""

    @property
    def penalised_squares(self) -> Any: ...

    @property
    def edf(self) -> Any: ...

    @property
    def log_volume(self) -> Any:
        """log|X'WX + S| - log|S|+."""

    @property
    def deleted_squares(self) -> Any:
        """The weighted sum of the squared leave-one-out residuals."""


class Fit(NamedTuple):
    totals: Totals
    coefficients: Floats
    variances: Callable[[Any], Floats]
    """x'Vx for each row x of a matrix, where V is the inverse of X'WX + S."""


class Fits(Protocol):
    """The fits to one problem. Every array has an entry for each penalty."""

    def at(self, smoothing: Floats) -> Fit: ...

    def choose(self, criterion: str, least: Floats, most: Floats, refine: Refinement) -> Floats:
        """Bounds of 0 and inf stand for ones that cover every edf."""


def score(totals: Totals, criterion: str) -> Any:
    """REML leaves out the constant that comes from the weights."""
    if criterion == "GCV":
        return generalised_cv(totals.squares, totals.edf, totals.n_rows)
    if criterion == "LOO":
        return totals.deleted_squares / totals.n_rows
    if totals.n_free >= totals.n_rows:
        return np.full(np.shape(totals.log_volume), np.inf)
    return MarginalLikelihood().profiled(totals.penalised_squares / 2, totals.log_volume, totals.n_rows, totals.n_free)


def as_variance(totals: Totals, criterion: str) -> Any:
    """The score, in the units of the noise variance whatever the criterion. It is then positive, and never NaN."""
    value = score(totals, criterion)
    return np.fmin(np.exp(2 * value / max(totals.n_rows - totals.n_free, 1)) if criterion == "REML" else value, np.inf)


def deleted_squares(residuals: Floats, leverage: Floats) -> Any:
    """Added up along the last axis."""
    return np.where(leverage < _CERTAIN, (residuals / (1 - leverage)) ** 2, np.inf).sum(axis=-1)


def search_bounds(least: Any, most: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The user's bounds where they were given, and otherwise `low` and `high`."""
    high = np.where(most < np.inf, most, np.maximum(high, least))
    return np.where(least > 0, least, np.minimum(low, high)), high
