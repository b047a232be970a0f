"""mgcv's scale for smoothing parameters, so that `sp=` and the reported values mean what they mean there."""

from math import prod

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Basis, Piecewise, Radial
from lissom.design.smooth import Smooth
from lissom.design.variables import Numeric, Variable


def penalty_units(smooth: Smooth, count: int) -> Floats:
    """What a smoothing parameter of 1 multiplies each of the smooth's first `count` penalties by.

    mgcv gives each penalty the 1-norm of the largest squared absolute row sum of the model matrix.
    """
    rows = prod(map(_largest_row_sum, smooth.bases, smooth.covariates))
    if not smooth.bases:
        rows = prod(max(-v.low, v.high) or 1.0 for v in smooth.multipliers if v.name != str(smooth.stated.by))
    norms = [
        np.linalg.norm((basis.spectrum.vectors * values) @ basis.spectrum.vectors.T, 1) or 1.0
        for basis, fixed in zip(smooth.bases, smooth.stated.fixed, strict=False)
        for values in basis.spectrum.values
        if not fixed
    ]
    return np.append(rows**2 / np.array(norms or [1.0]), 1.0)[:count]


def _largest_row_sum(basis: Basis, covariates: tuple[Variable, ...]) -> float:
    columns, first = basis.columns, covariates[0]
    if isinstance(columns, Radial):
        points = columns.knots + columns.centre
    elif isinstance(columns, Piecewise) and isinstance(first, Numeric):
        points = np.append(columns.breaks.clip(first.low, first.high), np.linspace(first.low, first.high, 200))[:, None]
    else:
        return 1.0
    return float(np.abs(basis.at(points)).sum(axis=1).max())
