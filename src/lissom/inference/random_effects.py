"""What a mixed model says of its random effects: their standard deviations, correlations and predicted values."""

from itertools import combinations
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.design import Smooth, Term
from lissom.design.parametric import INTERCEPT
from lissom.design.random_effects import CorrelatedEffects
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.fitting.penalties import correlated_blocks
from lissom.inference.degrees import likelihood_scale, outer_errors
from lissom.inference.grids import fitted_cells
from lissom.inference.intervals import Coverage
from lissom.inference.reports import table_of

_NEGLIGIBLE = 1e-6  # a variance, as a share of that with which a level's own rows would give its effect


class Spread(NamedTuple):
    """Of one term's effects, relative to the scale."""

    covariance: Floats
    slopes: Floats  # its derivative in each of the smoothing parameters
    is_zero: np.ndarray  # for each effect
    is_singular: bool


class RandomSummary(NamedTuple):
    deviations: dict[str, Any]
    correlations: dict[str, Any]
    notes: tuple[str, ...]
    n_terms: int


def random_terms(fit: Fit) -> list[Term]:
    """Intercepts and slopes by level, as opposed to curves."""
    return [term for term in fit.design.terms if isinstance(term.source, Smooth) and not term.source.covariates]


def effect_names(term: Term) -> list[str]:
    source = term.source
    assert isinstance(source, Smooth)
    if isinstance(source, CorrelatedEffects):
        return source.names
    return [":".join(variable.name for variable in source.multipliers) or INTERCEPT]


@np.errstate(all="ignore")
def summarise_random(fit: Fit, level: float) -> RandomSummary:
    """Limits are Wald's, for the log of a standard deviation and for Fisher's transform of a correlation."""
    deviations, correlations, notes, z = [], [], [], NormalDist().inv_cdf((1 + level) / 2)
    for term in random_terms(fit):
        (covariance, slopes, is_zero, is_singular), names = _spread(fit, term), effect_names(term)
        variances = np.where(is_zero, np.nan, covariance.diagonal())
        in_logs = slopes.diagonal(axis1=1, axis2=2) / variances
        sds, factors = np.sqrt(likelihood_scale(fit) * variances), np.exp(z * outer_errors(fit, in_logs.T, 1.0) / 2)
        for name, sd, factor in zip(names, sds, factors, strict=True):
            deviations.append((term.label, name, np.nan_to_num(sd), sd / factor, sd * factor))
        for a, b in combinations(range(len(names)), 2):
            r = covariance[a, b] / (size := np.sqrt(variances[a] * variances[b]))
            gradient = (slopes[:, a, b] / size - r * (in_logs[:, a] + in_logs[:, b]) / 2) / (1 - r**2)
            reach = z * outer_errors(fit, gradient[None], 0.0)[0] * np.array([-1, 1])
            values = (np.sign(r), np.nan, np.nan) if 1 - abs(r) < _NEGLIGIBLE else (r, *np.tanh(np.arctanh(r) + reach))
            correlations.append((term.label, names[a], names[b], *values))
        notes += _notes(fit, term, np.array(names)[is_zero].tolist(), is_singular)
    if not fit.family.known_scale:
        sd, error = likelihood_scale(fit) ** 0.5, outer_errors(fit, np.zeros((1, len(fit.solution.rho))), 1.0)[0]
        deviations.append(("scale", "", sd, sd / np.exp(z * error / 2), sd * np.exp(z * error / 2)))
    text = ("term", "effect", "other")
    return RandomSummary(
        table_of(("term", "effect", "sd", "lower", "upper"), deviations, text),
        table_of((*text, "correlation", "lower", "upper"), correlations, text),
        tuple(notes),
        len(random_terms(fit)),
    )


def level_effects(fit: Fit, terms: list[Term], level: float) -> dict[str, Any]:
    """`term`, `level`, `effect`, `fit`, `se`, `lower` and `upper`, for each effect of each level."""
    known = random_terms(fit)
    if not terms or any(term not in known for term in terms):
        those = f"Its terms of that kind are {', '.join(term.label for term in known)}." if known else "It has none."
        raise InputError(f"random_effects() shows a model's terms such as (1 | g) or s(g, bs='re'). {those}")
    tables = [_level_effects(fit, term) for term in terms]
    table = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
    reach = Coverage(level=level).pointwise(fit) * table["se"]
    return table | {"lower": table["fit"] - reach, "upper": table["fit"] + reach}


def _level_effects(fit: Fit, term: Term) -> dict[str, Any]:
    source, names, cells = term.source, effect_names(term), fitted_cells(fit, term)
    assert isinstance(source, Smooth)
    indices = term.indices.reshape(-1, len(names))[cells]
    to_public = source.uncentre if isinstance(source, CorrelatedEffects) else np.ones((1, 1))
    variances = np.einsum("ia,lab,ib->il", to_public, fit.covariance.sub_blocks(indices), to_public)
    codes = np.unravel_index(cells, [len(factor.levels) for factor in source.random])
    parts = (np.array(factor.levels, object)[code] for factor, code in zip(source.random, codes, strict=True))
    levels = np.array(list(map(":".join, zip(*parts, strict=True))), object)
    return {
        "term": np.full(indices.size, term.label, object),
        "level": np.tile(levels, len(names)),
        "effect": np.array(names, object).repeat(len(levels)),
        "fit": (to_public @ fit.solution.coefficients[indices].T).ravel(),
        "se": np.sqrt(fit.scale * variances.clip(0)).ravel(),
    }


def _spread(fit: Fit, term: Term) -> Spread:
    rho, design = fit.solution.rho, fit.design
    if not isinstance(term.source, CorrelatedEffects):
        row, estimated = term.penalties[:1], np.isnan(design.given_smoothing)
        variance = 1 / fit.multipliers[list(row)].sum()
        slopes = -variance * np.isin(np.flatnonzero(estimated), row)
        slopes = np.append(slopes, np.zeros(len(rho) - len(slopes)))
        # The search stops once the whole term has about a millionth of a degree of freedom left.
        is_zero = (
            slopes.any() and variance * fit.solution.information.diagonal()[term.indices].sum() < 1e3 * _NEGLIGIBLE
        )
        return Spread(np.array([[variance]]), slopes[:, None, None], np.array([is_zero]), is_singular=False)
    block, uncentre = correlated_blocks(design)[term], term.source.uncentre
    root, slopes = block.root(rho[block.parameters]), np.zeros((len(rho), block.rank, block.rank))
    slopes[block.parameters] = uncentre @ block.covariance_slopes(rho[block.parameters]) @ uncentre.T
    covariance = uncentre @ root @ root.T @ uncentre.T
    is_zero = covariance.diagonal() < _NEGLIGIBLE * uncentre**2 @ block.units**2
    rank = np.count_nonzero(np.linalg.svdvals(root / block.units[:, None]) ** 2 > _NEGLIGIBLE)
    return Spread(covariance, slopes, is_zero, bool(rank < np.count_nonzero(~is_zero)))


def _notes(fit: Fit, term: Term, zeros: list[str], is_singular: bool) -> list[str]:
    notes = []
    if zeros:
        notes.append(f"{term.label}: the variance of {', '.join(zeros)} is zero. Levels differ no more than by chance.")
    if is_singular:
        perfect = "the effects are perfectly correlated"
        fault = perfect if len(effect_names(term)) == 2 else "some effects follow exactly from the others"
        notes.append(f"{term.label}: {fault}. The fit stands, but the data would support a simpler term.")
    if fit.family.constant_curvature and len(fitted_cells(fit, term)) * len(effect_names(term)) >= fit.n_obs:
        notes.append(f"{term.label} has as many effects as there are rows, so its variance and the scale are mixed up.")
    return notes
