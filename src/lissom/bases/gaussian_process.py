"""Gaussian processes of low rank, with a fixed range (Kammann and Wand 2003)."""

from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request
from lissom.bases.duchon import DEFAULT_BENDING
from lissom.bases.kernels import Correlation, distances
from lissom.bases.low_rank import largest_eigenpairs, penalised, representative_points, size_and_knots
from lissom.bases.piecewise import straight_line
from lissom.bases.radial import Radial

_USUAL_WIDTHS = 1e-6, 1e6


def gaussian_process(request: Request) -> Basis:
    """A negative first entry of m leaves out the linear trend, so that the process is stationary."""
    dimension, has_trend = request.points.shape[1], not request.m or (request.m[0] or 0) >= 0
    if dimension == 1 and len(request.points) < 3:
        return straight_line(request.values)
    nullity = 1 + dimension * has_trend
    size, knots = size_and_knots(request, 1 + dimension + DEFAULT_BENDING.get(dimension, 100), nullity)
    sample, shares = representative_points(request)
    full = Radial.at(knots, shares @ sample, _correlation(request, knots), order=1 + has_trend)
    values, vectors = largest_eigenpairs(full.kernel(full.knots, full.knots), len(knots), size - nullity)
    # The kernels have no units, so in extreme ones the trend's rounding error would outweigh them.
    columns, widths = replace(full, weights=vectors), np.ptp(knots, axis=0)
    scales = np.ones(columns.width)
    if has_trend:
        scales[-dimension:] = widths / widths.clip(*_USUAL_WIDTHS)
    return penalised(columns, np.diag(values), scales)


def _correlation(request: Request, knots: Floats) -> Correlation:
    number, reach, power, *others = (*(request.m or ()), None, None, None)
    number, power = 3 if number is None else abs(number), 1.0 if power is None else power
    if any(others) or number not in range(1, 6) or not 0 < power <= 2:
        raise request.error("m is a correlation function from 1 to 5, and then perhaps a range, and a power up to 2")
    if reach is None or reach <= 0:
        reach = float(distances(knots, knots).max())
    return Correlation(int(number), reach, power)
