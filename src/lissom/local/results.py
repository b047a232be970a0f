"""A fitted local model: all that it is, as plain arrays and scalars, and what is computed from that on demand."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.cached import cached_property
from lissom.errors import warn
from lissom.local.deletion import deleted_fits
from lissom.local.predictions import Predictions
from lissom.local.rows import Rows, unsort
from lissom.local.sample import Sample
from lissom.local.search import Curve
from lissom.local.smoother import Setting, Smoother


@dataclass(frozen=True, eq=False)
class LocalFit:
    sample: Sample
    setting: Setting
    robustness: Floats | None
    """The robustness weight of each of the sample's rows, if any robust pass was made."""
    curve: Curve | None
    """The scores from which the bandwidth or span was chosen, if it was."""
    family: str = "gaussian"
    is_bridged: bool = False
    """Whether the window was chosen, so that the fit is bridged across gaps in x."""
    variance: str = "local"
    """The kind of band that is given unless another is asked for."""
    allows_for_bias: bool = True
    """Whether a band of the local kind does."""


class LocalResults:
    """What has been computed from a fit so far."""

    def __init__(self, fit: LocalFit, smoother: Smoother | None = None) -> None:
        if smoother is None:
            rows = Rows(fit.sample, fit.family)
            smoother = Smoother(rows, fit.setting, None if fit.robustness is None else fit.robustness[rows.order])
        self.fit, self.smoother, self.response = fit, smoother, smoother.rows.response
        self.predictions = Predictions(smoother, bridged=fit.is_bridged, with_bias=fit.allows_for_bias)

    def __reduce__(self) -> tuple[type["LocalResults"], tuple[LocalFit]]:
        return LocalResults, (self.fit,)

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each covariate."""
        return self.fit.sample.x.min(axis=0), self.fit.sample.x.max(axis=0)

    @cached_property
    def deleted(self) -> Floats:
        return deleted_fits(self.smoother)

    @cached_property
    def score(self) -> float:
        return self.smoother.rows.average(self.response.deviance(self.deleted))

    def by_input_row(self, values: Floats) -> Floats:
        return with_gaps(unsort(values, self.smoother.rows.order), self.fit.sample.kept)

    def predict_or_nearest(self, targets: Floats) -> Floats:
        """The fit at each target, or where its window is empty the fitted value of the nearest row."""
        values, rows = self.predictions.values(targets), self.smoother.rows
        if len(empty := np.flatnonzero(np.isnan(values))):
            from scipy.spatial import KDTree

            order, scaled = rows.arrange(targets[empty])
            _, nearest = KDTree(rows.x).query(scaled)
            values[empty] = self.response.mean(unsort(self.smoother.fitted[nearest], order))
        return values

    def warn_of_unsupported(self, targets: Floats, values: Floats, derivative: tuple[int, ...]) -> None:
        if gaps := np.count_nonzero(is_missing := np.isnan(values)):
            cause = "has too few distinct x for this derivative" if any(derivative) else "is empty"
            warn(f"The window {cause} at {gaps} of {len(values)} targets, which are NaN. Widen it, or use a span.")
        low, high = self.ends
        is_far = (np.abs(targets - (low + high) / 2) > 1.5 * (high - low)) & (high > low) & ~is_missing[:, None]
        if is_far.any():
            warn(
                f"A value of {self.fit.sample.x_names[is_far.any(axis=0).argmax()]!r} lies beyond the fitted rows by "
                "more than their range. Its prediction is an extrapolation, and can be absurd. Check its units."
            )


def with_gaps(values: Floats, present: Booleans) -> Floats:
    result = np.full(len(present), np.nan)
    result[present] = values
    return result
