"""Whether a fit can be trusted: its convergence, its basis sizes, and the independence of its residuals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions
from lissom.cached import cached_property
from lissom.data import TableKind, make_table
from lissom.design import Observations
from lissom.display import Report, Section, as_text
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family
from lissom.families.responses import recorded
from lissom.fitting import Fit, Selection, evaluate
from lissom.inference.hazards import proportionality_advice, proportionality_tests
from lissom.inference.k_index import k_index
from lissom.inference.reports import table_of
from lissom.inference.residuals import pattern_residuals
from lissom.inference.sampling import sample_rows
from lissom.inference.statistics import Statistics
from lissom.inference.whitening import independent_rows

_SAMPLE = 20_000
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
        basis.append((term.label, k, edf, *k_index(term, sample, residuals)))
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
            *statistics.counts.advice(fit),
            *(proportionality_advice(tests) if tests else ()),
            *([*serial, *bases] if is_dependent else [*bases, *serial]),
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
