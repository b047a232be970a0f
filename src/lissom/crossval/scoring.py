"""Predicting and scoring the test rows of folds, and the results for each row that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import InMemory, Partitions, add
from lissom.blas import single_threaded_blas
from lissom.crossval.folds.plan import UNTESTED, Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.losses import Forecast
from lissom.crossval.metrics import Metric
from lissom.crossval.oddities import Oddities
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.crossval.uncertainty import power_sums
from lissom.design import Observations
from lissom.families import Family
from lissom.fitting.troubles import Trouble


class HeldOutFit(Protocol):
    """What one fold learned from its training rows."""

    @property
    def trouble(self) -> Trouble | None: ...
    @property
    def edf(self) -> float: ...
    def blocks(self, rows: Observations) -> list[Observations]: ...
    def forecast(self, rows: Observations) -> Forecast: ...


@dataclass(frozen=True, eq=False)
class Tally:
    """What some test rows add to one fold's score."""

    n_rows: int = 0
    sums: Floats | None = None  # the `power_sums` of their losses
    rows: tuple[tuple[Floats, Floats | None, Floats], ...] = ()  # responses, weights and predictions
    oddities: Oddities = field(default_factory=Oddities)

    def __add__(self, other: "Tally") -> "Tally":
        sums, rows = add(self.sums, other.sums), self.rows + other.rows
        return Tally(self.n_rows + other.n_rows, sums, rows, self.oddities + other.oddities)

    @np.errstate(all="ignore")
    def score(self, metric: Metric) -> float:
        if metric.of_fold is None:
            assert self.sums is not None
            return float(self.sums[1, 0] / self.sums[0, 1])
        y, w, predictions = zip(*self.rows, strict=True)
        return metric.of_fold(
            np.concatenate(y), None if w[0] is None else np.concatenate(w), np.concatenate(predictions)
        )


def tally_folds(
    part: SortedRows, tested: Integers, fits: Sequence[HeldOutFit], metric: Metric | None, predictions: Floats | None
) -> tuple[Tally, ...]:
    """Without a metric, the tallies hold the rows themselves.

    Fills in `predictions`, if given, in the order that the rows had before they were sorted.
    """
    tasks = []
    for fold, (fit, (first, last)) in enumerate(zip(fits, tested, strict=True)):
        start = part.bounds[first]
        for block in fit.blocks(part.within(first, last)):
            tasks.append((fold, block, part.order[start : start + len(block)]))
            start += len(block)

    @np.errstate(all="ignore")
    def tally(task: tuple[Any, ...]) -> Tally:
        fold, block, places = task
        forecast, y, w = fits[fold].forecast(block), np.asarray(block.response), block.weights
        counted = Tally(len(block), oddities=Oddities.of(y, forecast))
        if predictions is not None:
            predictions[places] = forecast.mean
            if forecast.in_gaps is not None:
                predictions[places[forecast.in_gaps]] = np.nan
        if metric is None or metric.losses is None:
            return replace(counted, rows=((y, w, forecast.mean),))
        return replace(counted, sums=power_sums(metric.losses(y, w, forecast), metric.shares(w)))

    tallies = [Tally()] * len(fits)
    with single_threaded_blas(), np.errstate(all="ignore"):
        for (fold, _, _), result in zip(tasks, part.each(tally, tasks), strict=True):
            tallies[fold] += result
    return tuple(tallies)


@dataclass(eq=False)
class Outcome:
    """One round's results. Rows in memory keep their predictions; other rows keep the fits that can make them."""

    folds: Round
    first_fold: int
    scores: Floats
    sizes: Integers
    predictions: Floats | None
    sums: Floats | None = None  # the `power_sums` of all its rows' losses
    fits: list[Any] = field(default_factory=list)
    oddities: Oddities = field(default_factory=Oddities)


def no_predictions(n_rows: int, family: Family) -> Floats:
    """NaN for each row, and for each class or quantile if the family predicts several."""
    return np.full((n_rows, family.n_outputs) if family.outputs else n_rows, np.nan)


def usable_predictions(rows: Partitions[Observations], outcomes: list[Outcome]) -> tuple[Floats, Integers]:
    """For each usable row, the first fold that tests it and that fold's prediction."""
    predictions, fold_ids = _of_round(rows, outcomes[0])
    for outcome in outcomes[1:]:
        if not (is_open := fold_ids == UNTESTED).any():
            break
        later, later_ids = _of_round(rows, outcome)
        is_open &= later_ids != UNTESTED
        predictions[is_open], fold_ids[is_open] = later[is_open], later_ids[is_open] + outcome.first_fold
    return predictions, fold_ids


def _of_round(rows: Partitions[Observations], outcome: Outcome) -> tuple[Floats, Integers]:
    if isinstance(rows, InMemory):
        assert outcome.predictions is not None
        return outcome.predictions, outcome.folds.fold_ids(rows.part)
    predictions, fold_ids = zip(*rows.map(_of_part, outcome.folds, outcome.fits), strict=True)
    return np.concatenate(predictions), np.concatenate(fold_ids)


def _of_part(rows: Observations, folds: Round, fits: list[FoldFit]) -> tuple[Floats, Integers]:
    predictions = no_predictions(len(rows), fits[0].family)
    tally_folds(SortedRows.of(rows, folds, ()), folds.tested, fits, None, predictions)
    return predictions, folds.fold_ids(rows)


def input_predictions(rows: Partitions[Observations], outcomes: list[Outcome]) -> tuple[Floats, Integers]:
    """The `usable_predictions`, spread over the input's rows."""
    predictions, fold_ids = usable_predictions(rows, outcomes)
    kept = np.concatenate(list(rows.map(_kept)))
    if len(kept) == len(predictions):
        return predictions, fold_ids
    all_predictions, all_ids = np.full((len(kept), *predictions.shape[1:]), np.nan), np.full(len(kept), UNTESTED)
    all_predictions[kept], all_ids[kept] = predictions, fold_ids
    return all_predictions, all_ids


def observed(rows: Partitions[Observations]) -> tuple[Floats, Floats | None]:
    """The response and weight of each input row."""
    y, w = zip(*rows.map(_observed), strict=True)
    return np.concatenate(y), None if w[0] is None else np.concatenate(w)


def _observed(rows: Observations) -> tuple[Floats, Floats | None]:
    return rows.aligned(np.asarray(rows.response)), None if rows.weights is None else rows.aligned(rows.weights)


def _kept(rows: Observations) -> Booleans:
    return np.ones(len(rows), bool) if rows.kept is None else rows.kept
