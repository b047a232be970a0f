"""What the rows say of a Cox model: its deviance, its Schoenfeld residuals, and whether hazards are proportional."""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, Partitions, blocks_of
from lissom.design import Observations, Smooth, Term
from lissom.engine.likelihood.partial import PartialLikelihood
from lissom.fitting import Fit
from lissom.fitting.hazards.event_times import ends_of
from lissom.fitting.hazards.problem import BinnedShards
from lissom.inference.coefficients import check_dense_size, public_coefficients
from lissom.inference.reports import table_of

_SURE = 0.01  # the p-value under which a term's effect is said to change with time


@np.errstate(all="ignore")
def partial_deviances(fit: Fit, rows: Partitions[Observations]) -> tuple[float, float]:
    """The deviance and the null deviance. In the saturated model, only those who fail at a time are at risk then."""
    null_loss, sets = _likelihood(fit, rows).risk_sets(np.zeros(fit.design.transform.size))
    events = sets.events[sets.events > 0]
    saturated = events @ np.log(events)
    return float(2 * (fit.solution.loss - saturated)), float(2 * (null_loss - saturated))


def with_risk_means(fit: Fit, rows: Partitions[Observations]) -> Fit:
    """The fit with the `means` of its baseline, if it has put them off."""
    if fit.baseline is None or fit.baseline.means is not None:
        return fit
    likelihood = _likelihood(fit, rows)
    _, sets = likelihood.risk_sets(fit.solution.coefficients)
    return replace(fit, baseline=replace(fit.baseline, means=likelihood.means(sets)))


def schoenfeld_residuals(fit: Fit, rows: Partitions[Observations]) -> Floats:
    """Input rows by coefficients: a failing row's columns less their means over those at risk. NaN for other rows."""
    check_dense_size("The Schoenfeld residuals", fit.n_obs, fit.design.transform.size, "Use check() to test the terms.")
    return np.concatenate(list(rows.map(_schoenfeld, with_risk_means(fit, rows))))


def _schoenfeld(rows: Observations, fit: Fit) -> Floats:
    assert fit.baseline is not None
    assert fit.baseline.means is not None
    design, failed = fit.design, ends_of(rows).is_exact
    out, events = np.full((len(rows), len(design.public_indices)), np.nan), rows.take(failed)
    if blocks := blocks_of(events, design.layout):
        columns = np.vstack([design.transform.rows(DataShard(block, design.layout).matrix) for block in blocks])
        out[failed] = design.public_columns(columns - fit.baseline.means[fit.baseline.times.bins_of(events)])
    return rows.aligned(out)


def risk_residuals(fit: Fit, rows: Observations) -> tuple[Floats, Floats]:
    """The time of each event among the rows, and the Schoenfeld residual of its whole linear predictor."""
    events = rows.take(ends_of(rows).is_exact)
    return ends_of(events).lower, _schoenfeld(events, fit) @ public_coefficients(fit)


@np.errstate(all="ignore")
def proportionality_tests(fit: Fit, rows: Partitions[Observations]) -> dict[str, Any]:
    """Score tests of each term times g(t), the share of the events up to t (Grambsch and Therneau 1994).

    A smooth is tested by its fitted curve, on one degree of freedom.
    """
    from scipy.special import chdtrc

    assert fit.baseline is not None
    likelihood = _likelihood(fit, rows)
    _, sets = likelihood.risk_sets(fit.solution.coefficients)
    _, places = np.unique(fit.baseline.times.keys.imag, return_inverse=True)
    shares = (np.bincount(places, sets.events).cumsum() / sets.events.sum())[places]
    # The likelihood takes multipliers of 0 or more, so g is centred afterwards.
    (g0, g1, _), hessians = zip(*(likelihood.derivatives(sets, shares**k) for k in range(3)), strict=True)
    mean, (h0, h1, h2) = np.average(shares, weights=sets.events), (each.dense() for each in hessians)
    gradient, mixed, own = g1 - mean * g0, h1 - mean * h0, h2 - 2 * mean * h1 + mean**2 * h0
    variance = own - mixed @ (fit.solution.inverse @ mixed)
    tests = []
    for term in (term for term in fit.design.terms if term.variables):
        if (directions := _directions(fit, term)).size:
            score = gradient[term.indices] @ directions
            precision = np.linalg.pinv(directions.T @ variance[np.ix_(term.indices, term.indices)] @ directions)
            statistic = max(score @ precision @ score, 0.0)
            tests.append((term.label, len(score), statistic, chdtrc(len(score), statistic)))
    return table_of(("term", "df", "statistic", "p_value"), tests)


def proportionality_advice(tests: dict[str, Any]) -> list[str]:
    changing = [str(term) for term, p_value in zip(tests["term"], tests["p_value"], strict=True) if p_value < _SURE]
    if not changing:
        return ["The hazards look proportional."] * bool(len(tests["term"]))
    return [
        f"The effect of {' and that of '.join(changing)} changes with time, so a hazard ratio is only an average. Plot "
        "residuals('schoenfeld') against time, or move a factor into strata()."
    ]


def _directions(fit: Fit, term: Term) -> Floats:
    """The combinations of the term's coefficients that are allowed to change with time."""
    if not isinstance(term.source, Smooth):
        return np.eye(len(term.indices))[:, ~fit.design.aliased[term.indices]]
    curve = fit.solution.coefficients[term.indices, None]
    return curve / np.abs(curve).max() if curve.any() else curve[:, :0]


def _likelihood(fit: Fit, rows: Partitions[Observations]) -> PartialLikelihood:
    assert fit.baseline is not None
    shards = BinnedShards(rows, fit.design.layout, fit.baseline.times)
    return shards.likelihood(fit.n_obs, fit.design.transform, fit.family)
