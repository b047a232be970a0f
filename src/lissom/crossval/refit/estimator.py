"""A candidate with no GAM of its own: an estimator, a local polynomial or a chooser, fitted afresh to each fold."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.candidate import Chooser
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.losses import Forecast
from lissom.crossval.refit.chosen import ChosenFit
from lissom.crossval.study import Study
from lissom.data import Column, Columns, Factor, read_columns
from lissom.design import Observations, Specification, observe_covariates
from lissom.errors import FitError, InputError, LissomError
from lissom.families import Family
from lissom.models.local_polynomial import LocalPolynomial

_MOST_ENTRIES = 250_000_000  # of the array that an estimator is given: 2 GB


class RefitEstimator:
    def __init__(self, study: Study) -> None:
        if not isinstance(study.rows, InMemory):
            raise InputError("Only a GAM can be fitted to data larger than memory. Give the estimator a sample.")
        self._estimator, self._model = study.candidate.estimator, study.candidate.model

    def fits(
        self, parts: Partitions[SortedRows], folds: Round, chosen: Integers
    ) -> Iterator["EstimatorFit | ChosenFit"]:
        for fold in chosen.tolist():
            rows, estimator = parts.sum(SortedRows.without, *folds.dropped[fold].tolist()), self._estimator
            yield (
                ChosenFit.of(estimator, rows, self._model.family) if isinstance(estimator, Chooser) else self.fit(rows)
            )

    def fit(self, rows: Observations) -> "EstimatorFit":
        y, w = np.asarray(rows.response), rows.weights
        if isinstance(self._estimator, LocalPolynomial):
            return EstimatorFit(deepcopy(self._estimator).fit(rows.variables.values, y, w), self._model, {})
        from sklearn.base import clone, is_classifier

        estimator = clone(self._estimator)
        if is_classifier(estimator) and (y != np.rint(y)).any():
            raise InputError("A classifier needs a class in each row, but the response holds proportions.")
        weights = {} if w is None else {_weight_argument(estimator): w}
        try:
            estimator.fit(
                _features(estimator, rows.variables), y.astype(np.intp) if is_classifier(estimator) else y, **weights
            )
        except LissomError:
            raise
        except (TypeError, ValueError) as error:
            raise FitError(f"{type(estimator).__name__} failed: {error}") from error
        levels = {name: column.levels for name, column in rows.variables.values.items() if isinstance(column, Factor)}
        return EstimatorFit(estimator, self._model, levels)


@dataclass(frozen=True, eq=False)
class EstimatorFit:
    estimator: Any
    model: Specification
    levels: dict[str, tuple[str, ...]]
    trouble = None
    edf = 0.0  # which is not known

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def columns(self) -> list[str]:
        return list(self.model.formulas[0].columns)

    def observe(self, data: Any) -> Observations:
        """The complete rows of new data."""
        return observe_covariates(read_columns(data, self.columns), self.model.variables, [()])

    def blocks(self, rows: Observations) -> list[Observations]:
        return [rows] if len(rows) else []

    def forecast(self, rows: Observations) -> Forecast:
        return Forecast(np.asarray(self._predict(rows), float), self.family)

    def _predict(self, rows: Observations) -> Floats:
        estimator = self.estimator
        if isinstance(estimator, LocalPolynomial):
            return estimator.predict_or_nearest(rows.variables.values)
        recoded = {name: _recoded(rows.variables[name], levels) for name, levels in self.levels.items()}
        features = _features(estimator, replace(rows.variables, values=rows.variables.values | recoded))
        if not hasattr(estimator, "classes_"):
            return estimator.predict(features)
        chances = np.zeros((len(rows), len(self.family.classes) or 2))  # a fold may lack a class
        chances[:, estimator.classes_] = estimator.predict_proba(features)
        return chances if self.family.classes else chances[:, 1]


def _recoded(column: Column, levels: tuple[str, ...]) -> Factor:
    """A level that the fit did not know counts as missing."""
    factor = column if isinstance(column, Factor) else Factor.of_numbers(column)
    return Factor(factor.recode(levels).clip(-1), levels, factor.order)


def _features(estimator: Any, variables: Columns) -> Any:
    """A pandas frame for an estimator that reads categories or picks columns. Otherwise an array, with indicators."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    first, columns = getattr(estimator, "estimator", None), variables.values
    first = first if hasattr(estimator, "cv") and first is not None else estimator  # what a search searches over
    while isinstance(first, Pipeline):
        first = first[0]
    tags = get_tags(first).input_tags
    if tags.categorical or tags.string or isinstance(first, ColumnTransformer) or hasattr(first, "formula"):
        import pandas as pd

        return pd.DataFrame(
            {
                n: pd.Categorical.from_codes(c.codes, c.levels) if isinstance(c, Factor) else c
                for n, c in columns.items()
            }
        )
    width = sum(len(column.levels) if isinstance(column, Factor) else 1 for column in columns.values())
    if width * variables.n_rows > _MOST_ENTRIES:
        raise InputError(f"With a column for each level, the array would be {width:,} wide. Use an encoder.")
    coded = (c.codes[:, None] == np.arange(len(c.levels)) if isinstance(c, Factor) else c for c in columns.values())
    return np.column_stack([np.empty((variables.n_rows, 0)), *coded])


def _weight_argument(estimator: Any) -> str:
    steps = getattr(estimator, "steps", None)
    return f"{steps[-1][0]}__sample_weight" if steps else "sample_weight"
