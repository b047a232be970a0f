"""The mean response and its standard error, where it depends on several predictors or on shape parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, blocks_of
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family, Jet, Real, as_jet, pairs_of
from lissom.fitting import Selection, evaluate
from lissom.inference.combinations import Combination, Part
from lissom.inference.degrees import residual_df
from lissom.matrices import RawCovariance, Transform

_DRAWS = 2000
_ENTRIES_AT_ONCE = 2_000_000

OfPredictors = Callable[[Sequence[Real], Sequence[Real]], list[Real]]  # and of the shape parameters


def linked_mean_moments(selection: Selection, rows: Observations) -> list[Floats]:
    """The family's `linked_means` and their standard errors, by the delta method: rows, or rows by classes."""
    family = selection.fit.family
    moments = moments_of(selection, rows, family.linked_means)
    return [values if family.outputs else values[:, 0] for values in moments]


def moments_of(selection: Selection, rows: Observations, function: OfPredictors) -> list[Floats]:
    """Each value of the function and its standard error, by the delta method: rows by values."""
    fit, root = selection.fit, selection.fit.solution.shape_root
    moves = None if root is None else _moves(selection.transform, root)
    arguments = fit.family, function, selection.raw_coefficients, selection.raw_covariance, moves, fit.scale
    return evaluate(fit, rows, _moments, *arguments)


@dataclass(frozen=True)
class LinkedMeans:
    """The errors of the `linked_means` at some rows, to first order, for a simultaneous band."""

    selection: Selection
    rows: Observations

    def count_new_groups(self) -> int:
        return Combination([Part(self.selection, self.rows)]).count_new_groups()

    def df(self) -> float:
        return residual_df(self.selection.fit)

    def largest_errors(self, se: Floats, rng: np.random.Generator) -> Floats:
        """For each of many posterior draws, the largest error of any mean, in standard errors."""
        fit, transform, root = self.selection.fit, self.selection.transform, self.selection.fit.solution.shape_root
        units = 1 / np.where(se > 0, se, np.inf).reshape(len(se), fit.family.n_outputs)
        count = np.clip(_ENTRIES_AT_ONCE // max(transform.size, units.size), 10, _DRAWS)
        largest = np.zeros((-(-_DRAWS // count), count))
        for batch in largest:
            errors = np.pad(fit.covariance.draws(rng, len(batch)) * fit.scale**0.5, ((0, fit.family.n_shape), (0, 0)))
            if root is not None:
                errors += root @ rng.standard_normal((root.shape[1], len(batch)))
            moves, first = _moves(transform, errors), 0
            for block in blocks_of(self.rows, fit.design.layout):
                shard, own = DataShard(block, fit.design.layout), units[first : (first := first + len(block))]
                slopes = mean_slopes(fit.family, linear_predictors(shard, self.selection.raw_coefficients))[1] * own
                batch[:] = np.fmax(batch, np.fmax.reduce(np.abs(_changes(shard, slopes, *moves)), axis=(1, 2)))
        return largest.ravel()


def _moves(transform: Transform, errors: Floats) -> tuple[Floats, Floats]:
    """Columns of errors in the coefficients and the shape parameters, as rows of raw coefficients and of the latter."""
    return transform.expand(errors[: transform.size]).T.copy(), errors[transform.size :].T


def _changes(shard: DataShard, slopes: Floats, in_raw: Floats, in_shape: Floats) -> Floats:
    """What each small move does to each mean of each row."""
    moved = np.array([shard.matrix.times(move) for move in in_raw])
    count = moved.shape[1]
    return np.einsum("dvi,vim->dim", moved, slopes[:count]) + np.tensordot(in_shape, slopes[count:], 1)


def mean_slopes(family: Family, eta: list[Floats], function: OfPredictors | None = None) -> tuple[Floats, Floats]:
    """The `linked_means`, rows by means, and their derivatives in each predictor and then each shape parameter."""
    jets = Jet.variables([*eta, *family.shape], 1)
    means = [as_jet(mean) for mean in (function or family.linked_means)(jets[: len(eta)], jets[len(eta) :])]
    out = np.empty((1 + len(jets), len(eta[0]), len(means)))
    for column, mean in enumerate(means):
        for layer, index in enumerate([(), *((i,) for i in range(len(jets)))]):
            out[layer, :, column] = mean.derivative(*index)
    return out[0], out[1:]


@np.errstate(all="ignore")
def _moments(
    shard: DataShard,
    family: Family,
    function: OfPredictors,
    raw: Floats,
    covariance: RawCovariance,
    moves: tuple[Floats, Floats] | None,
    scale: float,
) -> list[Floats]:
    """`moves` are independent errors of the shape parameters, each with what it does to the raw coefficients."""
    means, slopes = mean_slopes(family, linear_predictors(shard, raw), function)
    variances = np.zeros_like(means)
    for (j, k), form in shard.matrix.quadratic(covariance, pairs_of(family.n_predictors)).items():
        variances += (1 + (j < k)) * scale * form[:, None] * slopes[j] * slopes[k]
    if moves:
        variances += (_changes(shard, slopes, *moves) ** 2).sum(axis=0)
    return [means, np.sqrt(np.maximum(variances, 0))]
