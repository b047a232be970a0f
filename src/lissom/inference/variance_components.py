"""Smoothing parameters as the standard deviations of random effects: sd^2 = scale / lambda."""

from statistics import NormalDist
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.design import Smooth
from lissom.fitting import Fit
from lissom.inference.degrees import has_marginal_likelihood, likelihood_scale, outer_covariance

_Z = NormalDist().inv_cdf(0.975)
_LARGEST_ERROR = 10.0  # of a log sd; beyond it the criterion is flat, and the component may be anything from zero up


def penalty_names(fit: Fit) -> list[str]:
    """mgcv's: the term's label, numbered if it has several penalties."""
    names = {
        row: f"{term.label}{rank + 1 if len(term.penalties) > 1 else ''}"
        for term in reversed(fit.design.terms)  # those that share a penalty go by the first one's name
        for rank, row in enumerate(term.penalties)
    }
    return [names[row] for row in sorted(names)]


@np.errstate(all="ignore")
def variance_components(fit: Fit) -> dict[str, Any]:
    """Each penalty's `sd`, and the scale's if it is estimated. After REML or ML they have 95% intervals."""
    names, estimated = penalty_names(fit), np.isnan(fit.design.given_smoothing)
    sd, errors = np.sqrt(likelihood_scale(fit) / np.append(_precisions(fit), 1.0)), np.full(len(names) + 1, np.nan)
    if has_marginal_likelihood(fit):
        errors[np.append(estimated, True)] = _log_errors(fit)
    factors = np.exp(_Z * np.where(errors > _LARGEST_ERROR, np.inf, errors))
    table = {"term": np.array([*names, "scale"], object), "sd": sd, "lower": sd / factors, "upper": sd * factors}
    return {name: values[: len(names) + (not fit.family.known_scale)] for name, values in table.items()}


def _precisions(fit: Fit) -> Floats:
    """Those of random effects are in the effects' own units. A curve's has no natural unit, and takes that of `sp=`."""
    units = fit.design.penalty_units.copy()
    for term in fit.design.terms:
        if isinstance(term.source, Smooth) and term.source.random:
            units[list(term.penalties)] = 1
    return fit.multipliers / units


def _log_errors(fit: Fit) -> Floats:
    """The standard errors of log sd, for each estimated penalty and then for the scale."""
    solution, count = fit.solution, len(fit.solution.rho)
    in_scale, own_variance = np.zeros(len(solution.hessian)), 0.0  # of the log scale, in the outer parameters
    if fit.family.constant_curvature:  # the scale was profiled out
        b = solution.coefficients
        total = np.float64(2 * solution.loss + b @ (solution.penalty @ b))
        in_scale = fit.penalty_slopes.of_form(b, b)[0] / total
        own_variance = 2 * fit.options.gamma * solution.scale / total
    elif not fit.family.known_scale:
        in_scale[-1] = 1
    gradients = np.vstack([in_scale - np.eye(count, len(in_scale)), in_scale])
    # The slightest of priors makes flat directions very uncertain, rather than left out.
    variances = np.einsum("ij,jk,ik->i", gradients, outer_covariance(fit, prior_precision=1e-6), gradients)
    return np.sqrt(variances + own_variance) / 2
