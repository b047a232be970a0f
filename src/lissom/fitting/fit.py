"""A fitted model. Apart from a Cox model's baseline hazard, it holds nothing that grows with the rows."""

from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.design import Design, Observations, Specification
from lissom.design.average_level import with_averages
from lissom.engine import Slopes, Solution
from lissom.families import Family
from lissom.fitting.dependence.ar1 import Serial
from lissom.fitting.hazards.baseline import Baseline
from lissom.fitting.options import Options
from lissom.fitting.overshoots import Span
from lissom.fitting.penalties import penalties_of
from lissom.fitting.shaped_errors import shaped_errors
from lissom.linalg import Inverse, Shifted


@dataclass(frozen=True, eq=False)
class Fit:
    model: Specification
    options: Options
    design: Design
    solution: Solution
    n_obs: int
    n_missing: int
    scale: float
    passes: int  # over the data
    dependent_covariance: Inverse | None = None  # set where rows within a neighbourhood may be dependent
    baseline: Baseline | None = None
    distribution_scale: float | None = None  # set where the response's distribution does not take `scale`
    serial: Serial | None = None  # set where the errors are AR(1)
    largest_offset: float | None = None  # of the first predictor, if it has one
    span: Span | None = None

    @property
    def noise_scale(self) -> float:
        """The scale for draws, quantiles and densities of the response."""
        return self.scale if self.distribution_scale is None else self.distribution_scale

    @cached_property
    def covariance(self) -> Inverse | Shifted:
        """Of the solution's coefficients, at unit scale."""
        if not self.design.fields:
            return self.tied_covariance
        return Shifted(self.tied_covariance, *self.design.field_centring[:2])

    @property
    def tied_coefficients(self) -> Floats:
        """As the penalty sees them: before the sparse fields were centred."""
        (directions, _, anchors), coefficients = self.design.field_centring, self.solution.coefficients
        return coefficients + directions @ coefficients[anchors]

    @property
    def tied_covariance(self) -> Inverse:
        return self.dependent_covariance or self.solution.inverse

    def with_centred_fields(self) -> "Fit":
        if not self.design.fields:
            return self
        (directions, weights, _), coefficients = self.design.field_centring, self.solution.coefficients
        shape_root = self.solution.shape_root
        if shape_root is not None:
            shifts = directions @ (weights.T @ shape_root[: len(weights)])
            shape_root = shape_root + np.pad(shifts, [(0, shape_root.shape[1]), (0, 0)])
        centred = coefficients + directions @ (coefficients @ weights)
        return replace(self, solution=replace(self.solution, coefficients=centred, shape_root=shape_root))

    @cached_property
    def family(self) -> Family:
        """With its estimated parameters."""
        return self.solution.completed(self.model.family)

    def as_modelled(self, rows: Observations) -> Observations:
        """The rows as the family's methods take them."""
        return rows if self.baseline is None or rows.response is None else self.baseline.rescaled(rows)

    @cached_property
    def averaging(self) -> "Fit":
        """The same fit, able to predict at the average of a fixed factor's levels."""
        design = with_averages(self.design)
        return self if design is self.design else replace(self, design=design)

    @property
    def edf(self) -> float:
        return float(self.solution.edf.sum())

    @cached_property
    def penalty_slopes(self) -> Slopes:
        """The derivatives of the penalty in each estimated log smoothing parameter."""
        return Slopes(penalties_of(self.design), self.solution.rho)

    @cached_property
    def shaped_errors(self) -> Floats | None:
        """Draws of the coefficients' errors, if the model has shapes that its bands must allow for."""
        residual_df = np.inf if self.family.known_scale else max(self.n_obs - self.edf, 1.0)
        intercepts = np.array(list(self.design.intercepts().values()), np.intp)
        return shaped_errors(self.solution, self.covariance, self.scale, residual_df, intercepts)

    @property
    def multipliers(self) -> Floats:
        """What multiplies each of the design's penalties."""
        multipliers = self.design.given_smoothing.copy()
        estimated = np.isnan(multipliers)
        multipliers[estimated] = np.exp(self.solution.rho[: estimated.sum()])
        return multipliers
