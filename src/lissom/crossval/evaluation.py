"""One candidate through all the folds of a plan."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions, add, total
from lissom.blas import single_threaded_blas
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.metrics import Metric
from lissom.crossval.refit.all import RefitAll
from lissom.crossval.refit.coefficients import RefitCoefficients
from lissom.crossval.refit.deletion import score_small_folds
from lissom.crossval.refit.estimator import RefitEstimator
from lissom.crossval.refit.hazards import RefitHazards
from lissom.crossval.refit.refitter import Refitter
from lissom.crossval.refit.smoothing import RefitSmoothing
from lissom.crossval.result import CVResult, HeldOut
from lissom.crossval.scoring import HeldOutFit, Outcome, input_predictions, no_predictions, observed, tally_folds
from lissom.crossval.study import Study
from lissom.crossval.uncertainty import Uncertainty, mean_and_error
from lissom.design import Observations
from lissom.errors import InputError, each_warning_once, unknown_name, warn
from lissom.fitting.troubles import Trouble
from lissom.progress import Progress

_REFITTERS: dict[str, type[Refitter]] = {
    "all": RefitAll,
    "smoothing": RefitSmoothing,
    "coefficients": RefitCoefficients,
}
_FOLDS_PER_PASS = 128
_MANY_FOLDS = 30

Kept = Literal["scores", "predictions", "fits"]  # each with those before it


def check_refit(refit: str) -> None:
    if not isinstance(refit, str) or refit not in _REFITTERS:
        raise InputError(unknown_name("refit", refit, _REFITTERS))


def _refitter_for(study: Study, refit: str) -> type[Refitter]:
    family = study.candidate.model.family
    if refit != "all" and not family.has_row_losses:
        raise InputError(f"The folds of a {family.name} model share no sums, so it needs refit='all', not {refit!r}.")
    return RefitHazards if family.has_baseline else _REFITTERS[refit]


class Evaluation:
    """Running it fills `outcomes`. What went wrong in any folds is told once, at the end."""

    def __init__(
        self, study: Study, metric: Metric, refit: str, progress: Progress, *, keep: Kept = "predictions"
    ) -> None:
        self._study, self._progress, self._keep = study, progress, keep
        self._metric = metric.oriented(study.rows, study.candidate.model.family)
        self._refit = refit if study.candidate.estimator is None else "all"
        self._in_memory = isinstance(study.rows, InMemory)
        self._edf = 0.0
        self._troubled: dict[Trouble, list[int]] = {}
        self.outcomes: list[Outcome] = []

    def run(self, subject: str = "") -> CVResult:
        """`subject` opens each warning."""
        study, metric, first_fold = self._study, self._metric, 0
        with single_threaded_blas(), each_warning_once():
            is_gam = study.candidate.estimator is None
            refitter = _refitter_for(study, self._refit)(study, metric.needs_scale) if is_gam else RefitEstimator(study)
            for folds in study.plan.rounds:
                self.outcomes.append(self._run_round(refitter, folds, first_fold))
                first_fold += len(folds)
        scores, sizes = (np.concatenate([getattr(o, name) for o in self.outcomes]) for name in ("scores", "sizes"))
        if metric.of_fold is None:
            scores[np.isnan(scores)] = np.inf
        if isinstance(refitter, RefitCoefficients):
            self._edf = refitter.whole.edf
            self._troubled |= {refitter.whole.trouble: list(range(len(scores)))} if refitter.whole.trouble else {}
        self._report(subject, scores)
        return self._result(scores, sizes)

    def _result(self, scores: Floats, sizes: Integers) -> CVResult:
        study, metric, plan, family = self._study, self._metric, self._study.plan, self._study.candidate.model.family
        score, error = mean_and_error(scores, sizes, plan)
        if plan.has_independent_rows and metric.of_fold is None:
            uncertainty = Uncertainty.of_rows(total(o.sums for o in self.outcomes), study.n_rows, self._edf)
        else:
            uncertainty = Uncertainty(error, min(plan.n_folds, int(np.count_nonzero(~np.isnan(scores)))))
        by_row = partial(_held_out, study.rows, self.outcomes)
        return CVResult(
            scores,
            sizes,
            score,
            error,
            n_folds=plan.n_folds,
            repeats=len(scores) // plan.n_folds,
            metric=metric.name,
            greater_is_better=bool(metric.greater_is_better),
            refit=self._refit,
            exact=self._refit != "coefficients" or family.constant_curvature,
            n_obs=study.n_rows,
            formula=study.candidate.label,
            _uncertainty=uncertainty,
            _bounds=metric.bounds,
            _family=family,
            _table_kind=study.table_kind,
            _by_row=None if self._keep == "scores" else by_row() if self._in_memory else by_row,
        )

    def _run_round(self, refitter: Refitter | RefitEstimator, folds: Round, first_fold: int) -> Outcome:
        study, count = self._study, len(folds)
        if (
            isinstance(refitter, RefitCoefficients)
            and self._in_memory
            and count >= _MANY_FOLDS
            and self._keep != "fits"
        ):
            outcome, chosen = score_small_folds(refitter, folds, first_fold, self._metric)
            self._progress.advance(count - len(chosen))
        else:
            keeps_rows = self._in_memory and self._keep != "scores"
            blank = no_predictions(study.n_rows, study.candidate.model.family) if keeps_rows else None
            outcome = Outcome(folds, first_fold, np.empty(count), np.empty(count, np.intp), blank)
            chosen = np.arange(count)
        if not len(chosen):
            return outcome
        parts = study.rows.derive(SortedRows.of, folds, study.candidate.options.columns)
        step = 1 if isinstance(refitter, RefitEstimator) else _FOLDS_PER_PASS  # a forest, say, is large
        with closing(self._watched(refitter.fits(parts, folds, chosen), first_fold + chosen)) as fits:
            for first in range(0, len(chosen), step):
                some = chosen[first : first + step]
                self._score(outcome, parts, some, list(islice(fits, len(some))))
        return outcome

    def _watched(self, fits: Iterator[HeldOutFit], numbers: Integers) -> Generator[HeldOutFit, None, None]:
        for number in numbers.tolist():
            try:
                fit = next(fits)
            except InputError as error:
                raise type(error)(f"Fold {number} cannot be fitted. {error}") from error
            if fit.trouble:
                self._troubled.setdefault(fit.trouble, []).append(number)
            self._edf = max(self._edf, fit.edf)
            self._progress.advance()
            yield fit

    def _score(self, outcome: Outcome, parts: Partitions[SortedRows], chosen: Integers, fits: list[HeldOutFit]) -> None:
        metric = None if self._metric.of_fold else self._metric  # which needs a whole fold at once
        tallies = parts.sum(tally_folds, outcome.folds.tested[chosen], fits, metric, outcome.predictions)
        for fold, tally in zip(chosen.tolist(), tallies, strict=True):
            if not tally.n_rows:
                raise InputError(f"Fold {outcome.first_fold + fold} has no rows to test. Lower n_folds.")
            outcome.scores[fold], outcome.sizes[fold] = tally.score(self._metric), tally.n_rows
            outcome.sums, outcome.oddities = add(outcome.sums, tally.sums), outcome.oddities + tally.oddities
        if self._keep == "fits" or (self._keep == "predictions" and not self._in_memory):
            outcome.fits += fits

    def _report(self, subject: str, scores: Floats) -> None:
        def described(folds: list[int]) -> str:
            listed = ", ".join(map(str, folds[:5])) + (", ..." if len(folds) > 5 else "")
            return f"{len(folds):,} of {len(scores):,} folds ({listed})"

        total(outcome.oddities for outcome in self.outcomes).warn(subject)
        for trouble, folds in self._troubled.items():
            trouble.warn(subject, f" in {described(folds)}")
        if np.isnan(scores).all():
            raise InputError(
                f"The metric {self._metric.name} is undefined in every fold, as when a fold has one row or one class. "
                "Use fewer folds, or folds='stratified'."
            )
        if undefined := np.flatnonzero(np.isnan(scores)).tolist():
            warn(
                f"{subject}The metric {self._metric.name} is undefined in {described(undefined)}, as when a fold has "
                "one class. The score leaves them out. Use fewer folds, or folds='stratified'."
            )
        if lost := np.flatnonzero(np.isinf(scores)).tolist():
            warn(
                f"{subject}The loss is not finite in {described(lost)}, as when a prediction makes its response "
                "impossible. Try the family's default link, or metric='mae'."
            )


def _held_out(rows: Partitions[Observations], outcomes: list[Outcome]) -> HeldOut:
    return HeldOut(*input_predictions(rows, outcomes), *observed(rows))
