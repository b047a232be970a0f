"""One window's local likelihood, and Newton's steps on it.

Each loss is linear in a site's weight and weighted response, so merged sites and proxies serve as they do for least
squares. A `factor` holds the Hessian as L D L', with L below the diagonal and D on it.
"""

import math

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import subroutine
from lissom.local.direct.windows import FACTOR, RESPONSE, WEIGHT
from lissom.local.queries import BINOMIAL, POISSON
from lissom.matrices import lanes

LOCAL_WEIGHT, LOCAL_RESPONSE, ETA, SCORE, CURVATURE, BASIS = range(6)
"""The rows of the work array, which has a column for each point. From BASIS on they hold the monomials."""
PADDING = 16
"""Points are counted up to a multiple of this, so that the vector loops leave none over."""

_CONVERGED = 1e-5
"""The root mean square of a step in the predictor. The error that is left after the step is its square."""
_SMALLEST_PIVOT = 1e-11
_UNDERFLOW = 100.0
"""Odds this far below 1 on the log scale add nothing, and their products are slow."""

_LARGEST_EXPONENT = 700.0
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)
"""In two parts, of which the first has exact multiples."""
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@subroutine
def load_window(window: Floats, count: int, work: Floats) -> int:
    """Weigh the points by the kernel. Returns their number, with padding, or 0 if none has weight."""
    has_weight = False
    for i in range(count):
        work[LOCAL_WEIGHT, i] = window[FACTOR, i] * window[WEIGHT, i]
        work[LOCAL_RESPONSE, i] = window[FACTOR, i] * window[RESPONSE, i]
        has_weight |= work[LOCAL_WEIGHT, i] != 0
    padded = -(-count // PADDING) * PADDING
    for i in range(count, padded):
        work[LOCAL_WEIGHT, i] = work[LOCAL_RESPONSE, i] = 0.0
    return padded if has_weight else 0


@subroutine
def step_from_constant(work: Floats, count: int, loss: int, coefficients: Floats, factor: Floats, step: Floats) -> int:
    """`newton_step` from the best constant, where the Hessian shows what the window's points can determine."""
    weight, response = (
        sum_products(work, LOCAL_WEIGHT, BASIS, BASIS, count),
        sum_products(work, LOCAL_RESPONSE, BASIS, BASIS, count),
    )
    coefficients[:] = 0
    coefficients[0] = math.log(response / (weight - response if loss == BINOMIAL else weight))
    return newton_step(work, count, loss, coefficients, factor, step)


@subroutine
def newton_step(work: Floats, count: int, loss: int, coefficients: Floats, factor: Floats, step: Floats) -> int:
    """Write the factored Hessian and the step, and count the leading pivots that are not lost in rounding."""
    size = sound = len(coefficients)
    _predict(work, count, coefficients)
    eta, weight, response = work[ETA], work[LOCAL_WEIGHT], work[LOCAL_RESPONSE]
    if loss == BINOMIAL:  # with the branch outside them, both loops are vectorised
        for i in range(count):
            work[SCORE, i], work[CURVATURE, i] = _logistic(eta[i], weight[i], response[i])
    else:
        for i in range(count):
            work[SCORE, i], work[CURVATURE, i] = _logarithmic(loss, eta[i], weight[i], response[i])
    for k in range(size):
        step[k] = sum_products(work, SCORE, BASIS + k, BASIS, count)
        for other in range(k + 1):
            entry = whole = sum_products(work, CURVATURE, BASIS + k, BASIS + other, count)
            for earlier in range(other):
                entry -= factor[k, earlier] * factor[other, earlier] * factor[earlier, earlier]
            if other < k:
                entry /= factor[other, other]
            elif not entry > _SMALLEST_PIVOT * whole:
                entry, sound = _SMALLEST_PIVOT * abs(whole) + 1e-300, min(sound, k)
            factor[k, other] = entry
    solve(factor, size, step)
    return sound


@subroutine
def advance(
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
    before = total_loss(work, count, loss) if change > 1 and not is_last else np.inf
    for k in range(size):
        coefficients[k] += step[k]
    while length * change > 1 and not is_last:
        _predict(work, count, coefficients)
        if total_loss(work, count, loss) <= before:
            break
        length /= 2
        for k in range(size):
            coefficients[k] -= length * step[k]
    return is_last or length == 0


@subroutine
def total_loss(work: Floats, count: int, loss: int) -> float:
    total = 0.0
    for i in range(count):
        eta, weight, response = work[ETA, i], work[LOCAL_WEIGHT, i], work[LOCAL_RESPONSE, i]
        if loss == BINOMIAL:
            total += (weight - response) * eta if eta > 0 else -response * eta
            total += weight * math.log1p(math.exp(-abs(eta))) if abs(eta) < _UNDERFLOW else 0.0
        elif loss == POISSON:
            total += weight * math.exp(eta) - response * eta
        else:
            total += response * math.exp(-eta) + weight * eta
    return total


@subroutine
def solve(factor: Floats, size: int, vector: Floats) -> None:
    for k in range(size):
        for earlier in range(k):
            vector[k] -= factor[k, earlier] * vector[earlier]
    for k in range(size - 1, -1, -1):
        vector[k] /= factor[k, k]
        for later in range(k + 1, size):
            vector[k] -= factor[later, k] * vector[later]


@subroutine
def _logistic(eta: float, weight: float, response: float) -> tuple[float, float]:
    """Minus the first derivative of a site's binomial loss in its predictor, and the second derivative."""
    odds = _exp(-min(abs(eta), _UNDERFLOW)) * (abs(eta) < _UNDERFLOW)
    likelier = 1 / (1 + odds)
    rarer = weight * odds * likelier
    return response - rarer if eta < 0 else (response - weight) + rarer, rarer * likelier


@subroutine
def _logarithmic(loss: int, eta: float, weight: float, response: float) -> tuple[float, float]:
    """The same for the Poisson and gamma losses."""
    curvature = (weight if loss == POISSON else response) * _exp(eta if loss == POISSON else -eta)
    return response - curvature if loss == POISSON else curvature - weight, curvature


@subroutine
def _exp(x: float) -> float:
    """2^n exp(x - n log 2), to the last digit or so. Unlike one over `math.exp`, a loop over this is vectorised."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    n = np.floor(x * (1 / math.log(2)) + 0.5)
    rest, series = (x - n * _LOG_2[0]) - n * _LOG_2[1], 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int64(np.float64(n + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@subroutine
def _predict(work: Floats, count: int, coefficients: Floats) -> None:
    width = work.shape[1]
    for i in range(0, count, 4):
        eta = lanes.spread(0.0)
        for k in range(len(coefficients)):
            eta = lanes.multiply_add(lanes.spread(coefficients[k]), lanes.load(work, (BASIS + k) * width + i), eta)
        lanes.store(work, ETA * width + i, eta)


@subroutine
def sum_products(work: Floats, first: int, second: int, third: int, count: int) -> float:
    """The sum of the product of three rows. Four partial sums, so that each addition need not wait for the last."""
    width, zero = work.shape[1], lanes.spread(0.0)
    a = b = c = d = zero
    for block in range(0, count, PADDING):
        for i in range(block, block + PADDING, 4):
            pair = lanes.multiply_add(lanes.load(work, first * width + i), lanes.load(work, second * width + i), zero)
            a, b, c, d = b, c, d, lanes.multiply_add(pair, lanes.load(work, third * width + i), a)
    return (lanes.total(a) + lanes.total(b)) + (lanes.total(c) + lanes.total(d))
