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
from lissom.errors import InputError, check_choice
from lissom.fitting import Inputs, Options, fit_rows
from lissom.fitting.dependence.ar1 import AR1
from lissom.fitting.options import Neighbours
from lissom.fitting.rows import specify
from lissom.inference import coefficients, effects, responses, survival
from lissom.inference.arguments import read_numbers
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

    Args:
        formula: Text such as "y ~ s(x) + g", or a list, with one for each linear predictor.
        family: A family or its name. By default it is Gaussian.
        knots: The knots of each column that needs its own, or for a cyclic basis its two ends.
        objects: Values for names in the formula that are not columns, such as {"size": 20} for `s(x, k=size)`.

    Example:
        model = ls.GAM("y ~ s(x) + s(z, by=g) + g", "poisson").fit(data)
        print(model.summary())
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
        """Fit the model, and return it.

        Args:
            data: A dict of arrays, a frame, a path or a lazy source.
            method: What chooses the smoothing parameters: "REML", "GCV", "ML" or "NCV".
            select: Whether whole terms may vanish.
            weights: A column's name, or an array.
            gamma: Above 1, it gives smoother fits.
            neighbours: The rows that NCV leaves out with each row: those within a distance, ("t", 4) or
                (["east", "north"], 0.5); those in its group, "site"; or both, ("t", 4, "site").
            extrapolate: With "flat", predictions hold each number at the ends of its fitted range.
            correlation: An `AR1`, for Gaussian errors that are correlated along a column.
            missing: With "indicator", rows that lack a covariate are fitted and predicted instead of dropped.
            progress: Whether to show a bar. By default it shows after a second, in a terminal or notebook.

        Example:
            ls.GAM("y ~ s(x) + s(z)").fit(data, select=True)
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
        """The mean of each row, or NaN where an input is missing. For classes, probabilities: rows by `classes`.

        Args:
            data: A table, a lazy source, a list of records or one row. By default, the rows that were fitted.
            scale: "response", or "link" for the first linear predictor.
            exclude: Terms to leave out, by label, or "offset". Columns that only they use need not be there.
            unknown: A new level of a fixed factor is an "error", or takes the "average" of the known levels.

        Example:
            model.predict(new, exclude="s(x)")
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
        """A table of `fit`, `se`, `lower` and `upper` for each row; for classes, for each row and `class`.

        Args:
            data, scale, exclude, unknown: As for `predict`.
            kind: "confidence" covers one row's mean, "simultaneous" the means of all rows at once, and "prediction" a
                new response.
            level: The coverage of the limits.
            seed: Of the draws behind a simultaneous band.
            weights: The trials, exposure or precision of a new response. By default they come from the columns that
                gave them in the fit, if `data` has those, and are otherwise 1.
            unconditional: Whether to allow for the uncertainty in the smoothing parameters.

        Example:
            model.interval(new, kind="prediction", level=0.9)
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
        """A table of each parameter of the response's distribution: `mu`, and others such as `sigma` or `theta`.

        `data` is as for `predict`.

        Example:
            model.predict_parameters(new)["mu"]
        """
        return self._state.predict(responses.predicted_parameters, data)

    def predict_terms(self, data: Any = None) -> Any:
        """A table of what each term, the intercept and the offset add to their linear predictor.

        `data` is as for `predict`.

        Example:
            model.predict_terms(new)["s(x)"]
        """
        return self._state.predict(responses.predicted_terms, data)

    def design_matrix(self, data: Any = None) -> Floats:
        """The matrix that multiplies `coefficients` to give the linear predictor, less its offset.

        `data` is as for `predict`.

        Example:
            model.design_matrix(new) @ model.coefficients
        """
        return self._state.predict(lambda whole, rows: coefficients.design_matrix(whole.fit, rows), data, at_once=True)

    def simulate(self, data: Any = None, n: int = 1, seed: Any = None, *, weights: Any = None) -> Floats:
        """Draws of the response from the fitted distribution: a row for each row of `data`, and `n` columns.

        `seed` fixes the draws, and `weights` are as for `interval`.

        Example:
            model.simulate(new, n=1000, seed=0).sum(axis=0)  # draws of the total
        """
        draw = survival.simulated_times if self._fit.baseline else responses.simulated_responses
        function, selection = partial(draw, n=n, seed=seed), self._state.for_curves(())
        return self._state.predict(function, data, selection, weights=weights, is_weighted=True, at_once=True)

    def quantiles(self, data: Any, q: Any, *, exclude: Labels = (), weights: Any = None) -> Floats:
        """Quantiles of the fitted distribution: an array of rows by `q`.

        They take the fit as known; a "prediction" `interval` allows for its uncertainty. `data`, `exclude` and
        `weights` are as there.

        Example:
            model.quantiles(new, [0.1, 0.5, 0.9])
        """
        find = survival.survival_quantiles if self._fit.baseline else responses.predicted_quantiles
        function = partial(find, q=read_numbers("q", q, "q=[0.1, 0.5, 0.9]", 0, 1))
        return self._state.predict(function, data, self._state.for_curves(exclude), weights=weights, is_weighted=True)

    def survival(self, data: Any, times: Any, *, exclude: Labels = ()) -> Floats:
        """The probability of outlasting each time: an array of rows by `times`.

        Times are in the units of the response, so a model of `Surv(log(days), died)` takes their logarithms. `data`
        and `exclude` are as for `predict`.

        Example:
            ls.GAM("Surv(days, died) ~ s(x)", "cox").fit(data).survival(new, [30, 365])
        """
        function = partial(survival.predicted_survival, times=read_numbers("times", times, "times=[30, 365]"))
        return self._state.predict(function, data, self._state.for_curves(exclude))

    def survival_interval(
        self, data: Any, times: Any, *, level: float = 0.95, exclude: Labels = (), unconditional: bool = False
    ) -> Any:
        """`survival` with pointwise bands: a table of `time`, `fit`, `se`, `lower` and `upper`.

        It has a row for each row of `data` and each of `times`. `level`, `exclude` and `unconditional` are as for
        `interval`.

        Example:
            ls.GAM("Surv(days, died) ~ s(x)", "cox").fit(data).survival_interval(new, [30, 365])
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

        Args:
            label: One of `terms`. "s(x):g" stands for all levels of g.
            at: Points in place of the grid: an array for the first variable, in the data's own units, or a table.
                Variables that it lacks stay on the grid.
            kind: "confidence" for a pointwise band, or "simultaneous".
            level, seed, unconditional: As for `interval`.
            n: The grid's points along each numeric variable.
            reference: A value of the first variable, or a dict of values, to measure the effect from.
            summed: For a smooth of matrices, whether to give the effect of a value at all lags, not lag by lag.

        Example:
            model.effect("s(x)", at=[0.2, 0.8], reference=0.5)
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
            ls.GAM("y ~ x + (1 + x | g)").fit(data).random_effects()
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
        """As `effect`, for the term's slope. For dates it is per day.

        Args:
            label, at, kind, level, seed, n, unconditional: As for `effect`, but the band is simultaneous by default.
            variable: The one that the slope is in. By default, the term's first.

        Example:
            model.derivative("s(x)")["lower"] > 0  # where it surely rises
        """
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
        """As `effect`, for the term `label_a` less the term `label_b`.

        Args:
            at, kind, level, seed, n, unconditional: As for `effect`, but the band is simultaneous by default.
            group_means: Whether to add the main effect of the terms' `by` factor.

        Example:
            model.difference("s(z):gb", "s(z):ga", group_means=True)
        """
        first, second = self._fit.design.term(label_a), self._fit.design.term(label_b)
        fit, coverage = self._state.fit_for(unconditional=unconditional), Coverage(kind, level, seed)
        return self._state.table(effects.difference_table(fit, first, second, at, coverage, n, group_means=group_means))

    # Reports

    @single_threaded_blas()
    def summary(self, exponentiate: bool = False, *, level: float = 0.95) -> "Summary":
        """Estimates, tests and measures of fit. It prints as text, and shows as HTML in a notebook.

        With `exponentiate`, parametric estimates and their limits at `level` are odds, rate or hazard ratios.

        Example:
            model.summary(exponentiate=True).parametric
        """
        from lissom.inference.summary import summarise_fit

        state = self._state
        return summarise_fit(state.fit, state.statistics, state.table_kind, exponentiate=exponentiate, level=level)

    @single_threaded_blas()
    def check(self, seed: Any = None) -> "Check":
        """Whether the fit converged, whether to raise any k, and whether the residuals suit the model.

        `seed` picks the sample of rows, where there are too many to check them all.

        Example:
            model.check().advice
        """
        from lissom.inference.check import check_fit

        state = self._state
        return check_fit(state.fit, state.rows_for("check()"), state.statistics, seed, state.table_kind)

    @single_threaded_blas()
    def concurvity(self, *, pairwise: bool = False) -> "Concurvity":
        """How much of each term the others could mimic, from 0 to 1: all together, or `pairwise`.

        Example:
            print(model.concurvity(pairwise=True))
        """
        from lissom.inference.concurvity import concurvity_of

        return concurvity_of(self._fit, self._state.rows_for("concurvity()"), self._state.table_kind, pairwise=pairwise)

    def plot_diagnostics(self, seed: int = 0) -> "Figure":
        """A figure of the residuals. `seed` randomises those of counts, and picks the sample where rows are many.

        Example:
            model.plot_diagnostics().savefig("residuals.png")
        """
        from lissom.plot.diagnostics import plot_diagnostics

        return plot_diagnostics(self._fit, self._state.rows_for("plot_diagnostics()"), seed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load` at `path`. It holds no results for single rows, and no responses but a Cox
        model's event times.

        Example:
            model.save("model.lissom")
        """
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
