"""The thin plate kernel, for d covariates and a penalty on derivatives of order m (Wood 2003, section 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel
from lissom.matrices import RUN, RunMatrix, runs_for

_ENTRIES_IN_CACHE = 40_000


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
    dimension = knots.shape[1]
    squares = np.full((len(points), len(knots)), np.finfo(float).tiny)
    _add_squared_distances(np.ascontiguousarray(points), np.ascontiguousarray(knots.T), squares)
    whole_powers = (2 * order - dimension) // 2
    values = np.sqrt(squares) if dimension % 2 else np.log(squares)
    for _ in range(whole_powers):
        values *= squares
    return values if whole_powers % 2 else np.negative(values, out=values)


@kernel
def _add_squared_distances(points: Floats, knots: Floats, out: Floats) -> None:
    for i in range(len(points)):
        for axis in range(len(knots)):
            for j in range(knots.shape[1]):
                out[i, j] += (points[i, axis] - knots[axis, j]) ** 2


def polynomials(points: Floats, order: int) -> Floats:
    """The monomials of degree under `order`, the constant first."""
    powers = [p[::-1] for p in product(range(order), repeat=points.shape[1]) if sum(p) < order]
    monomials = np.ones((len(powers), len(points)))
    for monomial, exponents in zip(monomials, powers, strict=True):
        for axis, exponent in enumerate(exponents):
            if exponent:
                monomial *= points[:, axis] ** exponent
    return monomials.T


def kernel_pieces(knots: Floats, weights: Floats, order: int) -> Floats:
    """For one covariate: the weighted sums of kernels as a Piecewise table, in time linear in the knots."""
    table = np.zeros((len(knots) + 1, 2 * order, weights.shape[1]))
    _sweep(knots, np.ascontiguousarray(weights if order % 2 == 0 else -weights), table, np.zeros((2, 2 * order)))
    return table


@kernel
def _sweep(knots: Floats, weights: Floats, table: Floats, carried: Floats) -> None:
    """Carries the Taylor series of the kernels on the left rightwards, and of those on the right leftwards."""
    count, degree = len(knots), table.shape[1] - 1
    for column in range(weights.shape[1]):
        for side in range(2):
            for power in range(degree + 1):
                carried[side, power] = 0
        for step in range(count):
            up, down = step, count - 1 - step
            rise, fall = knots[up] - knots[max(up - 1, 0)], knots[down] - knots[min(down + 1, count - 1)]
            for lowest in range(degree):
                for power in range(degree - 1, lowest - 1, -1):
                    carried[0, power] += rise * carried[0, power + 1]
                    carried[1, power] += fall * carried[1, power + 1]
            carried[0, degree] += weights[up, column]
            for power in range(degree + 1):
                table[up + 1, power, column] += carried[0, power]
                table[down + 1, power, column] += carried[1, power]
            carried[1, degree] -= weights[down, column]
        for power in range(degree + 1):
            table[0, power, column] = carried[1, power]
