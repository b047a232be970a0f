"""Raw columns that are weighted sums of a kernel over knots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import comb
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import dense_entries
from lissom.bases.kernels import Correlation, Kernel, kernel_sums, tiles
from lissom.bases.line_sums import LineSums
from lissom.bases.plane_sums import PLATE, PlaneSums
from lissom.cached import cached_property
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
        entries, bending = dense_entries(self.width, out, run, column), self.weights.shape[1]
        entries[:, :bending], entries[:, bending:] = self._sums(points), polynomials(points, self.order)

    def _sums(self, points: Floats) -> Floats:
        if len(points) >= _FEWEST_POINTS_FOR_CELLS and self._plane:
            return self._plane.at(points)
        if self._line:
            return np.concatenate([self._line.at(points[tile, 0]) for tile in tiles(len(points), 4 * self.width)])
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
