"""Local polynomial regression and loess."""

import os
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.data import make_table, table_kind
from lissom.errors import InputError, check_choice, check_level, warn
from lissom.local.arguments import Arguments, read_derivative, read_flag
from lissom.local.bands import VARIANCES
from lissom.local.choice import choose
from lissom.local.predictions import Predictions
from lissom.local.results import LocalFit, LocalResults, with_gaps
from lissom.local.robust import make_robust
from lissom.local.rows import Rows, unsort
from lissom.local.sample import read_sample, read_targets
from lissom.local.score_curves import score_panels
from lissom.local.smoother import Setting, Smoother

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Derivative = int | tuple[int, ...]
Scale = Literal["response", "link"]
Variance = Literal["local", "constant"]


class LocalPolynomial:
    """At each target t, a polynomial in x - t fitted with weights K((x - t) / h).

    Args:
        degree: 0 to 3, or "cv" to choose it by leave-one-out, together with the window.
        kernel: "uniform", "triangular", "epanechnikov" (the default), "biweight", "triweight", "tricube" (the
            default with a span) or "gaussian".
        bandwidth: h itself, one h for each covariate, or a way to choose it: "cv", "aicc", "plugin", or "each" for
            one for each covariate. With neither this nor `span`, leave-one-out chooses a bandwidth or a span.
        span: the share of the rows that each window holds, as in loess, or "cv" to choose it.
        robust: whether to refit three times, giving less weight to rows with large residuals.
        family: "gaussian" for least squares, or "binomial", "poisson" or "gamma" for local likelihood.

    Example:
        model = ls.LocalPolynomial(family="binomial").fit(dose, survived)
        model.interval([0.5, 1.0])
    """

    def __init__(
        self,
        degree: int | Literal["cv"] = 1,
        kernel: str | None = None,
        bandwidth: Any = None,
        span: float | Literal["cv"] | None = None,
        robust: bool = False,
        *,
        family: Any = "gaussian",
    ) -> None:
        self._asked = Arguments.read(degree, kernel, bandwidth, span, robust, family)
        self._fitted: LocalResults | None = None

    def fit(self, x: Any, y: Any, weights: Any = None, *, groups: Any = None, gap: Any = 0) -> Self:
        """Choose the window, if it was not given, and fit.

        Args:
            x: a vector of numbers or dates, or a matrix or frame of up to three.
            y: the response. For the binomial family, proportions or two levels.
            weights: inverse variances; for the binomial family trials, and for the Poisson exposures.
            groups: a label for each row. A row's deleted fit then leaves out its group, and bands are clustered.
            gap: the same for all the rows within this distance of it in x, as a time series needs.

        Example:
            ls.LocalPolynomial().fit(x, y).bandwidth
        """
        asked = self._asked
        sample = read_sample(x, y, weights, asked.family, groups, gap)
        rows = Rows(sample, asked.family)
        setting, curve = choose(rows, asked)
        smoother = make_robust(Smoother(rows, setting)) if asked.robust else Smoother(rows, setting)
        robustness = None if smoother.robustness is None else unsort(smoother.robustness, rows.order)
        fit = LocalFit(sample, setting, robustness, curve, asked.family, is_bridged=asked.chooses_window)
        self._fitted = LocalResults(fit, smoother)
        return self

    @classmethod
    def from_state(cls, state: LocalFit, asked: Arguments | None = None) -> Self:
        """The model that has this `state`. A refit keeps its window, or else follows the arguments `asked`."""
        setting, robust = state.setting, state.robustness is not None
        asked = asked or Arguments(
            setting.degree, setting.kernel, setting.bandwidth, setting.span, robust, state.family
        )
        model = cls(**vars(asked))
        model._fitted = LocalResults(state)
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load` at `path`. It holds the rows, since a local fit is computed from them.

        Example:
            local.save("curve.lissom")
        """
        from lissom.storage import write_local, write_model

        write_model(path, "local_polynomial", write_local(self._asked, self.state))

    @property
    def state(self) -> LocalFit:
        """All that the fit gave, as one value whose contents may change between releases."""
        return self._results.fit

    @property
    def family(self) -> str:
        """The name of the response's family."""
        return self._asked.family

    @property
    def robust(self) -> bool:
        """Whether rows with large residuals get less weight."""
        return self._asked.robust

    @property
    def degree(self) -> int | Literal["cv"]:
        """After a fit, the one that was used: lower than was asked if the automatic choice had to lower it."""
        return self._asked.degree if self._fitted is None else self._setting.degree

    @property
    def kernel(self) -> str:
        """The name of the kernel."""
        return self._setting.kernel

    @property
    def bandwidth(self) -> Any:
        """In the units of x (days, for dates), and None if a span is used. For several columns, either one number in
        standard deviations, or an array in each column's own units."""
        bandwidth = self._setting.bandwidth
        return np.array(bandwidth) if isinstance(bandwidth, tuple) else bandwidth

    @property
    def span(self) -> float | None:
        """The share of the rows that each window holds, and None if a bandwidth is used."""
        return self._setting.span

    @property
    def n_obs(self) -> int:
        """The number of rows that were used."""
        return len(self.state.sample.y)

    @property
    def cv_score(self) -> float:
        """The weighted mean deviance of the deleted fits, or inf if one does not exist. For the Gaussian family,
        that is the mean square of `loo_residuals`."""
        return self._results.score

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the sum of the leverages."""
        return float(self._results.smoother.leverage.sum())

    @property
    def fitted_values(self) -> Floats:
        """One value per input row, NaN for rows that were not used. So are the next three."""
        return self._results.by_input_row(self._results.response.mean(self._results.smoother.fitted))

    @property
    def leverage(self) -> Floats:
        """The weight of each row in its own fitted value."""
        return self._results.by_input_row(self._results.smoother.leverage)

    @property
    def loo_residuals(self) -> Floats:
        """Each y less its fit without the row, its group or its gap; NaN where that fit does not exist."""
        return self._results.by_input_row(self._results.response.residuals(self._results.deleted))

    @property
    def robustness_weights(self) -> Floats:
        """What a robust fit multiplied each row's weight by."""
        robustness = self.state.robustness
        return with_gaps(np.ones(self.n_obs) if robustness is None else robustness, self.state.sample.kept)

    def predict(self, x: Any, derivative: Derivative = 0, *, scale: Scale = "response") -> Floats:
        """The fit at x, or a derivative of the local polynomial there: (1, 0) is the slope in the first of two
        covariates. With a family, `scale="link"` gives the logit or the logarithm in place of the mean.

        Example:
            local.predict([0.2, 0.8], derivative=1)
        """
        targets, orders, known = self._read_request(x, derivative)
        values = self._results.predictions.values(targets, orders, as_mean=self._wants_mean(scale, sum(orders) > 1))
        self._results.warn_of_unsupported(targets, values, orders)
        return with_gaps(values, known)

    def predict_or_nearest(self, x: Any, *, extrapolate: Literal["linear", "flat"] = "linear") -> Floats:
        """As `predict` at x, but where a window is empty it gives the fitted value of the nearest row.

        With `extrapolate="flat"`, each covariate is held at the ends of its fitted range.

        Example:
            local.predict_or_nearest([-100.0, 0.5])
        """
        check_choice("extrapolate", extrapolate, ("linear", "flat"))
        targets = read_targets(x, self.state.sample)
        return self._results.predict_or_nearest(
            np.clip(targets, *self._results.ends) if extrapolate == "flat" else targets
        )

    def interval(
        self,
        x: Any,
        level: float = 0.95,
        *,
        derivative: Derivative = 0,
        variance: Variance | None = None,
        bias_corrected: bool = False,
        scale: Scale = "response",
    ) -> Any:
        """A table of `fit`, `se`, `lower` and `upper`: pointwise confidence limits.

        Args:
            x, derivative, scale: as for `predict`.
            level: the share of the time that the limits should cover.
            variance: "local" (the default) follows the noise near x, allows for smoothing bias, and is clustered if the
                fit had groups or a gap. "constant" takes the rows to be independent and equally noisy, as loess does.
            bias_corrected: whether to take the smoothing bias out of `fit` instead. This band is wider.

        Example:
            local.interval([0.2, 0.8], bias_corrected=True)
        """
        targets, orders, known = self._read_request(x, derivative)
        source, noise = self._band_source(level, variance, bias_corrected, sum(orders))
        columns = source.band(targets, orders, level, noise, as_mean=self._wants_mean(scale, bool(orders)))
        self._results.warn_of_unsupported(targets, columns["fit"], orders)
        if np.isnan(source.bands.scale):
            warn("The fit passes through every row, so the noise is unknown and the limits are NaN. Widen the window.")
        kind = self.state.sample.table_kind if table_kind(x) == "dict" else table_kind(x)
        return make_table({name: with_gaps(values, known) for name, values in columns.items()}, kind, index_from=x)

    def plot(
        self,
        level: float = 0.95,
        *,
        variance: Variance | None = None,
        bias_corrected: bool = False,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The rows, the fit and the band of `interval`. Two covariates give a surface, and three give slices.

        `level`, `variance` and `bias_corrected` are as for `interval`. `ax` is your own axes.

        Example:
            local.plot().savefig("fit.png")
        """
        from lissom.plot import local

        source, noise = self._band_source(level, variance, bias_corrected, 0)
        sample, fit_at = self.state.sample, self._results.predictions.values
        data = local.Data(sample.x, sample.y, sample.x_names, sample.y_name, sample.dates)
        if len(sample.x_names) == 1:
            return local.plot_curve(data, fit_at, lambda grid: source.band(grid, (), level, noise), level, ax)
        return local.plot_surfaces(data, fit_at, ax)

    def plot_cv(self, ax: "Axes | None" = None, *, compare: bool = False) -> "Figure":
        """The scores from which the window was chosen, with a panel for each covariate that has its own bandwidth.

        With `compare`, leave-one-out, AICc and the plug-in rule are shown side by side, as far as they apply. `ax` is
        your own axes.

        Example:
            local.plot_cv(compare=True)
        """
        from lissom.plot.local import plot_scores

        if not (compare or self.state.is_bridged or self.state.curve):
            raise InputError("This model's window was given, not chosen. For curves of scores, pass compare=True.")
        return plot_scores(score_panels(self.state, self._asked, compare=compare), ax)

    def __repr__(self) -> str:
        span, bandwidth = self.span or self._asked.span, self._setting.bandwidth or self._asked.bandwidth
        parts = [f"degree={self.degree!r}", f"kernel={self.kernel!r}"]
        if span:
            parts.append(f"span={span!r}")
        elif isinstance(bandwidth, tuple):
            parts.append(f"bandwidth=[{', '.join(f'{each:.6g}' for each in bandwidth)}]")
        elif bandwidth:
            parts.append(f"bandwidth={bandwidth!r}" if isinstance(bandwidth, str) else f"bandwidth={bandwidth:.6g}")
        parts += ["robust=True"] * self.robust + [f"family={self.family!r}"] * (self.family != "gaussian")
        return f"LocalPolynomial({', '.join(parts)})"

    @property
    def _results(self) -> LocalResults:
        if self._fitted is None:
            raise InputError("This LocalPolynomial has not been fitted; call fit(x, y) first.")
        return self._fitted

    @property
    def _setting(self) -> Setting:
        return self._asked.setting(0) if self._fitted is None else self.state.setting

    def _read_request(self, x: Any, derivative: Any) -> tuple[Floats, tuple[int, ...], Booleans]:
        targets = read_targets(x, self.state.sample)
        known = ~np.isnan(targets.sum(axis=1))
        orders = read_derivative(derivative, targets.shape[1], self._setting.degree)
        return targets if known.all() else targets[known], orders, known

    def _band_source(self, level: Any, variance: Any, bias_corrected: Any, order: int) -> tuple[Predictions, str]:
        check_level(level)
        check_choice("variance", noise := self.state.variance if variance is None else variance, VARIANCES)
        source = self._results.predictions
        return source.bias_corrected(order) if read_flag("bias_corrected", bias_corrected) else source, noise

    def _wants_mean(self, scale: Any, needs_link: bool) -> bool:
        check_choice("scale", scale, ("response", "link"))
        if needs_link and scale == "response" and self.family != "gaussian":
            raise InputError(
                f"A {self.family} fit gives higher derivatives, and bands for derivatives, only with scale='link'."
            )
        return scale == "response" or self.family == "gaussian"
