"""Local polynomial regression."""

from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lissom.arrays import Floats
from lissom.data import Columns, read_columns
from lissom.errors import InputError, warn
from lissom.local.sample import MOST_COVARIATES
from lissom.models.local_polynomial import LocalPolynomial
from lissom.sklearn import inputs


class LocalPolynomialRegressor(RegressorMixin, BaseEstimator):
    """Local polynomial regression or loess.

    Of more than three columns it keeps, with a warning, the three that predict y best on their own.

    Args:
        degree, kernel, bandwidth, span, robust, family: as for `lissom.LocalPolynomial`.
        gap: as for its `fit`.
        extrapolate: as for its `predict_or_nearest`.

    Attributes:
        model_: the fitted `lissom.LocalPolynomial`.
        columns_: the names of the columns that it uses.
        bandwidth_, span_: the window. One of them is None.
        degree_: the degree that was used.

    Example:
        LocalPolynomialRegressor(span=0.5).fit(X[["x"]], y).predict(X[["x"]])
    """

    def __init__(
        self,
        degree: int | Literal["cv"] = 1,
        kernel: str | None = None,
        bandwidth: Any = None,
        span: float | Literal["cv"] | None = None,
        robust: bool = False,
        family: Any = "gaussian",
        gap: Any = 0,
        extrapolate: Literal["linear", "flat"] = "flat",
    ) -> None:
        self.degree = degree
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.span = span
        self.robust = robust
        self.family = family
        self.gap = gap
        self.extrapolate = extrapolate

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to a frame or array X and a response y. `sample_weight` and `groups` are as for `LocalPolynomial.fit`.

        Example:
            LocalPolynomialRegressor().fit(X[["x"]], y).bandwidth_
        """
        model = LocalPolynomial(self.degree, self.kernel, self.bandwidth, self.span, self.robust, family=self.family)
        features = inputs.read_features(self, X, reset=True)
        response = inputs.read_numeric_target(y, features.n_rows)
        weights = inputs.read_weights(sample_weight, features.n_rows)
        if features.n_rows < 2:
            raise InputError(f"X has {features.n_rows} sample(s), but local regression needs two or more.")
        if len(features.values) > MOST_COVARIATES:
            features = _screened(features, response, weights)
        self.model_ = model.fit(features, response, weights, groups=groups, gap=self.gap)
        self.columns_, self.bandwidth_, self.span_ = tuple(features.values), model.bandwidth, model.span
        self.degree_ = model.degree
        return self

    def predict(self, X: Any) -> Floats:
        """The fit at X. An empty window gives the fitted value of the nearest row, so that every fold can be scored.

        Example:
            LocalPolynomialRegressor().fit(X[["x"]], y).predict(X[["x"]])
        """
        check_is_fitted(self, "model_")
        features = inputs.read_features(self, X, reset=False, used=self.columns_)
        return self.model_.predict_or_nearest(features, extrapolate=self.extrapolate)


def _screened(features: Columns, response: Floats, weights: Floats | None) -> Columns:
    """Marginal screening by leave-one-out. A local constant has a score for any column, however few its values."""
    scores = {
        name: LocalPolynomial(degree=0).fit({name: column}, response, weights).cv_score
        for name, column in features.values.items()
    }
    best = sorted(scores, key=scores.__getitem__)[:MOST_COVARIATES]
    kept = [name for name in scores if name in best]
    warn(
        f"Local regression takes {MOST_COVARIATES} columns, but X has {len(scores)}. Kept {', '.join(kept)}, which "
        "predict y best on their own. Choose the columns yourself, or use GAMRegressor for all of them."
    )
    return read_columns(features, kept)
