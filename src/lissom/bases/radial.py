"""Raw columns that are weighted sums of a kernel over knots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import comb
from typing import Self

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from lissom.arrays import Floats
from lissom.bases.basis import fill_dense
from lissom.bases.kernels import Correlation, Kernel, kernel_sums, tiles
from lissom.bases.line_sums import LineSums
from lissom.bases.plane_sums import PLATE, PlaneSums
from lissom.compiled import kernel
from lissom.matrices import RunMatrix

HIGHEST_ORDER = 6  # of the polynomials, and the most covariates
_FEWEST_POINTS_FOR_CELLS, _FEWEST_KNOTS_FOR_CELLS = 5000, 1000


@dataclass(frozen=True)
class Radial:
    """Combinations of kernels at the knots, followed by the polynomials of degree under `order`.

    Without a centre, the two covariates are a latitude and a longitude, and stand for a point in space.
    """

    centre: Floats | None
    knots: Floats  # less the centre
    weights: Floats  # (knots, combinations)
    order: int
    kernel: Kernel

    @classmethod
    def at(cls, knots: Floats, centre: Floats | None, kernel: Kernel, order: int) -> Self:
        """As yet with no combinations."""
        return cls(centre, _placed(knots, centre), np.empty((len(knots), 0)), order, kernel)

    @property
    def is_spherical(self) -> bool:
        return self.centre is None

    @property
    def width(self) -> int:
        return self.weights.shape[1] + comb(self.order + self.knots.shape[1] - 1, self.order - 1)

    @property
    def lanes(self) -> int:
        return self.width

    @property
    def sites(self) -> Floats:
        """The knots as values of the covariates."""
        if self.centre is not None:
            return self.knots + self.centre
        x, y, z = self.knots.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        points = _placed(np.column_stack(covariates), self.centre)
        fill_dense(np.hstack([self._sums(points), polynomials(points, self.order)]), out, run, column)

    def _sums(self, points: Floats) -> Floats:
        if len(points) >= _FEWEST_POINTS_FOR_CELLS and self._plane:
            return self._plane.at(points)
        if self._line:
            return np.concatenate([self._line.at(tile) for tile in tiles(points[:, 0], 4 * self.width)])
        return kernel_sums(self.kernel, points, self.knots, self.weights)

    @cached_property
    def _plane(self) -> PlaneSums | None:
        count, dimension = self.knots.shape
        is_suited = self.kernel == PLATE and dimension == 2 and count >= _FEWEST_KNOTS_FOR_CELLS
        return PlaneSums(self.knots, self.weights) if is_suited else None

    @cached_property
    def _line(self) -> LineSums | None:
        if self.knots.shape[1] == 1 and isinstance(self.kernel, Correlation) and self.kernel.polynomial:
            return LineSums(self.knots[:, 0], self.weights, self.kernel.polynomial, self.kernel.reach)
        return None


def on_unit_sphere(degrees: Floats) -> Floats:
    """From latitudes and longitudes."""
    latitude, longitude = np.radians(degrees.T[:2])
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


def _placed(points: Floats, centre: Floats | None) -> Floats:
    return on_unit_sphere(points) if centre is None else points - centre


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
    """For one covariate: the weighted sums of thin plate kernels as a Piecewise table, in time linear in the knots.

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
