"""CV+ prediction intervals (Barber, Candès, Ramdas and Tibshirani 2021).

Row i has the held-out residual R_i, and m_i is the prediction at a new row by the fold that held row i out. The
interval runs from a low quantile of m_i - R_i to a high quantile of m_i + R_i. With groups it is groups that are
exchangeable, and each has a mass of one, which its rows share.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard
from lissom.blas import single_threaded_blas
from lissom.crossval.candidate import Candidate
from lissom.crossval.evaluation import Evaluation, check_refit
from lissom.crossval.folds.plan import UNTESTED
from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.metrics import METRICS
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.crossval.scoring import usable_predictions
from lissom.crossval.study import open_studies
from lissom.data import make_table, table_kind
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, warn
from lissom.fitting import Selection, evaluate, fit_rows
from lissom.progress import Progress

_ENTRIES_AT_ONCE = 2_000_000
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Conformal:
    """Prediction intervals that assume only that new rows (or groups) are exchangeable with the data's."""

    level: float
    _whole: Selection
    _fits: list[FoldFit]
    _residuals: Floats  # in rising order
    _folds: Integers  # of each residual
    _masses: Floats  # the running total of the rows' masses, from 0

    def interval(self, data: Any) -> Any:
        """A table with `lower` and `upper`, and the `fit` of the model on all rows."""
        rows, family = self._whole.observe(data), self._whole.fit.family
        limits, step = np.empty((2, len(rows))), min(max(_ENTRIES_AT_ONCE // len(self._fits), 1), 10_000)
        with single_threaded_blas(), np.errstate(all="ignore"):
            fit = family.mean(evaluate(self._whole.fit, rows, linear_predictors, self._whole.raw_coefficients))
            for first in range(0, len(rows), step):
                means = self._by_fold(rows.take(slice(first, first + step)))
                limits[:, first : first + step] = -self._upper(-means), self._upper(means)
        low, high = family.mean_range  # which stops just short of the response's
        lower, upper = limits.clip(np.floor(low), 1 if high <= 1 else None)
        table = {"fit": fit, "lower": lower, "upper": upper}
        return make_table({name: rows.aligned(values) for name, values in table.items()}, table_kind(data), data)

    def __repr__(self) -> str:
        return f"Conformal(level={self.level:g}, {len(self._fits):,} folds, {len(self._residuals):,} residuals)"

    @property
    def _needed(self) -> float:
        """The mass that must lie at or below the upper limit. The new row has a mass of one, at infinity."""
        return self.level * (self._masses[-1] + 1) * (1 - _ROUNDING)

    def _by_fold(self, rows: Observations) -> Floats:
        means, shard = np.empty((len(rows), len(self._fits))), DataShard(rows, self._fits[0].layout)
        for fold, fit in enumerate(self._fits):
            shard = shard if shard.layout is fit.layout else DataShard(rows, fit.layout)
            means[:, fold] = fit.family.mean(fit.predictors(shard)[0])
        return means

    def _upper(self, means: Floats) -> Floats:
        """Only residuals within the folds' spread of the residuals' own quantile can change places with it."""
        residuals, limits = self._residuals, np.full(len(means), np.inf)
        if self._needed > self._masses[-1]:
            return limits
        pivot, spreads = residuals[self._masses.searchsorted(self._needed) - 1], np.ptp(means, axis=1)
        spreads[np.isnan(spreads)] = np.inf
        waiting = np.argsort(-spreads)
        while len(waiting):
            spread = spreads[waiting[0]]
            first, last = residuals.searchsorted(pivot - spread), residuals.searchsorted(pivot + spread, "right")
            chosen, waiting = np.split(waiting, [max(min(_ENTRIES_AT_ONCE // (last - first), 256), 1)])
            ends = means[chosen][:, self._folds[first:last]] + residuals[first:last]
            order, each = ends.argsort(axis=1), np.arange(len(chosen))
            reached = self._masses[first] + np.diff(self._masses[first : last + 1])[order].cumsum(axis=1)
            limits[chosen] = ends[each, order[each, (reached[:, :-1] < self._needed).sum(axis=1)]]
        return limits


def conformal(
    model: Any, data: Any, *, level: float = 0.9, refit: str = "all", progress: bool | None = None, **options: Any
) -> Conformal:
    """CV+ intervals (jackknife+ for n_folds="loo") of a GAM or a formula, with the options of `cross_validate`."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as in level=0.9, not {level!r}.")
    check_refit(refit)
    rule = FoldRule.taken_from(options)
    candidate = Candidate.of(model, **options)
    with Progress("Cross-validating", show=progress) as bar:
        [study] = open_studies([candidate], data, rule, bar)
        if study.plan.n_fits > study.plan.n_disjoint:
            raise InputError("Conformal intervals hold each row out once. Leave out repeats, and overlapping folds.")
        whole = fit_rows(study.rows, candidate.model, candidate.options)
        evaluation = Evaluation(study, METRICS["mae"], refit, bar, keep="fits")
        evaluation.run()
    predictions, folds = usable_predictions(study.rows, evaluation.outcomes)
    residuals = np.abs(np.concatenate(list(study.rows.map(_response))) - predictions)
    order = np.flatnonzero((folds != UNTESTED) & ~np.isnan(residuals))
    order = order[residuals[order].argsort()]
    groups = rule.group_codes(study.rows)
    masses = np.ones(len(order)) if groups is None else 1 / np.bincount(groups[order])[groups[order]]
    fits = [fit for outcome in evaluation.outcomes for fit in outcome.fits]
    result = Conformal(
        float(level), Selection.excluding(whole), fits, residuals[order], folds[order], np.append(0, masses.cumsum())
    )
    if result._needed > masses.sum():
        units = f"{masses.sum():,.0f} {'rows' if groups is None else 'groups'}"
        warn(f"With {units}, no finite interval can promise level={level:g}. Lower the level, or add data.")
    return result


def _response(rows: Observations) -> Floats:
    return np.asarray(rows.response)
