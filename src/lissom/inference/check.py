"""Whether a fit can be trusted: its convergence, its basis sizes, and the independence of its residuals."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, DataShards, Partitions
from lissom.data import TableKind, make_table
from lissom.design import Observations, Smooth, Term
from lissom.design.variables import Numeric
from lissom.display import Report, Section, as_text
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family
from lissom.families.responses import recorded
from lissom.fitting import Fit, Selection, evaluate
from lissom.inference.hazards import proportionality_advice, proportionality_tests
from lissom.inference.reports import table_of
from lissom.inference.residuals import pattern_residuals
from lissom.inference.sampling import sample_rows
from lissom.inference.statistics import Statistics
from lissom.inference.whitening import independent_rows

_SAMPLE = 20_000
_NEIGHBOURS = 3  # of each point, in more than one dimension
_NEARLY_FULL = 0.75  # an edf over this share of the basis leaves it little room
_LEAST_AUTOCORRELATION = 0.1  # less does little harm, however sure it is
_ONE_WAY = 0.1  # a column is sorted if its steps one way are under this share of those the other way
_SORTED = "The rows are sorted by the response, so their order says nothing of autocorrelation."


@dataclass(frozen=True, repr=False, eq=False)
class Check(Report):
    converged: bool
    iterations: int
    largest_gradient: float
    autocorrelation: float  # of the residuals of successive rows
    autocorrelation_p_value: float
    autocorrelated: bool
    raise_k: list[str]  # the smooths whose basis looks too small
    dispersion: float  # of counts whose family takes it to be 1, and otherwise NaN
    advice: list[str]
    _basis: dict[str, Any]
    _proportionality: dict[str, Any] | None
    _table_kind: TableKind

    @cached_property
    def basis(self) -> Any:
        """Each smooth's `term`, `k` (the most edf that it can have), `edf`, `k_index` and `p_value`.

        A k-index under 1 means that residuals of neighbouring points are alike, as when the basis misses a pattern.
        """
        return make_table(self._basis, self._table_kind)

    @cached_property
    def proportional_hazards(self) -> Any:
        """For a Cox model, each `term` with the `df`, `statistic` and `p_value` of a test that its effect holds."""
        return self._proportionality and make_table(self._proportionality, self._table_kind)

    def _sections(self) -> list[Section]:
        state = "Converged" if self.converged else "Did not converge"
        search = f"{state} after {self.iterations} steps; the largest gradient is {self.largest_gradient:.2g}."
        p_value = as_text("p_value", self.autocorrelation_p_value)
        serial = f"{self.autocorrelation:.3f} between successive rows (p-value {p_value})."
        basis = [Section("Basis sizes", table=self._basis)] if len(self._basis["term"]) else []
        tests = self._proportionality
        hazards = [Section("Proportional hazards", table=tests)] if tests and len(tests["term"]) else []
        others = Section("Residual autocorrelation", (serial,)), Section("Advice", tuple(self.advice))
        return [Section("Smoothing parameters", (search,)), *basis, *hazards, *others]


@np.errstate(all="ignore")
def check_fit(
    fit: Fit, rows: Partitions[Observations], statistics: Statistics, seed: Any, table_kind: TableKind
) -> Check:
    with independent_rows(fit, rows) as checked:
        sample, (correlation, is_sorted) = sample_rows(checked, _SAMPLE, seed), _autocorrelation(fit, checked)
    solution = fit.solution
    [residuals] = evaluate(fit, sample, pattern_residuals, fit.family, Selection.excluding(fit).raw_coefficients)
    basis = []
    for term in fit.design.smooth_terms:
        k, edf = np.sum(~fit.design.aliased[term.indices]), solution.edf[term.indices].sum()
        basis.append((term.label, k, edf, *_k_index(term, sample, residuals)))
    # Fitting makes successive residuals less alike, by up to about edf / n.
    excess = max(correlation, -correlation - 2 * fit.edf / fit.n_obs, 0.0)
    p_value = 2 * NormalDist().cdf(-excess * fit.n_obs**0.5)
    autocorrelated = bool(excess > _LEAST_AUTOCORRELATION and p_value < 0.01 and not is_sorted)
    cramped = [label for label, k, edf, _, p in basis if p < (0.05 if edf > _NEARLY_FULL * k else 0.001)]
    serial = [_SORTED] if is_sorted else _serial_advice(fit, correlation if autocorrelated else 0.0)
    is_dependent = autocorrelated and correlation > 0
    bases = _basis_advice(cramped, is_dependent=is_dependent) if basis else []
    tests = proportionality_tests(fit, rows) if fit.baseline else None
    return Check(
        converged=solution.converged,
        iterations=solution.iterations,
        largest_gradient=float(np.abs(solution.gradient).max(initial=0)),
        autocorrelation=correlation,
        autocorrelation_p_value=p_value,
        autocorrelated=autocorrelated,
        raise_k=cramped,
        dispersion=statistics.counts.dispersion,
        advice=[
            *_search_advice(fit),
            *([*serial, *bases] if is_dependent else [*bases, *serial]),
            *statistics.counts.advice(fit),
            *(proportionality_advice(tests) if tests else ()),
        ],
        _basis=table_of(("term", "k", "edf", "k_index", "p_value"), basis),
        _proportionality=tests,
        _table_kind=table_kind,
    )


def _search_advice(fit: Fit) -> list[str]:
    if fit.solution.diverging:
        return ["Some responses are predicted perfectly (separation), so the largest effects mean little."]
    other_method = "" if fit.options.method == "REML" else "method='REML', "
    return [] if fit.solution.converged else [f"The fit did not converge. Try {other_method}a lower k or fewer terms."]


def _basis_advice(cramped: list[str], *, is_dependent: bool) -> list[str]:
    if cramped and is_dependent:
        return [
            f"Autocorrelation alone can leave the pattern seen along {', '.join(cramped)}, and a larger k would then "
            "fit noise. Raise k if the pattern remains once the fit allows for it, or if you expect a faster curve."
        ]
    return [
        f"Raise k for {label}: its residuals still hold a pattern. Double k, and keep that if the edf rises clearly."
        for label in cramped
    ] or ["Every basis looks large enough."]


def _serial_advice(fit: Fit, correlation: float) -> list[str]:
    """`correlation` is zero unless it is both sure and large enough to matter."""
    if not correlation:
        return [f"Successive {'whitened ' if fit.serial else ''}residuals look independent."]
    if fit.serial:
        return [
            "The whitened residuals are still autocorrelated, so these AR(1) errors do not describe the dependence.",
            "Let rho be estimated, look for a cycle that the formula lacks, or use method='NCV' with neighbours.",
        ]
    if fit.options.neighbours:
        return ["The residuals are autocorrelated. The fit allows for that within each neighbourhood."]
    if correlation < 0:
        return [
            "Successive residuals are negatively autocorrelated, which makes smooths too stiff and intervals too wide.",
            "Look for rows that come in pairs, a response that was differenced, or a cycle of two rows.",
        ]
    if not fit.family.has_row_losses:
        return [
            "The residuals are autocorrelated in row order. Unless the rows are sorted by their outcome, that makes "
            "smooths too wiggly and intervals too narrow. Add a random effect for groups, or a smooth of time."
        ]
    errors = "correlation=AR1(time column), or " if fit.family.constant_curvature else ""
    return [
        "The residuals are autocorrelated in row order, which makes smooths too wiggly and intervals too narrow.",
        f"Fit with {errors}method='NCV' and neighbours=(time column, distance), or add a random effect for groups.",
    ]


def _k_index(term: Term, rows: Observations, residuals: Floats) -> tuple[float, float]:
    """The variance of the residuals from differences of neighbours, over their plain variance (Wood 2017, 5.9)."""
    smooth = term.source
    assert isinstance(smooth, Smooth)
    covariates = [v for margin in smooth.covariates for v in margin if isinstance(v, Numeric)]
    if (
        not covariates
        or smooth.matrices
        or smooth.stated.is_ridge
        or len(covariates) < sum(map(len, smooth.covariates))
    ):
        return np.nan, np.nan
    if (is_lacking := np.any([variable.lacking(rows.variables) for variable in covariates], axis=0)).any():
        rows, residuals = rows.take(~is_lacking), residuals[~is_lacking]
    if not len(rows) or any(variable.is_unseen for variable in covariates):
        return np.nan, np.nan
    points = np.column_stack([variable.read(rows.variables) for variable in covariates])
    if len(smooth.bases) > 1:  # a tensor product is indifferent to the units of its margins
        points /= [variable.high - variable.low or 1.0 for variable in covariates]
    # Each level of a factor smooth has its own curve, so levels are set too far apart to be neighbours.
    gap = 2 * np.ptp(points, axis=0).sum()
    for factor in smooth.random:
        points[:, 0] += gap * factor.read(rows.variables)
    if smooth.by:
        own = smooth.by.read(rows.variables) == smooth.by.levels.index(str(term.level))
        points, residuals = points[own], residuals[own]
    return _geary(residuals, *_neighbours(points)) if len(points) > 2 * _NEIGHBOURS else (np.nan, np.nan)


def _neighbours(points: Floats) -> tuple[Integers, Integers]:
    """Pairs of rows. Ties are shuffled, or else rows at one point would be paired by their order in the data."""
    shuffled = np.random.default_rng(0).permutation(len(points))
    if points.shape[1] == 1:
        order = shuffled[np.argsort(points[shuffled, 0], kind="stable")]
        return order[:-1], order[1:]
    from scipy.spatial import KDTree

    points = points - points.min(axis=0)
    points += np.random.default_rng(0).uniform(0, 1e-9 * points.max() or 1.0, points.shape)
    nearest = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
    return np.repeat(np.arange(len(points)), _NEIGHBOURS), nearest.ravel()


def _geary(residuals: Floats, first: Integers, second: Integers) -> tuple[float, float]:
    """The index is Geary's c. Its variance over all shuffles of the residuals is known (Cliff and Ord 1981)."""
    n, centred = float(len(residuals)), residuals - residuals.mean()
    differences = np.mean((residuals[first] - residuals[second]) ** 2) / 2
    kurtosis = np.mean(centred**4) / np.mean(centred**2) ** 2
    repeats = np.unique(np.minimum(first, second) * len(residuals) + np.maximum(first, second), return_counts=True)[1]
    pairs, degrees = (np.sum(c**2.0) / len(first) ** 2 for c in (repeats, np.bincount(np.append(first, second))))
    variance = (
        (n - 1) * pairs * (n**2 - 3 * n + 3 - (n - 1) * kurtosis)
        - (n - 1) * degrees * (n**2 + 3 * n - 6 - (n**2 - n + 2) * kurtosis) / 4
        + (n**2 - 3 - (n - 1) ** 2 * kurtosis)
    ) / (n * (n - 2) * (n - 3))
    z = (differences / centred.var(ddof=1) - 1) / np.sqrt(variance)
    return differences / np.mean(residuals**2), NormalDist().cdf(z)


def _autocorrelation(fit: Fit, rows: Partitions[Observations]) -> tuple[float, bool]:
    """That of successive residuals, and whether the rows are merely sorted by the response.

    A steady trend in time sorts the response too, but then it also sorts the fitted values.
    """
    raw = Selection.excluding(fit).raw_coefficients
    sums = np.array(
        list(DataShards(rows.derive(fit.as_modelled), fit.design.layout).map(_serial_sums, fit.family, raw))
    )
    totals, squares, products, firsts, lasts = sums.T[:5]
    mean = totals.sum() / fit.n_obs
    lagged = products.sum() + firsts[1:] @ lasts[:-1] + mean * (firsts[0] + lasts[-1]) - (fit.n_obs + 1) * mean**2
    spread = squares.sum() - fit.n_obs * mean**2
    response_sorted, fit_sorted = (
        steps.min() <= _ONE_WAY * steps.max() for steps in sums[:, 5:].sum(axis=0).reshape(2, 2)
    )
    # Classes may come one after another in any order.
    response_sorted = response_sorted or sums[:, 5:7].sum() < len(fit.family.classes)
    return float(lagged / spread) if spread > 0 else 0.0, bool(response_sorted and not fit_sorted)


def _serial_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[Any, ...]:
    [residuals] = pattern_residuals(shard, family, raw)
    steps = np.diff([recorded(shard.response), linear_predictors(shard, raw)[0]])
    directions = (np.count_nonzero(way * each > 0) for each in steps for way in (1, -1))
    return residuals.sum(), residuals @ residuals, residuals[1:] @ residuals[:-1], *residuals[[0, -1]], *directions
