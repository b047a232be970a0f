"""One candidate through all the folds of a plan."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.arrangement import Arranged
from lissom.crossval.fold_fit import SEPARATED, UNCONVERGED, FoldFit
from lissom.crossval.metrics import Metric
from lissom.crossval.plan import UNTESTED, Round
from lissom.crossval.refit_all import RefitAll
from lissom.crossval.refitting import Refitter
from lissom.crossval.result import CVResult, mean_and_error
from lissom.crossval.scoring import held_out_means, tally_folds
from lissom.crossval.study import Study
from lissom.design import Observations
from lissom.errors import ConvergenceWarning, InputError, unknown_name, warn
from lissom.parallel import single_threaded_blas
from lissom.progress import Progress

_REFITTERS: dict[str, type[Refitter]] = {"all": RefitAll}
_FOLDS_PER_PASS = 128
_ADVICE = {
    SEPARATED: "Separation in {}: the covariates predict some training responses perfectly, so held-out predictions "
    "can be extreme. Merge rare levels, or use select=True or a random effect.",
    UNCONVERGED: "The smoothing parameters did not converge in {}. Try method='REML', a lower k or fewer terms.",
}


@dataclass(eq=False)
class Outcome:
    """One round's results. Rows in memory keep their predictions; other rows keep the fits that can make them."""

    folds: Round
    first_fold: int
    scores: Floats
    sizes: Integers
    predictions: Floats | None
    fits: list[FoldFit] = field(default_factory=list)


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
        self._troubled: dict[str, list[int]] = {}
        self.outcomes: list[Outcome] = []

    def run(self, subject: str = "") -> CVResult:
        """`subject` opens each warning."""
        study, rounds, first_fold = self._study, self._study.plan.rounds, 0
        with single_threaded_blas():
            refitter = _REFITTERS[self._refit](study, self._metric.needs_scale)
            for folds in rounds:
                self.outcomes.append(self._run_round(refitter, folds, first_fold))
                first_fold += len(folds)
        scores, sizes = (np.concatenate([getattr(o, name) for o in self.outcomes]) for name in ("scores", "sizes"))
        if self._metric.function is None:
            scores[np.isnan(scores)] = np.inf
        self._report(subject, scores)
        model, plan = study.candidate.model, study.plan
        by_row = partial(_by_row, study.rows, self.outcomes)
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
            _by_row=partial(tuple, by_row()) if self._in_memory else by_row,  # type: ignore[arg-type]
        )

    def _run_round(self, refitter: Refitter, folds: Round, first_fold: int) -> Outcome:
        study, chosen = self._study, np.arange(len(folds))
        predictions = np.full(study.n_rows, np.nan) if self._in_memory else None
        outcome = Outcome(folds, first_fold, np.empty(len(folds)), np.empty(len(folds), np.intp), predictions)
        parts = study.rows.derive(Arranged.of, folds, study.candidate.options.columns)
        fits = self._watched(refitter.fits(parts, folds, chosen), first_fold + chosen)
        for first in range(0, len(chosen), _FOLDS_PER_PASS):
            self._score(outcome, parts, chosen[first : first + _FOLDS_PER_PASS], list(islice(fits, _FOLDS_PER_PASS)))
        return outcome

    def _watched(self, fits: Iterator[FoldFit], numbers: Integers) -> Iterator[FoldFit]:
        for number in numbers.tolist():
            try:
                fit = next(fits)
            except InputError as error:
                raise type(error)(f"Fold {number} cannot be fitted. {error}") from error
            if fit.trouble:
                self._troubled.setdefault(fit.trouble, []).append(number)
            self._progress.advance()
            yield fit

    def _score(self, outcome: Outcome, parts: Partitions[Arranged], chosen: Integers, fits: list[FoldFit]) -> None:
        # The user's function stays here: the parts return their rows for it.
        metric = Metric(self._metric.name, np.subtract) if self._metric.function else self._metric
        tallies = parts.sum(tally_folds, outcome.folds.tested[chosen], fits, metric, outcome.predictions)
        for fold, tally in zip(chosen.tolist(), tallies, strict=True):
            if not tally.n_rows:
                raise InputError(f"Fold {outcome.first_fold + fold} has no rows to test. Lower n_folds.")
            outcome.scores[fold], outcome.sizes[fold] = tally.score(self._metric), tally.n_rows
            self._lacking += tally.lacking or Counter()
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
        for trouble, folds in self._troubled.items():
            warn(subject + _ADVICE[trouble].format(described(folds)), ConvergenceWarning)
        if lost := np.flatnonzero(~np.isfinite(scores)).tolist():
            warn(
                f"{subject}The loss is not finite in {described(lost)}, as happens when a prediction makes its response "
                "impossible. Try the family's default link, or metric='mae'."
            )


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
    return held_out_means(Arranged.of(rows, folds, ()), folds.tested, fits), folds.fold_ids(rows)


def _by_row(rows: Partitions[Observations], outcomes: list[Outcome]) -> tuple[Floats, Integers]:
    predictions, fold_ids = usable_predictions(rows, outcomes)
    kept = np.concatenate(list(rows.map(_kept)))
    if len(kept) == len(predictions):
        return predictions, fold_ids
    all_predictions, all_ids = np.full(len(kept), np.nan), np.full(len(kept), UNTESTED)
    all_predictions[kept], all_ids[kept] = predictions, fold_ids
    return all_predictions, all_ids


def _kept(rows: Observations) -> np.ndarray:
    return np.ones(len(rows), bool) if rows.kept is None else rows.kept
