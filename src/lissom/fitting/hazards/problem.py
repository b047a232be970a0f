"""From rows of survival times to the engine's problem."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from lissom.backends import DataShard, DataShards, InMemory, Partitions
from lissom.backends.partitions import total
from lissom.backends.shards import count_kept
from lissom.design import Design, Layout, Observations, build_design
from lissom.engine import Problem
from lissom.engine.likelihood.partial import PartialLikelihood, Stretch
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting.hazards.event_times import EventTimes
from lissom.fitting.penalties import penalties_of
from lissom.linalg import dependent_columns
from lissom.matrices import Transform
from lissom.parallel import map_threads
from lissom.progress import Progress

MOST_RISK_SET_ENTRIES = 200_000_000
_STRETCH_ENTRIES = 500_000
_COSTLY_STRETCH_BINS = 50_000  # such bases are quicker to evaluate in large shards


class BinnedShards(DataShards):
    """The rows in order of their bins. Those in memory are cut into stretches, which are visited in turn."""

    def __init__(
        self, rows: Partitions[Observations], layout: Layout, times: EventTimes, progress: Progress | None = None
    ) -> None:
        if len(times) * layout.n_core_columns > MOST_RISK_SET_ENTRIES:
            raise InputError(
                f"The {len(times):,} distinct event times, times the model's {layout.n_core_columns:,} columns, are "
                f"over the limit of {MOST_RISK_SET_ENTRIES:,} for a Cox model. Round the times, as in "
                "Surv(ceiling(days), died), or use fewer columns."
            )
        super().__init__(binned := rows.derive(times.binned), layout, keep=True, progress=progress)
        self._opens_stratum = times.opens_stratum
        self._cut: list[tuple[DataShards, slice]] = []
        if isinstance(binned, InMemory) and len(times) > (length := _stretch_length(layout)):
            count = 2 * ceil(len(times) / (2 * length))  # even, so that two threads end together
            edges, n_kept = len(times) * np.arange(count + 1) // count, count_kept(len(binned.part), count, layout)
            places = np.asarray(binned.part.response)[:, 0].searchsorted(edges)
            for j in range(count):
                own = InMemory(binned.part.take(slice(*places[j : j + 2])))
                shards = DataShards(own, layout, keep=j < n_kept, progress=None if j else progress)
                self._cut.append((shards, slice(*edges[j : j + 2])))

    @property
    def passes(self) -> int:
        return self._cut[0][0].passes if self._cut else super().passes

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not self._cut:
            return super().sum(function, *arguments)
        return total(map_threads(lambda cut: cut[0].sum(function, *arguments), self._cut))

    def likelihood(self, n_rows: int, transform: Transform, family: Family) -> PartialLikelihood:
        cut = self._cut or [(self, slice(0, None))]
        stretches = [Stretch(shards, bins.start, self._opens_stratum[bins]) for shards, bins in cut]
        return PartialLikelihood(stretches, n_rows, transform, family)


def _stretch_length(layout: Layout) -> int:
    """Its table fits in the cache, but outweighs the cross-products that each stretch allocates."""
    columns = layout.n_core_columns
    return max(_STRETCH_ENTRIES // columns, 8 * columns, _COSTLY_STRETCH_BINS * layout.is_costly)


def pose_hazards(
    shards: BinnedShards, layout: Layout, family: Family, n_rows: int, *, select: bool
) -> tuple[Design, Problem]:
    """The problem opens at zero coefficients."""
    gram, events, centring = shards.sum(_opening_pass)
    design = build_design(layout, centring, select).without_aliases(gram)
    sizes = design.transform.reduce_matrix(gram).diagonal() * events / n_rows  # roughly those of the curvatures
    design = design.with_effect_units(sizes)

    def problem_of(design: Design) -> Problem:
        likelihood = shards.likelihood(n_rows, design.transform, family)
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
