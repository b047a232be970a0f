"""Functions of the distance between two points. Each gives a matrix of points by knots."""

from dataclasses import dataclass
from math import factorial

import numba
import numpy as np
from numpy.polynomial.polynomial import polyval

from lissom.arrays import Floats
from lissom.compiled import kernel

_ENTRIES_IN_CACHE = 100_000
_TINY, _LOG_2, _MANTISSA = float(np.finfo(float).tiny), float(np.log(2)), np.uint64(2**52 - 1)
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_2_TO_52 = np.array([1.0, 0.5**0.5, 2.0**52]).view(np.uint64)
_SERIES = tuple((2 / power, 2 / (power + 2)) for power in range(17, 0, -4))
_MATERN: dict[int, tuple[float, ...]] = {3: (1, 1), 4: (1, 1, 1 / 3), 5: (1, 1, 2 / 5, 1 / 15)}
_BERNOULLI = {16: -3617 / 510, 14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_DILOGARITHM = tuple(number / factorial(n + 1) for n, number in _BERNOULLI.items())


@dataclass(frozen=True)
class Power:
    """r^exponent, times log r^2 if the exponent is even, with the sign that makes the penalty positive.

    For a thin plate spline of order m in d covariates, the exponent is 2m - d (Wood 2003, section 2).
    """

    exponent: int

    def __call__(self, points: Floats, knots: Floats) -> Floats:
        out = np.empty((len(points), len(knots)))
        _fill_powers(np.ascontiguousarray(points), np.ascontiguousarray(knots.T), self.exponent, out)
        return out


@dataclass(frozen=True)
class Correlation:
    """By mgcv's numbers: 1 is spherical, 2 power exponential, and 3 to 5 Matérn of smoothness 1.5 to 3.5."""

    number: int
    reach: float
    power: float

    @property
    def polynomial(self) -> tuple[float, ...] | None:
        """That which multiplies exp(-r), if the function has that form."""
        return (1.0,) if (self.number, self.power) == (2, 1) else _MATERN.get(self.number)

    def __call__(self, points: Floats, knots: Floats) -> Floats:
        r = distances(points / self.reach, knots / self.reach)
        if self.number == 1:
            return polyval(np.minimum(r, 1), (1, -1.5, 0, 0.5))
        if self.number == 2:
            return np.exp(-(r**self.power))
        return polyval(r, _MATERN[self.number]) * np.exp(-r)


@dataclass(frozen=True)
class Spherical:
    """For points on the unit sphere: the spline of Wendelberger (1981) for order 0, else Wahba's (1981) pseudospline.

    In Legendre polynomials of the cosine they are the sums over n > 0 of P_n (2n + 1) / (n (n + 1))^2, and of
    P_n / ((n + 1) ... (n + order + 1)).
    """

    order: int

    def __call__(self, points: Floats, knots: Floats) -> Floats:
        half_chord = np.minimum(distances(points / 2, knots / 2), 1)
        if self.order == 0:
            _to_second_order_spline(half_chord.reshape(-1))
            return half_chord
        # q_m integrates (1 - h)^m against the generating function of the P_n, and integration by parts links the q_m.
        w, before = half_chord**2, np.log1p(1 / half_chord)
        q = 1 - 2 * half_chord + 2 * w * before
        for m in range(2, self.order + 1):
            before, q = q, (1 + w * ((4 * m - 2) * q - (4 * m - 4) * before)) / m
        return (q - 1 / (self.order + 1)) / factorial(self.order)


Kernel = Power | Correlation | Spherical


def kernel_sums(function: Kernel, points: Floats, knots: Floats, weights: Floats) -> Floats:
    """The matrix of kernels times `weights`."""
    out = np.empty((len(points), weights.shape[1]))
    for tile in tiles(len(points), len(knots)):
        np.matmul(function(points[tile], knots), weights, out=out[tile])
    return out


def tiles(n_points: int, entries_each: int) -> list[slice]:
    """Points, so few at a time that their entries stay in the cache."""
    step = max(_ENTRIES_IN_CACHE // max(entries_each, 1), 1)
    return [slice(first, first + step) for first in range(0, max(n_points, 1), step)]


def distances(points: Floats, knots: Floats) -> Floats:
    """Never quite zero, so that their logarithms are finite."""
    return -Power(1)(points, knots)


@kernel
def _fill_powers(points: Floats, knots: Floats, exponent: int, out: Floats) -> None:
    """Each loop over the knots is simple enough to be vectorised."""
    dimension, count = knots.shape
    squares, sign = np.empty(count), 1.0 if exponent // 2 % 2 else -1.0
    for i in range(len(points)):
        row = out[i]
        for j in range(count):
            squares[j] = _TINY
        for axis in range(dimension):
            point, line = points[i, axis], knots[axis]
            for j in range(count):
                squares[j] += (point - line[j]) ** 2
        if exponent % 2:
            for j in range(count):
                row[j] = sign * np.sqrt(squares[j])
        else:
            for j in range(count):
                row[j] = sign * _log(squares[j])
        for _ in range(exponent // 2):
            for j in range(count):
                row[j] *= squares[j]


@kernel
def _to_second_order_spline(half_chords: Floats) -> None:
    """Replaces each h by 1 - pi^2 / 6 + Li2(1 - h^2), many times faster than scipy's dilogarithm would.

    Up to x = 1/2, Li2(x) is a short series in u = -log(1 - x). Euler's reflection formula gives the rest.
    """
    for i in range(len(half_chords)):
        w = half_chords[i] ** 2
        near, far = _log(w + _TINY), _log(1 - w + _TINY)
        u, series = -max(near, far), 0.0
        for coefficient in _DILOGARITHM:
            series = (series + coefficient) * u * u
        small = u * (1 - u / 4 + series)
        half_chords[i] = 1 - near * far - small if w < 0.5 else 1 - np.pi**2 / 6 + small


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
