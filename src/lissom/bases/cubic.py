"""Cubic regression splines, whose coefficients are their values at the knots (Wood 2017, sections 5.3.1 and 5.3.2)."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, diagonalise
from lissom.bases.piecewise import Piecewise, b_splines, cyclic_b_splines, straight_line
from lissom.compiled import kernel
from lissom.linalg.factors import checked

_MOST_SHARED_KNOTS = 120
_FEWEST_ROWS_PER_KNOT = 50
_NARROWEST_GAP = 1e-4  # between knots, as a share of their range
_RESOLUTION = 1e-15  # of knots, which are measured from the first


def cubic(request: Request) -> Basis:
    knots = _given_knots(request, least=3)
    if knots is None:
        size = request.size(default=10, least=3)
        if size < 3:
            return straight_line(request.values)
        knots = _place_knots(request, request.values, size)
    return _natural_spline(knots)


def shrunk_cubic(request: Request) -> Basis:
    return cubic(request).shrunk([0.1, 0.01])


def cyclic_cubic(request: Request) -> Basis:
    ends_only = request.knots is not None and len(request.knots) == 2
    knots = _given_knots(replace(request, knots=None) if ends_only else request, least=4)
    if knots is None:
        if len(request.values) < 2:
            return straight_line(request.values)
        values = np.union1d(request.values, request.period())
        knots = _place_knots(request, values, max(request.size(default=10, least=4, most=len(values)), 4))
    size, (columns, wrap) = len(knots) - 1, cyclic_b_splines(knots, 3)
    conditions, root = _conditions(columns)
    to_raw = wrap @ np.linalg.inv(conditions[:size] @ wrap)
    return Basis(columns, to_raw, diagonalise(root @ to_raw, np.ones((size, 1))), by_values=True)


def in_b_splines(basis: Basis, request: Request) -> Basis:
    """The same natural cubic splines, from four raw columns a row, if many rows share a few well-spaced knots."""
    columns = basis.columns
    if not isinstance(columns, Piecewise) or columns.table.shape[1] != 4 or columns.lanes <= 4:
        return basis
    knots, n_rows = columns.breaks, 0 if request.counts is None else request.counts.sum()
    shared = len(knots) <= _MOST_SHARED_KNOTS and n_rows >= _FEWEST_ROWS_PER_KNOT * len(knots)
    if not shared or np.diff(knots).min() < _NARROWEST_GAP * np.ptp(knots):
        return basis
    spline = _natural_spline(knots)
    return replace(basis, columns=spline.columns, to_raw=spline.to_raw @ basis.at(knots[:, None]))


def _natural_spline(knots: Floats) -> Basis:
    size = len(knots)
    columns = b_splines(knots.repeat([4, *[1] * (size - 2), 4]), 3)
    conditions, root = _conditions(columns)
    to_raw = checked(lapack.dgesv, conditions, np.eye(size + 2, size))[2]
    null = np.empty((size, 2))
    null[:, 0], null[:, 1] = 1, knots - knots[0]
    return Basis(columns, to_raw, diagonalise(root.dot(to_raw), null), by_values=True)


def _given_knots(request: Request, least: int) -> Floats | None:
    if request.knots is None:
        return None
    knots = np.unique(request.knots)
    if len(knots) < least or request.k not in (None, len(knots)):
        raise request.error(f"{len(knots)} distinct knots were given; give k of them, and at least {least}")
    return knots


def _place_knots(request: Request, distinct: Floats, size: int) -> Floats:
    """At even quantiles of sorted values. For so few, plain Python is quicker than np.quantile."""
    steps, value = size - 1, distinct.item
    places = [divmod(j * (len(distinct) - 1), steps) for j in range(size)]
    knots = [value(i) + rest / steps * (value(i + 1) - value(i)) if rest else value(i) for i, rest in places]
    for low, high in pairwise(knots):
        if high - low < _RESOLUTION * (high - knots[0]):
            raise request.error(
                f"beside its value {knots[0]:g}, a spline cannot tell {low:g} from {high:g}. If that value is a code "
                "for missing, mark it so; otherwise transform the variable"
            )
    return np.array(knots)


def _conditions(columns: Piecewise) -> tuple[Floats, Floats]:
    """For the B-splines: their values at the knots and second derivatives at the ends, and a root of their penalty."""
    count = len(columns.breaks)
    conditions, root = np.zeros((count + 2, count + 2)), np.zeros((2 * count - 2, count + 2))
    _fill_conditions(columns.breaks, columns.table, conditions, root)
    return conditions, root


@kernel
def _fill_conditions(knots: Floats, table: Floats, conditions: Floats, root: Floats) -> None:
    """The second derivative is linear between knots, so its mean and slope there give the integral of its square."""
    count = len(knots)
    for piece in range(count - 1):
        length = (knots[piece + 1] - knots[piece]) / (knots[-1] - knots[0])
        for lane in range(4):
            bend, rise = 2 * table[piece + 1, 2, lane], 6 * table[piece + 1, 3, lane] * length
            conditions[piece, piece + lane] = table[piece + 1, 0, lane]
            root[2 * piece, piece + lane] = length**0.5 * (bend + rise / 2)
            root[2 * piece + 1, piece + lane] = (length / 12) ** 0.5 * rise
            if piece == 0:
                conditions[count, lane] = bend * length**2
            if piece == count - 2:
                conditions[count - 1, piece + lane] = table[count, 0, lane]
                conditions[count + 1, piece + lane] = (bend + rise) * length**2
