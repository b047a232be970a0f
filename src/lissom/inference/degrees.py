"""Degrees of freedom, and the uncertainty in the smoothing parameters that they allow for.

H is the information, S the penalty, V the inverse of H + S, and F = V H. rho are the log smoothing parameters.
"""

import numpy as np

from lissom.arrays import Floats
from lissom.fitting import Fit

_FLAT = 1e-8  # a curvature of the criterion, in log-likelihood units, that is no more than rounding error
_PRIOR_PRECISION = 0.1  # on rho; a second-order expansion means nothing over a wider range

_LARGEST_ERROR = 20.0  # of a log variance; beyond it the criterion is flat, and the variance may be anything


def residual_df(fit: Fit) -> float:
    """The degrees of freedom of the scale estimate: infinite if the scale is known."""
    return np.inf if fit.family.known_scale else fit.n_obs - fit.edf


def term_edf(fit: Fit) -> dict[str, float]:
    return {term.label: float(fit.solution.edf[term.indices].sum()) for term in fit.design.smooth_terms}


def reference_df(fit: Fit) -> Floats:
    """The diagonal of 2F - F^2, which is that of I - V S V S. It allows for smoothing bias."""
    solution = fit.solution
    return solution.penalty.edf(solution.inverse.sandwich(solution.penalty.added_to(solution.information * 0.0)))


def has_marginal_likelihood(fit: Fit) -> bool:
    return fit.options.method in ("REML", "ML")


def likelihood_scale(fit: Fit) -> float:
    """The scale that maximises the marginal likelihood, if there is one."""
    return fit.solution.scale if has_marginal_likelihood(fit) else fit.noise_scale


def outer_covariance(fit: Fit, prior_precision: float = 0.0) -> Floats:
    """Of rho and the criterion's other parameters. Directions in which the criterion is flat are left out."""
    values, vectors = np.linalg.eigh(fit.solution.hessian)
    precisions = np.maximum(values, 0) + prior_precision
    return (vectors / np.where(precisions > _FLAT, precisions, np.inf)) @ vectors.T


def covariance_for_roots(fit: Fit) -> Floats:
    """Of rho, for the moves of V's root. The parameters of correlated effects are held: beside a singular covariance
    they would move it without limit, though V itself hardly changes."""
    count = len(fit.solution.rho)
    is_multiplier = np.arange(count) < np.isnan(fit.design.given_smoothing).sum()
    return outer_covariance(fit, _PRIOR_PRECISION)[:count, :count] * np.outer(is_multiplier, is_multiplier)


def outer_errors(fit: Fit, in_rho: Floats, in_log_scale: float) -> Floats:
    """The standard errors of functions with these slopes in rho, as rows. NaN unless the method is REML or ML."""
    solution = fit.solution
    if not has_marginal_likelihood(fit):
        return np.full(len(in_rho), np.nan)
    of_scale, own_variance = np.zeros(len(solution.hessian)), 0.0  # the log scale's slopes in the outer parameters
    if fit.family.constant_curvature:  # the scale was profiled out
        b = fit.tied_coefficients
        total = np.float64(2 * solution.loss + b @ (solution.penalty @ b))
        of_scale[: len(solution.rho)] = fit.penalty_slopes.of_form(b, b)[0] / total
        own_variance = 2 * fit.options.gamma * solution.scale / total
    elif not fit.family.known_scale:
        of_scale[-1] = 1
    gradients = np.pad(in_rho, [(0, 0), (0, len(of_scale) - in_rho.shape[1])]) + in_log_scale * of_scale
    # The slightest of priors makes flat directions very uncertain, rather than left out.
    variances = np.einsum("ij,jk,ik->i", gradients, outer_covariance(fit, prior_precision=1e-6), gradients)
    errors = np.sqrt(variances + in_log_scale**2 * own_variance)
    return np.where(errors > _LARGEST_ERROR, np.inf, errors)


def corrected_edf(fit: Fit) -> float:
    """tr(V' H), where V' allows for the uncertainty in rho (Wood, Pya and Säfken 2016, section 4)."""
    solution, count = fit.solution, len(fit.solution.rho)
    if not count or not has_marginal_likelihood(fit):
        return fit.edf
    slopes, inverse, information = fit.penalty_slopes, solution.inverse, solution.information
    drift = inverse @ (slopes @ fit.tied_coefficients).T
    of_mean = outer_covariance(fit)[:count, :count] * (drift.T @ (information @ drift)) / (fit.scale or np.inf)
    # A root R of V = R R' moves by -V S_j R / 2 in rho_j. Unlike a Cholesky factor's, this is free of the basis.
    traces = slopes.pair_traces(inverse, inverse.sandwich(information))
    of_root = covariance_for_roots(fit) * traces / 4
    return float(min(fit.edf + of_mean.sum() + of_root.sum(), reference_df(fit).sum()))


def n_parameters(fit: Fit) -> float:
    """What AIC and BIC charge for: the corrected edf, the shape parameters, the scale and an estimated rho."""
    return corrected_edf(fit) + fit.family.n_shape + (not fit.family.known_scale) + fit.options.estimates_rho
