"""The best approximation of low rank to a basis that has a kernel at every point (Wood 2003)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import blas

from lissom.arrays import Floats
from lissom.bases.basis import Basis, RawColumns, Request, Spectrum
from lissom.bases.radial import Radial, polynomials
from lissom.linalg.factors import orthogonal_complement, symmetric_eigen
from lissom.linalg.lanczos import lanczos, largest_in_magnitude

MOST_KNOTS = 2000
_KNOT_LIMIT = 10_000  # their kernel matrix takes 800 MB


def distinct_points(request: Request) -> Floats:
    """Those that knots are chosen from: the given ones, or else the data's."""
    if request.knots is None:
        return request.points
    return np.unique(request.knots.reshape(-1, request.points.shape[1]), axis=0)


def choose_knots(request: Request, points: Floats, size: int) -> Floats:
    return _evenly_ranked(points, max(request.setting("max.knots", MOST_KNOTS, 1, _KNOT_LIMIT), size))


def size_and_knots(request: Request, default: int, nullity: int) -> tuple[int, Floats]:
    points = distinct_points(request)
    size = request.size(default, least=nullity + 1, most=len(points))
    if size <= nullity:
        raise request.error(f"it needs more than {nullity} distinct points, and has {len(points)}")
    return size, choose_knots(request, points, size)


def representative_points(request: Request) -> tuple[Floats, Floats]:
    """Points and shares that stand for the rows: exactly, unless there are more points than knots."""
    sample = _evenly_ranked(request.points, MOST_KNOTS)
    counts = np.ones(len(sample)) if request.counts is None else request.counts
    return sample, counts / counts.sum()


def largest_eigenpairs(matrix: Floats | Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats]:
    """The eigenvalues of largest magnitude, in descending order, and their vectors. A function stands for a matrix."""
    if callable(matrix):
        values, vectors = lanczos(matrix, size, count)
    elif size <= max(600, 4 * count):
        values, vectors = symmetric_eigen(matrix)
    else:
        values, vectors = lanczos(partial(blas.dsymv, 1.0, np.asfortranarray(matrix.T)), size, count)  # it reads half
    largest = largest_in_magnitude(values, count)[::-1]
    return values[largest], vectors[:, largest]


def constrained(full: Radial, size: int) -> tuple[Radial, Floats]:
    """`size` functions whose weights are orthogonal to the polynomials, and the penalty on those that bend."""
    values, vectors = largest_eigenpairs(full.kernel(full.knots, full.knots), len(full.knots), size)
    free = orthogonal_complement(vectors.T @ polynomials(full.knots, full.order))
    return replace(full, weights=vectors @ free), (free.T * values) @ free


def penalised(columns: RawColumns, penalty: Floats, scales: Floats | None = None) -> Basis:
    """The columns over their `scales`. `penalty` is on the first of them, and the constant comes next."""
    identity, bending = np.eye(columns.width), len(penalty)
    scales = np.ones(columns.width) if scales is None else np.where(scales > 0, scales, 1.0)
    nullity = columns.width - bending
    values, vectors = symmetric_eigen(penalty / (scales[:bending, None] * scales[:bending]))
    spectrum = Spectrum(identity.take(np.arange(-nullity, bending), axis=1), np.zeros((1, columns.width)))
    spectrum.vectors[:bending, nullity:] = vectors
    spectrum.values[0, nullity:] = np.maximum(np.abs(values), 1e-16 * np.abs(values).max())
    return Basis(columns, identity / scales, spectrum)


def _evenly_ranked(points: Floats, count: int) -> Floats:
    return points if len(points) <= count else points[np.arange(count) * (len(points) - 1) // (count - 1)]
