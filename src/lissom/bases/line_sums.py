"""Sums of kernels over knots on a line, at a cost for each point that does not grow with the knots.

A kernel p(r) exp(-r) of the distance r keeps that form when it is shifted. So all the knots on one side of a point act
as one kernel at the nearest of them, with another polynomial.
"""

from collections.abc import Sequence

import numpy as np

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
