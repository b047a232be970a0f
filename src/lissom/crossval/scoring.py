"""One pass that predicts and scores the test rows of some folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, blocks_of
from lissom.blas import single_threaded_blas
from lissom.crossval.arrangement import Arranged
from lissom.crossval.fold_fit import FoldFit
from lissom.crossval.metrics import Metric


@dataclass(frozen=True, eq=False)
class Tally:
    """What some test rows add to one fold's score."""

    n_rows: int = 0
    loss: float = 0.0
    share: float = 0.0
    lacking: Counter[str] | None = None  # by factor, the rows whose level the training rows lacked
    rows: tuple[tuple[Floats, Floats | None, Floats], ...] = ()  # responses, weights and predictions, for a function

    def __add__(self, other: "Tally") -> "Tally":
        lacking = self.lacking + other.lacking if self.lacking and other.lacking else self.lacking or other.lacking
        sums = self.n_rows + other.n_rows, self.loss + other.loss, self.share + other.share
        return Tally(*sums, lacking, self.rows + other.rows)

    def score(self, metric: Metric) -> float:
        if metric.function is None:
            return self.loss / self.share
        y, w, predictions = zip(*self.rows, strict=True)
        return metric.call(np.concatenate(y), None if w[0] is None else np.concatenate(w), np.concatenate(predictions))


def tally_folds(
    part: Arranged, tested: Integers, fits: Sequence[FoldFit], metric: Metric | None, predictions: Floats | None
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
        y, w, counted = shard.response, shard.weights, Tally(len(block), lacking=lacking)
        if predictions is not None:
            predictions[places] = fit.family.mean(eta)
        if metric is None:
            return replace(counted, rows=((y, w, fit.family.mean(eta)),))
        loss, shares = metric.losses(y, w, eta, fit.family, fit.scale).sum(), metric.shares(w)
        return replace(counted, loss=float(loss), share=float(len(y) if shares is None else shares.sum()))

    tallies = [Tally()] * len(fits)
    with single_threaded_blas(), np.errstate(all="ignore"):
        for (fold, _, _), result in zip(tasks, part.each(tally, tasks), strict=True):
            tallies[fold] += result
    return tuple(tallies)
