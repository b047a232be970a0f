"""Soap films, which smooth within a boundary and never across it (Wood, Bravington and Hedley 2008)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases.basis import Basis, Request, Spectrum, diagonalise, fill_dense, orthonormal
from lissom.bases.boundary import Boundary, read_boundary
from lissom.bases.cubic import cyclic_cubic
from lissom.bases.pspline import cyclic_pspline
from lissom.matrices import RunMatrix

_MOST_ENTRIES = 10**8  # nodes times functions
_LOOPS = {"cc": cyclic_cubic, "cp": cyclic_pspline}


@dataclass(frozen=True)
class Film:
    """Functions of two covariates, interpolated between the nodes of a square grid. Outside it they are zero."""

    boundary: Boundary
    origin: Floats
    step: float
    nodes: Integers  # for each node of the grid its row of `values`, or -1 if it lies well outside the boundary
    values: Floats  # (nodes, functions)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def lanes(self) -> int:
        return self.width

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        corners, shares = self._cells(np.column_stack(covariates))
        shares[(corners < 0).any(axis=1)] = 0
        rows = (shares.ravel(), corners.clip(0).ravel(), np.arange(0, shares.size + 1, 4))
        fill_dense(sparse.csr_array(rows, (len(shares), len(self.values))) @ self.values, out, run, column)

    def covers(self, points: Floats) -> Booleans:
        """Whether each point is inside the boundary, to within about a cell. A missing one is not outside."""
        return (self._cells(np.nan_to_num(points))[0].min(axis=1) >= 0) | np.isnan(points.sum(axis=1))

    def _cells(self, points: Floats) -> tuple[Integers, Floats]:
        """The four nodes round each point, and their shares in it. The grid's rim has no values."""
        places = ((points - self.origin) / self.step).clip(0, np.array(self.nodes.shape) - 1.5)
        (i, j), (across, up) = places.astype(np.intp).T, (places % 1).T
        corners = [self.nodes[i + right, j + top] for right in (0, 1) for top in (0, 1)]
        return np.column_stack(corners), np.column_stack([a * b for a in (1 - across, across) for b in (1 - up, up)])


def soap_film(request: Request) -> Basis:
    return _film(request, has_edge=True, has_interior=True)


def boundary_film(request: Request) -> Basis:
    """The part that a spline round each loop of the boundary sets."""
    return _film(request, has_edge=True, has_interior=False)


def interior_film(request: Request) -> Basis:
    """The part that is zero on the boundary."""
    return _film(request, has_edge=False, has_interior=True)


class _Grid:
    """Laplace's equation on a square grid, whose unknowns lie over half a step inside the boundary.

    So no two of them are neighbours across it. Any other node takes the value at the boundary's nearest point.
    """

    def __init__(self, boundary: Boundary, count: int) -> None:
        from scipy.sparse.linalg import splu

        corners = np.concatenate(boundary.loops)
        self.step = float(np.ptp(corners, axis=0).max()) / (count - 1)
        self.origin = corners.min(axis=0) - 2 * self.step
        shape = tuple(np.ceil(np.ptp(corners, axis=0) / self.step).astype(int) + 5)
        points = self.origin + self.step * np.indices(shape).reshape(2, -1).T
        distances, loops, along = boundary.nearest(points, precision=self.step / 20, reach=1.5 * self.step)
        kept = boundary.contains(points) | np.isfinite(distances)
        self.nodes = np.where(kept, np.cumsum(kept) - 1, -1).reshape(shape)
        self.is_free, self.loops, self.along = distances[kept] > 0.51 * self.step, loops[kept], along[kept]
        self.is_free &= boundary.contains(points[kept])
        second = [sparse.diags_array([-1.0, 2.0, -1.0], offsets=(-1, 0, 1), shape=(n, n)) for n in shape[::-1]]
        laplacian = sparse.kronsum(*second, format="csr")[kept][:, kept][self.is_free]
        self._to_edge = laplacian[:, ~self.is_free]
        self._factor = splu(laplacian[:, self.is_free].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def stretched(self, edge: Floats) -> Floats:
        """The harmonic functions with these values at the nodes that are not free."""
        values = np.empty((len(self.is_free), edge.shape[1]))
        values[~self.is_free], values[self.is_free] = edge, self._factor.solve(-(self._to_edge @ edge))
        return values

    def loaded(self, loads: Floats) -> Floats:
        """The functions that are zero at the boundary, and whose Laplacians are minus `loads`."""
        values = np.zeros(loads.shape)
        values[self.is_free] = self._factor.solve(loads[self.is_free])
        return values


def _film(request: Request, *, has_edge: bool, has_interior: bool) -> Basis:
    boundary, is_zero = read_boundary(request)
    grid = _Grid(boundary, request.setting("nmax", 200, 10, 1000))
    curves = _curves(request, boundary, is_zero) if has_edge else {}
    knots = _knots(request, grid) if has_interior else np.empty(0, np.intp)
    width = sum(curve.to_raw.shape[1] for curve in curves.values()) + len(knots)
    if not 0 < width * len(grid.is_free) <= _MOST_ENTRIES:
        raise request.error("lower nmax, k or the number of knots" if width else "a film that is zero needs knots")

    parts, roots = [], []
    for loop, curve in curves.items():
        edge = curve.at(grid.along[~grid.is_free, None]) * (grid.loops[~grid.is_free, None] == loop)
        parts.append(grid.stretched(edge))
        roots.append(curve.spectrum.root())
    if len(knots):
        loads = np.zeros((len(grid.is_free), len(knots)))
        loads[knots, np.arange(len(knots))] = 1
        bends = grid.loaded(loads)
        parts.append(grid.loaded(bends))
        roots.append(bends)

    # As in mgcv, each function has a range of one. A loop's level is free of its penalty.
    ranges = [np.where(np.ptp(part, axis=0) > 0, np.ptp(part, axis=0), 1.0) for part in parts]
    spectra = [
        diagonalise(root / scales, scales[:, None][:, : int(j < len(curves))])
        for j, (root, scales) in enumerate(zip(roots, ranges, strict=True))
    ]
    film = Film(boundary, grid.origin, grid.step, grid.nodes, np.hstack(parts) / np.concatenate(ranges))
    has_constant = len(curves) == len(boundary.loops)
    spectrum = _joined(spectra, np.concatenate(ranges))
    return Basis(film, np.eye(width), spectrum, needs_centring=has_constant)


def _curves(request: Request, boundary: Boundary, is_zero: list[bool]) -> dict[int, Basis]:
    """A cyclic spline of the distance along each loop whose values are not known."""
    sizes, settings = request.sizes(len(boundary.loops), "loop"), request.xt.get("bndSpec") or {}
    if not isinstance(settings, Mapping):
        raise request.error('bndSpec is a list such as list(bs="cp", m=2)')
    m: Any = settings.get("m")
    along = replace(request, counts=None, knots=None, xt=settings, m=m and tuple(np.atleast_1d(m).tolist()))
    steps, build = np.linspace(0, 1, 10_001)[:, None], _LOOPS[along.choice("bs", "cc", _LOOPS)]
    return {j: build(replace(along, points=steps, k=k)) for j, k in enumerate(sizes) if not is_zero[j]}


def _knots(request: Request, grid: _Grid) -> Integers:
    """The node nearest to each knot."""
    if request.knots is None:
        raise request.error("a soap film needs knots inside its boundary, as in knots={'x': [...], 'z': [...]}")
    places = np.rint((request.knots - grid.origin) / grid.step).clip(0, np.array(grid.nodes.shape) - 1).astype(np.intp)
    nodes = grid.nodes[tuple(places.T)]
    if len(outside := request.knots[(nodes < 0) | ~grid.is_free[nodes]]):
        raise request.error(f"the knot at ({outside[0, 0]:g}, {outside[0, 1]:g}) is on or outside the boundary")
    return np.unique(nodes)


def _joined(spectra: list[Spectrum], constant: Floats) -> Spectrum:
    """The parts side by side, each with its own penalty. `constant` holds the loops' levels, where they are equal."""
    vectors, values = (
        block_diag(*matrices) for matrices in zip(*((s.vectors, s.values) for s in spectra), strict=True)
    )
    is_null = ~values.any(axis=0)
    null = vectors[:, is_null]
    null[:, :1] = (null @ (null.T @ constant))[:, None]
    order = np.argsort(~is_null, kind="stable")
    return Spectrum(np.hstack([orthonormal(null), vectors[:, ~is_null]]), values[:, order])
