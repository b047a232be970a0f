"""Sums of the thin plate kernel r^2 log r^2 over knots in a plane, from about a fifth of the terms.

The knots are clustered into cells. Within a cell, all the far knots together act as one power series in the complex
plane (Beatson and Newsam 1992), which is taken far enough to be exact to rounding.
"""

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Floats, Integers
from lissom.bases.kernels import Power, distances, kernel_sums
from lissom.compiled import kernel

Complexes = NDArray[np.complex128]

PLATE = Power(2)

_KNOTS_IN_A_CELL = 40
_CLUSTERING_STEPS = 5
_MARGIN = 1.15  # of a cell's radius over its farthest knot, so that it takes in nearly all the points between knots
_FAR = 2.0  # in radii
_TERMS = 32  # the next is under 1e-12 of the cell's squared radius


class PlaneSums:
    def __init__(self, knots: Floats, weights: Floats) -> None:
        self._knots, self._weights = knots, weights
        centres = np.random.default_rng(0).permutation(knots)[::_KNOTS_IN_A_CELL]
        for _ in range(_CLUSTERING_STEPS):  # Lloyd's, which make the cells round
            nearest = distances(knots, centres).argmin(axis=1)
            cells = [knots[nearest == j] for j in np.flatnonzero(np.bincount(nearest) > 1)]
            centres = np.array([cell.mean(axis=0) for cell in cells])
        self._centres = centres
        self._radii = _MARGIN * np.array([distances(cell, cell.mean(axis=0)[None]).max() for cell in cells])
        self._expansions: dict[int, tuple[Integers, Floats]] = {}

    def at(self, points: Floats) -> Floats:
        gaps, out = distances(points, self._centres), np.empty((len(points), self._weights.shape[1]))
        cells = gaps.argmin(axis=1)
        is_covered = gaps[np.arange(len(points)), cells] <= self._radii[cells]
        # In the order of the points, so that threads come to different cells first and share out their expansions.
        for cell in dict.fromkeys(cells[is_covered].tolist()):
            if cell not in self._expansions:
                self._expansions[cell] = self._expand(cell)
            (near, series), rows = self._expansions[cell], np.flatnonzero(is_covered & (cells == cell))
            z = self._in_radii(points[rows], cell)
            far_sums = _powers(z, z.conj(), np.ones_like(z)).reshape(len(z), -1).view(float) @ series
            out[rows] = far_sums + kernel_sums(PLATE, points[rows], self._knots[near], self._weights[near])
        out[~is_covered] = kernel_sums(PLATE, points[~is_covered], self._knots, self._weights)
        return out

    def _expand(self, cell: int) -> tuple[Integers, Floats]:
        """The near knots, and for the others the coefficients of the real and imaginary parts of z* z^k and z^k.

        Take a point z and a knot w in radii from the centre, and let L be the log of w's true squared distance from it.
        Their kernel is radius^2 Re (z* - w*) (-w L + (L + 2) z - 2 sum z^k / (k (k - 1) w^(k - 1))), over k from 2.
        """
        radius, places = self._radii[cell], self._in_radii(self._knots, cell)
        is_far = np.abs(places) > _FAR
        w, k = places[is_far].conj(), np.arange(2, _TERMS)  # conjugate, since Re a b is the dot product of a* and b
        terms, level = _powers(1 / w, w, -w.conj() * w), 2 * np.log(radius * np.abs(w))[:, None]
        terms[:, :, 0] *= -level
        terms[:, :, 1] *= level + 2
        factors = radius**2 * np.append([1, 1], -2 / (k * (k - 1)))
        series = terms.reshape(len(w), 2 * _TERMS).view(float).T @ self._weights[is_far]
        return np.flatnonzero(~is_far), np.tile(factors.repeat(2), 2)[:, None] * series

    def _in_radii(self, points: Floats, cell: int) -> Complexes:
        x, y = ((points - self._centres[cell]) / self._radii[cell]).T
        return x + 1j * y


@kernel
def _powers(bases: Complexes, firsts: Complexes, seconds: Complexes) -> Complexes:
    """For each base, its powers from 0 on times its first factor, and then times its second."""
    out = np.empty((len(bases), 2, _TERMS), np.complex128)
    for i in range(len(bases)):
        first, second = firsts[i], seconds[i]
        for k in range(_TERMS):
            out[i, 0, k], out[i, 1, k] = first, second
            first, second = first * bases[i], second * bases[i]
    return out
