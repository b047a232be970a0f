"""What follows when a model's groups are a sample from a population: more variance, and fewer degrees of freedom.

S is the penalty and V the covariance, both at unit scale. The effects of the groups have the covariance S^-1.
"""

from collections.abc import Callable

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.design import Smooth
from lissom.fitting import Fit, Selection
from lissom.inference.degrees import outer_errors, residual_df
from lissom.linalg import padded

_BATCH = 32  # columns, each of which holds the levels once for each smoothing parameter


def grouped_indices(fit: Fit) -> Integers:
    return np.concatenate([np.empty(0, np.intp), *(term.indices for term in fit.design.grouped_terms)])


def is_typical(selection: Selection) -> bool:
    """Whether it is of a typical group: the model has grouped terms, and these terms include none."""
    grouped = selection.fit.design.grouped_terms
    return bool(grouped) and not any(term in selection.terms for term in grouped)


def across_groups(fit: Fit, gradients: Floats) -> Floats:
    """The rows of `gradients` for `grouped_indices`. A term's are zero in a column that concerns just one group."""
    parts = [gradients[:0]]
    for term in fit.design.grouped_terms:
        assert isinstance(term.source, Smooth)
        own = gradients[term.indices]
        n_groups = own.reshape(term.source.n_random - 1, -1, own.shape[1]).any(axis=1).sum(axis=0)
        parts.append(own * (n_groups > 1))
    return np.concatenate(parts)


def prior_moves(fit: Fit, gradients: Floats) -> Floats:
    """S^-1 times columns that are zero outside the grouped terms."""
    penalty = fit.solution.penalty
    moves = gradients / np.where(penalty.weights > 0, penalty.weights, np.inf)[:, None]
    for indices, matrix in penalty.blocks:
        if gradients[indices].any():
            moves[indices] = np.linalg.pinv(matrix, rcond=0, hermitian=True) @ gradients[indices]
    return moves


@np.errstate(all="ignore")
def satterthwaite_df(fit: Fit, variances: Floats, slopes: Floats) -> Floats:
    """Those of the chi-squared that is as uncertain as each estimated variance, given at unit scale with its slopes."""
    df = 2 / outer_errors(fit, np.nan_to_num(slopes / variances[:, None]), 1.0) ** 2
    return np.fmin(np.maximum(df, 1), residual_df(fit))


def variance_slopes(fit: Fit, moves: Floats) -> Floats:
    """For each column V g, a row of the derivatives of g'V g in the parameters of the groups' variances.

    The same goes for S^-1 g and g'S^-1 g. The smoothing parameters of other terms are taken as known.
    """
    return -np.array([fit.penalty_slopes @ move @ move for move in _of_groups(fit, moves).T])


def degrees_of(fit: Fit, used: Integers) -> Callable[[Floats], Floats]:
    """The function that gives the df of linear combinations of the coefficients `used`, from a row for each."""
    if not len(grouped_indices(fit)) or not len(used):
        return lambda rows: np.full(len(rows), residual_df(fit))
    edge, grouped, forms = fit.covariance.columns(used), grouped_indices(fit), []
    for first in range(0, len(used), _BATCH):
        moves = _of_groups(fit, edge[:, first : first + _BATCH]).T
        forms.append(np.stack([(fit.penalty_slopes @ move)[:, grouped] for move in moves], axis=1) @ edge[grouped])
    forms = [edge[used], *-np.hstack(forms)]

    def degrees(rows: Floats) -> Floats:
        values = np.array([(rows @ form * rows).sum(axis=1) for form in forms])
        return satterthwaite_df(fit, values[0], values[1:].T)

    return degrees


def joint_df(df: Floats) -> float:
    """Of the F statistic that has the mean of independent squared t statistics (Fai and Cornelius 1996)."""
    if df.min() <= 2 or df.min() == df.max():
        return float(df.min())
    return float(2 + 1 / np.mean(1 / (df - 2)))


def _of_groups(fit: Fit, columns: Floats) -> Floats:
    return padded(columns[indices := grouped_indices(fit)], indices, len(columns))
