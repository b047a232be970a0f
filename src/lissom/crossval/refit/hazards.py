"""The cross-validated partial likelihood of a Cox model (Verweij and van Houwelingen 1993).

A fold alone has risk sets too small to score. So its loss is what its rows add to the training rows' loss, at the
training rows' coefficients. That has two parts: a term for each of its own events, and the growth of the risk sets of
the training events, which its rows share in proportion to their hazards. So each row has a loss, and they add up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, Partitions
from lissom.cached import cached_property
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.losses import Forecast
from lissom.crossval.refit.all import RefitAll
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.design import Observations
from lissom.design.variables import learn_variable
from lissom.engine.likelihood.partial import cumulated
from lissom.families.functions import log_or_zero
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.hazards.event_times import EventTimes, ends_of


@dataclass(frozen=True, eq=False, kw_only=True)
class HazardFit(FoldFit):
    """A fold's fit, with what a held-out row loses in each bin: for an event, and for each unit of its hazard."""

    times: EventTimes
    for_event: Floats
    for_hazard: Floats

    def forecast(self, rows: Observations) -> Forecast:
        forecast, bins = super().forecast(rows), self.times.bins_of(rows)
        own = np.where(ends_of(rows).is_exact, self.for_event[bins] - forecast.predictors[0], 0.0)
        deviances = 2 * (own + forecast.mean * self.for_hazard[bins])
        return forecast._replace(deviances=deviances if rows.weights is None else rows.weights * deviances)


class RefitHazards(RefitAll):
    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        for fold, fit in zip(chosen, super().fits(parts, folds, chosen), strict=True):
            sums = parts.sum(_training_and_test_sums, folds.dropped[fold], folds.tested[fold], fit, self._times)
            yield _scored(fit, self._times, *sums)

    @cached_property
    def _times(self) -> EventTimes:
        """Those of all rows, since a fold may hold a whole stratum."""
        rows, strata = self.study.rows, self.model.formulas[0].strata
        if not strata:
            return EventTimes.of(rows, ())
        summary, _ = summarise_all(rows, self.model)
        factors: list[Any] = [learn_variable(expression, summary, self.model) for expression in strata]
        return EventTimes.of(rows, tuple(factors))


@np.errstate(all="ignore")
def _scored(fit: FoldFit, times: EventTimes, training: Floats, test: Floats) -> HazardFit:
    """Each of the sums has a row of events and a row of hazards, by bin."""
    trained, tested, events = training[0], test[0], training[0] + test[0]
    before, added = (cumulated(sums[1], times.opens_stratum, backwards=True) for sums in (training, test))
    growth = np.where((trained > 0) & (added > 0), trained * np.log1p(added / before) / added, 0.0)
    saturated = (events * log_or_zero(events) - trained * log_or_zero(trained)) / tested
    for_event, for_hazard = np.log(before + added) - saturated, cumulated(growth, times.opens_stratum)
    learned: dict[str, Any] = {name: getattr(fit, name) for name in fit.__dataclass_fields__}
    return HazardFit(**learned, times=times, for_event=for_event, for_hazard=for_hazard)


def _training_and_test_sums(
    part: SortedRows, dropped: Integers, tested: Integers, fit: FoldFit, times: EventTimes
) -> tuple[Floats, Floats]:
    return _sums(part.without(*dropped), fit, times), _sums(part.within(*tested), fit, times)


@np.errstate(all="ignore")
def _sums(rows: Observations, fit: FoldFit, times: EventTimes) -> Floats:
    sums = np.zeros((2, len(times)))
    for block in fit.blocks(rows):
        ([eta], _), bins = fit.predictors(DataShard(block, fit.layout)), times.bins_of(block)
        weights = 1.0 if block.weights is None else block.weights
        sums += [np.bincount(bins, weights * each, len(times)) for each in (ends_of(block).is_exact, np.exp(eta))]
    return sums
