"""The problem of one fold's training rows, in a basis that was learned from all rows."""

from dataclasses import replace
from typing import Any, NamedTuple

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, DataShards, Partitions, deferred
from lissom.crossval.candidate import Candidate
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.refit.fold_fit import level_counts
from lissom.design import DataSummary, Design
from lissom.families import Family
from lissom.fitting import Setup
from lissom.fitting.setup import needs_passes, opening_pass, pose
from lissom.matrices import Gram


class FoldSums(NamedTuple):
    """Those of `opening_pass`, and the counts of the rows and of the fixed factors' levels."""

    opening: tuple[float, Floats, Gram]
    normaliser: float
    centring: Any
    n_rows: int
    level_counts: tuple[Integers, ...]


def fold_sums(shard: DataShard, family: Family, moments: tuple[float, float]) -> FoldSums:
    return FoldSums(*opening_pass(shard, family, moments), len(shard.rows), level_counts(shard))


def training_setup(
    candidate: Candidate,
    summary: DataSummary,
    design: Design,
    parts: Partitions[SortedRows],
    dropped: Any,
    sums: FoldSums,
    *,
    needs_rows: bool = True,
) -> Setup:
    """From the sums of the rows outside the cells `dropped`. It costs no pass.

    Unless it `needs_rows`, they are copied only if a pass should ask for them, as when Gaussian sums cancel.
    """
    family = candidate.model.family
    needs_rows = needs_rows and needs_passes(family, candidate.options)
    rows = (parts if needs_rows else deferred(parts)).derive(SortedRows.without, *map(int, dropped))
    shards = DataShards(rows, design.layout, keep=needs_rows)
    return pose(rows, replace(summary, n_rows=sums.n_rows), design, shards, family, sums.opening, sums.normaliser)
