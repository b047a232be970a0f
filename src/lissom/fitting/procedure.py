"""The steps of a fit: summarise the rows, lay out the columns, take the opening sums, and solve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions, open_partitions
from lissom.design import Design, Observations, Specification, Summary, build_design, lay_out, observe, summarise
from lissom.design.sketches import LevelCounts
from lissom.engine import (
    Criterion,
    Expansion,
    MarginalLikelihood,
    NeighbourhoodCV,
    Penalties,
    PredictionError,
    Problem,
    Solution,
    opening_sums,
    solve,
)
from lissom.engine.shards import linear_predictors, normaliser_sums
from lissom.errors import ConvergenceWarning, FitError, InputError, warn
from lissom.families import Family
from lissom.fitting.fit import Fit
from lissom.fitting.neighbours import NeighbourShards, dependent_covariance
from lissom.fitting.options import Options
from lissom.parallel import single_threaded_blas
from lissom.progress import Progress

WEIGHTS = "(weights)"  # the column that holds weights given as an array


@dataclass(frozen=True, eq=False)
class Setup:
    """All that is learned from the rows before smoothing parameters are chosen."""

    rows: Partitions[Observations]
    summary: Summary
    design: Design
    shards: DataShards
    problem: Problem


def open_rows(
    data: Any, model: Specification, weights: Any, carry: Sequence[str] = (), arrays: Mapping[str, Any] | None = None
) -> Partitions[Observations]:
    """The usable rows. The columns `carry` and the `arrays` travel with them, as `Observations.carried`."""
    names, arrays = [*model.columns, *carry], dict(arrays or {})
    carried = [*carry, *arrays]
    if isinstance(weights, str):
        names.append(weights)
    elif weights is not None:
        arrays[WEIGHTS], weights = weights, WEIGHTS
    return open_partitions(data, list(dict.fromkeys(names)), arrays).derive(observe, model, weights, carried)


def fit_rows(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Fit:
    with single_threaded_blas():
        setup = set_up(rows, model, options, progress)
        return finish(setup, model, options, solve(setup.problem, criterion_for(setup, options)))


def set_up(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Setup:
    summary = rows.sum(summarise, model)
    report_missing(summary)
    family, layout = model.family, lay_out(model, summary)
    mean, sd = _response_moments(summary)
    shards = DataShards(rows, layout, keep=not family.constant_curvature or options.method == "NCV", progress=progress)
    sums, normaliser, centring = shards.sum(_opening_pass, family, mean, sd)
    if not np.isfinite(sums[0] + sums[2].core.sum()):
        raise FitError("The model's sums of squares overflow. Rescale the largest columns, or the weights.")
    design = build_design(layout, centring, options.select).without_aliases(sums[2])

    neutral, constant = np.zeros(design.transform.size), family.start(np.array([mean]), None, mean, sd)
    for predictor, index in design.intercepts().items():
        neutral[index] = constant[predictor][0]
    opening, shape = Expansion.about_zero(sums, design.transform), np.array(family.start_shape(mean, sd))
    problem = Problem(
        shards, summary.n_rows, design.transform, _penalties(design), family, opening, normaliser, neutral, shape
    )
    return Setup(rows, summary, design, shards, problem)


def criterion_for(setup: Setup, options: Options) -> Criterion:
    if options.method == "NCV":
        neighbours = options.neighbours and NeighbourShards(setup.rows, setup.design.layout, options.neighbours)
        return NeighbourhoodCV(setup.problem, neighbours or None, options.gamma)
    if options.method == "GCV":
        return PredictionError(options.gamma)
    return MarginalLikelihood(options.method == "REML", options.gamma)


def finish(setup: Setup, model: Specification, options: Options, solution: Solution) -> Fit:
    family, problem = model.family.with_shape(solution.shape), setup.problem
    raw = setup.design.transform.expand(solution.coefficients)
    _report_trouble(setup, family, raw, solution)
    scale = _scale(problem, family, raw, solution)
    fit = Fit(model, options, setup.design, solution, problem.n_rows, setup.summary.n_missing, scale, 0)
    covariance = dependent_covariance(fit, setup.rows) if options.neighbours else None
    return replace(fit, passes=setup.shards.passes + 1, dependent_covariance=covariance)


def report_missing(summary: Summary) -> None:
    counts = ", ".join(f"{name}: {count:,}" for name, count in summary.missing.items())
    if not summary.n_rows:
        reason = f"every row has a missing value ({counts})" if counts else "they are empty, or all weights are zero"
        raise InputError(f"The data have no usable rows: {reason}.")
    if summary.n_missing:
        total = summary.n_rows + summary.n_missing
        warn(f"Dropped {summary.n_missing:,} of {total:,} rows for missing values ({counts}).")


def _response_moments(summary: Summary) -> tuple[float, float]:
    assert summary.response is not None
    if isinstance(summary.response, LevelCounts):
        share = list(summary.response.used.values())[1] / summary.n_rows
        return share, (share * (1 - share)) ** 0.5
    return summary.response.mean, summary.response.sd


def _opening_pass(shard: DataShard, family: Family, mean: float, sd: float) -> tuple[Any, float, Any]:
    normaliser = normaliser_sums(shard, family, np.empty(0), 0.0)[0] if family.constant_curvature else 0.0
    centring = shard.layout.centring_sums(shard.rows.variables, shard.matrix)
    return opening_sums(shard, family, mean, sd), normaliser, centring


def _penalties(design: Design) -> Penalties:
    estimated = np.isnan(design.given_smoothing)
    fixed = design.given_smoothing[~estimated] @ design.penalties[~estimated] + design.aliased
    return Penalties(design.penalties[estimated], fixed)


def _scale(problem: Problem, family: Family, raw: Floats, solution: Solution) -> float:
    """The Pearson estimate with Fletcher's (2012) correction, where the scale is neither known nor part of the fit."""
    residual_df = problem.n_rows - solution.edf.sum()
    if family.known_scale or family.scale_from_likelihood:
        return solution.scale
    if residual_df < 1e-6:
        return np.nan
    if family.constant_curvature:
        return float(2 * solution.loss / residual_df)
    pearson, skew = problem.shards.sum(_pearson_sums, family, raw)
    return float(pearson / residual_df / (1 + max(skew / problem.n_rows, -0.9)))


@np.errstate(all="ignore")
def _pearson_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[float, float]:
    return family.pearson_terms(shard.response, shard.weights, linear_predictors(shard, raw))


def _count_at_boundary(shard: DataShard, family: Family, raw: Floats) -> int:
    return int(family.at_boundary(shard.response, linear_predictors(shard, raw)).sum())


def _report_trouble(setup: Setup, family: Family, raw: Floats, solution: Solution) -> None:
    n_rows = setup.problem.n_rows
    suspect = solution.diverging or (family.discrete and solution.loss < 0.05 * n_rows) or not solution.converged
    extreme = setup.problem.shards.sum(_count_at_boundary, family, raw) if suspect else 0
    if extreme and (solution.diverging or solution.loss < solution.edf.sum()):
        warn(
            f"Separation: the covariates predict {extreme:,} of {n_rows:,} responses perfectly. The fit is finite, but "
            "the size of the effects concerned and their standard errors mean little. Merge rare levels, or use "
            "select=True or a random effect.",
            ConvergenceWarning,
        )
    elif not solution.converged:
        warn(
            f"The smoothing parameters did not converge: after {solution.iterations} steps the criterion's gradient is "
            f"{np.abs(solution.gradient).max():.2g}. Try method='REML', a lower k or fewer terms.",
            ConvergenceWarning,
        )
