"""The dispersion of the responses about a solution."""

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.engine import Problem, Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family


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
