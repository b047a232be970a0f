"""The generalized additive model as users hold it."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.data import make_table, table_kind
from lissom.design import Observations, Specification
from lissom.engine.shards import linear_predictors
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting import Fit, Options, Selection, evaluate, fit_rows, link_moments, open_rows
from lissom.progress import Progress


class GAM:
    """A generalized additive model, written in mgcv's formula language."""

    def __init__(self, formula: str | Sequence[str], family: Any = None, *, knots: Mapping[str, Any] | None = None):
        self._model = Specification.of(formula, family, knots)
        self._whole: Selection | None = None
        self._rows: Partitions[Observations] | None = None

    def fit(
        self,
        data: Any,
        *,
        method: str = "GCV",
        select: bool = False,
        weights: Any = None,
        gamma: float = 1.0,
        neighbours: tuple[str, float] | str | None = None,
        progress: bool | None = None,
    ) -> Self:
        options = Options.of(self._model.family, method, select, gamma, neighbours)
        with Progress("Fitting: passes over the data", show=progress) as bar:
            rows = open_rows(data, self._model, weights, options.columns)
            fit = fit_rows(rows, self._model, options, bar)
        self._whole, self._rows, self._table_kind = Selection.excluding(fit), rows, table_kind(data)
        self._weights = weights if weights is None or isinstance(weights, str) else np.array(weights)
        return self

    def _select(self, exclude: str | Iterable[str] = ()) -> Selection:
        if self._whole is None:
            raise InputError("This model has not been fitted. Call fit(data) first.")
        return Selection.excluding(self._whole.fit, exclude) if exclude else self._whole

    @property
    def _fit(self) -> Fit:
        return self._select().fit

    def predict(self, data: Any, *, scale: str = "response", exclude: str | Iterable[str] = ()) -> Floats:
        selection = self._select(exclude)
        rows = selection.observe(data)
        eta = evaluate(self._fit, rows, linear_predictors, selection.raw_coefficients)
        return rows.aligned(eta[0] if scale == "link" else self.family.mean(eta))

    def interval(self, data: Any, *, level: float = 0.95, scale: str = "response", exclude: Any = ()) -> Any:
        selection = self._select(exclude)
        rows = selection.observe(data)
        eta, se = link_moments(selection, rows)
        z = NormalDist().inv_cdf((1 + level) / 2)
        table = {"fit": eta, "se": se, "lower": eta - z * se, "upper": eta + z * se}
        return make_table({name: rows.aligned(values) for name, values in table.items()}, table_kind(data), data)

    @property
    def family(self) -> Family:
        return self._model.family if self._whole is None else self._fit.family

    @property
    def edf(self) -> float:
        return self._fit.edf

    @property
    def n_obs(self) -> int:
        return self._fit.n_obs

    @property
    def converged(self) -> bool:
        return self._fit.solution.converged

    @property
    def criterion(self) -> float:
        return self._fit.solution.criterion

    @property
    def coefficients(self) -> Floats:
        design = self._fit.design
        return design.uncentred(self._fit.solution.coefficients)[design.public_indices]

    @property
    def smoothing_parameters(self) -> Floats:
        return self._fit.multipliers / self._fit.design.penalty_units
