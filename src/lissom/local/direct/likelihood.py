"""Local likelihood from each window's points, by Newton's method (Tibshirani and Hastie 1987).

Neighbouring targets have nearly the same fit. So a target takes over the basis and the coefficients of the one before,
and most need two steps.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel, subroutine
from lissom.local.direct.newton import (
    BASIS,
    CURVATURE,
    ETA,
    LOCAL_WEIGHT,
    PADDING,
    advance,
    load_window,
    newton_step,
    solve,
    step_from_constant,
    sum_products,
    total_loss,
)
from lissom.local.direct.windows import FACTOR, OFFSET, SOURCE, WindowFits, Windows
from lissom.local.line.proxies import POINTS
from lissom.local.monomials import monomials
from lissom.local.queries import BINOMIAL, Estimates, Recipe

_MOST_STEPS = 200
_PATIENCE = 25
_GENTLE = 6.0
"""Proxies sum the mean to ten digits over a run in which the predictor changes by no more than this."""
_NEGLIGIBLE = 1e-16


class _Terms(NamedTuple):
    """The monomials, as in `Monomials`. The wanted derivative of each is its factor times the one that is `lowered`."""

    parents: Integers
    axes: Integers
    degrees: Integers
    orders: Integers
    lowered: Integers
    factors: Floats


class _Polynomial(NamedTuple):
    """It is in (x - target - centre) / unit, and passes from each target to the next."""

    centre: Floats
    unit: Floats
    coefficients: Floats
    factor: Floats
    """Of the Hessian."""
    step: Floats
    """Newton's, from the coefficients."""
    spare: Floats


def fit_likelihood(windows: Windows, recipe: Recipe) -> WindowFits:
    count, dimension = windows.points.shape
    terms = _terms(dimension, recipe.degree, recipe.derivative or (0,) * dimension)
    size, width = len(terms.degrees), windows.rows.shape[2] if recipe.with_variance else 0
    fits = WindowFits(Estimates.empty(count), np.zeros((count, width)))
    polynomial = _Polynomial(*map(np.zeros, (dimension, dimension, size, (size, size), size, size)))
    _fit_windows(
        windows, terms, recipe.loss, np.empty((BASIS + size, windows.table.shape[2] + PADDING)), polynomial, fits
    )
    return fits


@cache
def _terms(dimension: int, degree: int, orders: tuple[int, ...]) -> _Terms:
    terms = monomials(dimension, degree)
    return _Terms(terms.parents, terms.axes, terms.degrees, np.array(orders), *terms.derivative(orders))


@kernel
def _fit_windows(windows: Windows, terms: _Terms, loss: int, work: Floats, fit: _Polynomial, out: WindowFits) -> None:
    size = 0
    for j in range(len(windows.counts)):
        window = windows.table[j]
        count = load_window(window, windows.counts[j], work)
        has_last, size = size == len(terms.degrees), 0
        if count:
            for axis in range(len(fit.centre) if j else 0):
                fit.centre[axis] += windows.points[j - 1, axis] - windows.points[j, axis]
            size, extent = _first_step(window, count, terms, loss, work, fit, has_last)
            if size and not _converge(windows, j, count, terms.degrees, loss, work, fit, size, extent):
                windows.counts[j] = -1
        _record(window, count, terms, work, fit, size, out, j)


@subroutine
def _converge(
    windows: Windows,
    j: int,
    count: int,
    degrees: Integers,
    loss: int,
    work: Floats,
    fit: _Polynomial,
    size: int,
    extent: float,
) -> bool:
    """Take Newton's steps to the end. False if the fit is too steep for some of window j's proxies."""
    coefficients, factor, step = fit.coefficients[:size], fit.factor, fit.step
    for steps in range(1, _MOST_STEPS + 1):
        is_last = advance(work, count, loss, _largest_change(step, degrees, extent), coefficients, factor, step)
        if not is_last:
            newton_step(work, count, loss, coefficients, factor, step)
        # A logistic fit may pass through slopes that are too steep for nodes on which it ends up flat.
        is_due = is_last or loss != BINOMIAL or steps % _PATIENCE == 0
        if is_due and not _are_proxies_exact(windows, j, work, loss, factor[0, 0]):
            return False
        if is_last:
            break
    return True


@subroutine
def _first_step(
    window: Floats, count: int, terms: _Terms, loss: int, work: Floats, fit: _Polynomial, has_last: bool
) -> tuple[int, float]:
    """Set out from the last target's fit if that serves. Returns how many monomials the window supports, and a bound
    on the size of the covariates."""
    centre, unit, coefficients, factor, step, last = fit
    degrees, size = terms.degrees, len(terms.degrees)
    if has_last:
        extent = _fill_basis(window, count, centre, unit, terms, work)
        is_sound = newton_step(work, count, loss, coefficients, factor, step) == size
        if is_sound and _is_centred(factor, len(centre)) and _largest_change(step, degrees, extent) < 2:
            return size, extent
        last_loss = total_loss(work, count, loss)
        for k in range(size):
            last[k] = coefficients[k]
        if step_from_constant(work, count, loss, coefficients, factor, step) == size and _is_centred(
            factor, len(centre)
        ):
            if last_loss < total_loss(work, count, loss):
                for k in range(size):
                    coefficients[k] = last[k]
                newton_step(work, count, loss, coefficients, factor, step)
            return size, extent
    _centre(window, count, work, centre, unit)
    extent = _fill_basis(window, count, centre, unit, terms, work)
    size = step_from_constant(work, count, loss, coefficients, factor, step)
    while 0 < size < len(degrees) and degrees[size] == degrees[size - 1]:
        size -= 1
    if size < len(degrees):
        step[:] = 0
        newton_step(work, count, loss, coefficients[:size], factor, step)
    return size, extent


@subroutine
def _record(
    window: Floats, count: int, terms: _Terms, work: Floats, fit: _Polynomial, size: int, out: WindowFits, j: int
) -> None:
    """Write target j's estimate, from the first `size` monomials."""
    wanted, equivalent, scale, order = fit.spare, fit.step, 1.0, 0
    for axis in range(len(fit.unit)):
        scale, order = scale / fit.unit[axis] ** terms.orders[axis], order + terms.orders[axis]
    estimates, shares = out
    estimates.degree[j] = terms.degrees[size - 1] if size else -1
    estimates.weight[j] = sum_products(work, LOCAL_WEIGHT, BASIS, BASIS, count)
    if estimates.degree[j] < order:
        estimates.value[j] = estimates.influence[j] = shares[j] = np.nan
        return
    wanted[0] = scale
    for k in range(1, size):
        wanted[k] = -wanted[terms.parents[k]] * fit.centre[terms.axes[k]] / fit.unit[terms.axes[k]]
    for k in range(size - 1, -1, -1):
        wanted[k] = equivalent[k] = terms.factors[k] * wanted[terms.lowered[k]]
    solve(fit.factor, size, equivalent)
    estimates.value[j] = estimates.influence[j] = 0.0
    for k in range(size):
        estimates.value[j] += wanted[k] * fit.coefficients[k]
        estimates.influence[j] += wanted[k] * equivalent[k]
        for i in range(min(count, shares.shape[1])):
            shares[j, i] += equivalent[k] * work[BASIS + k, i] * window[FACTOR, i]


@subroutine
def _are_proxies_exact(windows: Windows, j: int, work: Floats, loss: int, total_curvature: float) -> bool:
    """Marks as unusable each node over which the predictor is steep, unless the loss is linear there."""
    are_exact, i = True, 0
    while i < windows.counts[j]:
        source = int(windows.table[j, SOURCE, i]) - windows.n_sites
        if source < 0:
            i += 1
            continue
        low, high, curvature = np.inf, -np.inf, 0.0
        for k in range(i, i + POINTS, 4):
            low, high = min(low, work[ETA, k]), max(high, work[ETA, k])
        if high - low > _GENTLE:
            for k in range(i, i + POINTS):
                curvature += abs(work[CURVATURE, k])
            if not curvature <= _NEGLIGIBLE * total_curvature or (loss == BINOMIAL and low < 0 < high):
                windows.usable[source // POINTS] = are_exact = False
        i += POINTS
    return are_exact


@subroutine
def _centre(window: Floats, count: int, work: Floats, centre: Floats, unit: Floats) -> None:
    """The weighted mean and standard deviation of each covariate. A constant one is exactly 0 about its centre."""
    count = min(count, window.shape[1])
    heaviest = work[LOCAL_WEIGHT, :count].argmax()
    for axis in range(len(centre)):
        origin, total, first, second = window[OFFSET + axis, heaviest], 0.0, 0.0, 0.0
        for i in range(count):
            weight, offset = work[LOCAL_WEIGHT, i], window[OFFSET + axis, i] - origin
            total, first, second = total + weight, first + weight * offset, second + weight * offset * offset
        variance = second / total - (first / total) ** 2
        centre[axis], unit[axis] = origin + first / total, math.sqrt(variance) if variance > 0 else 1.0


@subroutine
def _is_centred(factor: Floats, dimension: int) -> bool:
    """Whether each covariate still has a mean near 0 and a spread near 1, under the weights of the Hessian."""
    is_centred = True
    for k in range(1, min(dimension + 1, len(factor))):
        is_centred &= abs(factor[k, 0]) < 2 and 0.01 < factor[k, k] / factor[0, 0] < 10
    return is_centred


@subroutine
def _fill_basis(window: Floats, count: int, centre: Floats, unit: Floats, terms: _Terms, work: Floats) -> float:
    """Write the monomials, which are 0 at points without weight. Returns a bound on the size of the covariates."""
    parents, axes, degrees = terms.parents, terms.axes, terms.degrees
    # Positive numbers are in the order of their bits, and only a maximum of integers is vectorised.
    filled, extent = min(count, window.shape[1]), np.float64(1.0).view(np.int64)
    for i in range(count):
        work[BASIS, i] = work[LOCAL_WEIGHT, i] != 0
    for k in range(1, len(degrees)):
        offsets, middle, scale = window[OFFSET + axes[k]], centre[axes[k]], 1 / unit[axes[k]]
        values, parent = work[BASIS + k], work[BASIS + parents[k]]
        for i in range(filled):
            values[i] = parent[i] * ((offsets[i] - middle) * scale)
        for i in range(filled, count):
            values[i] = 0.0
        for i in range(filled if degrees[k] == 1 else 0):
            extent = max(extent, np.float64(abs(values[i])).view(np.int64))
    return np.int64(extent).view(np.float64)


@subroutine
def _largest_change(step: Floats, degrees: Integers, extent: float) -> float:
    change = 0.0
    for k in range(len(step)):
        change += abs(step[k]) * extent ** degrees[k]
    return change
