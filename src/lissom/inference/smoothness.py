"""Limits that hold under any lighter smoothing that the data do not reject (after Berger and Boos 1994).

Few or noisy rows often flatten a curve, which biases what depends on its peaks or ends. The criterion is level there,
so no expansion about the fit sees the curves that remain likely. Instead each curve's penalty S is multiplied by a
range of factors t, in the fit's quadratic model. V is the inverse of the information plus S.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.fitting import Fit
from lissom.linalg import padded, scaled_root

MOST_FOR_DOUBT = 300  # coefficients of one term; so many pin their smoothing parameter down
_FACTORS = np.exp(-np.arange(0, 30, 0.125))[:, None]
_REJECTED = 3.84  # twice the fall in the log marginal likelihood, by a test at 5%
_ROUNDING = 1e-12


def reaches(fit: Fit, moves: Floats, variances: Floats, widths: Any) -> Floats:
    """How far the limits lie below and above each estimate, given V times its gradient, and its half-width in errors.

    What the curves add is combined as independent errors are.
    """
    plain, added = widths * np.sqrt(variances), np.zeros((2, len(variances)))
    for indices in _doubtful(fit):
        root, z, pulls = _lighter_fits(fit, indices)
        along = root.T @ moves[indices]
        shifts, own = pulls * z @ along, widths * np.sqrt(variances + fit.scale * pulls @ along**2)
        added += (np.array([own - shifts, own + shifts]).max(axis=1, initial=0) - plain).clip(0) ** 2
    return plain + np.sqrt(added)


def _doubtful(fit: Fit) -> list[Integers]:
    """The coefficients of each curve, or of all curves that share their smoothing parameters."""
    if fit.options.neighbours or not fit.scale > 0:  # the likelihood would take dependent noise for signal
        return []
    is_estimated, grouped, sharing = np.isnan(fit.design.given_smoothing), fit.design.grouped_terms, defaultdict(list)
    for term in fit.design.smooth_terms:
        if is_estimated[list(term.penalties)].any() and term not in grouped:
            sharing[term.penalties].append(term.indices)
    return [own for own in map(np.concatenate, sharing.values()) if len(own) <= MOST_FOR_DOUBT]


def _lighter_fits(fit: Fit, own: Integers) -> tuple[Floats, Floats, Floats]:
    """A root R of S, z = R'b, and a row p for each likely t. Then V gains V R diag(p) R'V, and b gains V R (p z)."""
    solution = fit.solution
    root = scaled_root((solution.penalty @ padded(np.eye(len(own)), own, len(solution.coefficients)))[own])
    # In these directions the penalty has `shares` of the precision, and the data have the rest.
    shares, vectors = np.linalg.eigh(root.T @ solution.inverse.block(own) @ root)
    is_shared = (shares > _ROUNDING) & (shares < 1 - _ROUNDING)
    shares, root = shares[is_shared], root @ vectors[:, is_shared]
    z, precisions = fit.tied_coefficients[own] @ root, 1 - shares + _FACTORS * shares
    pulls = (1 - _FACTORS) / precisions
    gains = (np.log(_FACTORS / precisions) + pulls * z**2 / fit.scale).sum(axis=1)
    return root, z, pulls[gains > gains.max() - _REJECTED]
