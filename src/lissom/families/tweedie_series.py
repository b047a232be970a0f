"""The Tweedie density at mu = y, which has no closed form.

A Tweedie variable is the sum of a Poisson number j of gamma variables of shape alpha = (2 - p) / (p - 1). At mu = y
the Poisson mean is rate = y^(2 - p) / (scale (2 - p)), and t is its logarithm. With s the error of Stirling's formula,

    y f(y) = sqrt(alpha) / (2 pi) * sum_j exp(g),    g = -(1 + alpha) d - s(j) - s(j alpha),

where d = j log(j / rate) + rate - j. The terms peak at j = rate, with variance rate / (1 + alpha).
"""

import math

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel
from lissom.families import kernels
from lissom.families.functions import HALF_LOG_TWO_PI, exp, log, stirling_error
from lissom.families.jets import Jet, Real, as_jet, by_cases, value_of

_SADDLEPOINT_BELOW = math.log(1e-3)  # in the squared coefficient of variation; the expansion's error is then 3e-12
_NEGLIGIBLE = -36.0  # the logarithm of a term's share of the largest one

# How often each of the kernel's sums is differentiated by t and by alpha.
_DERIVATIVES = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3))


def saturated_loss(y: Floats, log_scale: Real, p: Real) -> Real:
    """-log f(y) at mu = y. It is 0 where y is."""
    with np.errstate(divide="ignore"):
        log_y = np.log(y)
    log_spread = log_scale + (p - 2.0) * np.where(y > 0, log_y, 0.0)
    nearly_normal = value_of(log_spread) < _SADDLEPOINT_BELOW
    cases = [
        (y <= 0, lambda *_: 0.0),
        ((y > 0) & nearly_normal, lambda log_y, log_spread: log_y + _saddlepoint(log_spread, p)),
        ((y > 0) & ~nearly_normal, lambda log_y, log_spread: log_y + _series(log_spread, p)),
    ]
    return by_cases(cases, log_y, log_spread)


def _saddlepoint(log_spread: Real, p: Real) -> Real:
    """-log(y f) to second order in the squared coefficient of variation, scale * y^(p - 2)."""
    spread = exp(log_spread)
    correction = p * (3.0 - p) / 24.0 * spread * (1.0 + 0.5 * (p - 1.0) * (2.0 - p) * spread)
    return HALF_LOG_TWO_PI + 0.5 * log_spread + correction


def _series(log_spread: Real, p: Real) -> Real:
    """-log(y f) by the series."""
    t, alpha = as_jet(-log_spread - log(2.0 - p)), as_jet((2.0 - p) / (p - 1.0))
    if not np.isfinite(t.value).all():
        return t.value * np.nan
    largest = math.exp(t.value.max())
    j = np.arange(1.0, largest + 10.0 * math.sqrt(largest) + 40.0)
    own = stirling_error(j)
    s0, s1, s2, s3 = kernels.run(kernels.stirling_error, j * alpha.value, 4)
    table = np.column_stack([np.log(j), own + s0, j * s1, j**2 * s2, j**3 * s3])
    peak, sums = np.empty(t.value.size), np.empty((len(_DERIVATIVES), t.value.size))
    _sum_terms(kernels.flat(t.value), float(alpha.value), table, peak, sums)
    loss = 2.0 * HALF_LOG_TWO_PI - 0.5 * log(alpha) - peak - log(_taylor(sums, t, alpha))
    return loss if isinstance(log_spread, Jet) else value_of(loss)


def _taylor(sums: Floats, t: Jet, alpha: Jet) -> Real:
    """The jet of a function of t and alpha, from its partial derivatives."""
    dt, dalpha = t.increment(), alpha.increment()
    total: Real = sums[0]
    for (in_t, in_alpha), derivative in zip(_DERIVATIVES[1:], sums[1:], strict=True):
        if in_t + in_alpha <= t.order and in_alpha <= alpha.order:
            first, *others = [dalpha] * in_alpha + [dt] * in_t
            coefficient = derivative / (math.factorial(in_t) * math.factorial(in_alpha))
            total = total + math.prod(others, start=first) * coefficient
    return total


@kernel
def _sum_terms(t: Floats, alpha: float, table: Floats, peak: Floats, sums: Floats) -> None:
    """Sums of exp(g - peak) and its derivatives, outward from the peak.

    Row j - 1 of the table holds log j, s(j) + s(j alpha), and three derivatives of the latter by alpha.
    """
    for i in range(t.size):
        rate = math.exp(t[i])
        centre = max(int(rate + 0.5), 1)
        stride = max(int(0.5 * math.sqrt(rate / (1.0 + alpha))), 1)  # a smooth bell needs few points
        g_tt = -(1.0 + alpha) * rate
        s = s_t = s_a = s_tt = s_ta = s_aa = s_ttt = s_tta = s_taa = s_aaa = 0.0
        j, step = centre, stride
        while True:
            g = -np.inf
            if 1 <= j <= table.shape[0]:
                d = j * (table[j - 1, 0] - t[i]) + (rate - j)
                g = -(1.0 + alpha) * d - table[j - 1, 1]
                if j == centre:
                    peak[i] = g
            if not g - peak[i] > _NEGLIGIBLE:
                if step < 0:
                    break
                j, step = centre - stride, -stride
                continue
            term = stride * math.exp(g - peak[i])
            g_ta, g_a, g_aa = j - rate, -d - table[j - 1, 2], -table[j - 1, 3]
            g_t = (1.0 + alpha) * g_ta
            s += term
            s_t += term * g_t
            s_a += term * g_a
            s_tt += term * (g_t * g_t + g_tt)
            s_ta += term * (g_t * g_a + g_ta)
            s_aa += term * (g_a * g_a + g_aa)
            s_ttt += term * (g_t * (g_t * g_t + 3.0 * g_tt) + g_tt)
            s_tta += term * (g_a * (g_t * g_t + g_tt) + 2.0 * g_t * g_ta - rate)
            s_taa += term * (g_t * (g_a * g_a + g_aa) + 2.0 * g_a * g_ta)
            s_aaa += term * (g_a * (g_a * g_a + 3.0 * g_aa) - table[j - 1, 4])
            j += step
        for k, total in enumerate((s, s_t, s_a, s_tt, s_ta, s_aa, s_ttt, s_tta, s_taa, s_aaa)):
            sums[k, i] = total
