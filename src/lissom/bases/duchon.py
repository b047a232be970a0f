"""Duchon's (1977) splines: thin plate splines whose penalty weights each frequency by its power 2s."""

from dataclasses import replace
from math import comb

import numpy as np

from lissom.bases.basis import Basis, Request
from lissom.bases.kernels import Power
from lissom.bases.low_rank import constrained, penalised, representative_points, size_and_knots
from lissom.bases.piecewise import straight_line
from lissom.bases.radial import HIGHEST_ORDER, Radial
from lissom.bases.thin_plate import in_pieces
from lissom.errors import warn

DEFAULT_BENDING = {1: 10, 2: 30}  # functions beyond the null space, by dimension; otherwise 100


def duchon(request: Request) -> Basis:
    dimension, (order, twice_s) = request.points.shape[1], _orders(request)
    if dimension == 1 and len(request.points) < 3:
        return straight_line(request.values)
    nullity = comb(order + dimension - 1, dimension)
    size, knots = size_and_knots(request, nullity + DEFAULT_BENDING.get(dimension, 100), nullity)
    sample, shares = representative_points(request)
    full = Radial.at(knots, shares @ sample, Power(2 * order + twice_s - dimension), order)
    columns, penalty = constrained(full, size)
    if dimension > 1:
        return penalised(columns, penalty)
    # On a line it is a polynomial between knots. Such a table measures in units of their range.
    unit = np.ptp(knots)
    pieces = in_pieces(knots[:, 0], full.knots[:, 0] / unit, columns.weights, order)
    powers = np.append(np.full(len(penalty), 2 * order - 1), np.arange(order))
    return replace(penalised(pieces, penalty), to_raw=np.diag(unit**powers))


def _orders(request: Request) -> tuple[int, int]:
    """m, and twice s."""
    dimension, (m, s, *others) = request.points.shape[1], (*(request.m or ()), None, None)
    order, twice_s = 2 if m is None else m, 2 * (s or 0)
    if any(others) or order not in range(1, HIGHEST_ORDER + 1) or twice_s not in range(1 - dimension, dimension):
        raise request.error(
            f"m is an order from 1 to {HIGHEST_ORDER}, and then a multiple of 0.5 whose size is under {dimension / 2:g}"
        )
    if 2 * order + twice_s <= dimension:
        twice_s = dimension + 1 - 2 * order
        warn(f"{request.label}: the second entry of m was raised to {twice_s / 2:g}, to make the smooth continuous.")
    return int(order), int(twice_s)
