"""One candidate through all the folds of a plan."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.blas import single_threaded_blas
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.metrics import Metric
from lissom.crossval.refit.all import RefitAll
from lissom.crossval.refit.coefficients import RefitCoefficients
from lissom.crossval.refit.deletion import score_small_folds
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.crossval.refit.refitter import Refitter
from lissom.crossval.refit.smoothing import RefitSmoothing
from lissom.crossval.result import CVResult, mean_and_error
from lissom.crossval.scoring import Outcome, input_predictions, tally_folds
from lissom.crossval.study import Study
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


def check_refit(refit: str) -> None:
    if not isinstance(refit, str) or refit not in _REFITTERS:
        raise InputError(unknown_name("refit", refit, _REFITTERS))


class Evaluation:
    """Running it fills `outcomes`. What went wrong in any folds is told once, at the end."""

    def __init__(self, study: Study, metric: Metric, refit: str, progress: Progress, keep_fits: bool = False) -> None:
        self._study, self._metric, self._refit, self._progress = study, metric, refit, progress
        self._in_memory = isinstance(study.rows, InMemory)
        self._keep_fits = keep_fits
        self._lacking = Counter[str]()
        self._in_gaps = 0
        self._troubled: dict[Trouble, list[int]] = {}
        self.outcomes: list[Outcome] = []

    def run(self, subject: str = "") -> CVResult:
        """`subject` opens each warning."""
        study, rounds, first_fold = self._study, self._study.plan.rounds, 0
        with single_threaded_blas(), each_warning_once():
            refitter = _REFITTERS[self._refit](study, self._metric.needs_scale)
            for folds in rounds:
                self.outcomes.append(self._run_round(refitter, folds, first_fold))
                first_fold += len(folds)
        scores, sizes = (np.concatenate([getattr(o, name) for o in self.outcomes]) for name in ("scores", "sizes"))
        if self._metric.function is None:
            scores[np.isnan(scores)] = np.inf
        if isinstance(refitter, RefitCoefficients) and refitter.whole.trouble:
            self._troubled[refitter.whole.trouble] = list(range(len(scores)))
        self._report(subject, scores)
        model, plan = study.candidate.model, study.plan
        by_row = partial(input_predictions, study.rows, self.outcomes)
        return CVResult(
            scores,
            sizes,
            *mean_and_error(scores, sizes, plan),
            n_folds=plan.n_folds,
            repeats=len(scores) // plan.n_folds,
            metric=self._metric.name,
            refit=self._refit,
            exact=self._refit != "coefficients" or model.family.constant_curvature,
            n_obs=study.n_rows,
            formula="; ".join(formula.text for formula in model.formulas),
            _by_row=by_row() if self._in_memory else by_row,
        )

    def _run_round(self, refitter: Refitter, folds: Round, first_fold: int) -> Outcome:
        study, count = self._study, len(folds)
        if isinstance(refitter, RefitCoefficients) and self._in_memory and count >= _MANY_FOLDS and not self._keep_fits:
            scores, sizes, predictions, chosen = score_small_folds(refitter, folds, self._metric)
            outcome = Outcome(folds, first_fold, scores, sizes, predictions)
            self._progress.advance(count - len(chosen))
        else:
            blank = np.full(study.n_rows, np.nan) if self._in_memory else None
            outcome = Outcome(folds, first_fold, np.empty(count), np.empty(count, np.intp), blank)
            chosen = np.arange(count)
        if not len(chosen):
            return outcome
        parts = study.rows.derive(SortedRows.of, folds, study.candidate.options.columns)
        with closing(self._watched(refitter.fits(parts, folds, chosen), first_fold + chosen)) as fits:
            for first in range(0, len(chosen), _FOLDS_PER_PASS):
                some = chosen[first : first + _FOLDS_PER_PASS]
                self._score(outcome, parts, some, list(islice(fits, len(some))))
        return outcome

    def _watched(self, fits: Iterator[FoldFit], numbers: Integers) -> Generator[FoldFit, None, None]:
        for number in numbers.tolist():
            try:
                fit = next(fits)
            except InputError as error:
                raise type(error)(f"Fold {number} cannot be fitted. {error}") from error
            if fit.trouble:
                self._troubled.setdefault(fit.trouble, []).append(number)
            self._progress.advance()
            yield fit

    def _score(self, outcome: Outcome, parts: Partitions[SortedRows], chosen: Integers, fits: list[FoldFit]) -> None:
        metric = None if self._metric.function else self._metric  # the user's function needs a whole fold at once
        tallies = parts.sum(tally_folds, outcome.folds.tested[chosen], fits, metric, outcome.predictions)
        for fold, tally in zip(chosen.tolist(), tallies, strict=True):
            if not tally.n_rows:
                raise InputError(f"Fold {outcome.first_fold + fold} has no rows to test. Lower n_folds.")
            outcome.scores[fold], outcome.sizes[fold] = tally.score(self._metric), tally.n_rows
            self._lacking += tally.lacking or Counter()
            self._in_gaps += tally.in_gaps
        if self._keep_fits or not self._in_memory:
            outcome.fits += fits

    def _report(self, subject: str, scores: Floats) -> None:
        def described(folds: list[int]) -> str:
            listed = ", ".join(map(str, folds[:5])) + (", ..." if len(folds) > 5 else "")
            return f"{len(folds):,} of {len(scores):,} folds ({listed})"

        if self._lacking:
            counts = ", ".join(f"{name}: {count:,}" for name, count in self._lacking.items())
            warn(
                f"{subject}Some held-out rows have a level that their fold's training rows lack ({counts}). They were "
                "predicted at the training rows' average effect."
            )
        if self._in_gaps:
            warn(
                f"{subject}{self._in_gaps:,} held-out rows lie in a cell that their fold's training rows leave empty, "
                "or differ in columns that are aliased there. Their predictions are NaN. So that models are scored on "
                "the same rows, their loss is that of the fit without the aliased columns."
            )
        for trouble, folds in self._troubled.items():
            trouble.warn(subject, f" in {described(folds)}")
        if lost := np.flatnonzero(~np.isfinite(scores)).tolist():
            warn(
                f"{subject}The loss is not finite in {described(lost)}, as when a prediction makes its response "
                "impossible. Try the family's default link, or metric='mae'."
            )
