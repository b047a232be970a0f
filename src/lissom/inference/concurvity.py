"""How much of a term other terms can mimic.

For a term with columns X, let G = X'X, and E = X'P X with P the projection on the other terms' columns. `worst` is the
largest b'E b / b'G b, `observed` is that ratio at the fitted coefficients, and `estimate` is tr(E) / tr(G).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, DataShards, Partitions
from lissom.cached import cached_property
from lissom.data import TableKind, make_table
from lissom.design import Observations
from lissom.display import Report, Section
from lissom.fitting import Fit
from lissom.inference.reports import table_of
from lissom.linalg import Arrow, Inverse, inverse_root, invert, padded, sign_probes
from lissom.matrices import Gram

_RIDGE = 1e-10  # a share of each column's sum of squares, which lets the columns be dependent
_ROUNDING = 1e-13  # a share of that sum before its raw columns cancel, which may leave little but rounding
_MOST_FOR_EIGENVALUES = 400  # coefficients of a term
_PROBES = 48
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
def concurvity_of(fit: Fit, rows: Partitions[Observations], table_kind: TableKind, *, pairwise: bool) -> Concurvity:
    design = fit.design
    raw = DataShards(rows, design.layout).sum(_gram)
    gram, core = design.transform.reduce_matrix(raw), design.transform.core
    ridge = _RIDGE * gram.diagonal()
    ridge[: core.shape[1]] += _ROUNDING * raw.core.diagonal() @ core**2
    ridged = gram.plus_diagonal(np.where(ridge > 0, ridge, 1.0))
    groups = {"parametric": np.arange(len(design.uncentre))} | {t.label: t.indices for t in design.smooth_terms}
    groups = {label: kept for label, indices in groups.items() if len(kept := indices[~design.aliased[indices]])}
    table: list[tuple[Any, ...]] = []
    for label, own in groups.items():
        others, b = {name: indices for name, indices in groups.items() if name != label}, fit.solution.coefficients[own]
        if pairwise:
            table += [(label, name, *_measures(gram, ridged, own, indices, b)) for name, indices in others.items()]
        else:
            table.append((label, *_measures(gram, ridged, own, np.concatenate([own[:0], *others.values()]), b)))
    names = ("term", "other") if pairwise else ("term",)
    return Concurvity(table_of((*names, *_MEASURES), table, names), table_kind)


def _gram(shard: DataShard) -> Gram:
    """As in mgcv, all predictors' columns stand side by side, unweighted."""
    ones, count = np.ones(len(shard.rows)), len(shard.offsets)
    return shard.matrix.gram({(j, k): ones for k in range(count) for j in range(k + 1)})


def _measures(gram: Arrow, ridged: Arrow, own: Integers, others: Integers, b: Floats) -> Floats:
    projector = invert(ridged, np.isin(np.arange(len(gram)), others))[0]
    if len(own) > _MOST_FOR_EIGENVALUES:
        worst, observed, trace = _wide_measures(gram, ridged, projector, own, b)
    else:
        columns, whiten = gram @ padded(np.eye(len(own)), own, len(gram)), inverse_root(ridged.block(own))[0]
        explained, whitened = columns.T @ (projector @ columns), columns @ whiten
        worst = np.linalg.eigvalsh(whitened.T @ (projector @ whitened))[-1]
        observed, trace = float(b @ explained @ b / (b @ columns[own] @ b)), explained.trace()
    return np.clip([worst, observed, trace / gram.diagonal()[own].sum()], 0, 1)


def _wide_measures(gram: Arrow, ridged: Arrow, projector: Inverse, own: Integers, b: Floats) -> tuple[float, ...]:
    """The worst and the observed ratio, and tr(E), from products alone."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    def explained(whole: Floats) -> Floats:
        return gram @ (projector @ (gram @ whole))

    def on_own(times: Callable[[Floats], Floats]) -> Any:
        return LinearOperator((len(own),) * 2, lambda v: times(padded(v, own, len(gram)))[own], dtype=float)

    total, inverse = on_own(ridged.__matmul__), invert(ridged, np.isin(np.arange(len(gram)), own))[0]
    # G is added because Lanczos's method cannot start on a matrix of zeros.
    shifted, start = on_own(explained) + total, np.random.default_rng(0).standard_normal(len(own))
    [largest], _ = eigsh(shifted, 1, total, Minv=on_own(inverse.__matmul__), which="LA", v0=start, tol=1e-5)
    root, probed = projector.root(), gram @ padded(sign_probes(np.arange(len(own)), _PROBES), own, len(gram))
    trace = np.square((gram @ root)[own]).sum() + np.vdot(probed, projector.with_root(root[:, :0]) @ probed)
    return largest - 1, b @ (on_own(explained) @ b) / (b @ (on_own(gram.__matmul__) @ b)), trace
