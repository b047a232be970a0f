"""The generalized additive model as users hold it: its fit and predictions here, and the rest in its bases."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.data import table_kind
from lissom.design import Specification
from lissom.design.observations import with_derived
from lissom.errors import InputError, check_choice
from lissom.fitting import Inputs, Options, fit_rows
from lissom.fitting.dependence.ar1 import AR1
from lissom.fitting.options import Neighbours
from lissom.fitting.rows import specify
from lissom.inference import coefficients, responses, survival
from lissom.inference.arguments import read_numbers
from lissom.inference.intervals import SCALES, Coverage, interval_table
from lissom.models.analysis import Analysis
from lissom.models.fitted import Fitted, Labels
from lissom.models.habits import with_pointers
from lissom.models.reports import Reports
from lissom.models.terms import Terms
from lissom.progress import Progress

if TYPE_CHECKING:
    pass


@with_pointers
class GAM(Terms, Reports, Analysis):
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
        selection = self.state.without(exclude, unknown=unknown)
        return self.state.predict(partial(responses.predicted_mean, scale=scale), data, selection)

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
        selection = self.state.without(exclude, unconditional=unconditional, unknown=unknown)
        return self.state.predict(
            function, data, selection, weights=weights, is_weighted=kind == "prediction", at_once=kind == "simultaneous"
        )

    def predict_parameters(self, data: Any = None) -> Any:
        """A table of each parameter of the response's distribution: `mu`, and others such as `sigma` or `theta`.

        `data` is as for `predict`.

        Example:
            model.predict_parameters(new)["mu"]
        """
        return self.state.predict(responses.predicted_parameters, data)

    def predict_terms(self, data: Any = None) -> Any:
        """A table of what each term, the intercept and the offset add to their linear predictor.

        `data` is as for `predict`.

        Example:
            model.predict_terms(new)["s(x)"]
        """
        return self.state.predict(responses.predicted_terms, data)

    def design_matrix(self, data: Any = None) -> Floats:
        """The matrix that multiplies `coefficients` to give the linear predictor, less its offset.

        `data` is as for `predict`.

        Example:
            model.design_matrix(new) @ model.coefficients
        """
        return self.state.predict(lambda whole, rows: coefficients.design_matrix(whole.fit, rows), data, at_once=True)

    def simulate(self, data: Any = None, n: int = 1, seed: Any = None, *, weights: Any = None) -> Floats:
        """Draws of the response from the fitted distribution: a row for each row of `data`, and `n` columns.

        `seed` fixes the draws, and `weights` are as for `interval`.

        Example:
            model.simulate(new, n=1000, seed=0).sum(axis=0)  # draws of the total
        """
        draw = survival.simulated_times if self._fit.baseline else responses.simulated_responses
        function, selection = partial(draw, n=n, seed=seed), self.state.for_curves(())
        return self.state.predict(function, data, selection, weights=weights, is_weighted=True, at_once=True)

    def quantiles(self, data: Any, q: Any, *, exclude: Labels = (), weights: Any = None) -> Floats:
        """Quantiles of the fitted distribution: an array of rows by `q`.

        They take the fit as known; a "prediction" `interval` allows for its uncertainty. `data`, `exclude` and
        `weights` are as there.

        Example:
            model.quantiles(new, [0.1, 0.5, 0.9])
        """
        find = survival.survival_quantiles if self._fit.baseline else responses.predicted_quantiles
        function = partial(find, q=read_numbers("q", q, "q=[0.1, 0.5, 0.9]", 0, 1))
        return self.state.predict(function, data, self.state.for_curves(exclude), weights=weights, is_weighted=True)

    def survival(self, data: Any, times: Any, *, exclude: Labels = ()) -> Floats:
        """The probability of outlasting each time: an array of rows by `times`.

        Times are in the units of the response, so a model of `Surv(log(days), died)` takes their logarithms. `data`
        and `exclude` are as for `predict`.

        Example:
            ls.GAM("Surv(days, died) ~ s(x)", "cox").fit(data).survival(new, [30, 365])
        """
        function = partial(survival.predicted_survival, times=read_numbers("times", times, "times=[30, 365]"))
        return self.state.predict(function, data, self.state.for_curves(exclude))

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
        return self.state.predict(function, data, self.state.for_bands_of_curves(exclude, unconditional=unconditional))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load` at `path`. It holds no results for single rows, and no responses but a Cox
        model's event times.

        Example:
            model.save("model.lissom")
        """
        from lissom.storage import write_model

        write_model(path, "gam", self.state.document())

    def __repr__(self) -> str:
        state = "not fitted" if self._fitted is None else f"{self.method}, {self.n_obs:,} rows, edf {self.edf:.2f}"
        return f"<GAM {self.formula!r}, {self.family!r}: {state}>"

    @classmethod
    def from_state(cls, fitted: Fitted) -> Self:
        """The model that has this `state`."""
        model = cls.__new__(cls)
        model._model, model._fitted = fitted.fit.model, fitted
        return model
