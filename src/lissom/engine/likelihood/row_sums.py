"""Everything that the engine computes from rows. Each function returns small sums, in raw columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from lissom.arrays import Floats
from lissom.families import Family, Jet, Real, as_jet, pairs_of
from lissom.families.jets import sum_rows
from lissom.matrices import Gram, ModelMatrix, Pairs, RawCovariance

Total = TypeVar("Total")

_SHAPES_AT_ONCE = 2


class Shard(Protocol):
    """Some of the rows."""

    @property
    def matrix(self) -> ModelMatrix: ...
    @property
    def response(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def offsets(self) -> tuple[Floats | None, ...]: ...


class Shards(Protocol):
    def sum(self, function: Callable[..., Total], *arguments: Any) -> Total:
        """One pass: `function(shard, *arguments)` added over the shards in a fixed order, tuples entry by entry."""


class ExpansionSums(NamedTuple):
    """Parts that were not asked for are None."""

    in_shape: tuple[float, Floats, Floats]  # the loss, with its gradient and Hessian in the shape parameters
    gradient: Floats
    hessian: Gram | None
    information: Gram | None
    mixed: Floats | None  # (coefficients, shape parameters)
    normaliser: tuple[float, Floats, Floats] | None


def linear_predictors(shard: Shard, coefficients: Floats) -> list[Floats]:
    parts = zip(shard.matrix.times(coefficients), shard.offsets, strict=True)
    return [eta if offset is None else eta + offset for eta, offset in parts]


@np.errstate(all="ignore")
def opening_sums(shard: Shard, family: Family, mean: float, sd: float) -> tuple[float, Floats, Gram]:
    """The loss, gradient and Hessian at b = 0 of the weighted least squares problem at the family's starting values.

    It needs no coefficients, and where the curvature is constant it is the problem itself.
    """
    y, w, shape = shard.response, shard.weights, family.start_shape(mean, sd)
    start = family.start(y, w, mean, sd)
    loss = as_jet(family.loss(y, w, Jet.variables(start, 1), shape))
    weights = _per_row_pairs(family.working_weights(y, w, start, shape), y)
    targets = [eta if offset is None else eta - offset for eta, offset in zip(start, shard.offsets, strict=True)]
    squares, gradients = 0.0, []
    for k, target in enumerate(targets):
        slope, weight = loss.derivative(k), weights[k, k]
        gradients.append(slope - weight * target)
        squares += gradients[k].dot(np.where(weight == 0, 0.0, slope / weight) - target)
    for (j, k), weight in weights.items():
        if j < k:
            gradients[j], gradients[k] = gradients[j] - weight * targets[k], gradients[k] - weight * targets[j]
            squares += 2 * (weight * targets[j]).dot(targets[k])
    return squares / 2, shard.matrix.transpose_times(gradients), shard.matrix.gram(weights)


@np.errstate(all="ignore")
def expansion_sums(
    shard: Shard,
    family: Family,
    coefficients: Floats,
    shape: Floats,
    observed: bool,
    expected: bool,
    log_scale: float | None,
) -> ExpansionSums:
    """The loss and its first two derivatives, with either or both Hessians, and the normaliser if given a scale."""
    y, w, matrix = shard.response, shard.weights, shard.matrix
    eta = linear_predictors(shard, coefficients)
    predictors, parameters = range(len(eta)), range(len(eta), len(eta) + len(shape))
    jets = Jet.variables([*eta, *shape], 2 if observed or len(shape) else 1)
    loss = as_jet(family.loss(y, w, jets[: len(eta)], jets[len(eta) :]))

    def through_matrix(*indices: int) -> Floats:
        return matrix.transpose_times([per_row(loss.derivative(k, *indices), y) for k in predictors])

    hessian = information = None
    if observed:
        hessian = matrix.gram({pair: per_row(loss.derivative(*pair), y) for pair in pairs_of(len(eta))})
    if expected:
        information = matrix.gram(_per_row_pairs(family.working_weights(y, w, eta, shape.tolist()), y))
    mixed = np.array([through_matrix(t) for t in parameters]).T if len(shape) else None
    normaliser = None if log_scale is None else normaliser_sums(shard, family, shape, log_scale)
    return ExpansionSums(summed(loss, parameters, len(y)), through_matrix(), hessian, information, mixed, normaliser)


@np.errstate(all="ignore")
def normaliser_sums(shard: Shard, family: Family, shape: Floats, log_scale: float) -> tuple[float, Floats, Floats]:
    """The normaliser, and its derivatives in the shape parameters and then, unless it is known, the log scale."""
    jets: list[Real] = [*Jet.variables([*shape] if family.known_scale else [*shape, log_scale], 2)]
    scale = log_scale if family.known_scale else jets[-1]
    total = family.normaliser(shard.response, shard.weights, scale, jets[: len(shape)])
    return summed(as_jet(total), range(len(jets)), 1)


@np.errstate(all="ignore")
def curvature_sums(
    shard: Shard, family: Family, coefficients: Floats, shape: Floats, matrix: RawCovariance, expected: bool
) -> tuple[Floats, Floats]:
    """The derivatives of tr(matrix H) in the coefficients and in the shape parameters."""
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, coefficients)
    count, in_shape = len(eta), []
    forms: Pairs = {}
    # Third derivatives in all shape parameters together would take time and memory cubic in their number.
    for first in range(0, max(len(shape), 1), _SHAPES_AT_ONCE):
        varied = slice(first, first + _SHAPES_AT_ONCE)
        jets = Jet.variables([*eta, *shape[varied]], 1 if expected else 3)
        parameters = [*shape[:first].tolist(), *jets[count:], *shape[varied.stop :].tolist()]
        weights = _differentiable_weights(family, y, w, jets[:count], parameters, expected=expected)
        forms = forms or shard.matrix.quadratic(matrix, list(weights))
        slopes: list[Any] = []
        for i in range(len(jets)):
            one, *rest = (weights[j, k](i) * (form if j == k else 2 * form) for (j, k), form in forms.items())
            slopes.append(sum(rest, one))
        in_shape += [slope.sum() for slope in slopes[count:]]
    return shard.matrix.transpose_times(slopes[:count]), np.array(in_shape)


def _differentiable_weights(
    family: Family, y: Floats, w: Floats | None, eta: Sequence[Jet], shape: Sequence[Real], *, expected: bool
) -> dict[tuple[int, int], Callable[[int], Any]]:
    """For each pair of predictors, the derivative of its weight in a numbered variable."""
    if expected:
        return {pair: as_jet(weight).derivative for pair, weight in family.information_by_pair(w, eta, shape).items()}
    loss = as_jet(family.loss(y, w, eta, shape))
    return {pair: partial(loss.derivative, *pair) for pair in pairs_of(len(eta))}


def count_at_boundary(shard: Shard, family: Family, coefficients: Floats) -> int:
    return int(family.at_boundary(shard.response, linear_predictors(shard, coefficients)).sum())


def per_row(values: Any, like: Floats) -> Floats:
    """A writable array, as kernels take, from a value that may be the same for all rows."""
    if not np.ndim(values):
        return np.full(len(like), values)
    return values if values.flags.writeable else values.copy()


def _per_row_pairs(weights: dict[tuple[int, int], Any], like: Floats) -> Pairs:
    return {pair: per_row(weight, like) for pair, weight in weights.items()}


def summed(jet: Jet, variables: Sequence[int], n_rows: int) -> tuple[float, Floats, Floats]:
    """The sum over rows, with its gradient and Hessian in some of the variables."""

    def total(*indices: int) -> Any:
        return sum_rows(jet.derivative(*indices), n_rows)

    hessian = np.array([[total(s, t) for s in variables] for t in variables]).reshape(len(variables), len(variables))
    return total(), np.array([total(t) for t in variables]), hessian
