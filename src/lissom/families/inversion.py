"""Quantiles of a continuous distribution, from its distribution function and two derivatives."""

from collections.abc import Callable

import numpy as np

from lissom.arrays import Floats, Integers

_MOST_STEPS = 100
_CLOSE = 1e-4  # the step from this relative error leaves about its cube


@np.errstate(all="ignore")
def invert(
    curve: Callable[[Floats, Integers], tuple[Floats, Floats, Floats]],
    q: Floats,
    start: Floats,
    bounds: tuple[Floats | float, Floats | float],
    atom: Floats | float = 0.0,
) -> Floats:
    """The t within `bounds` at which F(t) = q, by Halley's method with bisection as its safeguard.

    `curve(t, rows)` gives F, F' and F'' for the rows that have not settled. F rises from `atom` to 1.
    """
    low, high = (np.full(len(q), bound) for bound in bounds)
    t, tail = start.clip(low, high), np.minimum(q - atom, 1.0 - q)
    rows = np.flatnonzero(~np.isnan(t))
    for _ in range(_MOST_STEPS):
        if not rows.size:
            break
        current = t[rows]
        probability, slope, bend = curve(current, rows)
        gap = q[rows] - probability
        low[rows[gap >= 0]], high[rows[gap <= 0]] = current[gap >= 0], current[gap <= 0]
        newton = gap / slope
        correction = 0.5 * newton * (bend / slope)
        halley = current + newton / (1.0 + correction).clip(0.5, 2.0)
        inside = (low[rows] <= halley) & (halley <= high[rows])
        t[rows] = np.where(inside, halley, 0.5 * (low[rows] + high[rows]))
        settled = inside & (np.abs(gap) < _CLOSE * tail[rows]) & (np.abs(correction) < _CLOSE)
        rows = rows[~settled & (np.abs(t[rows] - current) > 1e-14)]
    return t
