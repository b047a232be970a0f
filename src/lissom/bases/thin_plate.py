"""Thin plate regression splines: the best rank-k approximation to the full spline (Wood 2003)."""

from dataclasses import replace
from math import comb

import numpy as np

from lissom.arrays import Floats
from lissom.bases import low_rank
from lissom.bases.basis import Basis, RawColumns, Request, Spectrum, raw_values
from lissom.bases.cubic import cubic
from lissom.bases.kernels import Power
from lissom.bases.line_sums import kernel_pieces
from lissom.bases.piecewise import Piecewise, straight_line
from lissom.bases.radial import HIGHEST_ORDER, Radial, polynomials
from lissom.linalg.factors import orthogonal_complement
from lissom.matrices import RUN, runs_for

_LEAST_EIGENVALUE_RATIO = 1e-9
_DEFAULT_BENDING = {1: 8, 2: 27}  # functions beyond the null space, by dimension; otherwise 100


def thin_plate(request: Request) -> Basis:
    dimension, order = request.points.shape[1], _order(request)
    points, kernel = low_rank.distinct_points(request), Power(2 * order - dimension)
    nullity = comb(order + dimension - 1, dimension)
    size = request.size(nullity + _DEFAULT_BENDING.get(dimension, 100), least=nullity + 1, most=len(points))
    if size <= nullity:
        if dimension > 1:
            raise request.error(f"it needs more than {nullity} distinct points, and has {len(points)}")
        return straight_line(request.values) if size < 3 else thin_plate(replace(request, m=(size - 1,), k=None))
    knots = low_rank.choose_knots(request, points, size)
    sample, shares = low_rank.representative_points(request)
    centre = shares @ sample
    # One covariate may be rescaled freely. With more, the kernel depends on the units.
    unit = knots[-1, 0] - knots[0, 0] if dimension == 1 else 1.0
    shifted = (knots - centre) / unit

    eigenvalues, eigenvectors = _largest_eigenpairs(shifted, kernel, size)
    leading = np.sort(np.abs(eigenvalues))[-6:]
    if (dimension, order) == (1, 2) and request.knots is None and leading[0] < _LEAST_EIGENVALUE_RATIO * leading[-1]:
        # Beside a far outlier these functions all look alike. A cubic spline, with the same penalty, stays exact.
        return cubic(replace(request, k=size))
    free = _null_space(polynomials(shifted, order).T @ eigenvectors)
    weights = eigenvectors @ free
    columns: RawColumns
    places = list(range(size))  # of the functions among the raw columns
    if dimension == 1:
        columns = in_pieces(knots[:, 0], shifted[:, 0], weights, order)
        # The constant goes last, where a matrix can see that it repeats the intercept.
        pair = [size - nullity, size - 1]
        places[pair[1]], places[pair[0]] = pair
        columns.table[:, :, pair] = columns.table[:, :, pair[::-1]]
    else:
        columns = Radial(centre, shifted, weights, order, kernel)

    scales = np.sqrt(shares @ raw_values(columns, sample) ** 2).take(places)
    basis = low_rank.penalised(columns, (free.T * eigenvalues) @ free, scales)
    basis = Basis(columns, basis.to_raw.take(places, axis=0), basis.spectrum)
    return _bending_part(basis, nullity, shares @ basis.at(sample)) if (request.m or ())[1:] else basis


def shrunk_thin_plate(request: Request) -> Basis:
    return thin_plate(request).shrunk([0.1])


def _bending_part(basis: Basis, nullity: int, means: Floats) -> Basis:
    """For m=c(2, 0): without the polynomials. The other functions lose their means instead of a direction."""
    size, (vectors, values) = len(means) - nullity, basis.spectrum
    to_raw = basis.to_raw[:, :size] - np.outer(basis.to_raw[:, size], means[:size] / means[size])
    return Basis(basis.columns, to_raw, Spectrum(vectors[:size, nullity:], values[:, nullity:]), needs_centring=False)


def _order(request: Request) -> int:
    dimension = request.points.shape[1]
    if dimension > HIGHEST_ORDER:
        raise request.error(f"a thin plate smooth takes at most {HIGHEST_ORDER} covariates")
    order, *others = request.orders(-1, HIGHEST_ORDER) or (None,)
    if others not in ([], [0]):
        raise request.error("m is one whole number, and then perhaps 0 to leave out the unpenalised functions")
    return order if order and 2 * order > dimension else (dimension + 3) // 2


def _largest_eigenpairs(knots: Floats, kernel: Power, count: int) -> tuple[Floats, Floats]:
    """In one covariate, a product with the kernel matrix takes linear time."""
    if knots.shape[1] > 1:
        return low_rank.largest_eigenpairs(kernel(knots, knots), len(knots), count)
    line, order = np.ascontiguousarray(knots[:, 0]), (kernel.exponent + 1) // 2
    return low_rank.largest_eigenpairs(lambda v: kernel_pieces(line, v[:, None], order)[1:, 0, 0], len(line), count)


def _null_space(constraints: Floats) -> Floats:
    """An orthonormal basis, from reflections that gather each constraint in turn into the last free coordinate."""
    return orthogonal_complement(constraints.T[::-1])[::-1, ::-1]


def in_pieces(knots: Floats, shifted: Floats, weights: Floats, order: int) -> Piecewise:
    """The bending functions, and then the monomials of the null space."""
    bending, width = weights.shape[1], weights.shape[1] + order
    table = kernel_pieces(np.ascontiguousarray(shifted), weights, order, spare=RUN * runs_for(width) - bending)
    table[[0, -1], order:] = 0  # the constraints make these zero, and rounding must not bend the extrapolation
    origins = np.concatenate([shifted[:1], shifted])
    for degree in range(order):
        for power in range(degree + 1):
            table[:, power, bending + degree] = comb(degree, power) * origins ** (degree - power)
    return Piecewise(knots.copy(), table, np.zeros(len(origins), np.int32), width)
