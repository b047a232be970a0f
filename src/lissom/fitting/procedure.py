"""A whole fit: set up the problem, choose the smoothing parameters, and judge the result."""

from contextlib import suppress
from dataclasses import replace

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.design import Observations, Specification
from lissom.engine import Criterion, MarginalLikelihood, NeighbourhoodCV, PredictionError, Solution, solve
from lissom.errors import ConvergenceWarning, FitError, warn
from lissom.fitting.aftermath import estimate_scale, find_trouble
from lissom.fitting.fit import Fit
from lissom.fitting.neighbours import NeighbourShards, dependent_covariance
from lissom.fitting.options import Options
from lissom.fitting.setup import Setup, set_up
from lissom.parallel import single_threaded_blas
from lissom.progress import Progress


def fit_rows(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Fit:
    with single_threaded_blas():
        setup = set_up(rows, model, options, progress)
        options, solution = choose_smoothing(setup, options)
        if trouble := find_trouble(setup.problem, solution):
            warn(trouble.value.format(""), ConvergenceWarning)
        scale, summary = estimate_scale(setup.problem, solution), setup.summary
        fit = Fit(
            model, options, setup.design, solution, summary.n_rows, summary.n_missing, scale, setup.shards.passes + 1
        )
        return replace(fit, dependent_covariance=dependent_covariance(fit, rows)) if options.neighbours else fit


def choose_smoothing(setup: Setup, options: Options, start: Floats | None = None) -> tuple[Options, Solution]:
    """The solution, and the options that gave it. `start` are coefficients to begin from."""
    problem = setup.problem
    can_interpolate = options.gamma * problem.transform.size > problem.n_rows - 1
    if options.method == "GCV" and can_interpolate and not problem.family.known_scale:
        with suppress(FitError):
            solution = solve(problem, criterion_for(setup, options), start)
            if options.gamma * solution.edf.sum() < problem.n_rows - 1:
                return options, solution
        warn(f"With only {problem.n_rows} rows, GCV would pass through every one of them, so REML was used instead.")
        options = replace(options, method="REML")
    return options, solve(problem, criterion_for(setup, options), start)


def criterion_for(setup: Setup, options: Options) -> Criterion:
    if options.method == "NCV":
        neighbours = options.neighbours and NeighbourShards(setup.rows, setup.design.layout, options.neighbours)
        return NeighbourhoodCV(setup.problem, neighbours or None, options.gamma)
    if options.method == "GCV":
        return PredictionError(options.gamma)
    return MarginalLikelihood(options.method == "REML", options.gamma)
