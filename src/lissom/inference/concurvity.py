"""How much of a term other terms can mimic.

For a term with columns X, let G = X'X, and E = X'P X with P the projection on the other terms' columns. `worst` is the
largest b'E b / b'G b, `observed` is that ratio at the fitted coefficients, and `estimate` is tr(E) / tr(G).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, DataShards, Partitions
from lissom.data import TableKind, make_table
from lissom.design import Observations
from lissom.fitting import Fit
from lissom.inference.level_matrices import LevelMatrix, level_part
from lissom.inference.reports import Report, Section, table_of
from lissom.linalg import Arrow
from lissom.linalg.arrow import times_blocks

_NEGLIGIBLE = 1e-11  # an eigenvalue of columns of unit length
_MEASURES = ("worst", "observed", "estimate")


@dataclass(frozen=True, repr=False, eq=False)
class Concurvity(Report):
    """A table that prints as a report: `concurvity["worst"]` is a column."""

    _columns: dict[str, Any]
    _table_kind: TableKind

    @cached_property
    def table(self) -> Any:
        """`term`, if pairwise the `other` that mimics it, and `worst`, `observed` and `estimate`."""
        return make_table(self._columns, self._table_kind)

    def __getitem__(self, name: str) -> Any:
        return self.table[name]

    def keys(self) -> list[str]:
        return list(self._columns)

    def _sections(self) -> list[Section]:
        note = "0: nothing else can mimic the term. Above about 0.8, its shape and p-value depend on the other terms."
        return [Section("Concurvity", (note,), self._columns)]


@np.errstate(all="ignore")
def concurvity_of(fit: Fit, rows: Partitions[Observations], pairwise: bool, table_kind: TableKind) -> Concurvity:
    design = fit.design
    gram = design.transform.reduce_matrix(DataShards(rows, design.layout).sum(_gram))
    groups = {"parametric": np.arange(len(design.uncentre))} | {t.label: t.indices for t in design.smooth_terms}
    groups = {label: kept for label, indices in groups.items() if len(kept := indices[~design.aliased[indices]])}
    table: list[tuple[Any, ...]] = []
    for label, own in groups.items():
        others, b = {name: indices for name, indices in groups.items() if name != label}, fit.solution.coefficients[own]
        if pairwise:
            table += [(label, name, *_measures(gram, own, indices, b)) for name, indices in others.items()]
        else:
            table.append((label, *_measures(gram, own, np.concatenate([own[:0], *others.values()]), b)))
    names = ("term", "other") if pairwise else ("term",)
    return Concurvity(table_of((*names, *_MEASURES), table, names), table_kind)


def _gram(shard: DataShard) -> Arrow:
    """As in mgcv, all predictors' columns stand side by side, unweighted."""
    ones, count = np.ones(len(shard.rows)), len(shard.offsets)
    return shard.matrix.gram({(j, k): ones for k in range(count) for j in range(k + 1)})


def _measures(gram: Arrow, own: Integers, others: Integers, b: Floats) -> Floats:
    """The other terms are swept out in two steps: the grouped ones, level by level, and then the core's."""
    size, core = len(gram.core), others[others < len(gram.core)]
    _, swept = level_part(gram.blocks, size, others[others >= size])
    whiten = _whitening(gram.blocks[:, swept][:, :, swept])
    to_core, to_blocks = whiten @ gram.border[:, swept], whiten @ gram.blocks[:, swept]
    by_levels = np.tensordot(to_core, to_core, ((0, 1), (0, 1)))
    left = gram.core - by_levels
    rest = _whitening(left[np.ix_(core, core)], gram.core.diagonal()[core])
    if own[0] < size:  # the term is one block
        total, explained, cross = gram.core[np.ix_(own, own)][None], by_levels[np.ix_(own, own)][None], left[own]
    else:
        levels, places = level_part(gram.blocks, size, own)
        total, through = gram.blocks[np.ix_(levels, places, places)], to_blocks[levels][:, :, places].swapaxes(1, 2)
        explained = through @ through.swapaxes(1, 2)
        cross = (gram.border[np.ix_(levels, places)] - through @ to_core[levels]).reshape(len(own), size)
    loadings, unit = cross[:, core] @ rest.T, _whitening(total)
    mimicked, scaled = LevelMatrix(explained, loadings, loadings), times_blocks(unit, loadings)
    worst = _largest_eigenvalue(LevelMatrix(unit @ explained @ unit.swapaxes(1, 2), scaled, scaled))
    observed = b @ mimicked.times(b) / (b @ times_blocks(total, b))
    return np.clip([worst, observed, mimicked.traces()[0] / np.einsum("lii->", total)], 0, 1)


def _whitening(grams: Floats, squares: Floats | None = None) -> Floats:
    """W with W'W a generalised inverse of each Gram matrix. `squares` are the diagonals before any cancellation."""
    if not grams.size:
        return grams
    sizes = np.sqrt(grams.diagonal(axis1=-2, axis2=-1) if squares is None else squares)
    sizes = np.where(sizes > 0, sizes, np.inf)[..., None]
    values, vectors = np.linalg.eigh(grams / sizes / sizes.swapaxes(-1, -2))
    return (vectors / sizes / np.sqrt(np.where(values > _NEGLIGIBLE, values, np.inf))[..., None, :]).swapaxes(-1, -2)


def _largest_eigenvalue(matrix: LevelMatrix) -> float:
    """Of a symmetric B + U U' with none above 1. It is the t above those of B at which U'(t - B)^-1 U reaches 1."""
    if len(matrix.blocks) == 1:
        return np.linalg.eigvalsh(matrix.blocks[0] + matrix.left @ matrix.left.T)[-1]
    values, vectors = np.linalg.eigh(matrix.blocks)
    rotated, low, high = times_blocks(vectors.swapaxes(1, 2), matrix.left), values.max(), 1.0
    while high - low > 1e-7:
        middle = (low + high) / 2
        reached = np.linalg.eigvalsh((rotated.T / (middle - values.ravel())) @ rotated).max(initial=0) >= 1
        low, high = (middle, high) if reached else (low, middle)
    return (low + high) / 2
