"""Cox's partial likelihood, with Breslow's rule for ties.

A row's *bin* is the last event time of its stratum at which it was at risk. Sums by bin add up across shards, and
cumulating them backwards gives the sums over each risk set. With r = w exp(eta), d the weight of a bin's events, R the
total of r over its risk set and m the r-weighted mean of that set's rows,

    loss = sum over bins of d log R  -  sum over events of w eta
    H    = X' diag(r h) X  -  sum over bins of d m m',

where h is the cumulative baseline hazard, the running sum of d / R. So an expansion takes two passes.

There may be as many bins as rows. So the means m are found for one *stretch* of bins at a time, and are not kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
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
from lissom.parallel import map_if_worth, map_threads

Result = TypeVar("Result")

_TILE = 2000


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive bins, and all the rows in them. The rows' response has two columns: the bin, and 1 for an event."""

    shards: Shards
    first: int
    opens_stratum: Booleans

    def __len__(self) -> int:
        return len(self.opens_stratum)

    @property
    def bins(self) -> slice:
        return slice(self.first, self.first + len(self))

    @cached_property
    def n_leading(self) -> int:
        """How many of its bins continue the stratum of the stretch before."""
        return int(np.append(self.opens_stratum, True).argmax())

    @cached_property
    def trailing(self) -> slice:
        """Those of its own bins that are in its last stratum."""
        return slice(np.flatnonzero(self.opens_stratum).max(initial=0), None)


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Bins run stratum by stratum, and within a stratum forward in time."""

    raw: Floats  # the coefficients
    events: Floats  # d
    totals: Floats  # R, or 1 where nobody is at risk
    later: dict[Stretch, Floats]  # the sum of r x over the rows of later stretches that are at risk in its last bin

    def means(self, stretch: Stretch, rows: BinnedRows) -> Floats:
        """m in raw columns, from the stretch's sums of r x."""
        table = rows.table()
        table[-1] += self.later[stretch]
        cumulated(table, stretch.opens_stratum, backwards=True, in_place=True)
        table *= (1 / self.totals[stretch.bins])[:, None]
        return table


def cumulated(values: Floats, opens_stratum: Booleans, *, backwards: bool = False, in_place: bool = False) -> Floats:
    """Running sums along the first axis, which start afresh in each stratum."""
    out = values if in_place else np.array(values, float, order="C")
    _cumulate(out.reshape(len(out), -1), opens_stratum, backwards)
    return out


class _Sums(NamedTuple):
    at_events: float  # the sum of w eta
    events: Floats
    risks: Floats
    leading: Floats  # the sum of r x over the leading bins


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    stretches: Sequence[Stretch]
    n_rows: int
    transform: Transform
    family: Family
    _latest: dict[bytes, tuple[float, RiskSets]] = field(default_factory=dict)
    scale = 1.0
    constant_curvature = False
    has_information = False

    @property
    def shape_bounds(self) -> list[tuple[float, float]]:
        return []

    @cached_property
    def opens_stratum(self) -> Booleans:
        return np.concatenate([stretch.opens_stratum for stretch in self.stretches])

    def risk_sets(self, coefficients: Floats) -> tuple[float, RiskSets]:
        """The loss, and the risk sets. It takes one pass, unless they are the latest that were asked for."""
        if (key := coefficients.tobytes()) not in self._latest:
            self._latest.clear()
            self._latest[key] = self._sum_risk_sets(self.transform.expand(coefficients))
        return self._latest[key]

    def _sum_risk_sets(self, raw: Floats) -> tuple[float, RiskSets]:
        sums = list(map_threads(lambda s: s.shards.sum(_sums, raw, s.first, len(s), s.n_leading), self.stretches))
        events, risks = np.concatenate([s.events for s in sums]), np.concatenate([s.risks for s in sums])
        totals = cumulated(risks, self.opens_stratum, backwards=True, in_place=True)
        totals[(totals == 0) & (events == 0)] = 1.0
        later = {}
        carried: Floats = np.zeros(len(raw))
        for stretch, own in zip(reversed(self.stretches), reversed(sums), strict=True):
            later[stretch] = carried
            carried = own.leading if stretch.opens_stratum.any() else own.leading + carried
        loss = float(events @ np.log(totals)) - sum(own.at_events for own in sums)
        return loss, RiskSets(raw, events, totals, later)

    def means(self, sets: RiskSets) -> Floats:
        """m for every bin, in the coefficients' columns. It takes one pass."""
        means = np.empty((len(sets.events), self.transform.size))
        for stretch in self.stretches:
            means[stretch.bins] = self.transform.reduce(_raw_means(sets, stretch).T).T
        return means

    def derivatives(self, sets: RiskSets, times: Floats | None = None) -> tuple[Floats, Arrow]:
        """The gradient and the Hessian, with each bin's term multiplied by its entry of `times`. It takes one pass."""
        transform, events = self.transform, sets.events if times is None else sets.events * times
        hazards = cumulated(events / sets.totals, self.opens_stratum, in_place=True)

        def of_stretch(stretch: Stretch) -> tuple[Floats, Gram, Floats]:
            by_bin = hazards[stretch.bins], None if times is None else times[stretch.bins]
            gradient, gram, rows = stretch.shards.sum(_derivative_sums, sets.raw, stretch.first, *by_bin)
            return gradient, gram, _weighted_products(sets.means(stretch, rows), events[stretch.bins])

        gradient, gram, between = (reduce(add, s) for s in zip(*map_threads(of_stretch, self.stretches), strict=True))
        between = transform.reduce(transform.reduce(between).T)
        return transform.reduce(gradient), transform.reduce_matrix(gram) - Arrow.of_core(between)

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        loss, sets = self.risk_sets(coefficients)
        gradient, hessian = self.derivatives(sets)
        loss = loss if np.isfinite(gradient).all() else np.nan
        normaliser = None if log_scale is None else self.normaliser(shape, log_scale)
        return Expansion(coefficients, loss, gradient, hessian, normaliser=normaliser, is_observed=True)

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        expansion = self.expand(coefficients, shape, observed=True, expected=False)
        return expansion.loss, expansion.gradient

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        return Score(0.0, np.empty(0), np.empty((0, 0)))

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        """tr(A H) is the sum of d E[q] over the risk sets, for q = (x - m)' A (x - m). Its slope is d Cov[q, x].

        With U the running sum of m d / R, and f = x'A x, that slope is

            sum over rows of r ((h f - 2 x'A U) x - f U)  +  sum over bins of 2 d (m'A m) m.
        """
        transform, (_, sets) = self.transform, self.risk_sets(at.at)
        expanded = transform.expand_matrix(matrix)
        dense = transform.expand(transform.expand(matrix.columns(np.arange(transform.size))).T)
        hazards = sets.events / sets.totals
        cumulative, slope, carried = cumulated(hazards, self.opens_stratum), np.zeros(len(dense)), np.zeros(len(dense))
        for stretch in self.stretches:  # U is carried from each to the next
            bins, opens, means = stretch.bins, stretch.opens_stratum, _raw_means(sets, stretch)
            pulls, own_forms = _pulls(means, hazards[bins], dense)
            if stretch.n_leading:
                pulls[0] += carried @ dense
            by_bin = cumulative[bins], cumulated(pulls, opens, in_place=True)
            of_rows, forms = stretch.shards.sum(_third_sums, sets.raw, stretch.first, expanded, *by_bin)
            of_bins = 2 * sets.events[bins] * own_forms - hazards[bins] * cumulated(forms, opens, backwards=True)
            slope += of_rows + of_bins @ means - forms[: stretch.n_leading].sum() * carried
            carried = hazards[bins][stretch.trailing] @ means[stretch.trailing] + (0.0 if opens.any() else carried)
        return CurvatureGradient(transform.reduce(slope), np.empty(0))

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        raw = self.transform.expand(coefficients)
        return sum(stretch.shards.sum(count_at_boundary, self.family, raw) for stretch in self.stretches)


class _Rows(NamedTuple):
    bins: Integers  # counted from the stretch's first
    events: Floats  # weighted
    eta: Floats
    risks: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, shard: Shard, raw: Floats, first: int) -> "_Rows":
        (bins, events), [eta] = shard.response.T, linear_predictors(shard, raw)
        weights = 1.0 if shard.weights is None else shard.weights
        return cls(bins.astype(np.intp) - first, weights * events, eta, weights * np.exp(eta))


@np.errstate(all="ignore")
def _sums(shard: Shard, raw: Floats, first: int, n_bins: int, n_leading: int) -> _Sums:
    bins, events, eta, risks = _Rows.of(shard, raw, first)
    leading = shard.matrix.transpose_times([risks * (bins < n_leading)]) if n_leading else np.zeros(len(raw))
    return _Sums(float(events @ eta), _by_bin(bins, events, n_bins), _by_bin(bins, risks, n_bins), leading)


def _by_bin(bins: Integers, values: Floats, n_bins: int) -> Floats:
    return np.bincount(bins, values, n_bins).astype(float, copy=False)


def _raw_means(sets: RiskSets, stretch: Stretch) -> Floats:
    return sets.means(stretch, stretch.shards.sum(_binned_rows, sets.raw, stretch.first, len(stretch)))


def _binned_rows(shard: Shard, raw: Floats, first: int, n_bins: int) -> BinnedRows:
    rows = _Rows.of(shard, raw, first)
    return BinnedRows.of(shard.matrix.cores[0], rows.bins, rows.risks, n_bins)


@np.errstate(all="ignore")
def _derivative_sums(
    shard: Shard, raw: Floats, first: int, hazards: Floats, times: Floats | None
) -> tuple[Floats, Gram, BinnedRows]:
    (bins, events, _, risks), matrix = _Rows.of(shard, raw, first), shard.matrix
    expected, observed = risks * hazards[bins], events if times is None else events * times[bins]
    rows = BinnedRows.of(matrix.cores[0], bins, risks, len(hazards))
    return matrix.transpose_times([expected - observed]), matrix.gram({(0, 0): expected}), rows


def _third_sums(
    shard: Shard, raw: Floats, first: int, matrix: RawCovariance, hazards: Floats, pulls: Floats
) -> tuple[Floats, Floats]:
    """The sum of r (h f - 2 x'A U) x, and the sums of r f by bin."""
    bins, _, _, risks = _Rows.of(shard, raw, first)
    forms, mixed = shard.matrix.quadratic(matrix)[0, 0], times_own_bin(shard.matrix.cores[0], bins, pulls)
    of_rows = shard.matrix.transpose_times([risks * (hazards[bins] * forms - 2 * mixed)])
    return of_rows, _by_bin(bins, risks * forms, len(hazards))


def _by_tile(function: Callable[[slice], Result], n_bins: int) -> Iterator[Result]:
    """Tiles of bins stay in the cache, and are shared among threads."""
    return map_if_worth(n_bins, function, (slice(first, first + _TILE) for first in range(0, n_bins, _TILE)))


def _weighted_products(means: Floats, weights: Floats) -> Floats:
    """The sum of weight m m', for weights of 0 or more."""

    def of_tile(tile: slice) -> Floats:
        scaled = means[tile] * np.sqrt(weights[tile, None])
        return scaled.T @ scaled

    return reduce(np.add, _by_tile(of_tile, len(means)))


def _pulls(means: Floats, hazards: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """For each bin, A m times its hazard, and m'A m."""
    pulls = np.empty_like(means)

    def of_tile(tile: slice) -> Floats:
        forms = np.einsum("ij,ij->i", np.matmul(means[tile], matrix, out=pulls[tile]), means[tile])
        pulls[tile] *= hazards[tile, None]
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
