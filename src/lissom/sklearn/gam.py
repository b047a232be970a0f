"""Generalized additive models for regression and classification."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from lissom.arrays import Booleans, Floats, Integers
from lissom.crossval.ranking import concordance
from lissom.data import Column, Factor, to_column
from lissom.errors import ConvergenceWarning, InputError, holding_convergence_warnings, warn
from lissom.families import Family, Multinomial, Ordinal, resolve_family, value_of
from lissom.families.classes import ClassFamily
from lissom.families.responses import Intervals, Part
from lissom.fitting.weights import weight_of_one_row
from lissom.sklearn import inputs
from lissom.sklearn.additive import Additive


class GAMRegressor(RegressorMixin, Additive):
    """A generalized additive model of a numeric y.

    Args:
        formula: such as "s(age) + s(income, k=20) + region". An array's columns are x0, x1, ... By default
            `lissom.auto` chooses it. If you set `k`, `basis` or an option of the smoothing instead, each numeric column
            gets a smooth, and each text or categorical column a random effect.
        family: a lissom family or its name. The default is Gaussian. For a censored family, y has two columns: the
            time and the event, or the arguments of the formula's `Surv(...)`.
        method, select, gamma, knots, objects, correlation: as for `lissom.GAM`.
        extrapolate: "flat" holds each number at the ends of its fitted range, and "linear" does not.
        missing: "indicator" models the missing values of X. With "drop" they are an error.
        k, basis: the size and kind of the default formula's smooths.
        monotonic_cst: 1 where the prediction must rise with a column, -1 where it must fall, and otherwise 0: a dict
            by name, or a list with an entry for each column.
        interactions, random_state: the `interactions` and `seed` of `lissom.auto`.

    Attributes:
        model_: the fitted `lissom.GAM`, for summaries, intervals and plots.
        formula_: the formula that was fitted.

    Example:
        GAMRegressor("s(x) + g", family="poisson").fit(X, y).model_.summary()
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame or array X and a response y. `sample_weight` means what `weights` does to the family.

        Example:
            GAMRegressor().fit(X, y)
        """
        family = resolve_family(self.family)
        if isinstance(family, ClassFamily):
            raise InputError(f"The {family.name} family predicts classes, so it needs GAMClassifier.")
        # A shape is hard to estimate, so only the location and the spread get the default terms.
        is_censored = isinstance(family.response, Intervals)
        features = self._read_training(
            X, 1 if family.quantile_levels else min(family.n_predictors, 2), is_censored=is_censored
        )
        response = (inputs.read_censored_target if is_censored else inputs.read_numeric_target)(y, features.n_rows)
        if (weights := inputs.read_weights(sample_weight, features.n_rows)) is not None:
            weights = weights / weight_of_one_row(family, response, weights)
        self.model_ = self._fit_gam(features, response, self._choose(features, response, family, weights), weights)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of y for each row of X.

        Example:
            regressor.predict(X)
        """
        features = self._read_new(X)
        return self.model_.family.mean(self.model_.state.predictors(features))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R-squared; for quantiles, the share of pinball loss explained; for a censored y, Harrell's concordance.

        It is found on the rows of X and y, weighted by `sample_weight`.

        Example:
            regressor.score(X, y)
        """
        check_is_fitted(self, "model_")
        if levels := self.model_.family.quantile_levels:
            pairs = zip(levels, self.predict(X).reshape(-1, len(levels)).T, strict=True)
            return float(np.mean([d2_pinball_score(y, fit, sample_weight=sample_weight, alpha=q) for q, fit in pairs]))
        if not isinstance((family := self.model_.family).response, Intervals):
            return super().score(X, y, sample_weight)
        predictions, term = self.predict(X), self.model_.specification.response
        weights = inputs.read_weights(sample_weight, len(predictions))
        columns = inputs.read_censored_target(y, len(predictions))
        parts = [Part(name, column) for name, column in zip(term.columns, columns.T, strict=True)]
        ends, _ = family.response.read(family.name, term.form, parts, weights)
        return concordance(np.asarray(ends), weights, -predictions if family.predicts_risk else predictions)


class GAMClassifier(ClassifierMixin, Additive):
    """Additive logistic regression, which for more than two classes is multinomial, or ordinal if `auto` prefers.

    Args:
        formula, method, select, gamma, extrapolate, missing, k, basis, knots, objects, correlation, monotonic_cst,
            interactions, random_state: as for `GAMRegressor`.
        family: binomial, multinomial or ordinal. An ordinal y holds numbers, or is a categorical in its declared order.

    Attributes:
        classes_: the sorted labels.
        model_: the fitted `lissom.GAM`; with two classes, of the second.
        formula_: the formula that was fitted.

    Example:
        GAMClassifier(monotonic_cst={"x": 1}).fit(X, labels).predict_proba(X)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame or array X and the labels y. A `sample_weight` counts trials.

        Example:
            GAMClassifier().fit(X, labels)
        """
        features = self._read_training(X)
        labels, weights = inputs.read_target(y, features.n_rows), inputs.read_weights(sample_weight, features.n_rows)
        if labels.dtype.kind not in "biuU":
            inputs.check_complete(to_column(labels, "y"), "y")
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y holds one class or none ({classes.tolist()}), but a classifier needs two or more.")
        family = resolve_family(self.family or ("binomial" if len(classes) == 2 else "multinomial"))
        response = _class_response(family, classes, codes, y)
        if weights is not None:
            weights = weights / weight_of_one_row(family, response, weights)
        choice = self._choose(features, response, family, weights)
        with holding_convergence_warnings() as troubles:
            model = self._fit_gam(features, response, choice, weights)
        remedy = ""
        if model.state.fit.solution.diverging and not isinstance(choice.family, Ordinal):
            # A separated fit would give probabilities of 0 and 1 to new rows, some of them wrong.
            remedy = " It was refitted to softened labels, so its probabilities are usable."
            if isinstance(family, Multinomial):
                model = self._fit_gam(features, response, choice._replace(family=Multinomial(softened=True)), weights)
            else:
                weights = np.ones(features.n_rows) if weights is None else weights
                model = self._fit_gam(features, _softened(codes == 1, weights), choice, weights)
        for trouble in troubles:
            warn(f"{trouble}{remedy}", ConvergenceWarning)
        self.classes_, self.model_ = classes, model
        return self

    def decision_function(self, X: Any) -> Floats:
        """For each row of X, the log odds of each class against the rest; with two classes, of the second alone.

        Example:
            classifier.decision_function(X)
        """
        logs = self.predict_log_proba(X)
        odds = [logs[:, k] - logsumexp(np.delete(logs, k, axis=1), axis=1) for k in range(len(self.classes_))]
        return odds[1] if len(odds) == 2 else np.column_stack(odds)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba` for X, which stays accurate where a probability is tiny.

        Example:
            classifier.predict_log_proba(X)
        """
        features = self._read_new(X)
        family, eta = self.model_.family, self.model_.state.predictors(features)
        if not isinstance(family, ClassFamily):
            return np.column_stack([-value_of(family.link.hazard(eta[0])), value_of(family.link.log_mean(eta[0]))])
        logs = dict(zip(family.classes, family.log_probabilities(eta, family.shape), strict=True))
        absent = np.full(features.n_rows, -np.inf)  # a class whose rows all had a weight of zero
        return np.column_stack([value_of(logs.get(str(label), absent)) for label in self.classes_])

    def predict_proba(self, X: Any) -> Floats:
        """A row for each row of X, which sums to one, and a column for each of `classes_`.

        Example:
            classifier.predict_proba(X)[:, 1]
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class for each row of X.

        Example:
            classifier.predict(X)
        """
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _class_response(family: Family, classes: NDArray[Any], codes: Integers, y: Any) -> Column:
    """The classes under their own labels, so that the model's reports name them."""
    if family.accepts_trials and len(classes) == 2:
        return codes.astype(float)
    if not isinstance(family, ClassFamily):
        raise InputError(f"The {family.name} family does not suit {len(classes)} classes. Leave out family.")
    factor = Factor(codes.astype(np.int32), tuple(map(str, classes)), "declared")
    if not isinstance(family, Ordinal) or not isinstance(given := to_column(y, "y"), Factor):
        return factor
    if given.order == "text" and len(classes) > 2:
        raise InputError("y is text, which does not say how its classes are ordered. Make it an ordered categorical.")
    ranked = np.argsort(given.codes[np.unique(codes, return_index=True)[1]])
    return Factor(ranked.argsort()[codes].astype(np.int32), tuple(factor.levels[k] for k in ranked), "declared")


def _softened(is_member: Booleans, weights: Floats) -> Floats:
    """Platt's (1999) targets, which are Laplace's rule of succession. A row that has any weight counts once or more."""
    trials = np.ceil(weights)
    members, others = trials[is_member].sum(), trials[~is_member].sum()
    return np.where(is_member, (members + 1) / (members + 2), 1 / (others + 2))
