"""All that a `LocalPolynomial` gains by a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.local import inputs
from lissom.local.bands import Bands
from lissom.local.rows import Rows, unsort
from lissom.local.search import Curve
from lissom.local.smoother import Setting, Smoother


@dataclass(frozen=True, eq=False)
class LocalFit:
    """All that a fitted model is, as plain arrays and scalars. Everything else is computed from it on demand."""

    sample: inputs.Sample
    setting: Setting
    robustness: Floats | None
    """The robustness weight of each of the sample's rows, if any robust pass was made."""
    curve: Curve | None
    """The scores from which the bandwidth or span was chosen, if it was."""


class LocalResults:
    """What has been computed from a fit so far."""

    def __init__(self, fit: LocalFit, smoother: Smoother | None = None) -> None:
        if smoother is None:
            rows = Rows(fit.sample.x, fit.sample.y, fit.sample.weights)
            smoother = Smoother(rows, fit.setting, None if fit.robustness is None else fit.robustness[rows.order])
        self.fit, self.smoother = fit, smoother

    def __reduce__(self) -> tuple[type["LocalResults"], tuple[LocalFit]]:
        return LocalResults, (self.fit,)

    @cached_property
    def deleted(self) -> tuple[Floats, float]:
        return self.smoother.deleted_residuals()

    @cached_property
    def bands(self) -> Bands:
        return Bands(self.smoother)

    def by_input_row(self, values: Floats) -> Floats:
        return with_gaps(unsort(values, self.smoother.rows.order), self.fit.sample.kept)

    def predict_or_nearest(self, targets: Floats) -> Floats:
        """The fit at each target, or where its window is empty the fitted value of the nearest row."""
        values, rows = self.smoother.predict(targets).value, self.smoother.rows
        if len(empty := np.flatnonzero(np.isnan(values))):
            from scipy.spatial import KDTree

            order, scaled = rows.arrange(targets[empty])
            _, nearest = KDTree(rows.x).query(scaled)
            values[empty] = unsort(self.smoother.fitted[nearest], order) + rows.level
        return values


def with_gaps(values: Floats, present: Booleans) -> Floats:
    result = np.full(len(present), np.nan)
    result[present] = values
    return result
