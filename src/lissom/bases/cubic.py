"""Cubic regression splines, whose coefficients are their values at the knots (Wood 2017, sections 5.3.1 and 5.3.2)."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, diagonalise
from lissom.bases.piecewise import Piecewise, b_splines, straight_line


def cubic(request: Request) -> Basis:
    knots = _given_knots(request, least=3)
    if knots is None:
        size = request.size(default=10, least=3)
        if size < 3:
            return straight_line(request.values)
        knots = _quantiles(request.values, size)
    size = len(knots)
    columns = b_splines(np.concatenate([knots[:1]] * 3 + [knots] + [knots[-1:]] * 3), 3)
    values, bends = _values_and_bends(columns)
    natural = np.concatenate([values, bends[:: size - 1] / np.abs(bends[:: size - 1]).max(axis=1, keepdims=True)])
    to_raw = lapack.dgesv(natural, np.eye(size + 2, size))[2]
    null = np.ones((size, 2))
    null[:, 1] = knots - knots[0]
    return Basis(columns, to_raw, diagonalise(_penalty_root(knots, bends @ to_raw), null), by_values=True)


def shrunk_cubic(request: Request) -> Basis:
    return cubic(request).shrunk([0.01, 0.1])


def cyclic_cubic(request: Request) -> Basis:
    ends_only = request.knots is not None and len(request.knots) == 2
    knots = _given_knots(replace(request, knots=None) if ends_only else request, least=4)
    if knots is None:
        values = np.union1d(request.values, request.period())
        if len(values) < 2:
            return straight_line(values)
        knots = _quantiles(values, max(request.size(default=10, least=4, most=len(values)), 4))
    size, period = len(knots) - 1, knots[-1] - knots[0]
    columns = b_splines(np.concatenate([knots[-4:-1] - period, knots, knots[1:4] + period]), 3, cyclic=True)
    values, bends = _values_and_bends(columns)
    wrap = np.eye(size)[np.arange(columns.width) % size]
    to_raw = wrap @ np.linalg.inv(values[:-1] @ wrap)
    spectrum = diagonalise(_penalty_root(knots, bends @ to_raw), np.ones((size, 1)))
    return Basis(columns, to_raw, spectrum, by_values=True)


def _given_knots(request: Request, least: int) -> Floats | None:
    if request.knots is None:
        return None
    knots = np.unique(request.knots)
    if len(knots) < least or request.k not in (None, len(knots)):
        raise request.error(f"{len(knots)} distinct knots were given; give k of them, and at least {least}")
    return knots


def _quantiles(distinct: Floats, size: int) -> Floats:
    positions = np.arange(size) * (len(distinct) - 1) / (size - 1)
    below = positions.astype(np.intp)
    return distinct[below] + (positions - below) * (
        distinct[np.minimum(below + 1, len(distinct) - 1)] - distinct[below]
    )


def _values_and_bends(columns: Piecewise) -> tuple[Floats, Floats]:
    """Each B-spline's value and second derivative at each knot."""
    breaks, table = columns.breaks, columns.table
    rows, lanes = np.arange(len(breaks))[:, None], columns.firsts[1:, None] + np.arange(4)
    values, bends = np.zeros((2, len(breaks), columns.width))
    values[rows, lanes], bends[rows, lanes] = table[1:, 0], 2 * table[1:, 2]
    bends[-1, -4:] = 2 * table[-2, 2] + 6 * table[-2, 3] * (breaks[-1] - breaks[-2]) / (breaks[-1] - breaks[0])
    return values, bends


def _penalty_root(knots: Floats, bends: Floats) -> Floats:
    """The second derivative is linear between knots, so its mean and slope there give the integral of its square."""
    lengths = np.sqrt((knots[1:] - knots[:-1]) / (knots[-1] - knots[0]))[:, None]
    return np.concatenate([lengths * (bends[1:] + bends[:-1]) / 2, lengths * (bends[1:] - bends[:-1]) / 12**0.5])
