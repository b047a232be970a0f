"""Tests of whole terms, and of one model against another that contains it."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from lissom.design import Smooth, Term
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.inference.coefficients import parametric_map, shape_errors
from lissom.inference.degrees import corrected_edf, reference_df
from lissom.inference.populations import degrees_of, joint_df
from lissom.inference.reports import table_of
from lissom.inference.significance import Test, term_test
from lissom.inference.statistics import Statistics


def term_table(fit: Fit) -> dict[str, Any]:
    """A `statistic` is F where the scale is estimated, and chi-squared where it is known."""
    rows, ranks = [], reference_df(fit)
    for term in (term for term in fit.design.terms if term.variables):
        test = term_test(fit, term, ranks) if isinstance(term.source, Smooth) else _wald(fit, term)
        rows.append((term.label, test.df, test.reported(fit), test.p_value))
    return table_of(("term", "df", "statistic", "p_value"), rows)


def _wald(fit: Fit, term: Term) -> Test:
    """Of a parametric term's coefficients as R codes them, so that a main effect is tested at the reference levels."""
    design, size = fit.design, len(fit.design.uncentre)
    to_public = parametric_map(fit)[term.indices[~design.aliased[term.indices]]]
    if not len(to_public) or np.isnan(fit.scale):
        return Test(np.nan, len(to_public), np.nan)
    used = np.flatnonzero(to_public.any(axis=0))
    covariance = to_public[:, used] @ fit.covariance.columns(used)[used] @ to_public[:, used].T
    if (of_shape := to_public @ shape_errors(fit)[:size]).size:
        covariance += of_shape @ of_shape.T / fit.scale
    sizes = np.sqrt(covariance.diagonal())
    z = to_public @ fit.solution.coefficients[:size] / sizes
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = z @ np.linalg.lstsq(covariance / np.outer(sizes, sizes), z)[0] / fit.scale
    independent = np.linalg.eigh(covariance / np.outer(sizes, sizes))[1].T / sizes @ to_public[:, used]
    return Test(statistic, len(z), _tail(statistic, len(z), joint_df(degrees_of(fit, used)(independent))))


def nested_table(small: Fit, large: Fit, of_small: Statistics, of_large: Statistics) -> dict[str, Any]:
    """The likelihood ratio, or F where the scale is estimated. Degrees of freedom allow for smoothing."""
    if (type(small.family), small.family.link) != (type(large.family), large.family.link):
        raise InputError(f"A {small.family!r} model is not nested in a {large.family!r} one. Compare them by aic().")
    if large.family.quantile_levels:
        raise InputError("Quantile models have no likelihood to test by. Use compare(), or the larger one's anova().")
    if extra := [name for name in small.model.columns if name not in large.model.columns]:
        raise InputError(
            f"The first model is not nested in the second, which lacks {extra[0]!r}. Give the smaller model first, "
            "or compare them by aic()."
        )
    if small.serial and not large.serial:
        raise InputError("Only the first model has AR(1) errors, so it is not nested in the second. Use aic().")
    # Smoothing can shrink an added term to nothing, but it had at least one chance to fit.
    df, gain = max(_test_df(large) - _test_df(small), 1.0), of_small.deviance - of_large.deviance
    if large.family.known_scale or large.family.n_shape or large.serial:
        has_likelihood = np.isfinite(of_large.log_likelihood)
        statistic = max(2 * (of_large.log_likelihood - of_small.log_likelihood) if has_likelihood else gain, 0.0)
        p_value = _tail(statistic, df, np.inf)
    else:
        statistic = max(gain, 0.0) / large.scale / df if large.scale else np.inf
        p_value = _tail(statistic * df, df, max(large.n_obs - _test_df(large), 1.0))
    return table_of(("df", "deviance", "statistic", "p_value"), [(df, gain, statistic, p_value)])


def _test_df(fit: Fit) -> float:
    return float(
        reference_df(fit).sum() + corrected_edf(fit) - fit.edf + fit.family.n_shape + fit.options.estimates_rho
    )


def _tail(chi_squared: float, df: float, scale_df: float) -> float:
    return float(chdtrc(df, chi_squared) if scale_df == np.inf else fdtrc(df, scale_df, chi_squared / df))
