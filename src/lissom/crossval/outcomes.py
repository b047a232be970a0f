"""The results of each round of folds, and the per-row results that follow from them."""

from dataclasses import dataclass, field

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.arrangement import Arranged
from lissom.crossval.fold_fit import FoldFit
from lissom.crossval.plan import UNTESTED, Round
from lissom.crossval.scoring import tally_folds
from lissom.design import Observations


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
    tally_folds(Arranged.of(rows, folds, ()), folds.tested, fits, None, predictions)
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
