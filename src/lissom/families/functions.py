"""Mathematical functions that take jets, arrays and numbers alike."""

import math
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from operator import add
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.families import kernels
from lissom.families.jets import Jet, Real, value_of

HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)


def differentiable(rule: Callable[[Any, int], Sequence[Any]]) -> Callable[[Real], Any]:
    """Make a function of jets from `rule(x, order)`, which lists f(x) and at least `order` derivatives."""

    @wraps(rule)
    def function(x: Real) -> Any:
        return x.compose(rule(x.value, x.order)) if isinstance(x, Jet) else rule(x, 0)[0]

    return function


@differentiable
def exp(x: Any, order: int) -> list[Any]:
    return [np.exp(x)] * (order + 1)


@differentiable
def expm1(x: Any, order: int) -> list[Any]:
    value = np.expm1(x)
    return [value, *[value + 1.0] * order] if order else [value]


@differentiable
def log(x: Any, order: int) -> list[Any]:
    return [np.log(x), *_log_derivatives(x, order)]


@differentiable
def log1p(x: Any, order: int) -> list[Any]:
    return [np.log1p(x), *_log_derivatives(1.0 + x, order)] if order else [np.log1p(x)]


def _log_derivatives(x: Any, order: int) -> list[Any]:
    derivatives = [1.0 / x] if order else []
    for k in range(1, order):
        derivatives.append(-k * derivatives[0] * derivatives[-1])
    return derivatives


@differentiable
def log1mexp(x: Any, order: int) -> list[Any]:
    """log(1 - exp(-x)), for x > 0."""
    rest = -np.expm1(-x)
    if not order:
        return [np.log(rest)]
    first = np.exp(-x) / rest
    second = -first / rest
    return [np.log(rest), first, second, -second * (1.0 + 2.0 * first)]


@differentiable
def softplus(x: Any, order: int) -> list[Any]:
    """log(1 + exp(x))."""
    return kernels.run(kernels.softplus, x, order + 1)


@differentiable
def logistic(x: Any, order: int) -> list[Any]:
    """1 / (1 + exp(-x))."""
    return kernels.run(kernels.softplus, x, order + 2)[1:]


@differentiable
def ndtr(x: Any, order: int) -> list[Any]:
    """The standard normal distribution function."""
    from scipy import special

    if not order:
        return [special.ndtr(x)]
    density = np.exp(-0.5 * x * x - HALF_LOG_TWO_PI)
    return [special.ndtr(x), density, -x * density, (x * x - 1.0) * density]


@differentiable
def log_ndtr(x: Any, order: int) -> list[Any]:
    """The logarithm of `ndtr`, accurate in both tails."""
    from scipy import special

    value = special.log_ndtr(x)
    if not order:
        return [value]
    first = np.exp(-0.5 * x * x - HALF_LOG_TWO_PI - value)
    if np.any(far := x < -10.0):  # there the exponent above cancels
        first = np.where(far, math.sqrt(2.0 / math.pi) / special.erfcx(-math.sqrt(0.5) * x), first)[()]
    gap = x + first
    second = -first * gap
    return [value, first, second, -second * (gap + first) - first]


@differentiable
def stirling_error(x: Any, order: int) -> list[Any]:
    """lgamma(x) less Stirling's formula. Densities written with it keep their digits at large shape parameters."""
    return kernels.run(kernels.stirling_error, x, 4)


@differentiable
def stirling_curvature(x: Any, order: int) -> list[Any]:
    """The second derivative of `stirling_error`, trigamma(x) - 1/x - 1/(2 x^2). It can be differentiated once."""
    return kernels.run(kernels.stirling_error, x, 4)[2:]


def lgamma(x: Real) -> Real:
    return (x - 0.5) * log(x) - x + HALF_LOG_TWO_PI + stirling_error(x)


def log_sum_exp(terms: Sequence[Real]) -> Any:
    """log(exp(a) + exp(b) + ...), without overflow."""
    largest = reduce(np.maximum, map(value_of, terms))
    return log(reduce(add, (exp(term - largest) for term in terms))) + largest


def clip_value(x: Real, low: float, high: float) -> Real:
    """Keep a value from overflowing, or from rounding to the edge of its range. Derivatives stay as they are."""
    if isinstance(x, Jet):
        return Jet(x.terms | {(): np.clip(x.value, low, high)}, x.order)
    return np.clip(x, low, high)


def log_or_zero(y: Floats) -> Floats:
    """log y, with 0 at y = 0, for use where it is multiplied by y."""
    return np.log(y + (y == 0))
