"""Predicting and scoring the test rows of folds, and the results for each row that follow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import DataShard, InMemory, Partitions, blocks_of
from lissom.blas import single_threaded_blas
from lissom.crossval.folds.plan import UNTESTED, Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.metrics import Metric
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.design import Observations


@dataclass(frozen=True, eq=False)
class Tally:
    """What some test rows add to one fold's score."""

    n_rows: int = 0
    loss: float = 0.0
    share: float = 0.0
    lacking: Counter[str] | None = None  # by factor, the rows whose level the training rows lacked
    rows: tuple[tuple[Floats, Floats | None, Floats], ...] = ()  # responses, weights and predictions, for a function
    in_gaps: int = 0  # the rows that are scored, but whose prediction is withheld

    def __add__(self, other: "Tally") -> "Tally":
        lacking = self.lacking + other.lacking if self.lacking and other.lacking else self.lacking or other.lacking
        sums = self.n_rows + other.n_rows, self.loss + other.loss, self.share + other.share
        return Tally(*sums, lacking, self.rows + other.rows, self.in_gaps + other.in_gaps)

    def score(self, metric: Metric) -> float:
        if metric.function is None:
            return self.loss / self.share
        y, w, predictions = zip(*self.rows, strict=True)
        return metric.call(np.concatenate(y), None if w[0] is None else np.concatenate(w), np.concatenate(predictions))


def tally_folds(
    part: SortedRows, tested: Integers, fits: Sequence[FoldFit], metric: Metric | None, predictions: Floats | None
) -> tuple[Tally, ...]:
    """Without a metric, the tallies hold the rows themselves.

    Fills in `predictions`, if given, in the order that the rows had before they were arranged.
    """
    tasks = []
    for fold, (fit, (first, last)) in enumerate(zip(fits, tested, strict=True)):
        start = part.bounds[first]
        for block in blocks_of(part.within(first, last), fit.layout):
            tasks.append((fold, block, part.order[start : start + len(block)]))
            start += len(block)

    def tally(task: tuple[Any, ...]) -> Tally:
        fold, block, places = task
        fit = fits[fold]
        shard = DataShard(block, fit.layout)
        eta, lacking = fit.predictors(shard)
        y, w, in_gaps = shard.response, shard.weights, fit.in_gaps(block)
        counted = Tally(len(block), lacking=lacking, in_gaps=int(in_gaps.sum()))
        if predictions is not None:
            predictions[places] = fit.family.mean(eta)
            predictions[places[in_gaps]] = np.nan
        if metric is None:
            return replace(counted, rows=((y, w, fit.family.mean(eta)),))
        loss, shares = metric.losses(y, w, eta, fit.family, fit.scale).sum(), metric.shares(w)
        return replace(counted, loss=float(loss), share=float(len(y) if shares is None else shares.sum()))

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
    fits: list[FoldFit] = field(default_factory=list)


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
    predictions = np.full(len(rows), np.nan)
    tally_folds(SortedRows.of(rows, folds, ()), folds.tested, fits, None, predictions)
    return predictions, folds.fold_ids(rows)


def input_predictions(rows: Partitions[Observations], outcomes: list[Outcome]) -> tuple[Floats, Integers]:
    """The `usable_predictions`, spread over the input's rows."""
    predictions, fold_ids = usable_predictions(rows, outcomes)
    kept = np.concatenate(list(rows.map(_kept)))
    if len(kept) == len(predictions):
        return predictions, fold_ids
    all_predictions, all_ids = np.full(len(kept), np.nan), np.full(len(kept), UNTESTED)
    all_predictions[kept], all_ids[kept] = predictions, fold_ids
    return all_predictions, all_ids


def _kept(rows: Observations) -> Booleans:
    return np.ones(len(rows), bool) if rows.kept is None else rows.kept
