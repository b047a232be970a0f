"""Local least squares from each window's points, in any dimension, however thin or lopsided the window.

The polynomials are built in Newton's form, each vanishing at the points that weigh most on those before it. That is
Gaussian elimination with row pivoting, after which the basis is well conditioned even if weights differ by many
orders of magnitude. On a line the zeros are exact, so the rank is simply the number of distinct points.
"""

import math

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.direct.windows import FACTOR, OFFSET, RESPONSE, WEIGHT, WindowFits, Windows
from lissom.local.monomials import Monomials, monomials
from lissom.local.queries import Estimates, Recipe

_CANCELLED = 1e-10
_UNDERFLOW = 1e-300


@np.errstate(all="ignore")
def fit_least_squares(windows: Windows, recipe: Recipe) -> WindowFits:
    rows = windows.rows
    factor, offsets = rows[FACTOR], rows[OFFSET:]
    weight, count = rows[WEIGHT] * factor, factor.shape[1]
    terms, order = monomials(len(offsets), recipe.degree), sum(recipe.derivative)
    unit = np.abs(offsets).max(axis=(0, 2), initial=_UNDERFLOW)[:, None]
    basis, hefts = _newton_basis(offsets, unit, weight, terms)

    degree = np.where(hefts > _UNDERFLOW, recipe.degree, terms.degrees - 1).min(axis=1)
    unused = terms.degrees > degree[:, None]
    basis /= np.sqrt(hefts)[:, :, None]
    basis[unused] = 0
    values, wanted = basis[:, :, :count], basis[:, :, count + terms.index.get(recipe.derivative, 0), None]
    gram = (values * weight[:, None]) @ values.mT
    gram.reshape(len(gram), -1)[:, :: len(terms) + 1] += unused
    equivalent = np.linalg.solve(gram, wanted).mT
    equivalent[degree < order] = np.nan
    shares = (equivalent @ values)[:, 0] * factor
    if order:
        shares *= math.prod(map(math.factorial, recipe.derivative)) / unit**order
    value, influence = np.vecdot(shares, rows[RESPONSE]), (equivalent @ wanted)[:, 0, 0]
    return WindowFits(Estimates(value, influence, np.empty(len(value)), degree, weight.sum(axis=1)), shares)


def _newton_basis(offsets: Floats, unit: Floats, weight: Floats, terms: Monomials) -> tuple[Floats, Floats]:
    """By target and polynomial: its values at the points followed by its Taylor coefficients about the target, and
    its weighted square at its pivot."""
    (size, count), each = weight.shape, np.arange(len(weight))
    basis, hefts = np.zeros((size, len(terms), count + len(terms))), np.empty((size, len(terms)))
    basis[:, 0, :count], basis[:, 0, count] = weight != 0, 1
    magnitude = np.abs(weight)
    pivots = [magnitude.argmax(axis=1)]
    hefts[:, 0] = magnitude[each, pivots[0]]
    for k in range(1, len(terms)):
        parent, axis, new = terms.parents[k], terms.axes[k], basis[:, k]
        new[:, :count] = offsets[axis]
        new -= offsets[axis, each, pivots[parent]][:, None]
        new /= unit
        new *= basis[:, parent]
        new[:, count + terms.raised[axis, : parent + 1]] += basis[:, parent, count : count + parent + 1]
        if len(offsets) > 1:
            _eliminate(new, basis, pivots, count)
        squares = magnitude * new[:, :count] ** 2
        pivots.append(squares.argmax(axis=1))
        hefts[:, k] = squares[each, pivots[k]]
    return basis, hefts


def _eliminate(new: Floats, basis: Floats, pivots: list[Integers], count: int) -> None:
    """Make a polynomial vanish at the earlier pivots. What is left of values that cancel is set to zero."""
    each, largest = np.arange(len(new)), np.abs(new[:, :count]).max(axis=1)
    is_changed = np.zeros(len(new), bool)
    for earlier, pivot in enumerate(pivots):
        entry = new[each, pivot]
        is_changed |= entry != 0
        new -= (entry / basis[each, earlier, pivot])[:, None] * basis[:, earlier]
        new[each, pivot] = 0
    values = new[:, : count + 1]
    values[np.abs(values) < (_CANCELLED * largest * is_changed)[:, None]] = 0
