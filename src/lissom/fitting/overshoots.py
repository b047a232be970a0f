"""Predicted means far beyond every fitted response, as a log link gives where the rows are few or censored.

Such a fit can be the best that its formula allows, so it stands, and the user is told which term is the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.design import DataSummary, Design, Observations
from lissom.design.sketches import Moments
from lissom.errors import warn
from lissom.families import Family
from lissom.families.responses import Intervals, recorded
from lissom.fitting.extrapolation import any_outside

_WIDTHS = 2.0  # of the responses' range, by which a mean may lie beyond it
_LEAST_CHANCE = 0.01  # of a response inside that range. Censoring alone puts many a sound mean far outside it

# The linear predictors of some rows, at given coefficients.
Predictors = Callable[[Observations, Floats], list[Floats]]


class Span(NamedTuple):
    """The range of the fitted responses."""

    low: float
    high: float

    @classmethod
    def of(cls, summary: DataSummary, family: Family) -> Self | None:
        """None where it says nothing of the predictions: for classes, relative hazards, or a model with an offset."""
        response = summary.response
        if not isinstance(response, Moments) or family.has_baseline or summary.largest_offset > -np.inf:
            return None
        return cls(response.low, response.high) if response.sd else None

    def excess(self, means: Floats) -> Floats:
        """For each row, how far its mean, or its furthest quantile, lies beyond the range."""
        return np.maximum(means - self.high, self.low - means).reshape(len(means), -1).max(axis=1)

    def is_overshot(self, means: Floats) -> bool:
        margin = _WIDTHS * (self.high - self.low)
        return means.size > 0 and any_outside(means, self.low - margin, self.high + margin)


@dataclass(frozen=True)
class Overshoot:
    """The number of such rows, and the worst of them. Those of several blocks and folds add up."""

    count: int
    excess: float
    mean: float
    span: Span
    term: str

    def __add__(self, other: "Overshoot") -> "Overshoot":
        return replace(max(self, other, key=lambda each: each.excess), count=self.count + other.count)

    def warn(self, subject: str = "", kind: str = "") -> None:
        rows = f"{self.count:,} {kind}rows are" if self.count > 1 else f"One {kind}row is"
        warn(
            f"{subject}{rows} predicted far beyond the fitted responses, which run from {self.span.low:.4g} to "
            f"{self.span.high:.4g}. The furthest is {self.mean:.4g}, mostly through {self.term}. The data do not "
            "support such values: the term may be too stiff for its link, or rest on few or censored rows there. "
            "Transform its columns, as by a logarithm or a cap, or change the term."
        )


@np.errstate(all="ignore")
def find_overshoot(
    span: Span,
    means: Floats,
    rows: Observations,
    family: Family,
    design: Design,
    coefficients: Floats,
    predictors: Predictors,
) -> Overshoot | None:
    """The term that it names is the one without which the worst row would come nearest to the range."""
    excess, terms = span.excess(means), [term for term in design.terms if term.variables]
    if rows.response is not None:  # a held-out response may bear out its prediction
        excess -= span.excess(recorded(np.asarray(rows.response))).clip(0) * (1 + _WIDTHS)
    is_far: Booleans = excess > _WIDTHS * (span.high - span.low)
    if isinstance(family.response, Intervals) and is_far.any():
        eta = predictors(rows.take(is_far), coefficients)
        under_low, under_high = (family.cdf(np.full(is_far.sum(), end), None, eta, 1.0) for end in span)
        is_far[is_far] = under_high - under_low < _LEAST_CHANCE
    if not (terms and is_far.any()):
        return None
    worst = np.flatnonzero(is_far)[[excess[is_far].argmax()]]
    row, places, left = rows.take(worst), np.arange(len(coefficients)), []
    for term in terms:
        left.append(span.excess(family.mean(predictors(row, coefficients * ~np.isin(places, term.indices))))[0])
    own = means[worst].ravel()
    label = terms[np.nan_to_num(left, nan=np.inf).argmin()].label
    return Overshoot(int(is_far.sum()), excess[worst].item(), own[span.excess(own).argmax()], span, label)
