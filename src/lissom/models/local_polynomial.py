"""Local polynomial regression and loess."""

import os
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.data import make_table, table_kind
from lissom.errors import InputError, warn
from lissom.local import inputs
from lissom.local.choice import BANDWIDTH_KERNEL, SPAN_KERNEL, choose_span, choose_window
from lissom.local.rows import Rows, unsort
from lissom.local.search import Curve
from lissom.local.smoother import Setting, Smoother
from lissom.models.local_fit import LocalFit, LocalResults, with_gaps

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class LocalPolynomial:
    """At each target t, a polynomial in x - t fitted by least squares with weights K((x - t) / h).

    Args:
        degree: 0 to 3.
        kernel: "uniform", "triangular", "epanechnikov" (the default), "biweight", "triweight", "tricube" (the
            default with a span) or "gaussian".
        bandwidth: h itself. With neither this nor `span`, h is chosen by exact leave-one-out.
        span: the share of the rows that each window holds, as in loess, or "cv" to choose it.
        robust: whether to refit three times, giving less weight to rows with large residuals.
    """

    def __init__(
        self,
        degree: int = 1,
        kernel: str | None = None,
        bandwidth: float | None = None,
        span: float | Literal["cv"] | None = None,
        robust: bool = False,
    ) -> None:
        if bandwidth is not None and span is not None:
            raise InputError(f"Both bandwidth ({bandwidth!r}) and span ({span!r}) are set; give only one of them.")
        if span is not None:
            inputs.check_span(span)
        if not isinstance(robust, bool | np.bool_):
            raise InputError(f"robust is {robust!r}; give True or False.")
        self._degree, self._kernel = inputs.read_degree(degree), inputs.read_kernel(kernel)
        self._bandwidth = None if bandwidth is None else inputs.read_bandwidth(bandwidth)
        self._span = span if span is None or span == "cv" else float(span)
        self.robust = bool(robust)
        self._fitted: LocalResults | None = None

    def fit(self, x: Any, y: Any, weights: Any = None) -> Self:
        """x is a vector of numbers or dates, or a matrix or frame of up to three. Weights are inverse variances."""
        sample = inputs.read_sample(x, y, weights)
        rows = Rows(sample.x, sample.y, sample.weights)
        curve: Curve | None = None
        if self._span == "cv":
            setting, curve = choose_span(rows, self._degree, self._kernel or SPAN_KERNEL)
        elif self._span is None and self._bandwidth is None:
            setting, curve = choose_window(rows, self._degree, self._kernel)
        else:
            setting = self._asked
        smoother = Smoother(rows, setting).made_robust() if self.robust else Smoother(rows, setting)
        robustness = None if smoother.robustness is None else unsort(smoother.robustness, rows.order)
        self._fitted = LocalResults(LocalFit(sample, setting, robustness, curve), smoother)
        return self

    @classmethod
    def from_state(cls, state: LocalFit) -> Self:
        """The model that has this `state`."""
        setting = state.setting
        model = cls(setting.degree, setting.kernel, setting.bandwidth, setting.span, state.robustness is not None)
        return model._holding(state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lissom.load`. It holds the rows, since a local fit is computed from them."""
        from lissom.storage import SavedLocal, save_local

        window = {"kernel": self._kernel, "bandwidth": self._bandwidth, "span": self._span}
        arguments, state = {"degree": self._degree, **window, "robust": self.robust}, self.state
        save_local(path, SavedLocal(arguments, state.sample, state.setting, state.robustness, state.curve))

    @property
    def state(self) -> LocalFit:
        return self._results.fit

    @property
    def degree(self) -> int:
        """Lower than was asked if the automatic choice had to lower it."""
        return self._setting.degree

    @property
    def kernel(self) -> str:
        return self._setting.kernel

    @property
    def bandwidth(self) -> float | None:
        """In the units of x (days, for dates; standard deviations, for several columns). None if a span is used."""
        return self._setting.bandwidth

    @property
    def span(self) -> float | None:
        return self._setting.span

    @property
    def n_obs(self) -> int:
        return len(self.state.sample.y)

    @property
    def cv_score(self) -> float:
        """The weighted mean square of `loo_residuals`, or inf if some deleted fit does not exist."""
        return self._results.deleted[1]

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the sum of the leverages."""
        return float(self._results.smoother.leverage.sum())

    @property
    def fitted_values(self) -> Floats:
        """One value per input row, NaN for rows that were not used. So are the next three."""
        smoother = self._results.smoother
        return self._results.by_input_row(smoother.fitted + smoother.rows.level)

    @property
    def leverage(self) -> Floats:
        return self._results.by_input_row(self._results.smoother.leverage)

    @property
    def loo_residuals(self) -> Floats:
        """Each y less its fit from the other rows; NaN where that fit does not exist."""
        return self._results.by_input_row(self._results.deleted[0])

    @property
    def robustness_weights(self) -> Floats:
        robustness = self.state.robustness
        return with_gaps(np.ones(self.n_obs) if robustness is None else robustness, self.state.sample.kept)

    def predict(self, x: Any, derivative: int | tuple[int, ...] = 0) -> Floats:
        """The fit at x, or a derivative of the local polynomial there: (1, 0) is the slope in the first of two
        covariates."""
        targets, orders, known = self._read_request(x, derivative)
        values = self._results.smoother.predict(targets, orders).value
        _warn_of_gaps(values, orders)
        return with_gaps(values, known)

    def interval(self, x: Any, level: float = 0.95, *, derivative: int | tuple[int, ...] = 0) -> Any:
        """A table of `fit`, `se`, `lower` and `upper`: pointwise confidence limits that ignore smoothing bias."""
        inputs.check_level(level)
        targets, orders, known = self._read_request(x, derivative)
        columns = self._results.bands.at(targets, orders, level)
        _warn_of_gaps(columns["fit"], orders)
        if np.isnan(self._results.bands.noise_variance):
            warn("The fit passes through every row, so the noise is unknown and the limits are NaN. Widen the window.")
        kind = self.state.sample.table_kind if table_kind(x) == "dict" else table_kind(x)
        return make_table({name: with_gaps(values, known) for name, values in columns.items()}, kind, index_from=x)

    def plot(self, level: float = 0.95, *, ax: "Axes | None" = None) -> "Figure":
        """The rows, the fit and its band. Two covariates give a surface; three give slices along the third."""
        from lissom.plot import local

        inputs.check_level(level)
        results, sample = self._results, self.state.sample
        data = local.Data(sample.x, sample.y, sample.x_names, sample.y_name, sample.dates)
        if len(sample.x_names) == 1:
            return local.plot_curve(data, lambda grid: results.bands.at(grid, (), level), level, ax)
        return local.plot_surfaces(data, lambda grid: results.smoother.predict(grid).value, ax)

    def plot_cv(self, ax: "Axes | None" = None) -> "Figure":
        """The scores from which the bandwidth or the span was chosen."""
        from lissom.plot.local import plot_scores

        if (curve := self.state.curve) is None:
            raise InputError("This model's window was given, not chosen. For a curve of scores, use select_bandwidth.")
        return plot_scores(curve.candidates, curve.scores, curve.choice, "span" if self.span else "bandwidth", ax)

    def __repr__(self) -> str:
        span = self.span or self._span
        parts = [f"degree={self.degree}", f"kernel={self.kernel!r}"]
        if span:
            parts.append(f"span={span!r}")
        elif self.bandwidth:
            parts.append(f"bandwidth={self.bandwidth:.6g}")
        if self.robust:
            parts.append("robust=True")
        return f"LocalPolynomial({', '.join(parts)})"

    def _holding(self, state: LocalFit) -> Self:
        self._fitted = LocalResults(state)
        return self

    @property
    def _results(self) -> LocalResults:
        if self._fitted is None:
            raise InputError("This LocalPolynomial has not been fitted; call fit(x, y) first.")
        return self._fitted

    @property
    def _asked(self) -> Setting:
        kernel = self._kernel or (BANDWIDTH_KERNEL if self._span is None else SPAN_KERNEL)
        return Setting(self._degree, kernel, self._bandwidth, None if self._span == "cv" else self._span)

    @property
    def _setting(self) -> Setting:
        return self._asked if self._fitted is None else self.state.setting

    def _read_request(self, x: Any, derivative: Any) -> tuple[Floats, tuple[int, ...], Booleans]:
        targets = inputs.read_targets(x, self.state.sample)
        known = ~np.isnan(targets.sum(axis=1))
        orders = inputs.read_derivative(derivative, targets.shape[1], self.degree)
        return targets if known.all() else targets[known], orders, known


def _warn_of_gaps(values: Floats, derivative: tuple[int, ...]) -> None:
    if gaps := np.count_nonzero(np.isnan(values)):
        cause = "has too few distinct x for this derivative" if any(derivative) else "is empty"
        warn(f"The window {cause} at {gaps} of {len(values)} targets, which are NaN. Use a larger bandwidth or a span.")
