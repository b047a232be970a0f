"""The search: start from a ridge of all features, and keep each change that lowers the loss on rows left out."""

from dataclasses import replace

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.data import Factor
from lissom.errors import FitError, InputError, without_warnings
from lissom.families import Family, Multinomial, Ordinal
from lissom.formula.nodes import Text
from lissom.inference.steps import Step
from lissom.progress import Progress
from lissom.selection.drafts import SHARED, Draft
from lissom.selection.features import Feature
from lissom.selection.proposals import Interactions, propose, propose_rough
from lissom.selection.sample import Sample
from lissom.selection.screening import Screen
from lissom.selection.trials import Trial

_MOST_IN_RIDGE = 500
_MOST_ROUNDS = 5
_PAIRS_IN_A_ROUND = 8
_SMALL_GAIN = 0.01  # as a share of the loss
_NEGLIGIBLE = 0.0005
_USEFUL = 2.0  # Akaike's price of a degree of freedom: a ridge that is worth more is not tried without
_WITHIN_REACH = 1.25  # how much worse an ordinal model may start than the multinomial, and still be pursued
_GAMMAS = (2.0, 4.0, 8.0, 16.0, 32.0)


class Search:
    """`steps` records all that was tried."""

    def __init__(self, sample: Sample, features: list[Feature], interactions: Interactions, progress: Progress) -> None:
        self._sample, self._features, self._interactions, self._progress = sample, features, interactions, progress
        self.steps: list[Step] = []

    def run(self, response: str, family: Family, *, may_order: bool) -> Draft:
        """With `may_order`, classes get an ordinal model if that does better."""
        with single_threaded_blas(), without_warnings(), np.errstate(all="ignore"):
            empty, shaped = Draft(response, family, {}), [(feature,) for feature in self._features if feature.shapes]
            null = Trial.of(empty.resized({key: empty.next_size(key) or SHARED for key in shaped}), self._sample)
            self._record("start", null.draft.formula, null, None, kept=True)
            start = self._with_ridge(null)
            best = self._refined(start)
            if may_order and isinstance(family, Multinomial) and (draft := self._as_ordinal(start)):
                ordinal = self._try("order the classes", draft.response, draft, start, within=_WITHIN_REACH)
                if ordinal is not start:
                    ordinal = self._refined(ordinal)
                    wins = ordinal.clearly_beats(best)  # a narrow win may only be that of an order fitted to these rows
                    self._record("prefer", "the ordinal model", ordinal, best, kept=wins)
                    best = ordinal if wins else best
        return best.draft

    def _with_ridge(self, null: Trial) -> Trial:
        """It is kept even if it does not help yet, since the features may matter in curves or pairs."""
        keys = [(feature,) for feature in self._features if not feature.shapes]
        if len(keys) > _MOST_IN_RIDGE:
            gains = Screen(null, self._sample.clusters).gains((key, SHARED) for key in keys)
            best = set(sorted(keys, key=lambda key: -gains[key])[:_MOST_IN_RIDGE])
            keys = [key for key in keys if key in best]
        draft = null.draft.resized(dict.fromkeys(keys, SHARED))
        best_trial = self._try("shrink", f"a ridge of {len(keys)} variables", draft, null, within=np.inf)
        if tamed := [feature.tamed for (feature,) in keys if feature.tamed != feature.text]:
            return self._try("transform", ", ".join(tamed), replace(draft, is_tamed=True), best_trial)
        return best_trial

    def _refined(self, best: Trial) -> Trial:
        best = self._grown(best, n_pairs=0)
        best = self._try("roughen", "penalise slopes", propose_rough(best, self._sample.clusters), best)
        for _ in range(_MOST_ROUNDS):
            earlier, best = best, self._grown(best, _PAIRS_IN_A_ROUND)
            if best is earlier:  # one false lead may have spoiled the rest
                best = self._grown(best, 1)
            if best.loss > (1 - _SMALL_GAIN) * earlier.loss:
                break
        shared = best.draft.shared
        if shared and sum(best.strength[key] - _USEFUL * best.edf[key] for key in shared) < _USEFUL:
            dropped = f"the ridge of {len(shared)} variables"
            best = self._try("drop", dropped, best.draft.without(shared), best, within=1 + _NEGLIGIBLE)
        for gamma in _GAMMAS if self._sample.folds and best.draft.sizes else ():
            earlier, best = best, self._try("smooth more", f"gamma={gamma:g}", replace(best.draft, gamma=gamma), best)
            if best is earlier:
                break
        return best

    def _grown(self, best: Trial, n_pairs: int) -> Trial:
        draft = propose(best, self._features, self._interactions, self._sample.clusters, n_pairs)
        added = [draft.term(key) for key in draft.own if draft.sizes[key] != best.draft.sizes.get(key)]
        dropped = [best.draft.term(key) for key in best.draft.own if key not in draft.sizes]
        change = " - ".join([" + ".join(added), *dropped]).strip()
        if not change or change == self.steps[-1].change:
            return best
        return self._try("add" if added else "drop", change, draft, best, within=1.0 if added else 1 + _NEGLIGIBLE)

    def _try(self, action: str, change: str, draft: Draft, best: Trial, within: float = 1.0) -> Trial:
        """The draft's trial if its loss is under `within` times the best's, and otherwise the best."""
        if draft == best.draft:
            return best
        try:
            trial = Trial.of(draft, self._sample)
        except (FitError, InputError) as error:
            if not best.draft.shared and action == "shrink":  # the fault lies in the data
                raise
            self.steps.append(Step(action, f"{change} (failed: {error})", np.nan, np.nan, np.nan, False))
            return best
        kept = trial.loss < within * best.loss
        self._record(action, change, trial, best, kept=kept)
        return trial if kept else best

    def _record(self, action: str, change: str, trial: Trial, best: Trial | None, *, kept: bool) -> None:
        gain = np.nan if best is None else best.loss - trial.loss
        self.steps.append(Step(action, change, trial.loss, gain, trial.model.edf, kept))
        self._progress.advance()

    def _as_ordinal(self, multinomial: Trial) -> Draft | None:
        """With the classes in the order of their loadings on the first principal component of the log odds."""
        draft, classes = multinomial.draft, multinomial.model.family.classes
        target = self._sample.response
        if not isinstance(target, Factor) or len(classes) < len(target.levels):
            return None
        logs = np.pad(multinomial.predictors, [(1, 0), (0, 0)])
        loadings = np.linalg.eigh(np.cov(logs - logs.mean(axis=0)))[1][:, -1]
        order = np.argsort(loadings if loadings[0] < loadings[-1] else -loadings, kind="stable")
        levels = ", ".join(str(Text(0, classes[k])) for k in order)
        return replace(draft, response=f"ordered({draft.response}, levels=c({levels}))", family=Ordinal())
