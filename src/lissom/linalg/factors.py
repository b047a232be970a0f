"""Factorisations of small dense matrices. They call LAPACK directly: SciPy's checks cost more than the work."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Booleans, Floats, Integers
from lissom.errors import FitError

# A column is dependent if the others leave less than this share of its sum of squares. Cross-products hold no more.
_DEPENDENT_SHARE = 1e-12


class NotPositiveDefinite(ArithmeticError):
    """A matrix has no Cholesky factor."""


def checked(routine: Callable[..., Any], *arguments: Any, **options: Any) -> list[Any]:
    """The results of a LAPACK routine but the last, `info`, which says whether the others mean anything."""
    *results, info = routine(*arguments, **options)
    if info:
        raise FitError(
            f"A matrix of the model could not be factorised (LAPACK's code is {info}). Look for knots that almost "
            "coincide, and for columns with extreme values."
        )
    return results


def inverse_root(matrix: Floats) -> tuple[Floats, float]:
    """An upper triangular F with F F' the inverse of `matrix`, and the log-determinant of `matrix`."""
    if not matrix.size:
        return matrix, 0.0
    factor, failed = lapack.dpotrf(matrix)
    if failed or not isfinite(log_determinant := 2 * sum(np.log(factor.diagonal()).tolist())):
        raise NotPositiveDefinite
    return lapack.dtrtri(factor, overwrite_c=True)[0], log_determinant


def symmetric_eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues in ascending order, and their vectors as columns."""
    values, vectors, failed = lapack.dsyevd(matrix)
    if failed:
        raise NotPositiveDefinite
    return values, vectors


def orthogonal_complement(columns: Floats) -> Floats:
    """An orthonormal basis of all that is orthogonal to them: the last columns of their complete QR factorisation."""
    (size, count), (packed, reflectors, _, _) = columns.shape, lapack.dgeqrf(columns)
    return lapack.dormqr("L", "N", packed, reflectors, np.eye(size, size - count, -count), lwork=64 * size)[0]


def scaled_root(matrix: Floats, typical: Floats | None = None) -> Floats:
    """R with R R' the matrix, or each of a stack, which may be singular. It varies smoothly, whatever the units.

    Negative eigenvalues count as zero, once the matrix is scaled by its diagonal, or by a `typical` one.
    """
    sizes = np.sqrt(np.abs(matrix.diagonal(axis1=-2, axis2=-1) if typical is None else typical).clip(1e-300))[..., None]
    values, vectors = np.linalg.eigh(matrix / sizes / sizes.mT)
    return sizes * (vectors * np.sqrt(values.clip(0))[..., None, :]) @ vectors.mT


def sign_probes(ranks: Integers, count: int) -> Floats:
    """Columns Z for which tr(Z'AZ) is near tr(A). Each coordinate has a random sign in one column, chosen by its rank.

    Only the entries of A between coordinates of one column add to the error (Bekas, Kokiopoulou and Saad 2007).
    """
    probes = np.zeros((len(ranks), count))
    probes[np.arange(len(ranks)), ranks % count] = np.random.default_rng(0).choice([-1.0, 1.0], len(ranks))
    return probes


def dependent_columns(gram: Floats, magnitudes: Floats) -> Booleans:
    """The columns that earlier ones explain, from their Gram matrix.

    `magnitudes` are the sums of squares that each column would have without cancellation. They set its rounding error.
    """
    limits = _DEPENDENT_SHARE * magnitudes
    dependent = np.zeros(len(gram), bool)
    if not gram.size:
        return dependent
    factor, failed = lapack.dpotrf(gram)
    if not failed and (factor.diagonal() ** 2 > 1e4 * limits).all():
        return dependent
    # Row j of `combinations` builds the part of column j that the kept columns leave, whose error grows with its size.
    combinations, remainder, sizes = np.eye(len(gram)), gram.copy(), np.sqrt(magnitudes)
    for j in range(len(gram)):
        noise = 1e-3 * _DEPENDENT_SHARE * (np.abs(combinations[j]) @ sizes) ** 2
        dependent[j] = remainder[j, j] <= max(limits[j], noise)
        if not dependent[j]:
            slopes = remainder[j + 1 :, j] / remainder[j, j]
            remainder[j + 1 :, j + 1 :] -= np.outer(slopes, remainder[j, j + 1 :])
            combinations[j + 1 :, : j + 1] -= np.outer(slopes, combinations[j, : j + 1])
    return dependent
