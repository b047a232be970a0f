"""The thin plate kernel, for d covariates and a penalty on derivatives of order m (Wood 2003, section 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from lissom.arrays import Floats
from lissom.compiled import kernel
from lissom.matrices import RUN, RunMatrix, runs_for

_ENTRIES_IN_CACHE = 100_000
_TINY, _LOG_2, _MANTISSA = float(np.finfo(float).tiny), float(np.log(2)), np.uint64(2**52 - 1)
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_2_TO_52 = np.array([1.0, 0.5**0.5, 2.0**52]).view(np.uint64)
_SERIES = tuple((2 / power, 2 / (power + 2)) for power in range(17, 0, -4))


@dataclass(frozen=True)
class Radial:
    """Combinations of kernels at the knots, followed by the polynomials of degree under m. For d of 2 or more."""

    centre: Floats
    knots: Floats  # less the centre
    weights: Floats  # (knots, combinations)
    order: int
    width: int

    @property
    def lanes(self) -> int:
        return self.width

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        points, runs = np.column_stack(covariates) - self.centre, runs_for(self.width)
        entries = np.zeros((len(points), RUN * runs))
        bending, step = self.weights.shape[1], max(_ENTRIES_IN_CACHE // len(self.knots), 1)
        for first in range(0, len(points), step):
            rows = slice(first, first + step)
            entries[rows, :bending] = kernel_matrix(points[rows], self.knots, self.order) @ self.weights
        entries[:, bending : self.width] = polynomials(points, self.order)
        out.starts[:, run : run + runs] = column + RUN * np.arange(runs)
        out.values[:, run : run + runs] = entries.reshape(-1, runs, RUN)


def kernel_matrix(points: Floats, knots: Floats, order: int) -> Floats:
    """Up to a positive factor: r^(2m - d), times log r if d is even, with the sign that makes the penalty positive."""
    out = np.empty((len(points), len(knots)))
    _fill_kernels(np.ascontiguousarray(points), np.ascontiguousarray(knots.T), (2 * order - knots.shape[1]) // 2, out)
    return out


@kernel
def _fill_kernels(points: Floats, knots: Floats, whole_powers: int, out: Floats) -> None:
    """Each loop over the knots is simple enough to be vectorised."""
    dimension, count = knots.shape
    squares, sign = np.empty(count), 1.0 if whole_powers % 2 else -1.0
    for i in range(len(points)):
        row = out[i]
        for j in range(count):
            squares[j] = _TINY
        for axis in range(dimension):
            point, line = points[i, axis], knots[axis]
            for j in range(count):
                squares[j] += (point - line[j]) ** 2
        if dimension % 2:
            for j in range(count):
                row[j] = sign * np.sqrt(squares[j])
        else:
            for j in range(count):
                row[j] = sign * _log(squares[j])
        for _ in range(whole_powers):
            for j in range(count):
                row[j] *= squares[j]


@numba.njit(inline="always")
def _log(x: float) -> float:
    """The logarithm of a positive number, to rounding. Unlike the C library's it can be vectorised.

    With x = 2^e m and m within a factor of root two of one, log m is an odd series in (m - 1) / (m + 1).
    """
    bits = np.float64(x).view(np.uint64) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    exponent = np.uint64(bits >> np.uint64(52) | _BITS_OF_2_TO_52).view(np.float64) - (2.0**52 + 1023)
    mantissa = np.uint64((bits & _MANTISSA) + _BITS_OF_ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, low, high = ratio * ratio, 0.0, 0.0
    for of_low, of_high in _SERIES:  # two short chains, which the processor runs side by side
        low, high = low * square**2 + of_low, high * square**2 + of_high
    return exponent * _LOG_2 + ratio * (low + square * high)


def polynomials(points: Floats, order: int) -> Floats:
    """The monomials of degree under `order`, the constant first."""
    powers = [p[::-1] for p in product(range(order), repeat=points.shape[1]) if sum(p) < order]
    monomials = np.ones((len(powers), len(points)))
    for monomial, exponents in zip(monomials, powers, strict=True):
        for axis, exponent in enumerate(exponents):
            if exponent:
                monomial *= points[:, axis] ** exponent
    return monomials.T


def kernel_pieces(knots: Floats, weights: Floats, order: int, spare: int = 0) -> Floats:
    """For one covariate: the weighted sums of kernels as a Piecewise table, in time linear in the knots.

    The table ends in `spare` lanes of zeros.
    """
    table = np.zeros((len(knots) + 1, 2 * order, weights.shape[1] + spare))
    signed = np.ascontiguousarray(weights if order % 2 == 0 else -weights)
    for upward in (True, False):
        _sweep(knots, signed, upward, table, (0.0,) * 2 * order)
    return table


@kernel
def _sweep(knots: Floats, weights: Floats, upward: bool, table: Floats, zeros: tuple[float, ...]) -> None:
    """Carries along the Taylor series of the kernels that it has passed. As a tuple, the series stays in registers."""
    count, degree = len(knots), len(zeros) - 1
    for column in range(weights.shape[1]):
        series, last = zeros, knots[0] if upward else knots[-1]
        for step in range(count):
            at = numba.uintp(step if upward else count - 1 - step)
            move, last = knots[at] - last, knots[at]
            for lowest in range(degree):
                for power in range(degree - 1, lowest - 1, -1):
                    series = tuple_setitem(series, power, series[power] + move * series[power + 1])
            passed = series[degree] + (weights[at, column] if upward else -weights[at, column])
            series = tuple_setitem(series, degree, passed if upward else series[degree])
            for power in range(degree + 1):
                table[at + numba.uintp(1), power, column] += series[power]
            series = tuple_setitem(series, degree, passed)
        for power in range(0 if upward else degree + 1):
            table[0, power, column] = series[power]
