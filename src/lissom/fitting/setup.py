"""From rows to the engine's problem, in two passes: one for knots and levels, and one for the opening sums."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions, watched
from lissom.design import Design, Observations, Specification, Summary, build_design, lay_out
from lissom.design.layout import response_levels
from lissom.design.sketches import LevelCounts
from lissom.engine import Exact, Expansion, Problem, opening_sums
from lissom.engine.likelihood.exact import has_constant_normaliser
from lissom.engine.likelihood.row_sums import normaliser_sums
from lissom.engine.likelihood.softened import reaches_an_edge, softened
from lissom.errors import FitError, warn
from lissom.families import Family
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.options import Options
from lissom.fitting.penalties import penalties_of
from lissom.fitting.rows import report_missing
from lissom.matrices import Gram
from lissom.progress import Progress


@dataclass(frozen=True, eq=False)
class Setup:
    """All that is learned from the rows before smoothing parameters are chosen."""

    rows: Partitions[Observations]
    summary: Summary
    design: Design
    shards: DataShards
    problem: Problem
    summary_passes: int


def set_up(
    rows: Partitions[Observations], model: Specification, options: Options, progress: Progress | None = None
) -> Setup:
    summary, passes = summarise_all(watched(rows, progress), model)
    report_missing(summary)
    model = settle(model, summary)
    layout = lay_out(model, summary)
    shards = DataShards(rows, layout, needs_passes(model.family, options), progress)
    sums, normaliser, centring = shards.sum(opening_pass, model.family, summary.response_moments)
    if not np.isfinite(sums[0] + sums[2].core.sum()):
        raise FitError("The model's sums of squares overflow. Rescale the largest columns, or the weights.")
    design = build_design(layout, centring, options.select)
    return pose(rows, summary, design, shards, model.family, sums, normaliser, passes)


def settle(model: Specification, summary: Summary) -> Specification:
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
    summary: Summary,
    design: Design,
    shards: DataShards,
    family: Family,
    sums: tuple[float, Floats, Gram],
    normaliser: float,
    summary_passes: int = 0,
) -> Setup:
    """The problem that the opening sums of these rows define. It costs no pass."""
    design, (mean, sd) = design.without_aliases(sums[2]), summary.response_moments
    neutral, constant = np.zeros(design.transform.size), family.neutral(mean, sd)
    for predictor, index in design.intercepts().items():
        neutral[index] = constant[predictor]
    likelihood = Exact(shards, summary.n_rows, design.transform, family, normaliser)
    problem = Problem(
        likelihood=likelihood,
        shards=shards,
        n_rows=summary.n_rows,
        transform=design.transform,
        penalties=penalties_of(design),
        family=family,
        opening=Expansion.about_zero(sums, design.transform),
        neutral=neutral,
        shape=np.array(family.start_shape(mean, sd)),
        soften=partial(softened, likelihood, mean) if reaches_an_edge(family) else None,
    )
    return Setup(rows, summary, design, shards, problem, summary_passes)
