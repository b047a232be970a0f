"""A smooth's shape as linear inequalities on its coefficients.

A polynomial is not negative on an interval if its Bernstein coefficients are not. On short intervals that condition
gives away next to nothing, so it leaves alone a fit that has the shape already.
"""

from dataclasses import replace
from functools import reduce
from math import comb, prod

import numpy as np
from numpy.polynomial import polynomial

from lissom.arrays import Floats
from lissom.bases import Basis, Piecewise
from lissom.bases.basis import RawColumns
from lissom.errors import InputError
from lissom.formula import Margin, SmoothTerm
from lissom.formula.shapes import SHAPES

MOST_SHAPE_ENTRIES = 50_000_000
_PARTS = 4  # into which each piece of a shaped margin is cut


def beside_shapes(basis: Basis, margin: Margin, stated: SmoothTerm) -> Basis:
    """A straight continuation of one margin would in the end reverse the shape of another, so it is made flat.

    A convex or concave margin must go on straight, and `inequalities` then constrains its slopes at the ends.
    """
    if not any(other.shapes for other in stated.margins if other is not margin):
        return basis
    if not isinstance(basis.columns, Piecewise):
        raise InputError(f"{stated.label}: bs={margin.basis!r} cannot stand beside a margin with a shape. Use bs='cr'.")
    if basis.columns.cyclic or any(SHAPES[shape].derivative > 1 for shape in margin.shapes):
        return basis
    table = basis.columns.table.copy()
    table[[0, -1], 1:] = 0
    return replace(basis, columns=replace(basis.columns, table=table))


def inequalities(bases: tuple[Basis, ...], stated: SmoothTerm, to_raw: Floats) -> Floats:
    """Rows A such that A b >= 0 gives one copy of the smooth its shapes, at all values of its variables."""
    parts = []
    for j, margin in enumerate(stated.margins):
        for derivative, sign in (SHAPES[shape] for shape in margin.shapes):
            factors = [
                _not_negative(basis.columns, derivative, _PARTS) if k == j else _not_negative(basis.columns, 0, 1)
                for k, basis in enumerate(bases)
            ]
            if (entries := prod(factor.size for factor in factors)) > MOST_SHAPE_ENTRIES:
                raise InputError(
                    f"The shape of {stated.label} takes {entries:,} numbers to state, over the limit of "
                    f"{MOST_SHAPE_ENTRIES:,}. Lower k."
                )
            parts.append(sign * reduce(np.kron, factors))
    raw = np.vstack(parts)
    rows = raw @ to_raw
    # A row that cancels, as the curvature at the end of a natural spline does, always holds.
    return rows[np.abs(rows).sum(axis=1) > 1e-9 * np.abs(raw) @ np.abs(to_raw).sum(axis=1)]


def _not_negative(columns: RawColumns, derivative: int, n_parts: int) -> Floats:
    """Rows that keep a derivative of any combination of the columns from being negative."""
    if not isinstance(columns, Piecewise):
        return np.eye(columns.width)
    table = polynomial.polyder(columns.table[:, :, : columns.lanes], derivative, axis=1)
    degree, lengths = table.shape[1] - 1, np.diff(columns.breaks) / np.ptp(columns.breaks)
    places = np.linspace(0, 1, degree + 1)
    bernstein = np.array(
        [[comb(degree, j) * t**j * (1 - t) ** (degree - j) for j in range(degree + 1)] for t in places]
    )
    points = lengths[:, None, None] * (np.arange(n_parts)[:, None] + places) / n_parts
    inside = np.linalg.solve(bernstein, polynomial.polyvander(points, degree) @ table[1:-1, None])
    pieces = [*inside.reshape(len(lengths), -1, columns.lanes)]
    # Beyond the breaks no power may turn the sign, and to the left odd powers are negative.
    beyond = [table[0] * (-1.0) ** np.arange(degree + 1)[:, None], table[-1]]
    pieces = [beyond[0] * (not columns.cyclic), *pieces, beyond[1] * (not columns.cyclic)]
    rows = np.vstack(
        [
            np.pad(piece, ((0, 0), (first, columns.width - first - columns.lanes)))
            for piece, first in zip(pieces, columns.firsts.tolist(), strict=True)
        ]
    )
    sizes = np.abs(rows).max(axis=1)
    rows = rows[sizes > 0] / sizes[sizes > 0, None]
    return rows[np.sort(np.unique(rows.round(9), axis=0, return_index=True)[1])]
