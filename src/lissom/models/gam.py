"""The generalized additive model as users hold it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import InMemory, Partitions
from lissom.data import Column, TableKind, make_table, table_kind
from lissom.design import Observations, Specification
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting import Fit, Options, Selection, fit_rows, open_rows
from lissom.inference import coefficients, degrees, effects, residuals, responses
from lissom.inference.arguments import check_choice
from lissom.inference.intervals import SCALES, Coverage, interval_table
from lissom.inference.labels import as_shown
from lissom.inference.statistics import Statistics, information_criteria, measure
from lissom.models.prediction import Prediction
from lissom.models.row_weights import RowWeights
from lissom.parallel import single_threaded_blas
from lissom.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lissom.inference.check import Check
    from lissom.inference.concurvity import Concurvity
    from lissom.inference.summary import Summary

Labels = str | Iterable[str]


class GAM:
    """A generalized additive model, written in mgcv's formula language.

    `formula` is text such as "y ~ s(x) + g", or a list of two for a location-scale family. `family` is a family or its
    name, Gaussian by default. `knots` maps a column to its knots, or for a cyclic basis to its two ends.
    """

    def __init__(self, formula: str | Sequence[str], family: Any = None, *, knots: Mapping[str, Any] | None = None):
        self._model = Specification.of(formula, family, knots)
        self._hold(None, None, None, "dict")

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
        """Fit to a table, a file or a lazy frame, and return the model itself.

        `method` chooses the smoothing parameters: "GCV", "REML", "ML" or "NCV". `select` lets whole terms vanish.
        `weights` is a column's name or an array. A `gamma` above 1 gives smoother fits. With NCV, `neighbours` leaves
        out with each row those within a distance in a column, ("t", 4), or in its group, "site".
        """
        options = Options.of(self._model.family, method, select, gamma, neighbours)
        with Progress("Fitting: passes over the data", show=progress) as bar:
            rows = open_rows(data, self._model, weights, options.columns)
            fit = fit_rows(rows, self._model, options, bar)
        weights = weights if weights is None or isinstance(weights, str) else np.array(weights)
        self._hold(Selection.excluding(fit), rows, weights, table_kind(data))
        return self

    # Predictions

    def predict(self, data: Any, *, scale: str = "response", exclude: Labels = ()) -> Floats:
        """The mean of each row, or with `scale="link"` its (first) linear predictor. NaN where an input is missing.

        `exclude` lists terms to leave out, by label, or "offset". Columns that only they use need not be there.
        """
        check_choice("scale", scale, SCALES)
        return Prediction(self._select(exclude), partial(responses.predicted_mean, scale=scale)).by_batch(data)

    def interval(
        self,
        data: Any,
        *,
        kind: str = "confidence",
        level: float = 0.95,
        scale: str = "response",
        exclude: Labels = (),
        seed: Any = None,
        weights: Any = None,
    ) -> Any:
        """A table of `fit`, `se`, `lower` and `upper` for each row.

        A "confidence" interval covers one row's mean, a "simultaneous" one the means of all rows at once, and a
        "prediction" interval a new response, whose trials, exposure or precision `weights` gives. By default
        they come from the columns that gave them in the fit, if `data` has those, and are otherwise 1.
        """
        check_choice("scale", scale, SCALES)
        function = partial(interval_table, coverage=Coverage(kind, level, seed), scale=scale)
        if kind != "prediction" and weights is not None:
            raise InputError(f"weights describe a new response, so they need kind='prediction', not {kind!r}.")
        if kind == "prediction" and scale == "link" and self.family.link.name != "identity":
            raise InputError("A prediction interval covers a new response, so it needs scale='response'.")
        weights = self._weights_in(data, weights) if kind == "prediction" else None
        prediction = Prediction(self._select(exclude), function, weights)
        return prediction(data) if kind == "simultaneous" else prediction.by_batch(data)

    def predict_parameters(self, data: Any) -> Any:
        """A table of each parameter of the response's distribution: `mu`, and others such as `sigma` or `theta`."""
        return Prediction(self._select(), responses.predicted_parameters).by_batch(data)

    def predict_terms(self, data: Any) -> Any:
        """A table of what each term, the intercept and the offset add to their linear predictor."""
        return Prediction(self._select(), responses.predicted_terms).by_batch(data)

    def design_matrix(self, data: Any) -> Floats:
        """The matrix that multiplies `coefficients` to give the linear predictor, less its offset."""
        return coefficients.design_matrix(self._fit, self._select().observe(data))

    def simulate(self, data: Any, n: int = 1, seed: Any = None, *, weights: Any = None) -> Floats:
        """Draws of the response from the fitted distribution: a row for each row of `data`, and `n` columns."""
        function = partial(responses.simulated_responses, n=n, seed=seed)
        return Prediction(self._select(), function, self._weights_in(data, weights))(data)

    # Single terms

    @single_threaded_blas()
    def effect(
        self,
        label: str,
        at: Any = None,
        *,
        kind: str = "confidence",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
    ) -> Any:
        """A table of a term's variables with `fit`, `se`, `lower` and `upper`, on the scale of its predictor.

        The rows are a grid of `n` points along each numeric variable. `at` gives other points: an array for the
        first variable, or a table. Variables that it lacks stay on the grid.
        """
        term = self._fit.design.term(label)
        return self._table(effects.effect_table(self._fit, term, at, kind=kind, level=level, seed=seed, n=n))

    @single_threaded_blas()
    def derivative(
        self,
        label: str,
        at: Any = None,
        *,
        kind: str = "simultaneous",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        variable: str | None = None,
    ) -> Any:
        """As `effect`, for the term's slope in `variable` (by default its first). For dates it is per day."""
        term, coverage = self._fit.design.term(label), Coverage(kind, level, seed)
        return self._table(effects.derivative_table(self._fit, term, at, coverage, n, variable))

    @single_threaded_blas()
    def difference(
        self,
        label_a: str,
        label_b: str,
        at: Any = None,
        *,
        kind: str = "simultaneous",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        group_means: bool = False,
    ) -> Any:
        """As `effect`, for one term less another. `group_means` adds the main effect of their `by` factor."""
        first, second, coverage = *map(self._fit.design.term, (label_a, label_b)), Coverage(kind, level, seed)
        return self._table(effects.difference_table(self._fit, first, second, at, coverage, n, group_means))

    # The rows that were fitted: one value for each input row, and NaN for those that were dropped

    @property
    def fitted_values(self) -> Floats:
        """The fitted mean of each row."""
        return self.family.mean(residuals.all_predictors(self._fit, self._rows_for("fitted_values")))

    @property
    def leverage(self) -> Floats:
        """The diagonal of the influence matrix. It sums to `edf`."""
        return residuals.leverage(self._fit, self._rows_for("leverage"))

    def residuals(self, kind: str = "deviance", seed: Any = None) -> Floats:
        """Of the kind "deviance", "pearson", "response", "working" or "quantile", which `seed` randomises."""
        return residuals.all_residuals(self._fit, self._rows_for("residuals()"), kind, seed)

    def partial_residuals(self, label: str) -> Any:
        """A table of a term's variables, its contribution `fit`, and `partial_residual`: that plus the working one."""
        term = self._fit.design.term(label)
        return self._table(residuals.partial_residuals(self._fit, self._rows_for("partial_residuals()"), term))

    # Reports

    @single_threaded_blas()
    def summary(self) -> "Summary":
        """Estimates, tests and measures of fit. It prints as text, and shows as HTML in a notebook."""
        from lissom.inference.summary import summarise_fit

        return summarise_fit(self._fit, self._statistics, self._table_kind)

    @single_threaded_blas()
    def check(self, seed: Any = None) -> "Check":
        """Whether the fit converged, whether to raise any k, and whether the residuals are autocorrelated."""
        from lissom.inference.check import check_fit

        return check_fit(self._fit, self._rows_for("check()"), seed, self._table_kind)

    @single_threaded_blas()
    def concurvity(self, *, pairwise: bool = False) -> "Concurvity":
        """How much of each term the others could mimic, from 0 to 1: all together, or `pairwise`."""
        from lissom.inference.concurvity import concurvity_of

        return concurvity_of(self._fit, self._rows_for("concurvity()"), pairwise, self._table_kind)

    def plot(self, terms: Labels | None = None, **options: Any) -> "Figure":
        """A figure with a panel for each term, or for those in `terms`."""
        from lissom.plot.effects import plot_effects

        return plot_effects(self._fit, self._rows, terms, **options)

    def plot_diagnostics(self, seed: int = 0) -> "Figure":
        """A figure of the residuals."""
        from lissom.plot.diagnostics import plot_diagnostics

        return plot_diagnostics(self._fit, self._rows_for("plot_diagnostics()"), seed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load`. It holds no responses and no results for single rows."""
        from lissom.storage import save_gam

        save_gam(path, self._fit, self._statistics, self._table_kind, self._weights)

    # Estimates

    @property
    def formula(self) -> str | list[str]:
        """As it was given."""
        texts = [formula.text for formula in self._model.formulas]
        return texts if len(texts) > 1 else texts[0]

    @property
    def family(self) -> Family:
        """After a fit it holds the estimated parameters."""
        return self._model.family if self._whole is None else self._fit.family

    @property
    def coefficients(self) -> Floats:
        """In the order of `coefficient_names`. One that the others make redundant is zero."""
        return coefficients.public_coefficients(self._fit)

    @property
    def coefficient_names(self) -> list[str]:
        return coefficients.coefficient_names(self._fit)

    @property
    def covariance(self) -> Floats:
        """The Bayesian covariance of `coefficients`, given the smoothing parameters."""
        return coefficients.public_covariance(self._fit)

    @property
    def smoothing_parameters(self) -> Floats:
        """One for each penalty, on the scale of `sp=`."""
        return self._fit.multipliers / self._fit.design.penalty_units

    @property
    def scale(self) -> float:
        """The dispersion: for a Gaussian model, the residual variance."""
        return self._fit.scale

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of the whole model."""
        return self._fit.edf

    @property
    def term_edf(self) -> dict[str, float]:
        """The effective degrees of freedom of each smooth, by label."""
        return degrees.term_edf(self._fit)

    @property
    def deviance(self) -> float:
        return self._statistics.deviance

    @property
    def log_likelihood(self) -> float:
        """At the fitted coefficients. It is NaN for a quasi family, and so are `aic` and `bic`."""
        return self._statistics.log_likelihood

    @property
    def aic(self) -> float:
        """After REML or ML, it allows for the uncertainty in the smoothing parameters."""
        return self._criteria[0]

    @property
    def bic(self) -> float:
        """With the same degrees of freedom as `aic`."""
        return self._criteria[1]

    @property
    def method(self) -> str:
        """What chose the smoothing parameters."""
        return self._fit.options.method

    @property
    def criterion(self) -> float:
        """The score that `method` minimised."""
        return self._fit.solution.criterion

    @property
    def converged(self) -> bool:
        return self._fit.solution.converged

    @property
    def n_obs(self) -> int:
        """The number of rows that were used."""
        return self._fit.n_obs

    @property
    def passes(self) -> int:
        """How often the fit read the data."""
        return self._fit.passes

    # State

    def __repr__(self) -> str:
        state = "not fitted" if self._whole is None else f"{self.method}, {self.n_obs:,} rows, edf {self.edf:.2f}"
        return f"<GAM {self.formula!r}, {self.family!r}: {state}>"

    def __getstate__(self) -> dict[str, Any]:
        """Rows in memory travel with a copy. A connection to a lazy source cannot, so its statistics do."""
        if self._rows is None or isinstance(self._rows, InMemory):
            return vars(self)
        return vars(self) | {"_rows": None, "_statistics": self._statistics}

    @classmethod
    def _restore(cls, fit: Fit, statistics: Statistics, table_kind: TableKind) -> Self:
        model = cls.__new__(cls)
        model._model = fit.model
        model._hold(Selection.excluding(fit), None, None, table_kind)
        model._statistics = statistics
        return model

    def _hold(
        self, whole: Selection | None, rows: Partitions[Observations] | None, weights: Any, kind: TableKind
    ) -> None:
        self._whole, self._rows, self._weights, self._table_kind = whole, rows, weights, kind
        self._selections: dict[tuple[Any, ...], Selection] = {}
        for cached in ("_statistics", "_criteria"):
            vars(self).pop(cached, None)

    @property
    def _fit(self) -> Fit:
        return self._select().fit

    @cached_property
    def _statistics(self) -> Statistics:
        return measure(self._fit, self._rows_for("deviance"))

    @cached_property
    @single_threaded_blas()
    def _criteria(self) -> tuple[float, float]:
        return information_criteria(self._fit, self._statistics)

    def _select(self, exclude: Labels | None = ()) -> Selection:
        if self._whole is None:
            raise InputError("This model has not been fitted. Call fit(data) first.")
        if exclude is None or (isinstance(exclude, tuple) and not exclude):
            return self._whole
        # The last selection is kept, as a loop of small predictions would otherwise expand its covariance each time.
        selection = Selection.excluding(self._whole.fit, exclude)
        key = selection.terms, selection.with_offsets
        self._selections = {key: (selection := self._selections.get(key, selection))}
        return selection

    def _rows_for(self, member: str) -> Partitions[Observations]:
        self._select()
        if self._rows is None:
            raise InputError(
                f"{member} needs the rows that were fitted, which a loaded model does not hold. "
                "Fit the model again, or use predict(data)."
            )
        return self._rows

    def _weights_in(self, data: Any, given: Any) -> Any:
        return RowWeights.found_in(data, self._model, self._weights) if given is None else given

    def _table(self, columns: Mapping[str, Column]) -> Any:
        return make_table(as_shown(self._fit, columns), self._table_kind)
