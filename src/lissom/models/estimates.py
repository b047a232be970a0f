"""The numbers that users read off a `GAM`."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.data import make_table
from lissom.design import Observations, Specification
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting import Fit
from lissom.fitting.dependence.ar1 import AR1
from lissom.inference import coefficients, degrees, residuals
from lissom.inference.steps import as_columns
from lissom.inference.whitening import whitened_residuals
from lissom.models.fitted import Fitted, Labels
from lissom.models.habits import with_pointers


@with_pointers
class Estimates:
    """The base of `GAM`. It holds the model as it was stated and, once there is one, its fit."""

    _model: Specification
    _fitted: Fitted | None = None

    @property
    def state(self) -> Fitted:
        """All that the fit gave, as one value whose contents may change between releases."""
        if self._fitted is None:
            raise InputError("This model has not been fitted. Call fit(data) first.")
        return self._fitted

    @property
    def _fit(self) -> Fit:
        return self.state.fit

    @property
    def _rows(self) -> Partitions[Observations] | None:
        return self.state.rows

    # The model as a whole

    @property
    def formula(self) -> str | list[str]:
        """As it was given."""
        texts = self._model.texts
        return texts if len(texts) > 1 else texts[0]

    @property
    def family(self) -> Family:
        """After a fit it holds the estimated parameters."""
        return self._model.family if self._fitted is None else self._fit.family

    @property
    def specification(self) -> Specification:
        """The parsed formulas, with the family, knots and objects, as they were stated."""
        return self._model

    @property
    def fit_options(self) -> dict[str, Any]:
        """The arguments that repeat the fit, as in `model.fit(other, **model.fit_options)`. Empty before a fit."""
        if self._fitted is None:
            return {}
        options = self._fit.options
        return {field.name: getattr(options, field.name) for field in fields(options)} | {
            "weights": self._fitted.weights
        }

    @property
    def selection(self) -> Any:
        """For a model from `auto`, a table of what was tried, its loss on rows left out, and its gain. Else None."""
        return make_table(as_columns(steps), self.state.table_kind) if (steps := self.state.steps) else None

    @property
    def terms(self) -> list[str]:
        """The labels that `effect`, `plot` and `exclude` take: all terms but the intercepts."""
        return [term.label for term in self._fit.design.terms if term.variables]

    def input_columns(self, exclude: Labels = (), *, weights_in: Any = None) -> list[str]:
        """The columns that a prediction without the terms `exclude` reads.

        Given a table or source `weights_in`, also those of its columns that give a new response its trials or weight.

        Example:
            model.input_columns(exclude="s(x)")
        """
        weights = None if weights_in is None else self.state.weights_in(weights_in)
        return list(dict.fromkeys([*self.state.without(exclude).columns, *(weights.columns if weights else ())]))

    @property
    def classes(self) -> np.ndarray:
        """The classes of an ordinal or multinomial response, in the order of the columns of `predict`."""
        if not self._fit.family.classes:
            raise InputError(f"The {self.family.name} family has no classes; the ordinal and multinomial ones have.")
        return self._fit.family.class_labels

    @property
    def coefficients(self) -> Floats:
        """In the order of `coefficient_names`. One that the others make redundant is zero."""
        return coefficients.public_coefficients(self._fit)

    @property
    def coefficient_names(self) -> list[str]:
        """The name of each coefficient."""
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
    def correlation(self) -> AR1 | None:
        """The errors' correlation with its `rho`, if the fit had one."""
        stated, serial = self._fit.options.correlation, self._fit.serial
        return replace(stated, rho=serial.rho) if stated and serial else None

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
        """The weighted deviance of the fitted rows."""
        return self.state.statistics.deviance

    @property
    def log_likelihood(self) -> float:
        """At the fitted coefficients. It is NaN for a quasi family, and so are `aic` and `bic`."""
        return self.state.statistics.log_likelihood

    @property
    def aic(self) -> float:
        """After REML or ML, it allows for the uncertainty in the smoothing parameters."""
        return self.state.aic_and_bic[0]

    @property
    def bic(self) -> float:
        """With the same degrees of freedom as `aic`."""
        return self.state.aic_and_bic[1]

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
        """Whether the search for smoothing parameters reached a minimum."""
        return self._fit.solution.converged

    @property
    def n_obs(self) -> int:
        """The number of rows that were used."""
        return self._fit.n_obs

    @property
    def passes(self) -> int:
        """How often the fit read the data."""
        return self._fit.passes

    # The rows that were fitted: one value for each input row, and NaN for those that were dropped

    @property
    def fitted_values(self) -> Floats:
        """The fitted mean of each row."""
        return self.family.mean(residuals.all_predictors(self._fit, self.state.rows_for("fitted_values")))

    @property
    def leverage(self) -> Floats:
        """The diagonal of the influence matrix. It sums to `edf`."""
        if self._fit.serial:
            raise InputError(
                "With AR(1) errors a row has no leverage of its own, as it acts together with its neighbours."
            )
        return residuals.leverage(self._fit, self.state.rows_for("leverage"))

    def residuals(self, kind: str = "deviance", seed: Any = None) -> Floats:
        """Of the kind "deviance", "pearson", "response", "working" or "quantile", which `seed` randomises.

        A Cox model has "martingale" ones, and "schoenfeld" ones, which are an array of rows by coefficients.
        With AR(1) errors, "whitened" ones have their correlation taken out.

        Example:
            model.residuals("quantile", seed=0)
        """
        if isinstance(kind, str) and kind == "whitened":
            return whitened_residuals(self._fit, self.state.rows_for("residuals()"))
        return residuals.all_residuals(self._fit, self.state.rows_for("residuals()"), kind, seed)

    def partial_residuals(self, label: str) -> Any:
        """A table of a term's variables, its contribution `fit`, and `partial_residual`: that plus the working one.

        `label` is one of `terms`.

        Example:
            model.partial_residuals("s(x)")
        """
        terms, rows = self._fit.design.terms_labelled(label), self.state.rows_for("partial_residuals()")
        return self.state.table(residuals.partial_residuals(self._fit, rows, terms))
