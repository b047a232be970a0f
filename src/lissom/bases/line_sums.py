"""Sums of kernels over knots on a line, at a cost for each point that does not grow with the knots.

A kernel p(r) exp(-r) of the distance r keeps that form when it is shifted. So all the knots on one side of a point act
as one kernel at the nearest of them, with another polynomial. So do a thin plate's, which are plain powers of r.
"""

from collections.abc import Sequence

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from lissom.arrays import Floats
from lissom.compiled import kernel


class LineSums:
    """Of `polynomial`(r) exp(-r), where r is a distance over `reach`. The knots are in ascending order."""

    def __init__(self, knots: Floats, weights: Floats, polynomial: Sequence[float], reach: float) -> None:
        self._knots, self._reach = knots / reach, reach
        self._tables = np.zeros((2, len(knots) + 1, len(polynomial), weights.shape[1]))
        terms = np.array(polynomial, float)[:, None] * weights[:, None, :]
        _accumulate(self._knots, terms, self._tables[0])
        _accumulate(-self._knots[::-1], terms[::-1].copy(), self._tables[1])

    def at(self, x: Floats) -> Floats:
        x, knots = x / self._reach, self._knots
        below = np.searchsorted(knots, x)
        gaps = x - knots.take(below - 1, mode="clip"), knots.take(below, mode="clip") - x
        sides = zip(self._tables, (below, len(knots) - below), np.abs(gaps), strict=True)
        left, right = (
            np.einsum("ip,ipj->ij", np.vander(r, table.shape[1], increasing=True) * np.exp(-r)[:, None], table[count])
            for table, count, r in sides
        )
        return left + right


@kernel
def _accumulate(knots: Floats, terms: Floats, table: Floats) -> None:
    """Entry j + 1 of `table` is the polynomial at knot j that stands for it and all before it."""
    _, powers, columns = terms.shape
    for j in range(len(knots)):
        move = knots[j] - knots[max(j - 1, 0)]
        decay = np.exp(-move)
        for column in range(columns):
            for power in range(powers):
                table[j + 1, power, column] = decay * table[j, power, column]
            for lowest in range(powers - 1):  # Horner's shift of the origin
                for power in range(powers - 2, lowest - 1, -1):
                    table[j + 1, power, column] += move * table[j + 1, power + 1, column]
            for power in range(powers):
                table[j + 1, power, column] += terms[j, power, column]


def kernel_pieces(knots: Floats, weights: Floats, order: int, spare: int = 0) -> Floats:
    """The weighted sums of thin plate kernels as a Piecewise table, in time linear in the knots.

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
