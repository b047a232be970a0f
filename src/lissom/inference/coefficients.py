"""Coefficients as users see them: in mgcv's order, with parametric terms coded as R codes them."""

import numpy as np

from lissom.arrays import Floats
from lissom.blas import single_threaded_blas
from lissom.design import Observations, Smooth
from lissom.design.labels import distinct_labels
from lissom.errors import InputError
from lissom.fitting import Fit

MOST_DENSE_ENTRIES = 1_000_000_000


def check_dense_size(name: str, n_rows: int, n_columns: int, advice: str) -> None:
    if n_rows * n_columns > MOST_DENSE_ENTRIES:
        raise InputError(
            f"{name} would have {n_rows:,} by {n_columns:,} entries, over the limit of {MOST_DENSE_ENTRIES:,}. {advice}"
        )


def shape_errors(fit: Fit) -> Floats:
    """Independent errors that estimated shape parameters add to the coefficients and to themselves, as columns.

    There are none where the mean is free of those parameters and the response is seen whole: they would be negligible.
    """
    family, root = fit.family, fit.solution.shape_root
    if root is None or family.is_plain:
        return np.empty((fit.design.transform.size + family.n_shape, 0))
    return root


def parametric_map(fit: Fit) -> Floats:
    """From the parametric coefficients as they are fitted to those that users see."""
    return fit.design.uncentre * ~fit.design.aliased[: len(fit.design.uncentre)]


def coefficient_names(fit: Fit) -> list[str]:
    names = []
    for term in fit.design.terms:
        if isinstance(term.source, Smooth):
            names += [f"{term.label}.{j + 1}" for j in range(len(term.indices))]
        else:
            names += [f"{name}.{term.predictor}" if term.predictor else name for name in term.source.names]
    return distinct_labels(names)


def public_coefficients(fit: Fit) -> Floats:
    return fit.design.uncentred(fit.solution.coefficients)[fit.design.public_indices]


@single_threaded_blas()
def public_covariance(fit: Fit) -> Floats:
    design, size = fit.design, fit.design.transform.size
    check_dense_size("The covariance", size, size, "effect() gives the standard errors of a term.")
    covariance = design.uncentred(design.uncentred(fit.covariance.columns(np.arange(size))).T)
    return fit.scale * covariance[np.ix_(design.public_indices, design.public_indices)]


@single_threaded_blas()
def design_matrix(fit: Fit, rows: Observations) -> Floats:
    """With two predictors, each one's columns are those of its own terms."""
    design = fit.design
    check_dense_size("The design matrix", len(rows), design.transform.size, "Ask for fewer rows at a time.")
    matrix = design.layout.matrix(rows.variables)
    dense = design.transform.rows(matrix)
    for predictor in range(1, len(matrix.cores)):
        dense += design.transform.rows(matrix, predictor)
    return rows.aligned(design.public_columns(dense))
