"""What the engine is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.likelihood.row_sums import Shards
from lissom.engine.penalty import Penalties, Penalty
from lissom.families import Family
from lissom.linalg import Arrow, Inverse
from lissom.matrices import Transform


@dataclass(frozen=True, eq=False)
class Problem:
    """`likelihood` is what is minimised. It may stand in for that of the `family` on the `shards`, and hold neither."""

    likelihood: Likelihood
    shards: Shards
    transform: Transform
    penalties: Penalties
    family: Family
    opening: Expansion  # from `opening_sums`
    neutral: Floats  # coefficients that are sure to be valid, such as the intercept alone
    shape: Floats  # starting values
    soften: Callable[[float], Likelihood] | None = None  # if the fit can reach an edge: the likelihood with a barrier

    @property
    def n_rows(self) -> int:
        return self.likelihood.n_rows

    @cached_property
    def search_range(self) -> tuple[Floats, Floats, Floats]:
        """That of rho, as the opening expansion sets it."""
        return self.penalties.search_range(self.opening.curvatures)


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Floats
    rho: Floats
    shape: Floats
    scale: float  # as the criterion estimates it
    criterion: float
    loss: float
    penalty: Penalty
    information: Arrow  # the expected H, or for several predictors the observed one
    inverse: Inverse  # of information + S
    edf: Floats  # by coefficient
    gradient: Floats  # of the criterion, in log-likelihood units, in rho and then its other parameters
    hessian: Floats
    iterations: int
    converged: bool
    diverging: bool  # the rows are separated, so that the likelihood alone would send some coefficient to infinity
    observed_inverse: Inverse | None = None  # of the observed H + S, for deleting rows; a saved model lacks it
    # Columns of independent errors in the coefficients and then the shape parameters, which the latter's estimates add.
    shape_root: Floats | None = None
    on_edge: bool = False  # some means lie on the edge of their range; a saved model lacks it too
    log_floor: float | None = None  # under a modelled spread, if some rows needed one

    def completed(self, family: Family) -> Family:
        """The family with what this fit has learned of it."""
        return family.with_shape(self.shape).with_floor(self.log_floor)
