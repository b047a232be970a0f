"""A region of the plane, bounded by closed loops."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases.basis import Request


@dataclass(frozen=True)
class Boundary:
    """A point is in the region if it is inside an odd number of loops."""

    loops: tuple[Floats, ...]  # (corners, 2), with the first corner again at the end

    def contains(self, points: Floats) -> Booleans:
        """Counts the sides that pass to the right of each point. Sorting finds the points level with a side."""
        order = np.argsort(points[:, 1])
        (x, y), is_odd = points[order].T, np.zeros(len(points), bool)
        for loop in self.loops:
            reached = np.searchsorted(y, loop[:, 1])
            for j in np.flatnonzero(np.diff(reached)):
                (x0, y0), (x1, y1), level = loop[j], loop[j + 1], slice(*sorted(reached[j : j + 2]))
                is_odd[level] ^= x[level] < x0 + (y[level] - y0) / (y1 - y0) * (x1 - x0)
        return is_odd[np.argsort(order)]

    def nearest(self, points: Floats, precision: float, reach: float) -> tuple[Floats, Integers, Floats]:
        """For each point: its distance (infinite beyond `reach`), the loop, and the share of the way round it."""
        from scipy.spatial import KDTree

        shares, samples = [], []
        for loop in self.loops:
            travelled = np.append(0, np.hypot(*np.diff(loop, axis=0).T).cumsum())
            shares.append(np.linspace(0, 1, int(travelled[-1] / precision) + 2))
            samples.append([np.interp(shares[-1] * travelled[-1], travelled, axis) for axis in loop.T])
        distances, found = KDTree(np.hstack(samples).T).query(points, distance_upper_bound=reach)
        loops = np.repeat(np.arange(len(shares)), list(map(len, shares)))
        return distances, loops.take(found, mode="clip"), np.concatenate(shares).take(found, mode="clip")


def read_boundary(request: Request) -> tuple[Boundary, list[bool]]:
    """The loops in `xt`, and whether the film is known to be zero on each."""
    given = request.xt.get("bnd")
    loops = [given] if isinstance(given, Mapping | np.ndarray) else given
    if not isinstance(loops, list) or not loops:
        raise request.error("a soap film needs the loops of its boundary, as in xt=list(bnd=loops)")
    boundary = Boundary(tuple(_read_loop(loop, request) for loop in loops))
    known = [loop.get("f") if isinstance(loop, Mapping) else None for loop in loops]
    if any(values is not None and np.any(np.not_equal(values, 0)) for values in known):
        raise request.error(
            "known values on a boundary (f) must all be zero; mgcv's other values are not supported. Subtract a known "
            "level from the response, or leave out f so that the values are estimated"
        )
    return boundary, [values is not None for values in known]


def _read_loop(loop: Any, request: Request) -> Floats:
    """From a matrix of two columns, or a table of the smooth's variables."""
    if isinstance(loop, Mapping):
        if not set(request.names) <= set(loop):
            raise request.error(f"each loop of its boundary needs the columns {' and '.join(map(repr, request.names))}")
        loop = [loop[name] for name in request.names]
    wrong = request.error("each loop of its boundary needs three or more corners, with none missing")
    try:
        corners = loop if isinstance(loop, np.ndarray) else np.array(loop, float).T
    except (TypeError, ValueError):
        raise wrong from None
    if corners.shape[1:] != (2,) or not np.isfinite(corners).all() or len(np.unique(corners, axis=0)) < 3:
        raise wrong
    return np.vstack([corners, corners[:1]])
