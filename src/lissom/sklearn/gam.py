"""Generalized additive models for regression and classification."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from lissom.arrays import Booleans, Floats
from lissom.data import Columns, to_column
from lissom.errors import ConvergenceWarning, InputError, holding_convergence_warnings, warn
from lissom.families import resolve_family
from lissom.inference.responses import predicted_mean
from lissom.models.gam import GAM
from lissom.sklearn import formulas, inputs


class _Additive(BaseEstimator):
    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        *,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        extrapolate: str = "flat",
        k: int | None = None,
        basis: str = "tp",
        knots: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.method = method
        self.select = select
        self.gamma = gamma
        self.extrapolate = extrapolate
        self.k = k
        self.basis = basis
        self.knots = knots
        self.objects = objects

    def _read_training(self, X: Any, n_predictors: int = 1) -> Columns:
        """Also settles the formula."""
        if self.formula is None:
            features = inputs.read_features(self, X, reset=True)
            texts = [f"~ {formulas.default_terms(features.values, self.k, self.basis)}"] * n_predictors
        elif self.k is not None or self.basis != "tp":
            raise InputError("k and basis shape the default formula only. Write them in yours, as in s(x, k=20).")
        else:
            texts = formulas.read_formulas(self.formula, self.objects)
            features = inputs.read_features(self, X, reset=True, used=formulas.columns_of(texts, self.objects))
        self._used = tuple(features.values)
        texts, self._response = formulas.with_response(texts, self._used, self.objects)
        self.formula_ = texts[0] if len(texts) == 1 else texts
        return features

    def _fit_gam(self, features: Columns, response: Floats, family: Any, weights: Floats | None) -> GAM:
        data = Columns(features.values | {self._response: response}, features.n_rows, features.types)
        model = GAM(self.formula_, family, knots=self.knots, objects=self.objects)
        return model.fit(
            data,
            method=self.method,
            select=self.select,
            gamma=self.gamma,
            extrapolate=self.extrapolate,
            weights=weights,
            progress=False,
        )

    def _read_new(self, X: Any, fitted: str) -> Columns:
        check_is_fitted(self, fitted)
        return inputs.read_features(self, X, reset=False, used=self._used)


class GAMRegressor(RegressorMixin, _Additive):
    """A generalized additive model of a numeric y.

    Args:
        formula: such as "s(age) + s(income, k=20) + region". An array's columns are x0, x1, ... By default each
            numeric column gets a smooth, and each text or categorical column a random effect.
        family: a lissom family or its name. The default is Gaussian.
        method, select, gamma, knots, objects: as for `lissom.GAM`.
        extrapolate: "flat" holds each number at the ends of its fitted range, and "linear" does not.
        k, basis: the size and kind of the default formula's smooths.

    Attributes:
        model_: the fitted `lissom.GAM`, for summaries, intervals and plots.
        formula_: the formula that was fitted.
    """

    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        family: Any = None,
        *,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        extrapolate: str = "flat",
        k: int | None = None,
        basis: str = "tp",
        knots: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            formula,
            method=method,
            select=select,
            gamma=gamma,
            extrapolate=extrapolate,
            k=k,
            basis=basis,
            knots=knots,
            objects=objects,
        )
        self.family = family

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        family = resolve_family(self.family)
        features = self._read_training(X, family.n_predictors)
        response = inputs.read_numeric_target(y, features.n_rows)
        self.model_ = self._fit_gam(features, response, family, inputs.read_weights(sample_weight, features.n_rows))
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of y."""
        features = self._read_new(X, "model_")
        return _predicted(self.model_, features, "response")


class GAMClassifier(ClassifierMixin, _Additive):
    """Additive logistic regression. With more than two classes, each is fitted against the rest.

    The arguments are those of `GAMRegressor`, without `family`.

    Attributes:
        classes_: the sorted labels.
        models_: the fitted `lissom.GAM` of each class; with two classes, of the second alone.
        formula_: the formula that was fitted.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        features = self._read_training(X)
        labels, weights = inputs.read_target(y, features.n_rows), inputs.read_weights(sample_weight, features.n_rows)
        if labels.dtype.kind not in "biuU":
            inputs.check_complete(to_column(labels, "y"), "y")
            check_classification_targets(labels)
        if weights is not None:
            # A weight counts trials, and less than one trial a row would leave too little evidence for any curve.
            weights = weights / min(weights[weights > 0].mean(), 1.0)
        classes = np.unique(labels)
        if len(classes) < 2:
            raise InputError(f"y holds one class or none ({classes.tolist()}), but a classifier needs two or more.")
        modelled = classes[1:] if len(classes) == 2 else classes
        self.models_ = [self._fit_class(features, labels == label, label, weights) for label in modelled]
        self.classes_ = classes
        return self

    def _fit_class(self, features: Columns, is_member: Booleans, label: Any, weights: Floats | None) -> GAM:
        """A separated fit would give probabilities of 0 and 1 to new rows, some of them wrong."""
        with holding_convergence_warnings() as troubles:
            model = self._fit_gam(features, 1.0 * is_member, "binomial", weights)
        if not model._fit.solution.diverging:
            for trouble in troubles:
                warn(f"Class {label}: {trouble}", ConvergenceWarning)
            return model
        warn(
            f"Class {label}: {troubles[0]} It was refitted to softened labels, so its probabilities are usable.",
            ConvergenceWarning,
        )
        weights = np.ones(features.n_rows) if weights is None else weights
        return self._fit_gam(features, _softened(is_member, weights), "binomial", weights)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of each class against the rest; with two classes, of the second alone."""
        features = self._read_new(X, "models_")
        odds = [_predicted(model, features, "link") for model in self.models_]
        return odds[0] if len(odds) == 1 else np.column_stack(odds)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_softmax(log_expit(self._log_odds(X)), axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`. Each row sums to one."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self._log_odds(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _log_odds(self, X: Any) -> Floats:
        odds = self.decision_function(X)
        return np.column_stack([-odds, odds]) if odds.ndim == 1 else odds


def _predicted(model: GAM, features: Columns, scale: str) -> Floats:
    """Scorers and pipelines cannot take NaN, so a row in an empty cell gets a prediction, with a warning."""
    selection = model._state.whole
    selection = replace(selection, fills_gaps=True) if selection.fit.design.gaps else selection
    return predicted_mean(selection, selection.observe(features), scale)


def _softened(is_member: Booleans, weights: Floats) -> Floats:
    """Platt's (1999) targets, which are Laplace's rule of succession. A row that has any weight counts once or more."""
    trials = np.ceil(weights)
    members, others = trials[is_member].sum(), trials[~is_member].sum()
    return np.where(is_member, (members + 1) / (members + 2), 1 / (others + 2))
