"""The generalized additive model as users hold it."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.blas import single_threaded_blas
from lissom.data import table_kind
from lissom.design import Specification
from lissom.design.observations import with_derived
from lissom.errors import InputError
from lissom.fitting import Inputs, Options, fit_rows
from lissom.fitting.dependence.ar1 import AR1
from lissom.fitting.options import Neighbours
from lissom.fitting.rows import specify
from lissom.inference import coefficients, effects, responses, survival
from lissom.inference.arguments import check_choice, read_numbers
from lissom.inference.grids import origin_of
from lissom.inference.intervals import SCALES, Coverage, interval_table
from lissom.models.analysis import Analysis
from lissom.models.fitted import Fitted, Labels
from lissom.models.habits import with_pointers
from lissom.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lissom.inference.check import Check
    from lissom.inference.concurvity import Concurvity
    from lissom.inference.summary import Summary


@with_pointers
class GAM(Analysis):
    """A generalized additive model, written in mgcv's formula language.

    `formula` is text such as "y ~ s(x) + g", or a list, with one for each linear predictor. `family` is a family or its
    name, Gaussian by default. `knots` maps a column to its knots, or for a cyclic basis to its two ends. `objects`
    maps names in the formula to values that are not columns, as in `GAM("y ~ s(x, k=k)", objects={"k": 20})`.
    """

    def __init__(
        self,
        formula: str | Sequence[str],
        family: Any = None,
        *,
        knots: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
    ) -> None:
        self._model = Specification.of(formula, family, knots, objects)

    def fit(
        self,
        data: Any,
        *,
        method: str = "REML",
        select: bool = False,
        weights: Any = None,
        gamma: float = 1.0,
        neighbours: Neighbours | None = None,
        extrapolate: str = "linear",
        correlation: AR1 | None = None,
        missing: str = "drop",
        progress: bool | None = None,
    ) -> Self:
        """Fit to a table, a file or a lazy frame, and return the model itself.

        `method` chooses the smoothing parameters: "REML", "GCV", "ML" or "NCV". `select` lets whole terms vanish.
        `weights` is a column's name or an array. A `gamma` above 1 gives smoother fits. With NCV, `neighbours` leaves
        out with each row those within a distance in some columns, ("t", 4) or (["east", "north"], 0.5); or in its
        group, "site"; or both, ("t", 4, "site").
        With `extrapolate="flat"`, predictions hold each number at the ends of its fitted range.
        `correlation=AR1("t")` gives a Gaussian model errors that are correlated along a column.
        With `missing="indicator"`, rows that lack a covariate are fitted and predicted instead of dropped.
        """
        options = Options.of(self._model.family, method, select, gamma, neighbours, extrapolate, correlation, missing)
        with Progress("Fitting: passes over the data", show=progress) as bar:
            model = specify(self._model, options, data, [weights])
            inputs = Inputs.open(data, model, weights, options.columns)
            fit = fit_rows(rows := inputs.observed(), model, options, bar)
        rows = rows.derive(with_derived, fit.model) if fit.model.derived else rows
        weights = weights if weights is None or isinstance(weights, str) else np.array(weights)
        self._fitted = Fitted(fit, rows, weights, table_kind(data), inputs=inputs)
        return self

    # Predictions

    def predict(
        self, data: Any = None, *, scale: str = "response", exclude: Labels = (), unknown: str = "error"
    ) -> Floats:
        """The mean of each row, or with `scale="link"` its (first) linear predictor. NaN where an input is missing.

        `data` is a table, a lazy source, a list of records or one row; by default, the rows that were fitted.
        For classes it gives their probabilities, as an array of rows by `classes`.

        `exclude` lists terms to leave out, by label, or "offset". Columns that only they use need not be there.
        A new level of a fixed factor is an error, or with `unknown="average"` takes the average of the known levels.
        """
        check_choice("scale", scale, SCALES)
        selection = self._state.without(exclude, unknown=unknown)
        return self._state.predict(partial(responses.predicted_mean, scale=scale), data, selection)

    def interval(
        self,
        data: Any = None,
        *,
        kind: str = "confidence",
        level: float = 0.95,
        scale: str = "response",
        exclude: Labels = (),
        seed: Any = None,
        weights: Any = None,
        unconditional: bool = False,
        unknown: str = "error",
    ) -> Any:
        """A table of `fit`, `se`, `lower` and `upper` for each row.

        A "confidence" interval covers one row's mean, a "simultaneous" one the means of all rows at once, and a
        "prediction" interval a new response, whose trials, exposure or precision `weights` gives. By default
        they come from the columns that gave them in the fit, if `data` has those, and are otherwise 1.

        `unconditional` allows for the uncertainty in the smoothing parameters, here and wherever a band is made.
        For classes the table has a row for each input row and `class`.
        """
        check_choice("scale", scale, SCALES)
        function = partial(interval_table, coverage=Coverage(kind, level, seed), scale=scale)
        if kind != "prediction" and weights is not None:
            raise InputError(f"weights describe a new response, so they need kind='prediction', not {kind!r}.")
        is_one_scale = self.family.link.name == "identity" and self.family.mean_follows_link
        if kind == "prediction" and scale == "link" and not is_one_scale:
            raise InputError("A prediction interval covers a new response, so it needs scale='response'.")
        selection = self._state.without(exclude, unconditional=unconditional, unknown=unknown)
        return self._state.predict(
            function, data, selection, weights=weights, is_weighted=kind == "prediction", at_once=kind == "simultaneous"
        )

    def predict_parameters(self, data: Any = None) -> Any:
        """A table of each parameter of the response's distribution: `mu`, and others such as `sigma` or `theta`."""
        return self._state.predict(responses.predicted_parameters, data)

    def predict_terms(self, data: Any = None) -> Any:
        """A table of what each term, the intercept and the offset add to their linear predictor."""
        return self._state.predict(responses.predicted_terms, data)

    def design_matrix(self, data: Any = None) -> Floats:
        """The matrix that multiplies `coefficients` to give the linear predictor, less its offset."""
        return self._state.predict(lambda whole, rows: coefficients.design_matrix(whole.fit, rows), data, at_once=True)

    def simulate(self, data: Any = None, n: int = 1, seed: Any = None, *, weights: Any = None) -> Floats:
        """Draws of the response from the fitted distribution: a row for each row of `data`, and `n` columns."""
        function = partial(responses.simulated_responses, n=n, seed=seed)
        return self._state.predict(function, data, weights=weights, is_weighted=True, at_once=True)

    def quantiles(self, data: Any, q: Any, *, exclude: Labels = (), weights: Any = None) -> Floats:
        """Quantiles of the fitted distribution: an array of rows by `q`, such as `quantiles(data, [0.1, 0.5, 0.9])`.

        They take the fit as known; a "prediction" `interval` allows for its uncertainty. `weights` are as there.
        """
        find = survival.survival_quantiles if self._fit.baseline else responses.predicted_quantiles
        function = partial(find, q=read_numbers("q", q, "q=[0.1, 0.5, 0.9]", 0, 1))
        return self._state.predict(function, data, self._state.for_curves(exclude), weights=weights, is_weighted=True)

    def survival(self, data: Any, times: Any, *, exclude: Labels = ()) -> Floats:
        """The probability of outlasting each time: an array of rows by `times`, such as `survival(data, [30, 365])`.

        Times are in the units of the response, so a model of `Surv(log(days), died)` takes their logarithms.
        """
        function = partial(survival.predicted_survival, times=read_numbers("times", times, "times=[30, 365]"))
        return self._state.predict(function, data, self._state.for_curves(exclude))

    def survival_interval(
        self, data: Any, times: Any, *, level: float = 0.95, exclude: Labels = (), unconditional: bool = False
    ) -> Any:
        """`survival` with pointwise bands: a table of `time`, `fit`, `se`, `lower` and `upper`.

        It has a row for each input row and time, as in `survival_interval(patients, [30, 365], level=0.9)`.
        """
        times = read_numbers("times", times, "times=[30, 365]")
        function = partial(survival.survival_table, times=times, coverage=Coverage(level=level))
        return self._state.predict(function, data, self._state.for_curves(exclude, unconditional=unconditional))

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
        unconditional: bool = False,
        reference: Any = None,
        summed: bool = False,
    ) -> Any:
        """A table of a term's variables with `fit`, `se`, `lower` and `upper`, on the scale of its predictor.

        The rows are a grid of `n` points along each numeric variable. `at` gives other points: an array for the
        first variable, in the data's own units, or a table. Variables that it lacks stay on the grid.
        `reference` is a value of the first variable, or a dict of values, to measure the effect from. A smooth of
        matrices is given lag by lag; with `summed`, it is the effect of holding a value over all lags.
        """
        fit, terms = self._state.fit_for(unconditional=unconditional), self._fit.design.terms_labelled(label)
        effect = partial(effects.effect_table, fit, at=at, kind=kind, level=level, seed=seed, n=n, summed=summed)
        return self._state.table(effects.stacked(effect(t, origin=origin_of(fit, t, reference)) for t in terms))

    @single_threaded_blas()
    def random_effects(self, label: str | None = None, *, level: float = 0.95) -> Any:
        """A table of each level's random intercepts and slopes: `term`, `level`, `effect`, `fit`, `se` and limits.

        Args:
            label: One term, such as "(1 + x | g)". By default, all of them.
            level: The coverage of `lower` and `upper`.

        Example:
            GAM("y ~ x + (1 + x | g)").fit(data).random_effects()
        """
        from lissom.inference.random_effects import level_effects, random_terms

        terms = random_terms(self._fit) if label is None else self._fit.design.terms_labelled(label)
        return self._state.table(level_effects(self._fit, terms, level))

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
        unconditional: bool = False,
        variable: str | None = None,
    ) -> Any:
        """As `effect`, for the term's slope in `variable` (by default its first). For dates it is per day."""
        terms, coverage = self._fit.design.terms_labelled(label), Coverage(kind, level, seed)
        fit = self._state.fit_for(unconditional=unconditional)
        tables = (effects.derivative_table(fit, term, at, coverage, n, variable) for term in terms)
        return self._state.table(effects.stacked(tables))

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
        unconditional: bool = False,
        group_means: bool = False,
    ) -> Any:
        """As `effect`, for one term less another. `group_means` adds the main effect of their `by` factor."""
        first, second = self._fit.design.term(label_a), self._fit.design.term(label_b)
        fit, coverage = self._state.fit_for(unconditional=unconditional), Coverage(kind, level, seed)
        return self._state.table(effects.difference_table(fit, first, second, at, coverage, n, group_means))

    # Reports

    @single_threaded_blas()
    def summary(self, exponentiate: bool = False, *, level: float = 0.95) -> "Summary":
        """Estimates, tests and measures of fit. It prints as text, and shows as HTML in a notebook.

        With `exponentiate`, parametric estimates and their limits at `level` are odds, rate or hazard ratios.
        """
        from lissom.inference.summary import summarise_fit

        state = self._state
        return summarise_fit(state.fit, state.statistics, state.table_kind, exponentiate=exponentiate, level=level)

    @single_threaded_blas()
    def check(self, seed: Any = None) -> "Check":
        """Whether the fit converged, whether to raise any k, and whether the residuals suit the model."""
        from lissom.inference.check import check_fit

        state = self._state
        return check_fit(state.fit, state.rows_for("check()"), state.statistics, seed, state.table_kind)

    @single_threaded_blas()
    def concurvity(self, *, pairwise: bool = False) -> "Concurvity":
        """How much of each term the others could mimic, from 0 to 1: all together, or `pairwise`."""
        from lissom.inference.concurvity import concurvity_of

        return concurvity_of(self._fit, self._state.rows_for("concurvity()"), pairwise, self._state.table_kind)

    def plot_diagnostics(self, seed: int = 0) -> "Figure":
        """A figure of the residuals."""
        from lissom.plot.diagnostics import plot_diagnostics

        return plot_diagnostics(self._fit, self._state.rows_for("plot_diagnostics()"), seed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load`. It holds no responses and no results for single rows."""
        from lissom.storage import write_model

        write_model(path, "gam", self._state.document())

    def __repr__(self) -> str:
        state = "not fitted" if self._fitted is None else f"{self.method}, {self.n_obs:,} rows, edf {self.edf:.2f}"
        return f"<GAM {self.formula!r}, {self.family!r}: {state}>"

    @property
    def state(self) -> Fitted:
        """All that the fit gave, as one value whose contents may change between releases."""
        return self._state

    @classmethod
    def from_state(cls, fitted: Fitted) -> Self:
        """The model that has this `state`."""
        model = cls.__new__(cls)
        model._model, model._fitted = fitted.fit.model, fitted
        return model
