"""The rows sorted into their series, and the sums over pairs of successive rows that AR(1) errors need.

The inverse of the errors' correlation matrix is the identity plus, for each such pair, a block of its `pair_weights`.
So the independent rows' sums need two corrections: `squares` and `products`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, Partitions, Passes, add, blocks_of, total, watched
from lissom.blas import single_threaded_blas
from lissom.data import Columns, concatenate
from lissom.design import Layout, Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError
from lissom.fitting.dependence.ar1 import AR1, correlations, find_step, lags_of, pair_weights, time_differences
from lissom.fitting.dependence.regrouping import Ranges, SortedRange, first_coordinate
from lissom.matrices import Gram
from lissom.parallel import map_threads
from lissom.progress import Progress

_MOST_KEPT_ROWS = 200_000  # whose matrices stay in memory from one rho to the next
_FIRST_INEXACT = 2.0**53


class Sums(NamedTuple):
    """Some of the loss, with its gradient and Hessian in the raw coefficients."""

    loss: float
    gradient: Floats
    hessian: Gram | None


class Chain(NamedTuple):
    """Consecutive rows, and the steps from each to the next. A pair with no steps does not count."""

    shard: DataShard
    lags: Floats


class _Pairs:
    """The pairs within one sorted range. Those at the `usual` lag are summed once, and the others for every rho."""

    def __init__(self, sorted_range: SortedRange, layout: Layout, step: float | None, usual: float) -> None:
        self._layout, self._rows = layout, sorted_range.rows
        self._lags = lags_of(time_differences(sorted_range.keys), step)
        others = np.flatnonzero((self._lags != usual) & (self._lags > 0))
        places = np.union1d(others, others + 1)
        lags = np.where(np.isin(places[:-1], others), self._lags[places[:-1]], 0.0)
        self._unusual = self._rows.take(places), lags
        self._kept = self._chains(*self._unusual) if len(places) <= _MOST_KEPT_ROWS else None

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _sum_chains(self._chains(self._rows, self._lags), function, arguments)

    def sum_unusual(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _sum_chains(list(self._kept or self._chains(*self._unusual)), function, arguments)

    def _chains(self, rows: Observations, lags: Floats) -> list[Chain]:
        edges = np.cumsum([0, *map(len, blocks_of(rows.take(slice(len(lags))), self._layout))]).tolist()
        return [Chain(DataShard(rows.take(slice(a, b + 1)), self._layout), lags[a:b]) for a, b in pairwise(edges)]


def _sum_chains(chains: list[Chain], function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Empties the list, so that each chain's matrix is freed as soon as it is summed."""
    turns = (chains.pop() for _ in range(len(chains)))
    with single_threaded_blas():
        return total(map_threads(lambda chain: function(chain, *arguments), turns))


@dataclass(frozen=True, eq=False)
class Series:
    """All pairs of successive rows. `joints` hold those that span two ranges."""

    ranges: Passes
    joints: list[_Pairs]
    step: float | None
    are_dates: bool
    lags: Floats  # those that occur, the commonest first
    counts: Integers

    @property
    def passes(self) -> int:
        """With the three that placed the ranges, filled them and found their steps."""
        return self.ranges.count + 3

    def log_determinant(self, rho: float) -> float:
        return float(self.counts @ np.log1p(-(correlations(self.lags, rho) ** 2)))

    def usual_sums(self) -> tuple[Sums, Sums]:
        """The `squares` and `products` of the pairs at the commonest lag, at coefficients of zero."""
        return self._sum(_Pairs.sum, _usual_sums, self.lags[0])

    def unusual_correction(self, rho: float) -> Sums | None:
        """What the other pairs add to the sums, at coefficients of zero."""
        return self._sum(_Pairs.sum_unusual, _correction, rho, None) if len(self.lags) > 1 else None

    def correction(self, rho: float, raw_coefficients: Floats) -> Sums:
        """What all pairs add to the loss and its gradient."""
        return self._sum(_Pairs.sum, _correction, rho, raw_coefficients)

    def _sum(self, over: Callable[..., Any], *task: Any) -> Any:
        return total([self.ranges.sum(over, *task), *(over(joint, *task) for joint in self.joints)])


@contextmanager
def open_series(
    rows: Partitions[Observations], layout: Layout, correlation: AR1, progress: Progress | None = None
) -> Iterator[Series]:
    """They hold a sorted copy of the rows until the context is left."""
    rows = watched(rows, progress)
    ranges = Ranges.of(rows, correlation.nearness)
    with rows.regroup(ranges.cut, len(ranges)) as joined:
        parts = joined.derive(SortedRange.of, 1)
        surveys = list(parts.map(_survey))
        joints = [SortedRange.of(concatenate([a.last, b.first]), 1) for a, b in pairwise(surveys)]
        surveys += map(_survey, joints)
        differences = np.concatenate([survey.differences for survey in surveys])
        counts = np.concatenate([survey.counts for survey in surveys])
        _check_times(differences, correlation)
        counts_steps = ranges.are_dates or all(survey.is_whole for survey in surveys)
        step = find_step(differences, counts, are_dates=ranges.are_dates) if counts_steps else None
        lags, places = np.unique(lags_of(differences, step), return_inverse=True)
        counts = np.bincount(places, counts).astype(np.intp)
        order = np.argsort(-counts, kind="stable")
        arguments = layout, step, lags[order[0]]
        passes = Passes(parts.derive(_Pairs, *arguments), progress)
        yield Series(
            passes, [_Pairs(joint, *arguments) for joint in joints], step, ranges.are_dates, lags[order], counts[order]
        )


class _Survey(NamedTuple):
    differences: Floats  # the distinct ones between successive times
    counts: Integers
    is_whole: bool
    first: Columns
    last: Columns


def _survey(part: SortedRange) -> _Survey:
    differences, times = time_differences(part.keys), first_coordinate(part.keys)
    is_whole = bool((times == np.rint(times)).all() and np.abs(times).max() < _FIRST_INEXACT)
    ends = (part.columns.take(np.array([place])) for place in (0, -1))
    distinct, counts = np.unique(differences[~np.isnan(differences)], return_counts=True)
    return _Survey(distinct, counts, is_whole, *ends)


def _check_times(differences: Floats, correlation: AR1) -> None:
    if not len(differences):
        raise InputError(f"No series has two rows, so their errors have no correlation. Check {correlation}.")
    if not differences.all():
        where = "" if correlation.groups is None else f" within one value of {correlation.groups!r}"
        raise InputError(
            f"Two rows have the same {correlation.order!r}{where}, so they cannot follow one another. Name the column "
            "that tells the series apart as AR1's groups, or merge such rows."
        )


def _usual_sums(chain: Chain, lag: float) -> tuple[Sums, Sums]:
    arguments = chain.shard, _errors(chain.shard, None), 1.0 * (chain.lags == lag)
    return _squares(*arguments, with_hessian=True), _products(*arguments, with_hessian=True)


def _correction(chain: Chain, rho: float, raw_coefficients: Floats | None) -> Sums:
    """Only the sums at coefficients of zero, which None stands for, come with a Hessian."""
    shard, with_hessian = chain.shard, raw_coefficients is None
    errors, (of_squares, of_products) = _errors(shard, raw_coefficients), pair_weights(correlations(chain.lags, rho))
    squares = _squares(shard, errors, of_squares, with_hessian=with_hessian)
    return add(squares, _products(shard, errors, of_products, with_hessian=with_hessian))


def _errors(shard: DataShard, raw_coefficients: Floats | None) -> Floats:
    fitted = shard.offsets[0] if raw_coefficients is None else linear_predictors(shard, raw_coefficients)[0]
    return shard.response if fitted is None else shard.response - fitted


def _squares(shard: DataShard, errors: Floats, of_pairs: Floats, *, with_hessian: bool) -> Sums:
    """Half the sum over pairs of their weight times the squares of both rows' errors."""
    weights = np.append(of_pairs, 0.0) + np.append(0.0, of_pairs)
    weights = weights if shard.weights is None else weights * shard.weights
    pulls, matrix = weights * errors, shard.matrix
    hessian = matrix.gram({(0, 0): weights}) if with_hessian else None
    return Sums(pulls @ errors / 2, -matrix.transpose_times([pulls]), hessian)


def _products(shard: DataShard, errors: Floats, of_pairs: Floats, *, with_hessian: bool) -> Sums:
    """The sum over pairs of their weight times the product of their errors."""
    w, matrix = shard.weights, shard.matrix
    weights = of_pairs if w is None else of_pairs * np.sqrt(w[:-1] * w[1:])
    pulls = np.append(weights * errors[1:], 0.0) + np.append(0.0, weights * errors[:-1])
    hessian = matrix.take(slice(1, None)).cross(matrix.take(slice(-1)), weights) if with_hessian else None
    return Sums(pulls @ errors / 2, -matrix.transpose_times([pulls]), hessian)
