"""The learning rates at which a quantile fit's bands are right (Fasiolo et al. 2021, section 4.2).

The posterior variance v of a row's fit is right if it equals the sandwich estimate u, which does not take the loss for
a likelihood. As in the paper, each rate minimises the mean over rows of sqrt(u / v + log(v / u)). With V the posterior
covariance, S the penalty and G the variance of the loss's gradient, the sandwich here is V (G + S) V.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.engine import Criterion, Exact, Problem, Shard, Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.engine.solve import solve
from lissom.errors import FitError
from lissom.families import Jet, as_jet
from lissom.fitting.quantiles.loss import SmoothedPinball

_MOST_FITS = 8
_SETTLED = 0.05  # a change in a log scale, which moves the bands by half as much
_LONGEST_STEP = 1.0
_LEAST_SHARE = 0.9


def solve_calibrated(problem: Problem, loss: SmoothedPinball, criterion: Criterion) -> Solution:
    """Each Newton step on the log scales follows a fit, and takes two more passes.

    No scale falls far under its first value: a fit that clings to its rows understates the variance of its gradient.
    In a long tail, so few rows may lie within a bandwidth of the quantile that the loss is flat. It is then tripled.
    """
    best, least = None, _LEAST_SHARE * np.array([tuning.scale for tuning in loss.tunings])
    for _ in range(_MOST_FITS):
        problem = replace(problem, likelihood=Exact(problem.shards, problem.n_rows, problem.transform, loss))
        try:
            solution = solve(problem, criterion)
        except FitError:
            solution = None
        if solution is None or not solution.converged:
            best = best or solution
            loss = SmoothedPinball([tuning._replace(bandwidth=3 * tuning.bandwidth) for tuning in loss.tunings])
            continue
        floors = np.log(least / [tuning.scale for tuning in loss.tunings])
        best, steps = solution, np.maximum(_steps(problem, loss, solution), floors)
        if np.abs(steps).max() < _SETTLED:
            break
        loss = SmoothedPinball(
            [t._replace(scale=t.scale * c) for t, c in zip(loss.tunings, np.exp(steps), strict=True)]
        )
    if best is None:
        raise FitError("No fit of the quantile was found. Choose a less extreme q, or a model with fewer terms.")
    return best


def _steps(problem: Problem, loss: SmoothedPinball, solution: Solution) -> Floats:
    transform, inverse = problem.transform, solution.inverse
    gradients = transform.reduce_matrix(
        problem.shards.sum(_gradient_products, loss, transform.expand(solution.coefficients))
    )
    matrices = inverse, inverse.sandwich(solution.information), inverse.sandwich(gradients)
    slopes, curvatures = problem.shards.sum(_divergence_sums, [transform.expand_matrix(m) for m in matrices])
    return np.nan_to_num(-slopes / curvatures).clip(-_LONGEST_STEP, _LONGEST_STEP)


@np.errstate(all="ignore")
def _gradient_products(shard: Shard, loss: SmoothedPinball, raw: Floats) -> Any:
    eta = Jet.variables(linear_predictors(shard, raw), 1)
    rows = as_jet(loss.loss(shard.response, shard.weights, eta, ()))
    return shard.matrix.gram({(k, k): rows.derivative(k) ** 2 for k in range(len(eta))})


@np.errstate(all="ignore")
def _divergence_sums(shard: Shard, matrices: list[Any]) -> tuple[Floats, Floats]:
    """The first two derivatives in each log scale, which multiplies the part of v that comes from the rows."""
    pairs = [(k, k) for k in range(len(shard.matrix.cores))]
    posterior, assumed, found = (np.array(list(shard.matrix.quadratic(m, pairs).values())) for m in matrices)
    share, ratio = assumed / posterior, 1 + (found - assumed) / posterior
    slopes = share * (1 - ratio) / np.sqrt(ratio - np.log(ratio))
    return np.nansum(slopes, axis=1), np.nansum(share**2, axis=1)
