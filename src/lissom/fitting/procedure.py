"""A whole fit: set up the problem, choose the smoothing parameters, and judge the result."""

import math
from contextlib import suppress
from dataclasses import replace

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.blas import single_threaded_blas
from lissom.design import Observations, Specification
from lissom.engine import Criterion, MarginalLikelihood, NeighbourhoodCV, PredictionError, Shard, Solution
from lissom.engine.solve import solve
from lissom.errors import FitError, InputError, warn
from lissom.fitting.dependence.ar1 import Serial
from lissom.fitting.dependence.neighbours import NeighbourShards, open_neighbours
from lissom.fitting.dependence.sandwich import dependent_covariance
from lissom.fitting.dependence.serial_fit import solve_correlated
from lissom.fitting.dependence.series import open_series
from lissom.fitting.fit import Fit
from lissom.fitting.floors import solve_above_floor
from lissom.fitting.hazards.baseline import Baseline
from lissom.fitting.options import Options
from lissom.fitting.overshoots import Span
from lissom.fitting.scale import distribution_scale, estimate_scale
from lissom.fitting.setup import Setup, set_up
from lissom.fitting.troubles import find_trouble, query_family
from lissom.progress import Progress

_WIDEST_LOG_EXPOSURE = 25.0  # exposures that differ by a factor of 7e10


def fit_rows(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Fit:
    with single_threaded_blas():
        setup = set_up(rows, model, options, progress)
        with open_neighbours(setup, options, progress) as neighbours:
            if options.correlation:
                solution, serial, series_passes = choose_correlation(setup, options, progress)
            else:
                (options, solution), serial, series_passes = choose_smoothing(setup, options, neighbours), None, 0
            if trouble := find_trouble(setup, solution):
                trouble.warn()
            query_family(setup, solution)
            fit = _fit_of(setup, model, options, solution, serial, series_passes)
            if neighbours is None:
                return fit
            covariance = dependent_covariance(fit, neighbours)
            return replace(fit, dependent_covariance=covariance, passes=fit.passes + neighbours.passes)


def _fit_of(
    setup: Setup, model: Specification, options: Options, solution: Solution, serial: Serial | None, series_passes: int
) -> Fit:
    problem, summary, layout, times = setup.problem, setup.summary, setup.design.layout, setup.event_times
    return Fit(
        model=model.for_rows(summary.response_counts).taught(layout.lessons, layout.indicators),
        options=options,
        design=setup.design,
        solution=solution,
        n_obs=summary.n_rows,
        n_missing=summary.n_missing,
        scale=estimate_scale(problem, solution),
        distribution_scale=distribution_scale(problem, solution, options),
        baseline=Baseline.of(times, problem, solution.coefficients) if times else None,
        serial=serial,
        largest_offset=summary.largest_offset if math.isfinite(summary.largest_offset) else None,
        span=Span.of(summary, problem.family),
        passes=setup.summary_passes + setup.shards.passes + series_passes,  # last, since those above may make some
    ).with_centred_fields()


def choose_smoothing(
    setup: Setup, options: Options, neighbours: NeighbourShards | None, start: Floats | None = None
) -> tuple[Options, Solution]:
    """The solution, and the options that gave it. `start` are coefficients to begin from."""
    if setup.solution:
        return options, setup.solution
    problem = setup.problem
    can_interpolate = options.gamma * problem.transform.size > problem.n_rows - 1
    if options.method == "GCV" and can_interpolate and not problem.family.known_scale:
        with suppress(FitError):
            solution = solve(problem, criterion_for(setup, options), start)
            if options.gamma * solution.edf.sum() < problem.n_rows - 1:
                return options, solution
        warn(f"With only {problem.n_rows} rows, GCV would pass through every one of them, so REML was used instead.")
        options = replace(options, method="REML")

    def solved(setup: Setup) -> Solution:
        return solve(setup.problem, criterion_for(setup, options, neighbours), start)

    try:
        solution = solve_above_floor(setup, solved) if problem.family.models_spread else solved(setup)
    except FitError:
        _check_offset(setup)
        raise
    if not solution.converged or solution.diverging or solution.coefficients.min(initial=0) < -_WIDEST_LOG_EXPOSURE:
        _check_offset(setup)
    return options, solution


def choose_correlation(
    setup: Setup, options: Options, progress: Progress | None = None
) -> tuple[Solution, Serial, int]:
    """The solution with AR(1) errors, their correlation, and the further passes that they took."""
    assert options.correlation is not None
    with open_series(setup.rows, setup.design.layout, options.correlation, progress) as series:
        return *solve_correlated(setup, series, options, criterion_for(setup, options)), series.passes


def _check_offset(setup: Setup) -> None:
    """An exposure that was not logged is a common reason for no fit, or for an intercept far below zero."""
    if setup.problem.family.link.name == "log" and (ends := setup.shards.sum(_offset_ends)):
        low, high = min(ends), max(ends)
        if low >= 0 and high - low > _WIDEST_LOG_EXPOSURE:
            raise InputError(
                f"The offset runs from {low:g} to {high:g}, and under the log link the mean is multiplied by its "
                "exponential. If it is an exposure, take its logarithm, as in offset(log(exposure))."
            )


def _offset_ends(shard: Shard) -> list[float]:
    offset = shard.offsets[0]
    return [] if offset is None else [offset.min(), offset.max()]


def criterion_for(setup: Setup, options: Options, neighbours: NeighbourShards | None = None) -> Criterion:
    if options.method == "NCV":
        assert (neighbours is None) == (not options.neighbours)
        return NeighbourhoodCV(setup.problem, neighbours, options.gamma)
    if options.method == "GCV":
        return PredictionError(options.gamma)
    fading, penalised = setup.problem.family.fading_predictors, setup.problem.penalties.penalised
    free = (j for term in setup.design.terms if term.predictor in fading for j in term.indices if not penalised[j])
    return MarginalLikelihood(options.method == "REML", options.gamma, maximised=tuple(free))
