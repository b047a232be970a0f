"""From rows to the engine's problem, in two passes: one for knots and levels, and one for the opening sums."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions, watched
from lissom.design import Design, Observations, Specification, Summary, build_design, lay_out
from lissom.engine import Exact, Expansion, Problem, opening_sums
from lissom.engine.likelihood.exact import has_constant_normaliser
from lissom.engine.likelihood.row_sums import normaliser_sums
from lissom.errors import FitError
from lissom.families import Family
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.options import Options
from lissom.fitting.penalties import penalties_of
from lissom.fitting.rows import report_missing
from lissom.linalg import Arrow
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
    layout = lay_out(model, summary)
    shards = DataShards(rows, layout, needs_passes(model.family, options), progress)
    sums, normaliser, centring = shards.sum(opening_pass, model.family, summary.response_moments)
    if not np.isfinite(sums[0] + sums[2].core.sum()):
        raise FitError("The model's sums of squares overflow. Rescale the largest columns, or the weights.")
    design = build_design(layout, centring, options.select)
    return pose(rows, summary, design, shards, model.family, sums, normaliser, passes)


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
    sums: tuple[float, Floats, Arrow],
    normaliser: float,
    summary_passes: int = 0,
) -> Setup:
    """The problem that the opening sums of these rows define. It costs no pass."""
    design, (mean, sd) = design.without_aliases(sums[2]), summary.response_moments
    neutral, constant = np.zeros(design.transform.size), family.start(np.array([mean]), None, mean, sd)
    for predictor, index in design.intercepts().items():
        neutral[index] = constant[predictor][0]
    problem = Problem(
        likelihood=Exact(shards, summary.n_rows, design.transform, family, normaliser),
        shards=shards,
        n_rows=summary.n_rows,
        transform=design.transform,
        penalties=penalties_of(design),
        family=family,
        opening=Expansion.about_zero(sums, design.transform),
        neutral=neutral,
        shape=np.array(family.start_shape(mean, sd)),
    )
    return Setup(rows, summary, design, shards, problem, summary_passes)
