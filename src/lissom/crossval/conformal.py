"""CV+ prediction intervals (Barber, Candès, Ramdas and Tibshirani 2021).

Row i has the held-out residual R_i, in units of its expected size, and m_i is the prediction at a new row by the fold
that held row i out. If errors there have the expected size s, the interval runs from a low quantile of m_i - s R_i to
a high quantile of m_i + s R_i. With groups it is groups that are exchangeable, and each has a mass of one, which its
rows share.
"""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.blas import single_threaded_blas
from lissom.cached import cached_property
from lissom.crossval.candidate import Candidate
from lissom.crossval.conformal_file import Errors, read_conformal, save_conformal
from lissom.crossval.evaluation import Evaluation, check_refit
from lissom.crossval.folds.plan import UNTESTED
from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.metrics import METRICS, suited_metrics
from lissom.crossval.noise import Noise
from lissom.crossval.refit.estimator import EstimatorFit, RefitEstimator
from lissom.crossval.scoring import usable_predictions
from lissom.crossval.study import Study, open_studies
from lissom.data import make_table, table_kind
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, check_level, warn
from lissom.fitting import Selection, evaluate, fit_rows
from lissom.inference.statistics import measure
from lissom.models.fitted import Fitted
from lissom.progress import Progress
from lissom.storage.record import Record

_ENTRIES_AT_ONCE = 2_000_000
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Conformal:
    """Prediction intervals that assume only that new rows (or groups) are exchangeable with the data's.

    `conformal` makes them, to cover the share `level` of new responses.

    Example:
        band = ls.conformal("y ~ s(x)", data, level=0.9, seed=0)
    """

    level: float
    _whole: Fitted | EstimatorFit  # on all rows
    _fits: list[Any]
    _errors: Errors
    _noise: Noise | None

    def interval(self, data: Any) -> Any:
        """A table with `lower` and `upper` for each row of `data`, and the `fit` of the model on all rows.

        Example:
            band.interval(new)
        """
        rows, family = self._reader.observe(data), self._fits[0].family
        limits, step = np.empty((2, len(rows))), min(max(_ENTRIES_AT_ONCE // len(self._fits), 1), 10_000)
        with single_threaded_blas(), np.errstate(all="ignore"):
            fit = _predict(self._reader, rows)
            sizes = self._noise.at(rows, fit) if self._noise and len(rows) else np.ones(len(rows))
            for some in (slice(first, first + step) for first in range(0, len(rows), step)):
                means = self._by_fold(rows.take(some)) / sizes[some, None]
                limits[:, some] = -self._upper(-means), self._upper(means)
        low, high = family.mean_range  # which stops just short of the response's
        lower, upper = (limits * sizes).clip(np.floor(low), 1 if high <= 1 else None)
        table = {"fit": fit, "lower": lower, "upper": upper}
        return make_table({name: rows.aligned(values) for name, values in table.items()}, table_kind(data), data)

    def input_columns(self) -> list[str]:
        """The columns that `interval` reads.

        Example:
            new[band.input_columns()]
        """
        return self._reader.columns

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load` at `path`. It holds each fold's fit, and the size of each held-out error.

        Example:
            band.save("band.lissom")
        """
        if isinstance(self._whole, EstimatorFit):
            raise InputError("A model file holds no code, so only the intervals of a GAM can be saved. Use pickle.")
        save_conformal(path, self.level, self._whole, self._fits, self._errors, self._noise)

    @classmethod
    def read(cls, document: Record) -> Self:
        """From an open model file. Users call `lissom.load`."""
        return cls(*read_conformal(document))

    def __repr__(self) -> str:
        width = f"follows {', '.join(self._noise.inputs)}" if self._noise else "is constant"
        counts = f"{len(self._fits):,} folds, {len(self._errors.sizes):,} residuals"
        return f"Conformal(level={self.level:g}, {counts}; the width {width})"

    @property
    def _reader(self) -> Selection | EstimatorFit:
        return self._whole.whole.for_new_rows if isinstance(self._whole, Fitted) else self._whole

    @cached_property
    def _masses(self) -> Floats:
        """The running total of the rows' masses, from 0."""
        return np.append(0, self._errors.masses.cumsum())

    @property
    def _needed(self) -> float:
        """The mass that must lie at or below the upper limit. The new row has a mass of one, at infinity."""
        return self.level * (self._masses[-1] + 1) * (1 - _ROUNDING)

    def _by_fold(self, rows: Observations) -> Floats:
        if isinstance(self._whole, EstimatorFit):
            return np.column_stack([fit.forecast(rows).mean for fit in self._fits])
        derived = self._whole.fit.model.derived  # each fold derives these by its own lessons
        values = {name: column for name, column in rows.variables.values.items() if name not in derived}
        rows = replace(rows, variables=replace(rows.variables, values=values))
        means, shard = np.empty((len(rows), len(self._fits))), DataShard(rows, self._fits[0].layout)
        for fold, fit in enumerate(self._fits):
            shard = shard if shard.layout is fit.layout else DataShard(rows, fit.layout)
            means[:, fold] = fit.family.mean(fit.predictors(shard)[0]).ravel()
        return means

    def _upper(self, means: Floats) -> Floats:
        """Only residuals within the folds' spread of the residuals' own quantile can change places with it."""
        residuals, limits = self._errors.sizes, np.full(len(means), np.inf)
        if self._needed > self._masses[-1]:
            return limits
        pivot, spreads = residuals[self._masses.searchsorted(self._needed) - 1], np.ptp(means, axis=1)
        spreads[np.isnan(spreads)] = np.inf
        waiting = np.argsort(-spreads)
        while len(waiting):
            spread = spreads[waiting[0]]
            first, last = residuals.searchsorted(pivot - spread), residuals.searchsorted(pivot + spread, "right")
            chosen, waiting = np.split(waiting, [max(min(_ENTRIES_AT_ONCE // (last - first), 256), 1)])
            ends = means[chosen][:, self._errors.folds[first:last]] + residuals[first:last]
            order, each = ends.argsort(axis=1), np.arange(len(chosen))
            reached = self._masses[first] + np.diff(self._masses[first : last + 1])[order].cumsum(axis=1)
            limits[chosen] = ends[each, order[each, (reached[:, :-1] < self._needed).sum(axis=1)]]
        return limits


def conformal(
    model: Any, data: Any, *, level: float = 0.9, refit: str = "all", progress: bool | None = None, **options: Any
) -> Conformal:
    """CV+ intervals (jackknife+ for n_folds="loo"), whose width follows the noise.

    `level` is the share of new responses to cover. `model`, `data`, `refit`, `progress` and the other options are
    those of `cross_validate`.

    Example:
        band = ls.conformal("Ozone ~ s(Temp)", "examples/airquality.csv", level=0.9, seed=0)
        band.interval({"Temp": [65.0, 90.0]})
    """
    check_level(level)
    check_refit(refit)
    rule = FoldRule.taken_from(options)
    candidate = Candidate.of(model, **options)
    if "mae" not in suited_metrics(family := candidate.model.family):
        raise InputError(
            f"Conformal intervals need one number as response and prediction, unlike the {family.name} family."
        )
    with Progress("Cross-validating", show=progress) as bar:
        [study] = open_studies([candidate], data, rule, bar)
        if study.plan.n_fits > study.plan.n_disjoint or rule.repeats > 1:
            raise InputError("Conformal intervals hold each row out once. Leave out repeats, and overlapping folds.")
        whole = _fit_all_rows(study)
        evaluation = Evaluation(study, METRICS["mae"], refit, bar, keep="fits")
        evaluation.run()
    predictions, folds = usable_predictions(study.rows, evaluation.outcomes)
    predictions, groups = predictions.ravel(), study.rule.group_codes(study.rows)
    residuals = np.abs(np.concatenate(list(study.rows.map(_response))) - predictions)
    predict = partial(_predict, whole.whole if isinstance(whole, Fitted) else whole)
    noise, expected = Noise.learn(study.rows, predict, predictions, residuals, groups)
    residuals /= expected
    order = np.flatnonzero((folds != UNTESTED) & ~np.isnan(residuals))
    order = order[residuals[order].argsort()]
    masses = np.ones(len(order)) if groups is None else 1 / np.bincount(groups[order])[groups[order]]
    fits = [fit for outcome in evaluation.outcomes for fit in outcome.fits]
    result = Conformal(float(level), whole, fits, Errors(residuals[order], folds[order], masses), noise)
    if result._needed > masses.sum():
        units = f"{masses.sum():,.0f} {'rows' if groups is None else 'groups'}"
        warn(f"With {units}, no finite interval can promise level={level:g}. Lower the level, or add data.")
    return result


def _fit_all_rows(study: Study) -> Fitted | EstimatorFit:
    candidate = study.candidate
    if candidate.estimator is not None:
        return study.rows.sum(RefitEstimator(study).fit)
    fit = fit_rows(study.rows, candidate.model, candidate.options)
    return Fitted(fit, None, None, study.table_kind, measure(fit, study.rows))


def _predict(model: Selection | EstimatorFit, rows: Observations) -> Floats:
    if isinstance(model, EstimatorFit):
        return model.forecast(rows).mean if len(rows) else np.empty(0)
    return model.fit.family.mean(evaluate(model.fit, rows, linear_predictors, model.raw_coefficients)).ravel()


def _response(rows: Observations) -> Floats:
    return np.asarray(rows.response)
