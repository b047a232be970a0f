"""B-splines with a penalty on the integrated square of a derivative (Wood 2017, Statistics and Computing 27)."""

import numpy as np
from numpy.polynomial import legendre, polynomial

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, diagonalise
from lissom.bases.piecewise import Piecewise, b_splines, straight_line
from lissom.bases.pspline import HIGHEST_ORDER, spline_knots


def bspline(request: Request) -> Basis:
    """The coefficients are those of the B-splines themselves."""
    degree, derivatives = _orders(request)
    if len(request.values) < 3:
        return straight_line(request.values)
    knots = _knots(request, degree)
    columns = b_splines(knots, degree)
    roots = tuple(_penalty_root(columns, derivative) for derivative in derivatives)
    total = np.vstack([root / np.linalg.norm(root) for root in roots]) if roots[1:] else roots[0]
    spectrum = diagonalise(total, _polynomials(knots, degree, min(derivatives)))
    return Basis(columns, np.eye(columns.width), spectrum, roots=roots if roots[1:] else ())


def _orders(request: Request) -> tuple[int, list[int]]:
    """The degree, and the derivative in each penalty. As in mgcv, m = (3, 2) is the usual cubic spline."""
    degree, *derivatives = request.orders(0, HIGHEST_ORDER) or (None,)
    first, *others = derivatives or (None,)
    if degree is None:
        degree = 3 if first is None else first + 1
    orders = [degree - 1 if first is None else first, *(order for order in others if order is not None)]
    if degree < 1 or max(orders) > degree or len(set(orders)) < len(orders):
        raise request.error("m is a degree of 1 or more, and then distinct orders of derivative up to that degree")
    return degree, orders


def _knots(request: Request, degree: int) -> Floats:
    """Of four given knots, the outer two bound the penalty, and all the other knots lie between the inner two."""
    if request.knots is None or len(request.knots) != 4 or request.k == 3 - degree:
        return spline_knots(request, degree, least=degree + 1)
    low, first, last, high = ends = np.sort(request.knots)
    if not np.diff(ends).all():
        raise request.error("its four knots must be distinct")
    pieces = max(request.size(default=10, least=degree + 3), degree + 3) - degree
    beyond = (high - low) / pieces * np.arange(degree + 1)
    return np.concatenate([low - beyond[::-1], np.linspace(first, last, pieces - 1), high + beyond])


def _penalty_root(columns: Piecewise, derivative: int) -> Floats:
    """The derivative at enough Gauss-Legendre points in each piece to integrate its square exactly."""
    table = polynomial.polyder(columns.table[1:-1], derivative, axis=1)
    pieces, powers, lanes = table.shape
    nodes, weights = legendre.leggauss(powers)
    lengths = np.diff(columns.breaks)[:, None] / np.ptp(columns.breaks)
    values = polynomial.polyvander(lengths * (nodes + 1) / 2, powers - 1) @ table
    root = np.zeros((pieces, powers, columns.width))
    for piece, rows in enumerate(values * np.sqrt(lengths * weights / 2)[:, :, None]):
        root[piece, :, piece : piece + lanes] = rows
    return root.reshape(-1, columns.width)


def _polynomials(knots: Floats, degree: int, count: int) -> Floats:
    """Coefficients of the first `count` monomials, each up to a factor, by Marsden's identity."""
    scaled = (2 * knots - knots[0] - knots[-1]) / np.ptp(knots)
    return np.array([np.poly(-scaled[j + 1 : j + degree + 1])[:count] for j in range(len(knots) - degree - 1)])
