"""From rows to the engine's problem, in two passes: one for knots and levels, and one for the opening sums."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions, watched
from lissom.design import DataSummary, Design, Layout, Observations, Specification, build_design, lay_out
from lissom.design.layout import response_levels
from lissom.design.sketches import LevelCounts, Moments
from lissom.design.variables import check_range
from lissom.engine import Exact, Expansion, MarginalLikelihood, Problem, Solution, opening_sums
from lissom.engine.likelihood.exact import has_constant_normaliser
from lissom.engine.likelihood.row_sums import normaliser_sums
from lissom.engine.likelihood.softened import reaches_an_edge, softened
from lissom.errors import FitError, warn
from lissom.families import Family, Gaussian, Quantile
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.hazards.event_times import EventTimes, strata_factors
from lissom.fitting.hazards.problem import BinnedShards, pose_hazards
from lissom.fitting.options import Options
from lissom.fitting.penalties import penalties_of
from lissom.fitting.quantiles.calibration import solve_calibrated
from lissom.fitting.quantiles.loss import SmoothedPinball, Tuning
from lissom.fitting.quantiles.noise import fit_noise
from lissom.fitting.rows import report_missing
from lissom.matrices import Gram
from lissom.progress import Progress


@dataclass(frozen=True, eq=False)
class Setup:
    """All that is learned from the rows before smoothing parameters are chosen."""

    rows: Partitions[Observations]
    summary: DataSummary
    design: Design
    shards: DataShards
    problem: Problem
    summary_passes: int = 0  # those that `shards` did not make
    solution: Solution | None = None  # of a quantile model, whose calibration has had to find it
    event_times: EventTimes | None = None  # of a Cox model
    opening_sums: tuple[float, Floats, Gram] | None = None  # in raw columns, for AR(1) errors to correct


def set_up(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Setup:
    summary, passes = summarise_all(watched(rows, progress), model)
    report_missing(summary)
    if isinstance(summary.response, Moments):
        check_range("the response", summary.response.low, summary.response.high)
    model = settle(model, summary)
    layout = lay_out(model, summary)
    if model.family.has_baseline:
        times = EventTimes.of(watched(rows, progress), strata_factors(model, layout))
        binned = BinnedShards(rows, layout, times, progress)
        design, problem = pose_hazards(binned, layout, model.family, summary.n_rows, select=options.select)
        return Setup(rows, summary, design, binned, problem, passes + 1, event_times=times)
    if isinstance(model.family, Quantile):
        setup = _for_quantiles(rows, summary, layout, model, options, progress)
    else:
        shards = DataShards(rows, layout, needs_passes(model.family, options), progress)
        setup = _opened(rows, summary, layout, shards, model.family, options)
    return replace(setup, summary_passes=passes + setup.summary_passes)


def _for_quantiles(
    rows: Partitions[Observations],
    summary: DataSummary,
    layout: Layout,
    model: Specification,
    options: Options,
    progress: Progress | None,
) -> Setup:
    """A Gaussian fit shows the noise, which sets the smooth loss. Its learning rate is then calibrated."""
    family, (mean, sd) = model.family, summary.response_moments
    assert isinstance(family, Quantile)
    one = layout if family.n_predictors == 1 else lay_out(replace(model, formulas=model.formulas[:1]), summary)
    first = _opened(rows, summary, one, DataShards(rows, one, keep=True, progress=progress), Gaussian(), options)
    noise, residuals, edf = fit_noise(first.problem, one, abs(mean) + sd or 1.0, varying=family.noise == "varying")
    loss = SmoothedPinball([Tuning.of(level, residuals, summary.n_rows, edf) for level in family.quantile_levels])
    shards = DataShards(rows.derive(noise.attached), layout, keep=True, progress=progress)
    setup = _opened(rows, summary, layout, shards, loss, options)
    solution = solve_calibrated(setup.problem, loss, MarginalLikelihood(options.method == "REML", options.gamma))
    return replace(
        setup, problem=replace(setup.problem, family=family), solution=solution, summary_passes=first.shards.passes
    )


def _opened(
    rows: Partitions[Observations],
    summary: DataSummary,
    layout: Layout,
    shards: DataShards,
    family: Family,
    options: Options,
) -> Setup:
    sums, normaliser, centring = shards.sum(opening_pass, family, summary.response_moments)
    if not np.isfinite(sums[0] + sums[2].core.sum()):
        raise FitError("The model's sums of squares overflow. Rescale the largest columns, or the weights.")
    design = build_design(layout, centring, options.select)
    return pose(rows, summary, design, shards, family, sums, normaliser)


def settle(model: Specification, summary: DataSummary) -> Specification:
    """The model with what its family learns from the whole response, such as the classes."""
    response_levels(model, summary)
    settled, response = model.for_rows(summary.response_counts), summary.response
    if settled.family.classes and isinstance(response, LevelCounts) and len(response.used) < len(response.counts):
        absent = [level for level, count in response.counts.items() if not count]
        shown = ", ".join(map(repr, absent[:10])) + (", ..." if absent[10:] else "")
        warn(f"No usable row of {model.response} has the class {shown}, so the model leaves it out.")
    return settled


def needs_passes(family: Family, options: Options) -> bool:
    """Whether the fit will return to the rows after the opening sums."""
    return not family.constant_curvature or options.method == "NCV"


def opening_pass(shard: DataShard, family: Family, moments: tuple[float, float]) -> tuple[Any, float, Any]:
    """The opening sums, the normaliser if it is constant, and the sums that centre the smooths."""
    normaliser = normaliser_sums(shard, family, np.empty(0), 0.0)[0] if has_constant_normaliser(family) else 0.0
    centring = shard.layout.centring_sums(shard.rows.variables, shard.matrix)
    return opening_sums(shard, family, *moments), normaliser, centring


def pose(
    rows: Partitions[Observations],
    summary: DataSummary,
    design: Design,
    shards: DataShards,
    family: Family,
    sums: tuple[float, Floats, Gram],
    normaliser: float,
) -> Setup:
    """The problem that the opening sums of these rows define. It costs no pass."""
    design, (mean, sd) = design.without_aliases(sums[2]), summary.response_moments
    opening = Expansion.about_zero(sums, design.transform)
    design = design.with_effect_units(opening.curvatures).with_ties(opening.hessian)
    neutral, constant = np.zeros(design.transform.size), family.neutral(mean, sd)
    for predictor, index in design.intercepts().items():
        neutral[index] = constant[predictor]
    likelihood = Exact(shards, summary.n_rows, design.transform, family, normaliser)
    problem = Problem(
        likelihood=likelihood,
        shards=shards,
        transform=design.transform,
        penalties=penalties_of(design),
        family=family,
        opening=opening,
        neutral=neutral,
        shape=np.array(family.start_shape(mean, sd)),
        soften=partial(softened, likelihood, mean) if reaches_an_edge(family) else None,
    )
    return Setup(rows, summary, design, shards, problem, opening_sums=sums)
