"""A rough location and scale for each row, and the distribution of what they leave.

Both are fitted by least squares on the model's own terms, and neither is moved far by a few wild responses.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, blocks_of
from lissom.cached import cached_property
from lissom.design import Layout, Observations
from lissom.engine import Expansion, MarginalLikelihood, Problem
from lissom.engine.likelihood.expansion import Mode
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.engine.search.objective import Objective
from lissom.engine.solve import solve
from lissom.ties import rounding_error

_EDGES = np.linspace(-50, 50, 6401)  # of asinh(residual / unit), so that bins are 1.6% wide at any size
_FINEST = 1e-10  # that unit, as a share of the first estimate of the spread
# The location errs on the smooth side. Bent to a lone wild response, it would hide that and understate the noise.
_STIFF = MarginalLikelihood(gamma=3.0)
_HUBER = 2.0  # residuals of more spreads than this lose weight
_MOST_ROBUST_STEPS = 12
_SCALE_STEPS = 4
# The power of the fitted spread that is used. In full, the quiet rows would set the smoothing for the noisy ones, which
# carry most of the loss.
_SPREAD_POWER = 0.5
_MOST_LOG_RATIO = np.log(10)  # of a row's spread to the typical one


@dataclass(frozen=True, eq=False)
class Histogram:
    """The weight of the residuals in narrow bins. Those of several shards add up."""

    unit: float
    weights: Floats

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram(self.unit, self.weights + other.weights)

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, unit: float) -> Self:
        places = (np.arcsinh(values / unit) - _EDGES[0]) / (_EDGES[1] - _EDGES[0])
        bins = places.clip(0, len(_EDGES) - 2).astype(np.intp)
        return cls(unit, np.bincount(bins, weights, len(_EDGES) - 1).astype(float))

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """The middle of each bin that has any weight, and its share of that."""
        used = np.flatnonzero(self.weights)
        return self.unit * np.sinh((_EDGES[used] + _EDGES[used + 1]) / 2), self.weights[used] / self.weights.sum()

    def quantiles(self, q: Any) -> Floats:
        middles, shares = self.points
        return np.interp(q, shares.cumsum() - shares / 2, middles)

    @property
    def spread(self) -> float:
        """The standard deviation, if the middle four fifths are normal."""
        low, high = self.quantiles([0.1, 0.9])
        return float(high - low) / 2.563


@dataclass(frozen=True, eq=False)
class Noise:
    """A row's location is x'b, and its spread is `typical` times exp(x'c). Both sets of coefficients are raw."""

    layout: Layout
    location: Floats
    typical: float
    log_ratio: Floats | None = None

    def spreads(self, shard: DataShard) -> Any:
        if self.log_ratio is None:
            return self.typical
        return self.typical * np.exp(shard.matrix.times(self.log_ratio)[0].clip(-_MOST_LOG_RATIO, _MOST_LOG_RATIO))

    def standardised(self, shard: DataShard) -> Floats:
        return (shard.response - linear_predictors(shard, self.location)[0]) / self.spreads(shard)

    def attached(self, rows: Observations) -> Observations:
        """The rows with a response of three columns: the value, the location and the spread."""
        shards = (DataShard(block, self.layout) for block in blocks_of(rows, self.layout))
        parts = [(s.response, linear_predictors(s, self.location)[0], self.spreads(s)) for s in shards]
        columns = np.hstack([np.empty((3, 0)), *(np.broadcast_arrays(*part) for part in parts)])
        return replace(rows, response=columns.T)


def fit_noise(problem: Problem, layout: Layout, size: float, *, varying: bool) -> tuple[Noise, Histogram, float]:
    """From a Gaussian problem: the noise, the standardised residuals, and the location's edf.

    `size` is that of the response, and sets the spread under which all is rounding error.
    """
    first, shards, floor = solve(problem, _STIFF), problem.shards, 1e3 * rounding_error(size)
    coefficients, edf, total_weight = first.coefficients, first.edf.sum(), shards.sum(_total_weight)
    spread = max(np.sqrt(2 * first.loss / total_weight), floor)
    unit, mean_weight = _FINEST * spread, total_weight / problem.n_rows
    for step in range(_MOST_ROBUST_STEPS + 1):
        noise = Noise(layout, problem.transform.expand(coefficients), spread)
        residuals = shards.sum(_histogram, noise, unit / spread)
        if residuals.spread > 0.7 or spread == floor or step == _MOST_ROBUST_STEPS:
            break
        spread = max(spread * max(residuals.spread, 1e-3), floor)
        loss, gradient, gram = shards.sum(_huber_sums, replace(noise, typical=spread))
        working = Expansion(
            coefficients, loss, problem.transform.reduce(gradient), problem.transform.reduce_matrix(gram)
        )
        mode = _smoothed(problem, working, _STIFF, scale=mean_weight * spread**2)
        coefficients, edf = mode.coefficients, mode.edf.sum()
    if varying and spread > floor:
        noise = _with_varying_spread(problem, replace(noise, typical=0.7 * spread))
        residuals = shards.sum(_histogram, noise, _FINEST)
    return noise, residuals, float(edf)


def _with_varying_spread(problem: Problem, noise: Noise) -> Noise:
    """Scoring steps on the roots of the absolute residuals, whose cross-products are those of the location.

    A shape that the formula asks of the quantile does not bind the spread.
    """
    transform, gram, penalties = problem.transform, problem.opening.hessian, problem.penalties
    problem = replace(problem, penalties=replace(penalties, fixed=replace(penalties.fixed, inequalities=None)))
    coefficients: Floats = np.zeros(transform.size)
    for _ in range(_SCALE_STEPS):
        loss, gradient = problem.shards.sum(_spread_sums, noise)
        working = Expansion(coefficients, loss, transform.reduce(gradient), gram)
        mode = _smoothed(problem, working, MarginalLikelihood(), scale=None)
        coefficients, noise = mode.coefficients, replace(noise, log_ratio=transform.expand(mode.coefficients))
        if mode.step @ (gram @ mode.step) < 0.01 * loss:
            break
    # James and Stein's factor: where the terms explain no more than chance would, the spread stays constant.
    by_chance = mode.edf.sum() * 2 * mode.loss / max(problem.n_rows - mode.edf.sum(), 1)
    kept = max(1 - by_chance / (coefficients @ (gram @ coefficients) or np.inf), 0.0)
    return replace(noise, log_ratio=transform.expand(_SPREAD_POWER * kept * coefficients))


def _smoothed(problem: Problem, working: Expansion, criterion: MarginalLikelihood, scale: float | None) -> Mode:
    penalties, likelihood = problem.penalties, Quadratic(working, problem.n_rows, scale)
    lower, middle, upper = penalties.search_range(working.curvatures)
    objective = Objective.of_quadratic(likelihood, criterion, penalties, lower, upper)
    found = objective.minimise(middle, tolerance=1e-2)
    return found.detail.mode if found else working.mode(penalties.at(middle))


def _weights(shard: DataShard) -> Floats:
    return np.ones(len(shard.rows)) if shard.weights is None else shard.weights


def _total_weight(shard: DataShard) -> float:
    return _weights(shard).sum()


def _histogram(shard: DataShard, noise: Noise, unit: float) -> Histogram:
    return Histogram.of(noise.standardised(shard), shard.weights, unit)


def _huber_sums(shard: DataShard, noise: Noise) -> tuple[float, Floats, Any]:
    residuals = noise.standardised(shard)
    weights = _weights(shard) / np.maximum(np.abs(residuals) / _HUBER, 1)
    pulls = weights * residuals * noise.typical
    return (
        float(pulls @ residuals) * noise.typical / 2,
        -shard.matrix.transpose_times([pulls]),
        shard.matrix.gram({(0, 0): weights}),
    )


def _spread_sums(shard: DataShard, noise: Noise) -> tuple[float, Floats]:
    errors = 2 * (np.sqrt(np.minimum(np.abs(noise.standardised(shard)), 4)) - 1)
    pulls = _weights(shard) * errors
    return pulls @ errors / 2, -shard.matrix.transpose_times([pulls])
