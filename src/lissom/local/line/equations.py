"""Local fits on a line from their moments.

M is the Hankel matrix of the weight moments m, factored as L D L' with entries l and pivots d. The *equivalent
kernel* is the polynomial with coefficients c = M^-1 e, where e picks the wanted coefficient of the local polynomial:
the estimate adds up K(u) c(u) times each site's weighted response.
"""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel

HIGHEST_DEGREE = 3

_SMALLEST_PIVOT = 1e-5
"""As a share of the terms that made it. Above this, about ten digits survive."""
_SMALLEST_VARIANCE = 1e-9
"""Likewise."""
_UNDERFLOW = 1e-250


@kernel
def solve_moments(
    moments: Floats, gross: Floats, order: int, equivalent: Floats, value: Floats, doubtful: Integers
) -> int:
    """Write c and the coefficient of u^order. Lists the targets where rounding may matter, and counts them."""
    degree = len(gross) - 1
    m, r = moments[0], moments[1]
    e0, e1, e2, e3 = 1.0 * (order == 0), 1.0 * (order == 1), 1.0 * (order == 2), 1.0 * (order == 3)
    count = 0
    for j in range(len(value)):
        inverse0 = 1 / m[0, j]
        sound = m[0, j] > _SMALLEST_PIVOT * gross[0, j] + _UNDERFLOW
        c0, total = e0 * inverse0, 0.0
        if degree >= 1:
            l10 = m[1, j] * inverse0
            d1 = m[2, j] - l10 * m[1, j]
            inverse1 = 1 / d1
            sound &= d1 > _SMALLEST_PIVOT * gross[1, j] + _UNDERFLOW
            f1 = e1 - l10 * e0
            c1 = f1 * inverse1
            if degree >= 2:
                l20 = m[2, j] * inverse0
                a21 = m[3, j] - l20 * m[1, j]
                l21 = a21 * inverse1
                d2 = m[4, j] - l20 * m[2, j] - l21 * a21
                sound &= d2 > _SMALLEST_PIVOT * gross[2, j] + _UNDERFLOW
                f2 = e2 - l20 * e0 - l21 * f1
                c2 = f2 / d2
                if degree >= 3:
                    l30 = m[3, j] * inverse0
                    a31 = m[4, j] - l30 * m[1, j]
                    l31 = a31 * inverse1
                    a32 = m[5, j] - l30 * m[2, j] - l31 * a21
                    l32 = a32 / d2
                    d3 = m[6, j] - l30 * m[3, j] - l31 * a31 - l32 * a32
                    sound &= d3 > _SMALLEST_PIVOT * gross[3, j] + _UNDERFLOW
                    c3 = (e3 - l30 * e0 - l31 * f1 - l32 * f2) / d3
                    c0, c1, c2 = c0 - l30 * c3, c1 - l31 * c3, c2 - l32 * c3
                    equivalent[3, j] = c3
                    total += c3 * r[3, j]
                c0, c1 = c0 - l20 * c2, c1 - l21 * c2
                equivalent[2, j] = c2
                total += c2 * r[2, j]
            c0 -= l10 * c1
            equivalent[1, j] = c1
            total += c1 * r[1, j]
        equivalent[0, j] = c0
        value[j] = total + c0 * r[0, j]
        if not sound:
            doubtful[count] = j
            count += 1
    return count


@kernel
def sum_variances(equivalent: Floats, moments: Floats, gross: Floats, unit: float, variance: Floats) -> None:
    """Write the sum of K(u)^2 c(u)^2 times the noise, or NaN where rounding may matter. The moments are those of K^2
    and the noise, in powers of u / unit."""
    for j in range(len(variance)):
        total, size, outer = 0.0, 0.0, 1.0
        for k in range(len(equivalent)):
            c, inner = equivalent[k, j] * outer, 1.0
            for other in range(len(equivalent)):
                total += c * equivalent[other, j] * inner * moments[0, k + other, j]
                inner *= unit
            size, outer = size + c * c * gross[k, j], outer * unit
        variance[j] = total if total >= _SMALLEST_VARIANCE * size else np.nan
