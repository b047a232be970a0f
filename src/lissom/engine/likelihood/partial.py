"""Cox's partial likelihood, with Breslow's rule for ties.

A row's *bin* is the last event time of its stratum at which it was at risk. Sums by bin add up across shards, and
cumulating them backwards gives the sums over each risk set. With r = w exp(eta), d the weight of a bin's events, R the
total of r over its risk set and m the r-weighted mean of that set's rows,

    loss = sum over bins of d log R  -  sum over events of w eta
    H    = X' diag(r h) X  -  sum over bins of d m m',

where h is the cumulative baseline hazard, the running sum of d / R. So an expansion takes two passes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.compiled import kernel
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import CurvatureGradient
from lissom.engine.likelihood.row_sums import Shard, Shards, count_at_boundary, linear_predictors
from lissom.engine.score import Score
from lissom.families import Family
from lissom.linalg import Arrow, Symmetric
from lissom.matrices import Gram, RawCovariance, Transform
from lissom.matrices.binned import BinnedRows, times_own_bin
from lissom.parallel import map_if_worth

Result = TypeVar("Result")

_TILE = 2000


@dataclass(frozen=True, eq=False)
class RiskSets:
    """One entry for each bin. Bins run stratum by stratum, and within a stratum forward in time."""

    opens_stratum: Booleans
    events: Floats  # d
    totals: Floats  # R, or 1 where nobody is at risk
    means: Floats  # m, in raw columns

    @cached_property
    def hazards(self) -> Floats:
        return self.events / self.totals

    def cumulated(self, values: Floats) -> Floats:
        return cumulated(values, self.opens_stratum)


def cumulated(values: Floats, opens_stratum: Booleans, *, backwards: bool = False, in_place: bool = False) -> Floats:
    """Running sums along the first axis, which start afresh in each stratum."""
    out = values if in_place else np.array(values, float, order="C")
    _cumulate(out.reshape(len(out), -1), opens_stratum, backwards)
    return out


class _Sums(NamedTuple):
    at_events: float  # the sum of w eta
    events: Floats
    risks: Floats
    rows: BinnedRows


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """The shards' response has two columns: the bin, and 1 for an event."""

    shards: Shards
    n_rows: int
    transform: Transform
    family: Family
    opens_stratum: Booleans
    _latest: dict[bytes, tuple[float, RiskSets]] = field(default_factory=dict)
    scale = 1.0
    constant_curvature = False
    has_information = False

    @property
    def shape_bounds(self) -> list[tuple[float, float]]:
        return []

    def risk_sets(self, coefficients: Floats) -> tuple[float, RiskSets]:
        """The loss, and the risk sets. It takes one pass, unless they are the latest that were asked for."""
        if (key := coefficients.tobytes()) not in self._latest:
            self._latest.clear()
            self._latest[key] = self._sum_risk_sets(coefficients)
        return self._latest[key]

    def _sum_risk_sets(self, coefficients: Floats) -> tuple[float, RiskSets]:
        sums = self.shards.sum(_sums, self.transform.expand(coefficients), len(self.opens_stratum))
        totals, means = self._over_risk_sets(sums.risks), self._over_risk_sets(sums.rows.table())
        totals[(totals == 0) & (sums.events == 0)] = 1.0
        means *= (1 / totals)[:, None]
        loss = float(sums.events @ np.log(totals)) - sums.at_events
        return loss, RiskSets(self.opens_stratum, sums.events, totals, means)

    def derivatives(self, coefficients: Floats, sets: RiskSets, times: Floats | None = None) -> tuple[Floats, Arrow]:
        """The gradient and the Hessian, with each bin's term multiplied by its entry of `times`. It takes one pass."""
        transform, events = self.transform, sets.events if times is None else sets.events * times
        hazards = sets.cumulated(events / sets.totals)
        gradient, gram = self.shards.sum(_derivative_sums, transform.expand(coefficients), hazards, times)
        between = transform.reduce(transform.reduce(_weighted_products(sets.means, events)).T)
        return transform.reduce(gradient), transform.reduce_matrix(gram) - Arrow.of_core(between)

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        loss, sets = self.risk_sets(coefficients)
        gradient, hessian = self.derivatives(coefficients, sets)
        loss = loss if np.isfinite(gradient).all() else np.nan
        normaliser = None if log_scale is None else self.normaliser(shape, log_scale)
        return Expansion(coefficients, loss, gradient, hessian, normaliser=normaliser, is_observed=True)

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        expansion = self.expand(coefficients, shape, observed=True, expected=False)
        return expansion.loss, expansion.gradient

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        return Score(0.0, np.empty(0), np.empty((0, 0)))

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        """tr(A H) is the sum of d E[q] over the risk sets, for q = (x - m)' A (x - m). Its slope is d Cov[q, x]."""
        transform, (_, sets) = self.transform, self.risk_sets(at.at)
        raw, expanded = transform.expand(at.at), transform.expand_matrix(matrix)
        mean_forms = self._over_risk_sets(self.shards.sum(_form_sums, raw, expanded, len(sets.events))) / sets.totals
        pulls, own_forms = _pulls(sets, transform.expand(transform.expand(matrix.columns(np.arange(transform.size))).T))
        constants = sets.cumulated(sets.hazards * (2 * own_forms - mean_forms))
        tables = sets.cumulated(sets.hazards), cumulated(pulls, self.opens_stratum, in_place=True), constants
        return CurvatureGradient(transform.reduce(self.shards.sum(_third_sums, raw, expanded, *tables)), np.empty(0))

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        return self.shards.sum(count_at_boundary, self.family, self.transform.expand(coefficients))

    def _over_risk_sets(self, by_bin: Floats) -> Floats:
        return cumulated(by_bin, self.opens_stratum, backwards=True, in_place=True)


class _Rows(NamedTuple):
    bins: Integers
    events: Floats  # weighted
    eta: Floats
    risks: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, shard: Shard, raw: Floats) -> "_Rows":
        (bins, events), [eta] = shard.response.T, linear_predictors(shard, raw)
        weights = 1.0 if shard.weights is None else shard.weights
        return cls(bins.astype(np.intp), weights * events, eta, weights * np.exp(eta))


def _sums(shard: Shard, raw: Floats, n_bins: int) -> _Sums:
    bins, events, eta, risks = _Rows.of(shard, raw)
    rows = BinnedRows.of(shard.matrix.cores[0], bins, risks, n_bins)
    return _Sums(float(events @ eta), _by_bin(bins, events, n_bins), _by_bin(bins, risks, n_bins), rows)


def _by_bin(bins: Integers, values: Floats, n_bins: int) -> Floats:
    return np.bincount(bins, values, n_bins).astype(float, copy=False)


@np.errstate(all="ignore")
def _derivative_sums(shard: Shard, raw: Floats, hazards: Floats, times: Floats | None) -> tuple[Floats, Gram]:
    bins, events, _, risks = _Rows.of(shard, raw)
    expected, observed = risks * hazards[bins], events if times is None else events * times[bins]
    return shard.matrix.transpose_times([expected - observed]), shard.matrix.gram({(0, 0): expected})


def _form_sums(shard: Shard, raw: Floats, matrix: RawCovariance, n_bins: int) -> Floats:
    rows = _Rows.of(shard, raw)
    return _by_bin(rows.bins, rows.risks * shard.matrix.quadratic(matrix)[0, 0], n_bins)


def _third_sums(
    shard: Shard, raw: Floats, matrix: RawCovariance, hazards: Floats, pulls: Floats, constants: Floats
) -> Floats:
    bins, _, _, risks = _Rows.of(shard, raw)
    forms, mixed = shard.matrix.quadratic(matrix)[0, 0], times_own_bin(shard.matrix.cores[0], bins, pulls)
    return shard.matrix.transpose_times([risks * (hazards[bins] * forms - 2 * mixed + constants[bins])])


def _by_tile(function: Callable[[slice], Result], n_bins: int) -> Iterator[Result]:
    """Tiles of bins stay in the cache, and are shared among threads."""
    return map_if_worth(n_bins, function, (slice(first, first + _TILE) for first in range(0, n_bins, _TILE)))


def _weighted_products(means: Floats, weights: Floats) -> Floats:
    """The sum of weight m m', for weights of 0 or more."""

    def of_tile(tile: slice) -> Floats:
        scaled = means[tile] * np.sqrt(weights[tile, None])
        return scaled.T @ scaled

    return reduce(np.add, _by_tile(of_tile, len(means)))


def _pulls(sets: RiskSets, matrix: Floats) -> tuple[Floats, Floats]:
    """For each bin, A m times its hazard, and m'A m."""
    pulls = np.empty_like(sets.means)

    def of_tile(tile: slice) -> Floats:
        forms = np.einsum("ij,ij->i", np.matmul(sets.means[tile], matrix, out=pulls[tile]), sets.means[tile])
        pulls[tile] *= sets.hazards[tile, None]
        return forms

    return pulls, np.concatenate(list(_by_tile(of_tile, len(pulls))))


@kernel
def _cumulate(table: Floats, opens_stratum: Booleans, backwards: bool) -> None:
    count = len(table)
    for step in range(1, count):
        later = count - step if backwards else step
        if not opens_stratum[later]:
            source, target = (table[later], table[later - 1]) if backwards else (table[later - 1], table[later])
            for j in range(len(target)):
                target[j] += source[j]
