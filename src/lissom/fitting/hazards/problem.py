"""From rows of survival times to the engine's problem."""

from typing import Any

import numpy as np

from lissom.backends import DataShard, DataShards, Partitions
from lissom.design import Design, Layout, Observations, build_design
from lissom.engine import Problem
from lissom.engine.likelihood.partial import PartialLikelihood
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting.hazards.event_times import EventTimes
from lissom.fitting.penalties import penalties_of
from lissom.linalg import dependent_columns
from lissom.progress import Progress

MOST_RISK_SET_ENTRIES = 200_000_000


def binned_shards(
    rows: Partitions[Observations], layout: Layout, times: EventTimes, progress: Progress | None = None
) -> DataShards:
    columns = layout.n_core_columns
    if len(times) * columns > MOST_RISK_SET_ENTRIES:
        raise InputError(
            f"The {len(times):,} distinct event times, times the model's {columns:,} columns, are over the limit of "
            f"{MOST_RISK_SET_ENTRIES:,} for a Cox model. Round the times, as in Surv(ceiling(days), died), or use "
            "fewer columns."
        )
    return DataShards(rows.derive(times.binned), layout, keep=True, progress=progress)


def pose_hazards(
    shards: DataShards, layout: Layout, times: EventTimes, family: Family, n_rows: int, *, select: bool
) -> tuple[Design, Problem]:
    """`shards` are the `binned_shards`. The problem opens at zero coefficients."""
    gram, events, centring = shards.sum(_opening_pass)
    design = build_design(layout, centring, select).without_aliases(gram)
    sizes = design.transform.reduce_matrix(gram).diagonal() * events / n_rows  # roughly those of the curvatures
    design = design.with_effect_units(sizes)

    def problem_of(design: Design) -> Problem:
        likelihood = PartialLikelihood(shards, n_rows, design.transform, family, times.opens_stratum)
        zeros, no_shape = np.zeros(design.transform.size), np.empty(0)
        opening = likelihood.expand(zeros, no_shape, observed=True, expected=False)
        return Problem(likelihood, shards, design.transform, penalties_of(design), family, opening, zeros, no_shape)

    # The baselines absorb whatever is the same throughout each risk set, such as a column that the strata fix.
    problem = problem_of(design)
    free = np.flatnonzero(~problem.penalties.penalised)
    if not (absorbed := dependent_columns(problem.opening.hessian.dense()[np.ix_(free, free)], sizes[free])).any():
        return design, problem
    aliased = design.aliased.copy()
    aliased[free[absorbed]] = True
    design = design.with_aliased(aliased, {})
    return design, problem_of(design)


def _opening_pass(shard: DataShard) -> tuple[Any, float, Any]:
    """The unweighted cross-products, the weight of the events, and the sums that centre the smooths."""
    events, matrix = shard.response[:, 1], shard.matrix
    weight = events.sum() if shard.weights is None else events @ shard.weights
    return (
        matrix.gram({(0, 0): np.ones(len(events))}),
        float(weight),
        shard.layout.centring_sums(shard.rows.variables, matrix),
    )
