"""Local likelihood from each window's points, by Newton's method (Tibshirani and Hastie 1987).

Each loss is linear in a site's weight and weighted response, so merged sites and proxies serve as they do for least
squares. Neighbouring targets have nearly the same fit. So a target takes over the basis and the coefficients of the
one before, and most need two steps.
"""

import math
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.monomials import monomials
from lissom.local.proxies import POINTS
from lissom.local.queries import BINOMIAL, POISSON, Recipe
from lissom.local.windows import FACTOR, OFFSET, RESPONSE, SOURCE, WEIGHT, WindowFits, Windows
from lissom.matrices import lanes

_WEIGHT, _RESPONSE, _ETA, _SCORE, _CURVATURE, _BASIS = range(6)
"""The rows of the work array, which has a column for each point. From _BASIS on they hold the monomials."""

_CONVERGED = 1e-5
"""The root mean square of a step in the predictor. The error that is left after the step is its square."""
_MOST_STEPS = 200
_PATIENCE = 25
_SMALLEST_PIVOT = 1e-11
_GENTLE = 6.0
"""Proxies sum the mean to ten digits over a run in which the predictor changes by no more than this."""
_NEGLIGIBLE = 1e-16
_UNDERFLOW = 100.0
"""Odds this far below 1 on the log scale add nothing, and their exponentials are slow."""


class _Fits(NamedTuple):
    """By target. The polynomial is in (x - target - centre) / unit, and its Hessian is L D L'."""

    coefficients: Floats
    factors: Floats
    """L below the diagonal, and D on it."""
    centres: Floats
    units: Floats
    sizes: Integers
    """How many monomials the window supports."""


@np.errstate(all="ignore")
def fit_likelihood(windows: Windows, recipe: Recipe) -> WindowFits:
    count, dimension = windows.points.shape
    terms = monomials(dimension, recipe.degree)
    size = len(terms)
    shapes = [(count, size), (count, size, size), (count, dimension), (count, dimension)]
    coefficients, factors, centres, units = map(np.zeros, shapes)
    fits = _Fits(coefficients, factors, centres, units, np.zeros(count, np.intp))
    work = np.empty((_BASIS + size, windows.table.shape[2] + 4))
    _fit_windows(windows, (terms.parents, terms.axes, terms.degrees), recipe.loss, work, fits)

    wanted = terms.derivative_at((-centres / units).T, recipe.derivative)
    wanted *= np.arange(size)[:, None] < fits.sizes
    degree = np.append(-1, terms.degrees)[fits.sizes]
    if any(recipe.derivative):
        wanted /= np.prod(units**recipe.derivative, axis=1)
    wanted = np.where(degree < sum(recipe.derivative), np.nan, wanted).T.copy()
    equivalent = wanted.copy()
    _solve_each(factors, fits.sizes, equivalent)
    shares = np.empty((count, 0))
    if recipe.with_variance:
        rows = windows.rows
        basis = terms.at((rows[OFFSET:] - centres.T[:, :, None]) / units.T[:, :, None])
        shares = np.einsum("tk,kti->ti", equivalent, basis) * rows[FACTOR]
    return WindowFits(np.vecdot(wanted, coefficients), np.vecdot(wanted, equivalent), degree, shares)


@kernel
def _fit_windows(
    windows: Windows, terms: tuple[Integers, Integers, Integers], loss: int, work: Floats, fits: _Fits
) -> None:
    degrees, step = terms[2], np.empty(len(terms[2]))
    for j in range(len(windows.counts)):
        window, coefficients, factor = windows.table[j], fits.coefficients[j], fits.factors[j]
        centre, unit, size = fits.centres[j], fits.units[j], len(degrees)
        count, extent = _load(window, windows.counts[j], work), 1.0
        if count == 0:
            continue
        keeps_basis = is_near = j > 0 and fits.sizes[j - 1] == size
        if keeps_basis:
            for axis in range(len(centre)):
                centre[axis] = fits.centres[j - 1, axis] + (windows.points[j - 1, axis] - windows.points[j, axis])
                unit[axis] = fits.units[j - 1, axis]
            for k in range(size):
                coefficients[k] = fits.coefficients[j - 1, k]
            extent = _fill_basis(window, count, centre, unit, terms, work)
            is_near = _newton_step(work, count, loss, coefficients, factor, step) == size
            is_near &= _is_centred(factor, len(centre)) and _largest_change(step, degrees, extent) < 2
        if keeps_basis and not is_near:  # start from the last fit or from a constant, whichever has the lower loss
            last_loss = _total_loss(work, count, loss)
            keeps_basis = _start(work, count, loss, coefficients, factor, step) == size
            keeps_basis &= _is_centred(factor, len(centre))
            if keeps_basis and last_loss < _total_loss(work, count, loss):
                for k in range(size):
                    coefficients[k] = fits.coefficients[j - 1, k]
                _newton_step(work, count, loss, coefficients, factor, step)
        if not keeps_basis:
            _centre(window, count, work, centre, unit)
            extent = _fill_basis(window, count, centre, unit, terms, work)
            size = _start(work, count, loss, coefficients, factor, step)
            while 0 < size < len(degrees) and degrees[size] == degrees[size - 1]:
                size -= 1
            if size < len(degrees):
                coefficients, step[:] = coefficients[:size], 0
                _newton_step(work, count, loss, coefficients, factor, step)
        fits.sizes[j] = size
        for steps in range(1, _MOST_STEPS + 1 if size else 0):
            change = _largest_change(step, degrees, extent)
            is_last = _advance(work, count, loss, change, coefficients, factor, step)
            if not is_last:
                _newton_step(work, count, loss, coefficients, factor, step)
            # A logistic fit may pass through slopes that are too steep for nodes on which it ends up flat.
            is_due = is_last or loss != BINOMIAL or steps % _PATIENCE == 0
            if is_due and not _are_proxies_exact(windows, j, work, loss, factor[0, 0]):
                windows.counts[j], is_last = -1, True
            if is_last:
                break


@kernel
def _start(work: Floats, count: int, loss: int, coefficients: Floats, factor: Floats, step: Floats) -> int:
    """`_newton_step` from the best constant, where the Hessian shows what the window's points can determine."""
    weight, response = _sum(work, _WEIGHT, _BASIS, _BASIS, count), _sum(work, _RESPONSE, _BASIS, _BASIS, count)
    coefficients[:] = 0
    coefficients[0] = math.log(response / (weight - response if loss == BINOMIAL else weight))
    return _newton_step(work, count, loss, coefficients, factor, step)


@kernel
def _advance(
    work: Floats, count: int, loss: int, change: float, coefficients: Floats, factor: Floats, step: Floats
) -> bool:
    """Take as much of the step as lowers the loss, and say whether that ends the search.

    These losses are sure to fall in a Newton step whose largest `change` in a predictor is at most 1.
    """
    size, decrement, length = len(coefficients), 0.0, 1.0
    for k in range(size):
        along = step[k]
        for later in range(k + 1, size):
            along += factor[later, k] * step[later]
        decrement += factor[k, k] * along * along
    is_last = not decrement > _CONVERGED**2 * factor[0, 0]
    before = _total_loss(work, count, loss) if change > 1 and not is_last else np.inf
    for k in range(size):
        coefficients[k] += step[k]
    while length * change > 1 and not is_last:
        _predict(work, count, coefficients)
        if _total_loss(work, count, loss) <= before:
            break
        length /= 2
        for k in range(size):
            coefficients[k] -= length * step[k]
    return is_last or length == 0


@kernel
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
            low, high = min(low, work[_ETA, k]), max(high, work[_ETA, k])
        if high - low > _GENTLE:
            for k in range(i, i + POINTS):
                curvature += abs(work[_CURVATURE, k])
            if not curvature <= _NEGLIGIBLE * total_curvature or (loss == BINOMIAL and low < 0 < high):
                windows.usable[source // POINTS] = are_exact = False
        i += POINTS
    return are_exact


@kernel
def _newton_step(work: Floats, count: int, loss: int, coefficients: Floats, factor: Floats, step: Floats) -> int:
    """Write the factored Hessian and the step, and count the leading pivots that are not lost in rounding."""
    size = sound = len(coefficients)
    _predict(work, count, coefficients)
    for i in range(count):
        work[_SCORE, i], work[_CURVATURE, i] = _derivatives(loss, work[_ETA, i], work[_WEIGHT, i], work[_RESPONSE, i])
    for k in range(size):
        step[k] = _sum(work, _SCORE, _BASIS + k, _BASIS, count)
        for other in range(k + 1):
            entry = whole = _sum(work, _CURVATURE, _BASIS + k, _BASIS + other, count)
            for earlier in range(other):
                entry -= factor[k, earlier] * factor[other, earlier] * factor[earlier, earlier]
            if other < k:
                entry /= factor[other, other]
            elif not entry > _SMALLEST_PIVOT * whole:
                entry, sound = _SMALLEST_PIVOT * abs(whole) + 1e-300, min(sound, k)
            factor[k, other] = entry
    _solve(factor, size, step)
    return sound


@kernel
def _derivatives(loss: int, eta: float, weight: float, response: float) -> tuple[float, float]:
    """Minus the first derivative of a site's loss in its predictor, and the second derivative."""
    if loss == BINOMIAL:
        odds = math.exp(-abs(eta)) if abs(eta) < _UNDERFLOW else 0.0
        likelier = 1 / (1 + odds)
        rarer = weight * odds * likelier
        return response - rarer if eta < 0 else (response - weight) + rarer, rarer * likelier
    if loss == POISSON:
        expected = weight * math.exp(eta)
        return response - expected, expected
    ratio = response * math.exp(-eta)
    return ratio - weight, ratio


@kernel
def _total_loss(work: Floats, count: int, loss: int) -> float:
    total = 0.0
    for i in range(count):
        eta, weight, response = work[_ETA, i], work[_WEIGHT, i], work[_RESPONSE, i]
        if loss == BINOMIAL:
            total += (weight - response) * eta if eta > 0 else -response * eta
            total += weight * math.log1p(math.exp(-abs(eta))) if abs(eta) < _UNDERFLOW else 0.0
        elif loss == POISSON:
            total += weight * math.exp(eta) - response * eta
        else:
            total += response * math.exp(-eta) + weight * eta
    return total


@kernel
def _load(window: Floats, count: int, work: Floats) -> int:
    """Weigh the points by the kernel. Returns their number, rounded up for `_sum`, or 0 if none has weight."""
    has_weight = False
    for i in range(count):
        work[_WEIGHT, i] = window[FACTOR, i] * window[WEIGHT, i]
        work[_RESPONSE, i] = window[FACTOR, i] * window[RESPONSE, i]
        has_weight |= work[_WEIGHT, i] != 0
    padded = (count + 3) // 4 * 4
    for i in range(count, padded):
        work[_WEIGHT, i] = work[_RESPONSE, i] = 0.0
    return padded if has_weight else 0


@kernel
def _centre(window: Floats, count: int, work: Floats, centre: Floats, unit: Floats) -> None:
    """The weighted mean and standard deviation of each covariate. A constant one is exactly 0 about its centre."""
    count = min(count, window.shape[1])
    heaviest = work[_WEIGHT, :count].argmax()
    for axis in range(len(centre)):
        origin, total, first, second = window[OFFSET + axis, heaviest], 0.0, 0.0, 0.0
        for i in range(count):
            weight, offset = work[_WEIGHT, i], window[OFFSET + axis, i] - origin
            total, first, second = total + weight, first + weight * offset, second + weight * offset * offset
        variance = second / total - (first / total) ** 2
        centre[axis], unit[axis] = origin + first / total, math.sqrt(variance) if variance > 0 else 1.0


@kernel
def _is_centred(factor: Floats, dimension: int) -> bool:
    """Whether each covariate still has a mean near 0 and a spread near 1, under the weights of the Hessian."""
    is_centred = True
    for k in range(1, min(dimension + 1, len(factor))):
        is_centred &= abs(factor[k, 0]) < 2 and 0.01 < factor[k, k] / factor[0, 0] < 10
    return is_centred


@kernel
def _fill_basis(
    window: Floats, count: int, centre: Floats, unit: Floats, terms: tuple[Integers, Integers, Integers], work: Floats
) -> float:
    """Write the monomials, which are 0 at points without weight. Returns a bound on the size of the covariates."""
    parents, axes, degrees = terms
    filled, extent = min(count, window.shape[1]), 1.0
    for i in range(count):
        work[_BASIS, i] = work[_WEIGHT, i] != 0
    for k in range(1, len(degrees)):
        offsets, middle, scale = window[OFFSET + axes[k]], centre[axes[k]], 1 / unit[axes[k]]
        values, parent = work[_BASIS + k], work[_BASIS + parents[k]]
        for i in range(filled):
            values[i] = parent[i] * ((offsets[i] - middle) * scale)
        for i in range(filled, count):
            values[i] = 0.0
        for i in range(filled if degrees[k] == 1 else 0):
            if abs(values[i]) > extent:
                extent = abs(values[i])
    return extent


@kernel
def _predict(work: Floats, count: int, coefficients: Floats) -> None:
    width = work.shape[1]
    for i in range(0, count, 4):
        eta = lanes.spread(0.0)
        for k in range(len(coefficients)):
            eta = lanes.multiply_add(lanes.spread(coefficients[k]), lanes.load(work, (_BASIS + k) * width + i), eta)
        lanes.store(work, _ETA * width + i, eta)


@kernel
def _sum(work: Floats, first: int, second: int, third: int, count: int) -> float:
    """The sum of the product of three rows. Two partial sums, so that each addition need not wait for the last."""
    width, zero = work.shape[1], lanes.spread(0.0)
    even = odd = zero
    for i in range(0, count, 4):
        pair = lanes.multiply_add(lanes.load(work, first * width + i), lanes.load(work, second * width + i), zero)
        even, odd = odd, lanes.multiply_add(pair, lanes.load(work, third * width + i), even)
    return lanes.total(even) + lanes.total(odd)


@kernel
def _largest_change(step: Floats, degrees: Integers, extent: float) -> float:
    change = 0.0
    for k in range(len(step)):
        change += abs(step[k]) * extent ** degrees[k]
    return change


@kernel
def _solve(factor: Floats, size: int, vector: Floats) -> None:
    for k in range(size):
        for earlier in range(k):
            vector[k] -= factor[k, earlier] * vector[earlier]
    for k in range(size - 1, -1, -1):
        vector[k] /= factor[k, k]
        for later in range(k + 1, size):
            vector[k] -= factor[later, k] * vector[later]


@kernel
def _solve_each(factors: Floats, sizes: Integers, vectors: Floats) -> None:
    for j in range(len(sizes)):
        _solve(factors[j], sizes[j], vectors[j])
