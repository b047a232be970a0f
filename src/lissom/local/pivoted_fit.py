"""One local fit from its window's points, in any dimension, however thin or lopsided the window.

The polynomials are built in Newton's form, each vanishing at the points that weigh most on those before it. That is
Gaussian elimination with row pivoting, after which the basis is well conditioned even if weights differ by many
orders of magnitude. On a line the zeros are exact, so the rank is simply the number of distinct points.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.sites import Recipe

DISTANCE, WEIGHT, RESPONSE, OFFSET = range(4)
"""The rows of a window, which has one column per point. From OFFSET on they hold point - target."""

_CANCELLED = 1e-10


class Plan(NamedTuple):
    """A recipe in the form that compiled code reads. Monomials are in order of degree."""

    inner: int
    outer: int
    degrees: Integers
    products: Integers
    """products[k, axis] is the index of monomial k times that covariate, or -1 if its degree is too high."""
    wanted: int
    factorial: float
    with_variance: bool


@cache
def make_plan(recipe: Recipe, dimension: int) -> Plan:
    exponents = [e for e in product(range(recipe.degree + 1), repeat=dimension) if sum(e) <= recipe.degree]
    index = {e: k for k, e in enumerate(sorted(exponents, key=sum))}
    products = [[index.get((*e[:a], e[a] + 1, *e[a + 1 :]), -1) for a in range(dimension)] for e in index]
    return Plan(
        recipe.kernel.inner,
        recipe.kernel.outer,
        np.array([sum(e) for e in index]),
        np.array(products),
        index[recipe.derivative] if recipe.derivative else 0,
        float(math.prod(map(math.factorial, recipe.derivative))),
        recipe.with_variance,
    )


@kernel
def fit_window(
    window: Floats, count: int, bandwidth: float, plan: Plan, own: Floats, target: int
) -> tuple[float, float, float, int]:
    """The fields of `Estimates` at one target. Overwrites the window. See `Sites.estimate_directly` for `own`."""
    factor, weight, response = window[DISTANCE], window[WEIGHT], window[RESPONSE]
    unit = 1e-300
    for i in range(count):
        distance = window[DISTANCE, i]
        if distance == 0 and len(own):
            weight[i], response[i] = own[target, 0], own[target, 1]
        unit = max(unit, distance)
        factor[i] = _kernel_weight(distance / bandwidth, plan.inner, plan.outer)
        weight[i] *= factor[i]
        response[i] *= factor[i]

    # A row holds a polynomial's values at the points, and then its Taylor coefficients about the target.
    width = count + len(plan.degrees)
    basis = np.empty((len(plan.degrees), width))
    size = _newton_basis(window, count, 1 / unit, plan, basis)
    degree = plan.degrees[size - 1] if size else -1
    if plan.wanted >= size:
        return np.nan, np.nan, np.nan, degree

    value, influence = 0.0, 0.0
    scratch = np.empty((2, count))
    weighted, equivalent = scratch[0], scratch[1]
    for i in range(count):
        equivalent[i] = 0.0
    for k in range(size):  # modified Gram-Schmidt
        for i in range(count):
            weighted[i] = weight[i] * basis[k, i]
        norm = _dot(weighted, basis[k], count)
        for later in range(k + 1, size):
            _add_multiple(basis[later], -_dot(weighted, basis[later], count) / norm, basis[k], width)
        share = basis[k, count + plan.wanted] / norm
        value += share * _dot(response, basis[k], count)
        influence += share * basis[k, count + plan.wanted]
        if plan.with_variance:
            _add_multiple(equivalent, share, basis[k], count)
    variance = 0.0
    for i in range(count if plan.with_variance else 0):
        variance += weight[i] * equivalent[i] * factor[i] * equivalent[i]
    scale = plan.factorial
    for _ in range(plan.degrees[plan.wanted]):
        scale /= unit
    return value * scale, influence, variance * scale * scale, degree


@kernel
def _newton_basis(window: Floats, count: int, scale: float, plan: Plan, basis: Floats) -> int:
    """Fill `basis`, and count the polynomials up to the highest degree that the points determine."""
    size, width = basis.shape
    pivots = np.empty(size, np.int64)
    complete = 0
    for k in range(size):
        if k and plan.degrees[k] > plan.degrees[k - 1]:
            complete = k
        for i in range(width):
            basis[k, i] = 1.0 if k == 0 and i <= count else 0.0
        if k:
            parent, axis = 0, 0
            while plan.products[parent, axis] != k:
                parent, axis = (parent, axis + 1) if axis + 1 < plan.products.shape[1] else (parent + 1, 0)
            root = window[OFFSET + axis, pivots[parent]]
            for i in range(count):
                basis[k, i] = basis[parent, i] * ((window[OFFSET + axis, i] - root) * scale)
            for term in range(parent + 1):
                basis[k, count + term] -= basis[parent, count + term] * (root * scale)
                basis[k, count + plan.products[term, axis]] += basis[parent, count + term]
        largest = 0.0
        for earlier in range(k):
            entry = basis[k, pivots[earlier]]
            if entry != 0:
                for i in range(0 if largest else count):
                    largest = max(largest, abs(basis[k, i]) if window[WEIGHT, i] else 0.0)
                _add_multiple(basis[k], -entry / basis[earlier, pivots[earlier]], basis[earlier], width)
                basis[k, pivots[earlier]] = 0.0
        for i in range(count + 1):
            basis[k, i] = 0.0 if abs(basis[k, i]) < _CANCELLED * largest else basis[k, i]
        heaviest = 1e-300
        pivots[k] = -1
        for i in range(count):
            heft = abs(window[WEIGHT, i]) * basis[k, i] * basis[k, i]
            if heft > heaviest:
                heaviest, pivots[k] = heft, i
        if pivots[k] < 0:
            return complete
    return size


@kernel
def _kernel_weight(u: float, inner: int, outer: int) -> float:
    if inner == 0:
        return math.exp(-0.5 * u * u)
    base = (1 - u) * (1.0 if inner == 1 else 1 + u if inner == 2 else 1 + u + u * u)
    return 1.0 if outer == 0 else base if outer == 1 else base * base if outer == 2 else base * base * base


@kernel
def _add_multiple(total: Floats, multiple: float, term: Floats, count: int) -> None:
    for i in range(count):
        total[i] += multiple * term[i]


@kernel
def _dot(left: Floats, right: Floats, count: int) -> float:
    """Two partial sums, so that each addition need not wait for the last."""
    even, odd = left[count - 1] * right[count - 1] if count % 2 else 0.0, 0.0
    for pair in range(count // 2):
        even += left[2 * pair] * right[2 * pair]
        odd += left[2 * pair + 1] * right[2 * pair + 1]
    return even + odd
