"""Tests of whether a smooth is zero.

H is the information, S the penalty, V the inverse of H + S, and b the term's coefficients.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from lissom.arrays import Booleans, Floats, Integers
from lissom.design import Smooth, Term
from lissom.fitting import Fit
from lissom.inference.chi_squares import upper_tail
from lissom.inference.degrees import residual_df
from lissom.linalg import invert, padded, scaled_root, sign_probes

_NEGLIGIBLE = 3e-13  # an eigenvalue under this share of the largest
_SPANNED = 1e-6  # a singular value under this share of the largest, in a root of cross-products
_MOST_FOR_EIGENVALUES = 400  # coefficients of a grouped term
_PROBE_ENTRIES, _FEWEST_PROBES = 200_000, 12


class Test(NamedTuple):
    """`statistic` is on the scale of a chi-squared variable with `df` degrees of freedom."""

    statistic: float
    df: float
    p_value: float

    def reported(self, fit: Fit) -> float:
        """The statistic as F where the scale is estimated."""
        return self.statistic / (1 if fit.family.known_scale else self.df or 1)


@np.errstate(all="ignore")
def term_test(fit: Fit, term: Term, reference_df: Floats) -> Test:
    indices = term.indices[~fit.design.aliased[term.indices]]
    if not len(indices) or np.isnan(fit.scale):
        return Test(np.nan, reference_df[indices].sum(), np.nan)
    if not fit.solution.penalty.diagonal()[indices].all():
        return _wald_test(fit, indices, reference_df[indices].sum(), _main_effects(fit, term))
    if term.source in fit.design.layout.grouped and len(indices) > _MOST_FOR_EIGENVALUES:
        return _wide_boundary_test(fit, term)
    return _boundary_test(fit, term, indices)


def _wald_test(fit: Fit, indices: Integers, rank: float, main_effects: Integers) -> Test:
    """The fitted values against their covariance, cut to a fractional rank (Wood 2013, Biometrika 100:221).

    A surface may carry part of its main effects. Only what they cannot represent is tested, with its own rank.
    """
    both = np.concatenate([main_effects, indices])
    others, root = np.split(scaled_root(fit.solution.information.block(both)), [len(main_effects)])
    if len(others):
        root = root @ null_space(others / np.linalg.norm(others, axis=1, keepdims=True), rcond=_SPANNED)
        shares = np.linalg.eigvalsh(root.T @ fit.solution.inverse.block(indices) @ root)
        rank = np.sum(2 * shares - shares**2)
    values, vectors = np.linalg.eigh(root.T @ fit.covariance.block(indices) @ root)
    usable = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1]
    if not len(usable):
        return Test(np.nan, rank, np.nan)
    z = (fit.solution.coefficients[indices] @ root @ vectors[:, usable]) / np.sqrt(fit.scale * values[usable])
    rank = float(np.clip(rank, 1, len(z)))
    whole, fraction = int(rank), rank % 1
    if not fraction:
        statistic = z[:whole] @ z[:whole]
        return Test(statistic, rank, upper_tail(statistic, np.ones(whole), residual_df(fit)))
    statistic = z[:whole] @ z[:whole] + fraction * z[whole] ** 2
    cross = np.sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole]
    larger = (1 + fraction + np.sqrt(1 - fraction**2)) / 2
    weights = np.append(np.ones(whole - 1), [larger, 1 + fraction - larger])
    # The sign of the cross term is that of two eigenvectors, which is arbitrary.
    tails = [upper_tail(statistic + sign * cross, weights, residual_df(fit)) for sign in (1, -1)]
    return Test(statistic, rank, sum(tails) / 2)


def _main_effects(fit: Fit, term: Term) -> Integers:
    """The coefficients of the smooths that a surface contains, as te(x, z) does s(x), and of their constant."""
    surface, design = term.source, fit.design
    assert isinstance(surface, Smooth)

    def is_contained(other: Term) -> bool:
        assert isinstance(other.source, Smooth)
        is_alike = (other.predictor, other.level, other.source.multipliers) == (
            term.predictor,
            term.level,
            surface.multipliers,
        )
        return is_alike and not other.source.random and set(other.variables) < set(term.variables)

    inner = [] if surface.stated.kind == "ti" else list(filter(is_contained, design.smooth_terms))
    if inner:
        inner += [t for t in design.terms if t.predictor == term.predictor and t.variables in ((), (surface.by,))]
    indices = np.concatenate([term.indices[:0], *(other.indices for other in inner)])
    return indices[~design.aliased[indices] & (fit.solution.information.diagonal()[indices] > 0)]


def _boundary_test(fit: Fit, term: Term, indices: Integers) -> Test:
    """For a term with no unpenalised part, whose variance is zero under the null (Wood 2013, Biometrika 100:1005).

    The statistic is b' M b, with M the inverse of the term's part of V. Other random effects vary under the null.
    """
    solution, b = fit.solution, fit.tied_coefficients[indices]
    columns = solution.inverse.columns(indices)
    null = columns.T @ (solution.penalty.only(_other_random(fit, term)).added_to(solution.information) @ columns)
    if fit.dependent_covariance:
        null += fit.tied_covariance.block(indices) - columns[indices]
    sizes = np.sqrt(columns[indices].diagonal())
    whiten = np.linalg.inv(np.linalg.cholesky(columns[indices] / np.outer(sizes, sizes))) / sizes
    weights, statistic = np.linalg.eigvalsh(whiten @ null @ whiten.T), np.sum((whiten @ b) ** 2) / fit.scale
    varies = ~np.isin(indices, fit.design.field_centring[2])  # a region at which a field is tied does not
    return Test(statistic, _rank(null[np.ix_(varies, varies)]), upper_tail(statistic, weights, residual_df(fit)))


def _wide_boundary_test(fit: Fit, term: Term) -> Test:
    """The same test from products alone, against a chi-squared with the statistic's first three cumulants.

    With N the null covariance, those are traces of the powers of N M. The first is exact, and the others are probed.
    """
    solution, own, is_random = fit.solution, term.indices, _other_random(fit, term)
    inverse, penalised = solution.inverse, solution.penalty.added_to(solution.information)
    filling, fixed = solution.penalty.only(is_random).added_to(solution.information), solution.penalty.only(~is_random)
    is_other = np.ones(size := len(is_random), bool)
    is_other[own] = False
    without = invert(penalised, is_other)[0]

    def precision(values: Floats) -> Floats:
        product = penalised @ padded(values, own, size)
        return (product - penalised @ (without @ product))[own]

    def inflation(values: Floats) -> Floats:
        return (
            ((fit.tied_covariance - inverse) @ padded(values, own, size))[own]
            if fit.dependent_covariance
            else np.zeros_like(values)
        )

    def null(values: Floats) -> Floats:
        return (inverse @ (filling @ (inverse @ padded(values, own, size))))[own] + inflation(values)

    statistic = float(fit.tied_coefficients[own] @ precision(fit.tied_coefficients[own])) / fit.scale
    probes = sign_probes(np.arange(len(own)), max(_PROBE_ENTRIES // len(own), _FEWEST_PROBES))
    sizes = np.sqrt(inverse.diagonal()[own, None])
    first, left = precision(probes * sizes), precision(null(probes / sizes))
    mean = (fixed.edf(inverse) - is_other * fixed.edf(without)).sum() + np.vdot(probes / sizes, inflation(first))
    squares, cubes = np.vdot(left, right := null(first)), np.vdot(left, null(precision(right)))
    count = int(np.fmin(np.fmax(squares**3 / cubes**2, 1), len(own)))
    moved = count + (statistic - mean) * np.sqrt(count / squares)
    # An error in the scale moves the whole statistic, of which the chi-squared is only a part.
    df = residual_df(fit) * squares / count * (moved / statistic) ** 2
    rank = int(np.count_nonzero(solution.information.diagonal()[own])) or 1
    return Test(statistic, rank, upper_tail(moved, np.ones(count), df))


def _other_random(fit: Fit, tested: Term) -> Booleans:
    """The coefficients that vary under the null."""
    kept = np.zeros(len(fit.solution.coefficients), bool)
    for term in fit.design.terms:
        if term is not tested and isinstance(term.source, Smooth) and not term.source.covariates:
            kept[term.indices] = True
    return kept


def _rank(covariance: Floats) -> int:
    """Judged from correlations, so that a heavy penalty does not lower it."""
    sizes = np.sqrt(np.abs(covariance.diagonal()).clip(1e-300))
    return max(int(np.count_nonzero(np.linalg.eigvalsh(covariance / np.outer(sizes, sizes)) > 1e-7)), 1)
