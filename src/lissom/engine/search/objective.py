"""A criterion as a function of the outer parameters."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.modes import ModeFinder, NoMode
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.penalty import Penalties
from lissom.engine.score import Score
from lissom.engine.search.newton import TOLERANCE, Minimum, Newton
from lissom.linalg import NotPositiveDefinite

# Where H is indefinite, H + S can come near singular. Laplace's approximation then falls without limit, and is void.
_MOST_NEGATIVE_EDF = 2.0
# A Gaussian H is never indefinite, so there a negative edf shows that the cross-products have lost their digits.
_MOST_ROUNDING_IN_EDF = 0.01


@dataclass(frozen=True, eq=False)
class Objective:
    """The outer parameters are rho, then for an exact likelihood its shape parameters and, if needed, its log scale."""

    modes: ModeFinder
    origin: Expansion  # where the coefficients start from, until a trial is nearer
    criterion: Criterion
    penalties: Penalties
    lower: Floats
    upper: Floats

    @classmethod
    def of_quadratic(
        cls, likelihood: Quadratic, criterion: Criterion, penalties: Penalties, lower: Floats, upper: Floats
    ) -> Self:
        return cls(ModeFinder(likelihood), likelihood.expansion, criterion, penalties, lower, upper)

    def working_model(self, expansion: Expansion, scale: float | None) -> Self:
        """The criterion's pilot on one expansion, which costs no passes."""
        working, count = Quadratic(expansion.as_working_model(), self.likelihood.n_rows, scale), len(self.penalties)
        return self.of_quadratic(working, self.criterion.pilot, self.penalties, self.lower[:count], self.upper[:count])

    @property
    def likelihood(self) -> Likelihood:
        return self.modes.likelihood

    @property
    def is_quadratic(self) -> bool:
        """Whether it costs no passes over the rows."""
        return self.likelihood.constant_curvature and self.criterion.pilot is self.criterion

    @property
    def _has_kinks(self) -> bool:
        """The loss has one wherever a constraint starts to bind. The penalised loss, which REML uses, has none."""
        pilot = self.criterion.pilot
        return self.penalties.fixed.inequalities is not None and (pilot.rugged or pilot is not self.criterion)

    def __call__(self, at: Floats, near: Trial | None = None) -> tuple[Score, Trial] | None:
        likelihood, count = self.modes.likelihood, len(self.penalties)
        end = count + len(likelihood.shape_bounds)
        rho, shape, log_scale = at[:count], at[count:end], float(at[end]) if len(at) > end else None
        start = near.mode.expansion if near else self.origin
        wanted = (log_scale or 0.0) if self.criterion.needs_normaliser else None
        try:
            rough = self.modes.hasty and near is None
            mode, normaliser = self.modes.find(start, self.penalties.at(rho), shape, wanted, rough=rough)
            if (likelihood.scale is None and not mode.loss > 0) or self._is_void(mode.edf):
                return None
            trial = Trial(likelihood, self.penalties, rho, mode, log_scale, normaliser, near)
            score = self.criterion.score(trial)
        except (NoMode, NotPositiveDefinite):
            return None
        return (score, trial) if isfinite(score.value + score.gradient.dot(score.hessian).dot(score.gradient)) else None

    def _is_void(self, edf: Floats) -> bool:
        if self.penalties.blocks or self.penalties.fields:  # there, single coefficients' edf may have either sign
            return not edf.sum() > 0
        if self.likelihood.constant_curvature and self.likelihood.scale is None:
            return min(edf.tolist()) < -_MOST_ROUNDING_IN_EDF
        return sum(edf[edf < 0].tolist()) < -_MOST_NEGATIVE_EDF

    def starting_from(self, found: Minimum[Trial]) -> "Objective":
        return replace(self, origin=found.detail.mode.expansion)

    def scale_at(self, found: Minimum[Trial]) -> float:
        return self.criterion.report(found.detail, found.score.value, found.detail.mode.edf.sum())[1]

    def minimise(self, start: Floats, tolerance: float = TOLERANCE, most_steps: int = 100) -> Minimum[Trial] | None:
        """From `start`, or from a smoother fit if the criterion is undefined there."""
        is_rho = np.arange(len(start)) < len(self.penalties)
        is_exact = self.likelihood.constant_curvature or not len(start)
        hasty = self if is_exact else replace(self, modes=replace(self.modes, hasty=True))
        for smoother in (0, 3, 6, 12, 50) if is_rho.any() else (0,):
            at = np.minimum(np.maximum(start + smoother * is_rho, self.lower), self.upper)
            if point := hasty(at):
                found = hasty.descend(at, point, tolerance, most_steps)
                if is_exact or (found.converged and self.modes.is_settled(found.detail.mode)):
                    return found
                if point := self(found.at, found.detail):
                    return self.descend(found.at, point, tolerance, most_steps=2 if found.converged else 10)
        return None

    def descend(
        self, at: Floats, point: tuple[Score, Trial], tolerance: float = TOLERANCE, most_steps: int = 100
    ) -> Minimum[Trial]:
        """From a `point` that is already at hand."""
        is_exact = self.is_quadratic and point[1].mode.inverse.has_exact_traces
        move = self.penalties.moved if self.penalties.blocks else None
        newton = Newton(self.lower, self.upper, is_exact, tolerance, most_steps, self._has_kinks, move)
        return newton.minimise(self, at, point)
