"""A draft, fitted and scored on rows that it did not see."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.crossval import cross_validate
from lissom.crossval.losses import Forecast
from lissom.crossval.metrics import choose_metric
from lissom.engine.criteria.deletion import EachRow, RowLoss
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Multinomial
from lissom.fitting import Selection, evaluate
from lissom.inference import sample_rows
from lissom.models.gam import GAM
from lissom.selection.drafts import Draft, Key
from lissom.selection.sample import Sample

FIT_OPTIONS: dict[str, Any] = {"missing": "indicator", "extrapolate": "flat"}


@dataclass(frozen=True, eq=False)
class Trial:
    """`scores` and `curvatures` are the log likelihood's derivatives, by predictor and row."""

    draft: Draft
    model: GAM
    losses: Floats  # of each row or fold when it was left out, scaled so that their mean is the loss
    predictors: Floats
    scores: Floats
    curvatures: Floats
    edf: dict[Key, float]
    strength: dict[Key, float]  # the sum of a term's squared coefficients over their variances

    @classmethod
    def of(cls, draft: Draft, sample: Sample) -> Self:
        model = GAM(draft.formula, draft.family)
        model.fit(sample.columns, weights=sample.weights, gamma=draft.gamma, progress=False, **FIT_OPTIONS)
        fit, rows = model.state.fit, sample_rows(model.state.rows_for("A search"), model.n_obs)
        losses, *by_predictor = evaluate(fit, rows, _by_row, model.state.whole)
        if sample.folds:
            result = cross_validate(model, sample.columns, refit="coefficients", progress=False, **sample.folds)
            losses = result.cv_scores * result.fold_sizes / np.mean(result.fold_sizes)
        count = fit.family.n_predictors if isinstance(fit.family, Multinomial) else 1
        predictors, scores, curvatures = (np.ascontiguousarray(each.T[:count]) for each in by_predictor)
        scale = draft.gamma * fit.scale or 1.0
        return cls(draft, model, losses, predictors, scores / scale, curvatures / scale, *_by_term(draft, model, scale))

    @property
    def loss(self) -> float:
        return float(np.nan_to_num(self.losses.mean(), nan=np.inf, posinf=np.inf))

    def clearly_beats(self, other: "Trial") -> bool:
        """By a standard error of their paired difference."""
        gains = other.losses - self.losses
        return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _by_row(shard: DataShard, whole: Selection) -> list[Floats]:
    """Each row's loss in the fit without it, which is one Newton step away; its predictors; and their derivatives."""
    fit, family = whole.fit, whole.fit.family
    loss = RowLoss(shard, family, linear_predictors(shard, whole.raw_coefficients), fit.solution.shape, 2)
    slopes, curvatures = loss.slopes(), loss.curvatures()
    inverse = fit.design.transform.expand_matrix(fit.solution.observed_inverse or fit.solution.inverse)
    eta = list((loss.eta + EachRow(shard, curvatures, inverse).move(slopes)).T)
    metric = choose_metric(None, fit.model.family)
    assert metric.losses is not None
    losses = metric.losses(shard.response, shard.weights, Forecast(family.mean(eta), family, eta, fit.noise_scale))
    return [losses, loss.eta, -slopes, curvatures.diagonal(axis1=1, axis2=2).clip(0)]


def _by_term(draft: Draft, model: GAM, scale: float) -> tuple[dict[Key, float], dict[Key, float]]:
    design, solution, keys = model.state.fit.design, model.state.fit.solution, [*draft.own, *draft.shared]
    key_of: dict[object, Key] = {
        smooth: key for each in design.layout.predictors for smooth, key in zip(each.smooths, keys, strict=False)
    }
    squares = solution.coefficients**2 / (scale * solution.inverse.diagonal())
    edf, strength = dict.fromkeys(keys, 0.0), dict.fromkeys(keys, 0.0)
    for term in (term for term in design.terms if term.source in key_of):
        edf[key_of[term.source]] += solution.edf[term.indices].sum()
        strength[key_of[term.source]] += squares[term.indices].sum()
    return edf, strength
