"""Many small folds at once, by the deletion identity, with no loop over the folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import DataShard, InMemory, blocks_of
from lissom.crossval.folds.plan import UNTESTED, Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.losses import Forecast
from lissom.crossval.metrics import Metric
from lissom.crossval.oddities import Oddities
from lissom.crossval.refit.coefficients import MOST_LEVERAGE, RefitCoefficients
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.crossval.scoring import Outcome, no_predictions
from lissom.crossval.uncertainty import power_sums
from lissom.design import Layout, Observations
from lissom.engine.criteria.deletion import Neighbourhoods, without_each_row, without_neighbours
from lissom.parallel import map_threads

_LARGEST_FOLD = 256
_ROWS_PER_SHARD = 4000
_MOST_EXACT_LEVERAGE = 1 - 1e-4  # past it, 1 - leverage has too few digits left


@np.errstate(all="ignore")
def score_small_folds(
    refitter: RefitCoefficients, folds: Round, first_fold: int, metric: Metric
) -> tuple[Outcome, Integers]:
    """The results, and the folds that are left over: too large, too influential, or with all the rows of some kind."""
    source = refitter.study.rows
    assert isinstance(source, InMemory)
    rows, ids = source.part, folds.fold_ids(source.part)
    tested = slice(None) if folds.is_partition else ids != UNTESTED

    def by_fold(values: Floats | None) -> Any:
        return np.bincount(ids[tested], None if values is None else values[tested], len(folds))

    # A row that no step reaches keeps a leverage of NaN, and so leaves its fold over.
    predictions, (losses, leverage) = no_predictions(len(rows), refitter.whole.family), np.full((2, len(rows)), np.nan)
    is_leave_one_out = folds.is_partition and len(folds) == len(rows)
    for places, values in (
        _each_row(refitter, rows, metric) if is_leave_one_out else _each_fold(refitter, rows, folds, metric)
    ):
        for result, value in zip((predictions, losses, leverage), values, strict=True):
            result[places] = value
    family, y = refitter.whole.family, np.asarray(rows.response)
    sizes = np.ones(len(folds), np.intp) if is_leave_one_out else by_fold(None)
    left_over = np.unique(ids[_is_unreliable(refitter, rows, ids, leverage)])
    left_over = np.union1d(left_over[left_over != UNTESTED], _taking_a_kind(refitter.whole, rows, folds))
    done = ~np.isin(ids, [UNTESTED, *left_over]) if len(left_over) else tested
    overshoot = refitter.whole.overshoot(rows.take(done), predictions[done])
    oddities = Oddities.of(y[done], Forecast(predictions[done], family, overshoot=overshoot))

    if metric.of_fold is None:
        shares = metric.shares(rows.weights)
        scores = by_fold(losses) / (sizes if shares is None else by_fold(shares))
        sums = power_sums(losses[done], None if shares is None else shares[done])
        return Outcome(folds, first_fold, scores, sizes, predictions, sums, oddities=oddities), left_over
    scores, w = np.empty(len(folds)), rows.weights
    members = np.split(ids.argsort(kind="stable")[len(rows) - sizes.sum() :], sizes.cumsum()[:-1])
    for fold in np.setdiff1d(np.arange(len(folds)), left_over):
        own = members[fold]
        scores[fold] = metric.of_fold(y[own], None if w is None else w[own], predictions[own])
    return Outcome(folds, first_fold, scores, sizes, predictions, oddities=oddities), left_over


def _each_row(refitter: RefitCoefficients, rows: Observations, metric: Metric) -> Iterator[tuple[Any, list[Any]]]:
    whole, solution = refitter.whole, refitter.solution
    assert solution.observed_inverse is not None
    inverse = refitter.design.transform.expand_matrix(solution.observed_inverse)

    def delete(block: Observations) -> list[Any]:
        shard = DataShard(block, whole.layout)
        eta, leverage = without_each_row(shard, whole.family, whole.raw_coefficients, solution.shape, inverse)
        return [*_scored(refitter, block, eta, metric), leverage]

    start = 0
    for values in map_threads(delete, blocks_of(rows, whole.layout)):
        yield slice(start, start := start + len(values[0])), values


def _each_fold(
    refitter: RefitCoefficients, rows: Observations, folds: Round, metric: Metric
) -> Iterator[tuple[Any, list[Any]]]:
    whole, solution, part = refitter.whole, refitter.solution, SortedRows.of(rows, folds, ())
    dropped, tested = part.bounds[folds.dropped], part.bounds[folds.tested]
    small = np.flatnonzero(dropped[:, 1] - dropped[:, 0] <= _LARGEST_FOLD)

    def delete(share: Integers) -> tuple[Any, list[Any]]:
        assert solution.observed_inverse is not None
        first, last = dropped[share[0], 0], dropped[share[-1], 1]
        block, own = part.rows.take(slice(first, last)), Neighbourhoods(dropped[share] - first, tested[share] - first)
        fit = whole.family, refitter.design.transform, solution.coefficients, solution.shape, solution.observed_inverse
        eta, leverage = without_neighbours(DataShard(block, whole.layout), *fit, own)
        reached = own.predicted.ravel().searchsorted(np.arange(len(block)), "right") % 2 == 1
        values = [*_scored(refitter, block, eta, metric), leverage]
        return part.order[first:last][reached], [value[reached] for value in values]

    shares = np.split(small, np.flatnonzero(np.diff(dropped[small, 0] // _ROWS_PER_SHARD)) + 1)
    return map_threads(delete, shares if len(small) else [])


@np.errstate(all="ignore")
def _scored(refitter: RefitCoefficients, rows: Observations, eta: list[Floats], metric: Metric) -> list[Floats]:
    """The predictions and the losses."""
    family, eta = refitter.whole.family, [np.ascontiguousarray(each) for each in eta]
    y, predictions = np.asarray(rows.response), family.mean(eta)
    if metric.losses is None:
        return [predictions, np.zeros(len(rows))]
    return [predictions, metric.losses(y, rows.weights, Forecast(predictions, family, eta, refitter.whole.scale))]


def _is_unreliable(refitter: RefitCoefficients, rows: Observations, ids: Integers, leverage: Floats) -> Booleans:
    unreliable = ~(leverage <= _MOST_EXACT_LEVERAGE)
    if not refitter.model.family.constant_curvature and (high := leverage > MOST_LEVERAGE).any():
        unreliable |= high & ~_takes_a_random_level(refitter.whole.layout, rows, ids)
    return unreliable


def _taking_a_kind(whole: FoldFit, rows: Observations, folds: Round) -> Integers:
    """The folds whose training rows lack one of the kinds of `Family.needed_rows`, at all or at a fixed level."""
    takes, (first, last) = np.zeros(len(folds), bool), folds.dropped.T
    if not (kinds := whole.family.needed_rows(np.asarray(rows.response))):
        return np.flatnonzero(takes)
    all_cells, all_codes = folds.cells(rows).astype(np.intp), [factor.read(rows.variables) for factor in whole.factors]
    for is_of_kind in kinds.values():
        if not len(cells := all_cells[is_of_kind]):
            continue
        spans = [(cells.min(), cells.max())]
        for factor, codes in zip(whole.factors, (codes[is_of_kind] for codes in all_codes), strict=True):
            low, high = np.full(len(factor.levels), cells.max()), np.full(len(factor.levels), -1)
            np.minimum.at(low, codes, cells)
            np.maximum.at(high, codes, cells)
            could_be_taken = (low <= high) & (high - low < (last - first).max())
            spans += zip(low[could_be_taken], high[could_be_taken], strict=True)
        for low, high in spans:
            takes |= (first <= low) & (high < last)
    return np.flatnonzero(takes)


def _takes_a_random_level(layout: Layout, rows: Observations, ids: Integers) -> Booleans:
    """Rows whose fold holds a whole level of a random effect. Their leverage is high, but the step sets it to zero."""
    takes = np.zeros(ids.max() + 2, bool)
    for factor in {f for predictor in layout.predictors for smooth in predictor.smooths for f in smooth.random}:
        codes, one_fold = factor.read(rows.variables), np.zeros(len(factor.levels), np.intp)
        one_fold[codes] = ids
        is_shared = np.bincount(codes, one_fold[codes] != ids) > 0
        takes[one_fold[~is_shared]] = True
    return takes[ids]
