"""Breslow's estimate of the baseline hazard, and what its uncertainty depends on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.design import Observations
from lissom.engine import Problem
from lissom.engine.likelihood.partial import PartialLikelihood, cumulated
from lissom.fitting.hazards.event_times import EventTimes, ends_of


@dataclass(frozen=True, eq=False)
class Baseline:
    """Each array has an entry for each of the `times`."""

    times: EventTimes
    events: Floats  # their weight
    totals: Floats  # the sum of the weighted relative hazards of the rows at risk
    means: Floats | None  # the mean of those rows of the model matrix, with the same weights

    @classmethod
    def of(cls, times: EventTimes, problem: Problem, coefficients: Floats) -> Self:
        """Means that span several stretches are large, and their rows are in memory. So they wait until needed."""
        likelihood = problem.likelihood
        assert isinstance(likelihood, PartialLikelihood)
        _, sets = likelihood.risk_sets(coefficients)
        return cls(times, sets.events, sets.totals, None if len(likelihood.stretches) > 1 else likelihood.means(sets))

    @cached_property
    def cumulative(self) -> Floats:
        """The cumulative hazard of a row whose linear predictor is zero."""
        return cumulated(self.events / self.totals, self.times.opens_stratum)

    @cached_property
    def variances(self) -> Floats:
        """Those of `cumulative`, if the coefficients were known."""
        return cumulated(self.events / self.totals / self.totals, self.times.opens_stratum)

    @cached_property
    def slopes(self) -> Floats:
        """Minus the derivatives of `cumulative` in the coefficients."""
        assert self.means is not None
        return cumulated((self.events / self.totals)[:, None] * self.means, self.times.opens_stratum, in_place=True)

    def rescaled(self, rows: Observations) -> Observations:
        """The rows with each time measured by the cumulative hazard, on which scale `Cox` treats them one by one."""
        hazards = self.cumulative[self.times.bins_of(rows)]
        return replace(rows, response=np.column_stack([hazards, np.where(ends_of(rows).is_exact, hazards, np.inf)]))
