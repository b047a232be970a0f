"""What the rows say of a solution: its scale, and whether it can be trusted."""

from enum import Enum

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.engine import Problem, Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family


class Trouble(Enum):
    """The message for each, with a place to say where it arose."""

    SEPARATED = (
        "Separation{}: the covariates predict some responses perfectly. The fit is finite, but the size of the effects "
        "concerned, their standard errors and predictions near them mean little. Merge rare levels, or use a random "
        "effect or fewer terms."
    )
    ON_EDGE = (
        "The best fit{} has means on the edge of their range, such as a probability of 1, which this link can reach. "
        "The estimates are sound, but standard errors near the edge are rough."
    )
    UNCONVERGED = "The smoothing parameters did not converge{}. Look for outliers, or try a lower k or fewer terms."


def find_trouble(solution: Solution) -> Trouble | None:
    if solution.on_edge:
        return Trouble.ON_EDGE
    if solution.diverging:
        return Trouble.SEPARATED
    return None if solution.converged else Trouble.UNCONVERGED


def estimate_scale(problem: Problem, solution: Solution) -> float:
    """The Pearson estimate with Fletcher's (2012) correction, where the scale is neither known nor part of the fit."""
    family, residual_df = problem.family, problem.n_rows - solution.edf.sum()
    if family.known_scale or family.scale_from_likelihood:
        return solution.scale
    if residual_df < 1e-6:
        return np.nan
    if family.constant_curvature:
        return float(2 * solution.loss / residual_df)
    raw = problem.transform.expand(solution.coefficients)
    pearson, skew = problem.shards.sum(_pearson_sums, family.with_shape(solution.shape), raw)
    return float(pearson / residual_df / (1 + max(skew / problem.n_rows, -0.9)))


@np.errstate(all="ignore")
def _pearson_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[float, float]:
    return family.pearson_terms(shard.response, shard.weights, linear_predictors(shard, raw))
