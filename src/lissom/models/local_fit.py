"""All that a `LocalPolynomial` gains by a fit."""

from functools import cached_property

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.local.deletion import deleted_fits
from lissom.local.predictions import Predictions
from lissom.local.rows import Rows, unsort
from lissom.local.smoother import Smoother
from lissom.local.state import LocalFit


class LocalResults:
    """What has been computed from a fit so far."""

    def __init__(self, fit: LocalFit, smoother: Smoother | None = None) -> None:
        if smoother is None:
            rows = Rows(fit.sample, fit.family)
            smoother = Smoother(rows, fit.setting, None if fit.robustness is None else fit.robustness[rows.order])
        self.fit, self.smoother, self.response = fit, smoother, smoother.rows.response
        self.predictions = Predictions(smoother, bridged=fit.is_bridged)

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
        score = float(np.average(self.response.deviance(self.deleted), weights=self.smoother.rows.weight))
        return np.inf if np.isnan(score) else score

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


def with_gaps(values: Floats, present: Booleans) -> Floats:
    result = np.full(len(present), np.nan)
    result[present] = values
    return result
