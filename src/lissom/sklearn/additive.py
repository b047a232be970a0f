"""What the regressor and the classifier share: their options, and the steps from X to a fitted `GAM`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lissom.arrays import Floats
from lissom.data import Column, Columns
from lissom.errors import InputError
from lissom.families import Family, Multinomial
from lissom.fitting.dependence.ar1 import AR1
from lissom.formula.dot import DOT
from lissom.models.gam import GAM
from lissom.selection.automatic import Auto, Choice, can_search
from lissom.sklearn import formulas, inputs, monotonic


class Additive(BaseEstimator):
    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        family: Any = None,
        *,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        extrapolate: str = "flat",
        missing: str = "indicator",
        k: int | None = None,
        basis: str = "tp",
        knots: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
        correlation: AR1 | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        interactions: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.formula = formula
        self.family = family
        self.correlation = correlation
        self.method = method
        self.select = select
        self.gamma = gamma
        self.extrapolate = extrapolate
        self.missing = missing
        self.k = k
        self.basis = basis
        self.knots = knots
        self.objects = objects
        self.monotonic_cst = monotonic_cst
        self.interactions = interactions
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags

    def _read_training(self, X: Any, n_predictors: int = 1, *, is_censored: bool = False) -> Columns:
        """Also settles the formula."""
        if self.formula is None:
            features = inputs.read_features(self, X, reset=True)
            texts = [f"~ {formulas.default_terms(features.values, self.k, self.basis)}"] * n_predictors
        elif self.k is not None or self.basis != "tp":
            raise InputError("k and basis shape the default formula only. Write them in yours, as in s(x, k=20).")
        else:
            texts = formulas.read_formulas(self.formula, self.objects)
            if DOT in formulas.columns_of(texts, self.objects):
                inputs.read_features(self, X, reset=True, used=())
                texts = formulas.without_dots(texts, inputs.feature_names(self), self.objects)
            series = self.correlation.nearness.columns if isinstance(self.correlation, AR1) else ()
            used = [*formulas.columns_of(texts, self.objects), *series]
            features = inputs.read_features(self, X, reset=True, used=used)
        self._used = tuple(features.values)
        texts, self._response = formulas.with_response(texts, self._used, self.objects, is_censored=is_censored)
        self.formula_ = texts[0] if len(texts) == 1 else texts
        return features

    def _searches(self, family: Family) -> bool:
        """Whether nothing is asked of the formula or its smoothing, so that `auto` may choose them."""
        is_open = all(given is None for given in (self.formula, self.k, self.knots, self.correlation))
        is_usual = (self.basis, self.method, self.select, self.gamma) == ("tp", "REML", False, 1)
        return is_open and is_usual and can_search(family) and not family.other_links

    def _choose(self, features: Columns, response: Column, family: Family, weights: Floats | None) -> Choice:
        """The model to fit, with the shapes of `monotonic_cst`."""
        shapes = monotonic.read_constraints(self.monotonic_cst, inputs.feature_names(self), features, family)
        if not self._searches(family):
            formula = monotonic.constrained(self.formula_, shapes, family, self.objects) if shapes else self.formula_
            return Choice(formula, family, self.gamma, ())
        search = Auto(
            self._response[0],
            family=None if self.family is None and isinstance(family, Multinomial) else family,
            shapes=shapes,
            interactions=self.interactions,
            weights=weights,
            seed=self.random_state,
        )
        return search.choose(self._joined(features, response), progress=False)

    def _joined(self, features: Columns, response: Column) -> Columns:
        columns = [response] if len(self._response) == 1 else list(np.asarray(response).T.copy())
        return replace(features, values=features.values | dict(zip(self._response, columns, strict=True)))

    def _fit_gam(self, features: Columns, response: Column, choice: Choice, weights: Floats | None) -> GAM:
        self.formula_ = choice.formula
        model = GAM(choice.formula, choice.family, knots=self.knots, objects=self.objects).fit(
            self._joined(features, response),
            method=self.method,
            select=self.select,
            gamma=self.gamma,
            extrapolate=self.extrapolate,
            correlation=self.correlation,
            missing=self.missing,
            weights=weights,
            progress=False,
        )
        return choice.noted_on(model)

    def _read_new(self, X: Any) -> Columns:
        check_is_fitted(self, "model_")
        return inputs.read_features(self, X, reset=False, used=self._used)
