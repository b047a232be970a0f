"""A fitted model. It holds nothing that grows with the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom.arrays import Floats
from lissom.design import Design, Specification
from lissom.engine import Solution
from lissom.families import Family
from lissom.fitting.options import Options


@dataclass(frozen=True, eq=False)
class Fit:
    """The covariance of the solution's coefficients is `scale * solution.inverse`."""

    model: Specification
    options: Options
    design: Design
    solution: Solution
    n_obs: int
    n_missing: int
    scale: float
    passes: int  # over the data

    @cached_property
    def family(self) -> Family:
        """With its estimated parameters."""
        return self.model.family.with_shape(self.solution.shape)

    @property
    def edf(self) -> float:
        return float(self.solution.edf.sum())

    @property
    def multipliers(self) -> Floats:
        """What multiplies each of the design's penalties."""
        multipliers = self.design.given_smoothing.copy()
        multipliers[np.isnan(multipliers)] = np.exp(self.solution.rho)
        return multipliers
