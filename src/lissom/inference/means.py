"""The mean response and its standard error, where it depends on several predictors or on shape parameters."""

from collections.abc import Callable, Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family, Jet, Real, as_jet, pairs_of
from lissom.fitting import Selection, evaluate
from lissom.matrices import RawCovariance

OfPredictors = Callable[[Sequence[Real], Sequence[Real]], list[Real]]  # and of the shape parameters


def linked_mean_moments(selection: Selection, rows: Observations) -> list[Floats]:
    """The family's `linked_means` and their standard errors, by the delta method: rows, or rows by classes."""
    family = selection.fit.family
    moments = moments_of(selection, rows, family.linked_means)
    return [values if family.outputs else values[:, 0] for values in moments]


def moments_of(selection: Selection, rows: Observations, function: OfPredictors) -> list[Floats]:
    """Each value of the function and its standard error, by the delta method: rows by values."""
    fit, root = selection.fit, selection.fit.solution.shape_root
    size = len(fit.solution.coefficients)
    moves = [] if root is None else [(selection.transform.expand(move[:size]), move[size:]) for move in root.T]
    arguments = fit.family, function, selection.raw_coefficients, selection.raw_covariance, moves, fit.scale
    return evaluate(fit, rows, _moments, *arguments)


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
    moves: list[tuple[Floats, Floats]],
    scale: float,
) -> list[Floats]:
    """`moves` are independent errors of the shape parameters, each with what it does to the raw coefficients."""
    means, slopes = mean_slopes(family, linear_predictors(shard, raw), function)
    variances = np.zeros_like(means)
    for (j, k), form in shard.matrix.quadratic(covariance, pairs_of(family.n_predictors)).items():
        variances += (1 + (j < k)) * scale * form[:, None] * slopes[j] * slopes[k]
    for in_raw, in_shape in moves:
        changes = np.broadcast_arrays(*shard.matrix.times(in_raw), *in_shape)
        variances += np.einsum("vi,vim->im", changes, slopes) ** 2
    return [means, np.sqrt(np.maximum(variances, 0))]
