"""The problem of one fold's training rows, in a basis that was learned from all rows."""

from dataclasses import replace
from typing import Any

from lissom.backends import DataShard, DataShards, Partitions, deferred
from lissom.crossval.candidate import Candidate
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.refit.fold_fit import level_counts
from lissom.design import DataSummary, Design
from lissom.families import Family
from lissom.fitting import Setup
from lissom.fitting.setup import needs_passes, opening_pass, pose


def fold_sums(shard: DataShard, family: Family, moments: tuple[float, float]) -> tuple[Any, ...]:
    """The opening sums, the normaliser, the centring sums, the number of rows and the `level_counts`."""
    return *opening_pass(shard, family, moments), len(shard.rows), level_counts(shard)


def training_setup(
    candidate: Candidate,
    summary: DataSummary,
    design: Design,
    parts: Partitions[SortedRows],
    dropped: Any,
    sums: Any,
    *,
    needs_rows: bool = True,
) -> Setup:
    """From the `fold_sums` of the rows outside the cells `dropped`. It costs no pass.

    Unless it `needs_rows`, they are copied only if a pass should ask for them, as when Gaussian sums cancel.
    """
    (opening, normaliser, _, n_rows, _), family = sums, candidate.model.family
    needs_rows = needs_rows and needs_passes(family, candidate.options)
    rows = (parts if needs_rows else deferred(parts)).derive(SortedRows.without, *map(int, dropped))
    shards = DataShards(rows, design.layout, keep=needs_rows)
    return pose(rows, replace(summary, n_rows=n_rows), design, shards, family, opening, normaliser)
