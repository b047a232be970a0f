"""The dispersion of the responses about a solution."""

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.engine import Problem, Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family
from lissom.fitting.options import Options

_MOST_STEPS = 30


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


def distribution_scale(problem: Problem, solution: Solution, options: Options) -> float | None:
    """The likelihood's scale, for a family whose distribution needs it although `estimate_scale` gives Pearson's."""
    family, edf = problem.family, solution.edf.sum()
    if not family.needs_likelihood_scale or family.scale_from_likelihood or problem.n_rows - edf < 1e-6:
        return None
    if options.method in ("REML", "ML") or not solution.scale > 0:
        return solution.scale
    # Newton's method on the likelihood, with the allowance for the fit's degrees of freedom that REML would make.
    log_scale = np.log(solution.scale)
    for _ in range(_MOST_STEPS):
        normaliser, misfit = problem.likelihood.normaliser(solution.shape, log_scale), solution.loss / np.exp(log_scale)
        slope, curvature = normaliser.gradient[-1] - misfit - edf / 2, normaliser.hessian[-1, -1] + misfit
        log_scale -= (step := np.clip(slope / abs(curvature), -1, 1))
        if not abs(step) > 1e-4:
            break
    return float(np.exp(log_scale))


def noise_scale(problem: Problem, solution: Solution, options: Options) -> float:
    """The scale of the response's distribution."""
    return distribution_scale(problem, solution, options) or estimate_scale(problem, solution)


@np.errstate(all="ignore")
def _pearson_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[float, float]:
    return family.pearson_terms(shard.response, shard.weights, linear_predictors(shard, raw))
