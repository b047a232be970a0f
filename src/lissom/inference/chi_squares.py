"""Tail probabilities of weighted sums of chi-squared variables.

With K the cumulant generating function of Q, P(Q > x) is the integral of exp(K(s) - s x) / (2 pi i s) along any
upward path that crosses the real axis between 0 and K's first singularity. A path left of 0 gives P(Q > x) - 1.
Through the saddle point nothing cancels, so even the far tail keeps its digits.
"""

import numpy as np

from lissom.arrays import Floats

_GRID = np.linspace(-1, 1, 25)
_STEP = 0.1
_NODES = np.arange(0, 24, _STEP)


@np.errstate(all="ignore")
def upper_tail(x: float, weights: Floats, residual_df: float = np.inf) -> float:
    """P(sum of weights_j z_j^2 > x c), for standard normal z and c a chi-squared over its `residual_df`."""
    if np.isnan(x) or not residual_df > 0:
        return np.nan
    weights = weights[weights > 0]
    if not weights.size or x <= 1e-30 * weights.max():
        return 1.0
    if x >= 1e100 * weights.max():
        return 0.0
    x, (weights, counts) = x / weights.max(), np.unique(weights / weights.max(), return_counts=True)

    def exponent(s: Floats) -> Floats:
        divisor = s * x if residual_df == np.inf else residual_df / 2 * np.log1p(2 * s * x / residual_df)
        return -np.log1p(-2 * s[:, None] * weights) @ counts / 2 - divisor

    upper = x > weights @ counts
    edge = 0.5 if upper else -min(residual_df, 4 * (counts.sum() + 2)) / (2 * x)
    centre = 0.0
    for reach in (30, 2.5, 0.2):  # any point near the saddle serves
        places = centre + reach * _GRID
        trials = edge / (1 + np.exp(-places))
        best = np.argmin(exponent(trials) - np.log(np.abs(trials)))
        centre, saddle = places[best], trials[best]
    bend = 2 * (weights / (1 - 2 * saddle * weights)) ** 2 @ counts + saddle**-2
    bend += 2 * x**2 / (residual_df * (1 + 2 * saddle * x / residual_df) ** 2)

    # The side with more degrees of freedom makes the integrand oscillate. A hyperbola that leans away damps that.
    lean = 1 / (1 + (weights @ counts) ** 2 / (weights**2 @ counts) / residual_df) - 0.5
    path = saddle + (lean * (np.cosh(_NODES) - 1) + 1j * np.sinh(_NODES)) / np.sqrt(bend)
    velocity = (lean * np.sinh(_NODES) + 1j * np.cosh(_NODES)) / np.sqrt(bend)
    values = (np.exp(exponent(path)) * velocity / path).imag
    return float(np.clip((not upper) + _STEP * (values.sum() - values[0] / 2) / np.pi, 0, 1))
