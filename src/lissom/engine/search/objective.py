"""A criterion as a function of the outer parameters."""

from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial
from lissom.engine.likelihood.exact import Exact, NoMode, Quadratic
from lissom.engine.likelihood.expansion import Score
from lissom.engine.penalty import Penalties
from lissom.engine.search.newton import TOLERANCE, Minimum, Newton
from lissom.linalg import NotPositiveDefinite

# Where H is indefinite, H + S can come near singular. Laplace's approximation then falls without limit, and is void.
_MOST_NEGATIVE_EDF = 2.0
# A Gaussian H is never indefinite, so there a negative edf shows that the cross-products have lost their digits.
_MOST_ROUNDING_IN_EDF = 0.01


@dataclass(frozen=True, eq=False)
class Objective:
    """The outer parameters are rho, then for an exact likelihood its shape parameters and, if needed, its log scale."""

    likelihood: Quadratic | Exact
    criterion: Criterion
    penalties: Penalties
    lower: Floats
    upper: Floats
    n_shape: int = 0
    rough: bool = False  # whether values to about two decimals will do

    @property
    def is_quadratic(self) -> bool:
        """Whether it costs no passes over the rows. Its Hessian is then exact."""
        return isinstance(self.likelihood, Quadratic) and self.criterion.pilot is self.criterion

    def __call__(self, at: Floats) -> tuple[Score, Trial] | None:
        count = len(self.penalties)
        rho, shape, rest = at[:count], at[count : count + self.n_shape], at[count + self.n_shape :]
        log_scale = float(rest[0]) if len(rest) else None
        wanted = (log_scale or 0.0) if self.criterion.needs_normaliser else None
        try:
            mode, normaliser = self.likelihood.mode(self.penalties.total(rho), shape, wanted, self.rough)
            if self.likelihood.scale is None and not mode.loss > 0:
                return None
            if self._is_void(mode.edf):
                return None
            trial = Trial(self.likelihood, self.penalties, self.penalties.weighted(rho), mode, log_scale, normaliser)
            score = self.criterion.score(trial)
        except (NoMode, NotPositiveDefinite):
            return None
        return (score, trial) if isfinite(score.value + score.gradient.dot(score.hessian).dot(score.gradient)) else None

    def _is_void(self, edf: Floats) -> bool:
        if isinstance(self.likelihood, Quadratic) and self.likelihood.scale is None:
            return min(edf.tolist()) < -_MOST_ROUNDING_IN_EDF
        return np.minimum(edf, 0).sum() < -_MOST_NEGATIVE_EDF

    def exploring_from(self, found: Minimum[Trial]) -> "Objective":
        """A rough copy, whose next fit starts from that of `found`."""
        if isinstance(self.likelihood, Exact):
            self.likelihood.last = found.detail.mode.expansion
        return replace(self, rough=True)

    def scale_at(self, found: Minimum[Trial]) -> float:
        return self.criterion.report(found.detail, found.score.value, found.detail.mode.edf.sum())[1]

    def minimise(
        self, start: Floats, tolerance: float = TOLERANCE, most_steps: int = 100, ceiling: float = np.inf
    ) -> Minimum[Trial] | None:
        """From `start`, or a smoother fit if the criterion is undefined there. None if it starts over `ceiling`."""
        is_rho = np.arange(len(start)) < len(self.penalties)
        for smoother in (0, 3, 6, 12, 50) if is_rho.any() and ceiling == np.inf else (0,):
            at = np.minimum(np.maximum(start + smoother * is_rho, self.lower), self.upper)
            if (point := self(at)) and point[0].value < ceiling:
                return Newton(self.lower, self.upper, self.is_quadratic, tolerance, most_steps).minimise(
                    self, at, point
                )
        return None
