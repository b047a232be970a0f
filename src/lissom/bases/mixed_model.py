"""Bases split into unpenalised functions and penalised ones, each of which may then be a random effect."""

from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, Spectrum, orthonormal, staircase
from lissom.bases.low_rank import representative_points
from lissom.bases.piecewise import Piecewise
from lissom.linalg import symmetric_eigen


def fully_penalised(basis: Basis, request: Request) -> Basis:
    """A level's curve in bs="fs". Each unpenalised function gets a penalty, and is orthogonal to all others."""
    vectors, (penalty,) = basis.spectrum
    functions, is_null = _over_rows(basis, request), penalty == 0
    null, bending = vectors[:, is_null], vectors[:, ~is_null]
    if 0 < is_null.sum() <= len(functions):
        free = orthonormal(functions @ null)
        if np.linalg.norm(free, axis=1).max() < 0.999:  # beside a far outlier, one would be zero at all other rows
            free = free @ staircase(functions.T @ free)
        null = null @ np.linalg.lstsq(functions @ null, free)[0]
        bending = bending - null @ (free.T @ functions @ bending)
    penalties = np.vstack([penalty, np.eye(len(penalty))[is_null]])
    columns, to_raw = basis.columns, basis.to_raw
    if isinstance(columns, Piecewise) and columns.lanes < columns.width:  # a level's columns must all be dense
        columns, to_raw = columns.combined(to_raw), np.eye(len(penalty))
    return Basis(columns, to_raw @ np.hstack([null, bending]), Spectrum(np.eye(len(penalty)), penalties))


def separated(basis: Basis, request: Request) -> Basis:
    """A margin of t2(): the constant, other unpenalised functions, and then those under a ridge penalty.

    Each of the two groups has a mean square of one over the rows (Wood, Scheipl and Faraway 2013).
    """
    vectors, (penalty,) = basis.spectrum
    functions, is_null = _over_rows(basis, request), penalty == 0
    null, bending = vectors[:, is_null], vectors[:, ~is_null] / np.sqrt(penalty[~is_null])
    if is_null.any():
        null = null @ staircase(null)
        null /= np.linalg.norm(functions @ null, axis=0).clip(np.finfo(float).tiny)
        values, roots = functions @ null, np.sqrt(representative_points(request)[1])
        centred = values - np.outer(roots, roots @ values)
        null = null @ symmetric_eigen(centred.T @ centred)[1]
    if bending.size:
        bending *= np.sqrt(bending.shape[1]) / np.linalg.norm(functions @ bending)
    spectrum = Spectrum(np.eye(len(penalty)), 1.0 * ~is_null[None])
    return replace(basis, to_raw=basis.to_raw @ np.hstack([null, bending]), spectrum=spectrum)


def _over_rows(basis: Basis, request: Request) -> Floats:
    """A matrix whose cross-products are the means of the functions' products over the rows."""
    sample, shares = representative_points(request)
    return basis.at(sample) * np.sqrt(shares)[:, None]
