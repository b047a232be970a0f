"""Row loops for the functions that dominate a pass over the data, and that NumPy lacks or computes slowly."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel

# Stirling's series in odd powers of 1/x, and its first three derivatives; exact to rounding from _SERIES_FROM upward.
_SERIES_FROM = 10.0
_POWERS = np.arange(1.0, 15.0, 2.0)
_STIRLING = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156]) * np.cumprod(
    [np.ones(7), -_POWERS, -_POWERS - 1, -_POWERS - 2], axis=0
)


def flat(x: Any) -> Floats:
    """A flat, read-only view: the one array type that kernels take, so that each compiles once."""
    view = np.ascontiguousarray(x, dtype=np.float64).reshape(-1)
    view.flags.writeable = False
    return view


def run(loop: Callable[[Floats, Floats], None], x: Any, n_outputs: int = 1) -> list[Any]:
    """The outputs of a row loop, each in the shape of x, which may be a scalar."""
    rows = flat(x)
    out = np.empty((n_outputs, rows.size))
    loop(rows, out)
    return list(out.reshape(n_outputs, *np.shape(x)))


@kernel
def entropy(y: Floats, out: Floats) -> None:
    """-y log y - (1 - y) log(1 - y), at no cost where y is 0 or 1."""
    for i in range(y.size):
        p, q = y[i], 1.0 - y[i]
        out[0, i] = 0.0 if p * q == 0.0 else -p * np.log(p) - q * np.log(q)


@kernel
def softplus(x: Floats, out: Floats) -> None:
    """log(1 + exp(x)) and as many of its first four derivatives as `out` has room for, from one exp and one log."""
    n_outputs = out.shape[0]
    for i in range(x.size):
        small = math.exp(-abs(x[i]))
        total = 1.0 + small
        share = 1.0 / total
        # The last term restores what rounding took from `total`, at half the cost of log1p.
        out[0, i] = max(x[i], 0.0) + np.log(total) + (small - (total - 1.0)) * share
        p = max(small, np.float64(x[i] > 0.0)) * share  # a branch on the sign would be mispredicted half the time
        variance = small * share * share
        if n_outputs > 1:
            out[1, i] = p
        if n_outputs > 2:
            out[2, i] = variance
        if n_outputs > 3:
            out[3, i] = variance * (1.0 - 2.0 * p)
        if n_outputs > 4:
            out[4, i] = variance * (1.0 - 6.0 * variance)


@kernel
def stirling_error(x: Floats, out: Floats) -> None:
    """lgamma(x) - (x - 1/2) log x + x - log(2 pi)/2 and its first three derivatives, for x > 0."""
    for i in range(x.size):
        start = x[i] if x[i] > 0.0 else np.nan
        z = start
        product, sum1, sum2, sum3 = 1.0, 0.0, 0.0, 0.0
        while z < _SERIES_FROM:  # the recurrence gamma(z + 1) = z gamma(z) climbs to where the series holds
            r = 1.0 / z
            product *= z
            sum1 += r
            sum2 += r * r
            sum3 += r * r * r
            z += 1.0
        r = 1.0 / z
        s0, s1, s2, s3 = 0.0, 0.0, 0.0, 0.0
        for k in range(6, -1, -1):
            s0 = s0 * (r * r) + _STIRLING[0, k]
            s1 = s1 * (r * r) + _STIRLING[1, k]
            s2 = s2 * (r * r) + _STIRLING[2, k]
            s3 = s3 * (r * r) + _STIRLING[3, k]
        s0, s1, s2, s3 = s0 * r, s1 * r**2, s2 * r**3, s3 * r**4
        if z > start:
            q, log_start, log_z = 1.0 / start, np.log(start), np.log(z)
            s0 += (z - 0.5) * log_z - (start - 0.5) * log_start - (z - start) - np.log(product)
            s1 += log_z - log_start + 0.5 * (q - r) - sum1
            s2 += r - q + 0.5 * (r * r - q * q) + sum2
            s3 += q * q * (1.0 + q) - r * r * (1.0 + r) - 2.0 * sum3
        out[0, i], out[1, i], out[2, i], out[3, i] = s0, s1, s2, s3
