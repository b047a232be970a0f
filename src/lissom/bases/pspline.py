"""P-splines: B-splines on even knots, with a penalty on the differences of coefficients (Eilers and Marx 1996)."""

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, diagonalise
from lissom.bases.piecewise import b_splines, cyclic_b_splines, straight_line

HIGHEST_ORDER = 8


def pspline(request: Request) -> Basis:
    degree, differences = _orders(request)
    if len(request.values) < 3:
        return straight_line(request.values)
    knots = spline_knots(request, degree, least=max(degree, differences) + 1)
    size = len(knots) - degree - 1
    null = np.vander(np.linspace(-1, 1, size), differences, increasing=True)
    return Basis(b_splines(knots, degree), np.eye(size), diagonalise(np.diff(np.eye(size), differences, axis=0), null))


def cyclic_pspline(request: Request) -> Basis:
    degree, differences = _orders(request)
    low, high = request.period()
    if len(request.values) < 2:
        return straight_line(request.values)
    if request.knots is None:  # midway between knots, B-splines cannot alternate
        low, high = request.values[0], request.values[0] + high - low
    least = max(degree, differences) + 1
    if request.knots is None or len(request.knots) == 2:
        breaks = np.linspace(low, high, max(request.size(default=10, least=least), least) + 1)
    else:
        breaks = np.unique(request.knots)
        if len(breaks) <= least or request.k not in (None, len(breaks) - 1):
            raise request.error(f"{len(breaks)} distinct knots were given; give the two ends, or k + 1")
    size, (columns, wrap) = len(breaks) - 1, cyclic_b_splines(breaks, degree)
    root = np.linalg.matrix_power(np.roll(np.eye(size), 1, axis=1) - np.eye(size), differences)
    return Basis(columns, wrap, diagonalise(root, np.ones((size, min(differences, 1)))))


def spline_knots(request: Request, degree: int, least: int) -> Floats:
    """Those given, or even ones that reach a thousandth beyond the ends, for at least `least` B-splines."""
    if request.knots is None or len(request.knots) == 2:
        size = max(request.size(default=10, least=least), least)
        ends = request.values if request.knots is None else np.sort(request.knots)
        return ends[0] + (ends[-1] - ends[0]) * (1.002 * np.arange(-degree, size + 1) / (size - degree) - 0.001)
    knots = np.unique(request.knots)
    size = len(knots) - degree - 1
    if size < least or request.k not in (None, size):
        raise request.error(f"{len(knots)} distinct knots were given; give the two ends, or k + {degree + 1}")
    return knots


def _orders(request: Request) -> tuple[int, int]:
    """The degree and the order of differences. As in mgcv, m = (2, 2) is a cubic with second differences."""
    m = [2 if order is None else order for order in request.orders(0, HIGHEST_ORDER)] or [2]
    if len(m) > 2:
        raise request.error("m must be one or two whole numbers")
    return m[0] + 1, m[-1]
