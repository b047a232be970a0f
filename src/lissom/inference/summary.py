"""A fit's estimates, tests and measures of fit."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from lissom.cached import cached_property
from lissom.data import TableKind, make_table
from lissom.display import Report, Section
from lissom.fitting import Fit
from lissom.inference.coefficients import coefficient_names, parametric_map, public_coefficients, shape_errors
from lissom.inference.degrees import reference_df, term_edf
from lissom.inference.intervals import Coverage
from lissom.inference.populations import degrees_of
from lissom.inference.random_effects import RandomSummary, summarise_random
from lissom.inference.reports import plain, records, table_of
from lissom.inference.significance import term_test
from lissom.inference.statistics import Statistics, information_criteria
from lissom.inference.variance_components import all_components, curve_components


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Report):
    """A `statistic` is t or F where the scale is estimated, and z or chi-squared where it is known."""

    formula: str
    family: str
    predictors: list[str]  # what each linear predictor is
    classes: list[str]  # in the model's order; empty unless the family is of classes
    method: str
    criterion: float
    converged: bool
    n_obs: int
    n_missing: int
    edf: float
    scale: float
    known_scale: bool
    deviance: float
    null_deviance: float
    deviance_explained: float
    r_squared: float
    log_likelihood: float
    aic: float
    bic: float
    aliased: list[str]  # the coefficients that others make redundant
    modelled_level: str | None  # of a binary response that is a factor: the one whose probability is modelled
    dispersion: float  # of counts whose family takes it to be 1, and otherwise NaN
    errors: str | None  # how they are correlated, if they are
    rho: float  # of AR(1) errors, and otherwise NaN
    advice: list[str]
    exponentiated: bool
    _tables: dict[str, dict[str, Any]]
    _level: float
    _has_random_effects: bool
    _random: RandomSummary
    _curves: dict[str, Any]
    _table_kind: TableKind

    @cached_property
    def parametric(self) -> Any:
        """`term`, `estimate`, `se`, `statistic`, `p_value`, `lower` and `upper` of each parametric coefficient.

        A mixed model adds each one's `df`, by Satterthwaite's method.
        An aliased one has NaN. If `exponentiated`, `estimate` and its limits are ratios, and `se` is of the log.
        """
        return make_table(self._tables["parametric"], self._table_kind)

    @cached_property
    def smooth(self) -> Any:
        """`term`, `edf`, `ref_df`, `statistic` and `p_value` of each smooth."""
        return make_table(self._tables["smooth"], self._table_kind)

    @cached_property
    def variance_components(self) -> Any:
        """`term` and `sd` of each penalty, random effect and the scale, with `lower` and `upper` after REML or ML."""
        return make_table(self._tables["variance_components"], self._table_kind)

    @cached_property
    def random_effects(self) -> Any:
        """`term`, `effect`, `sd`, `lower` and `upper` of each random intercept and slope, and of the scale."""
        return make_table(self._tables["random_effects"], self._table_kind)

    @cached_property
    def correlations(self) -> Any:
        """`term`, `effect`, `other`, `correlation`, `lower` and `upper` of each pair of correlated random effects."""
        return make_table(self._tables["correlations"], self._table_kind)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. Each table is a list of rows, and what is not finite is None."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}
        return plain(values | {name: records(table) for name, table in self._tables.items()})

    def _with_limits(self, title: str, table: dict[str, Any], notes: tuple[str, ...] = ()) -> Section:
        if np.isnan(table["lower"]).all():
            return Section(title, notes, {name: table[name] for name in table if name not in ("lower", "upper")})
        return Section(f"{title} ({100 * self._level:g}% limits)", notes, table)

    def _sections(self) -> list[Section]:
        dropped = f" ({self.n_missing:,} dropped for missing values)" if self.n_missing else ""
        criterion = "UBRE" if self.method == "GCV" and self.known_scale else self.method
        heading = (self.family, f"{self.n_obs:,} rows{dropped}, {criterion} score {self.criterion:.6g}")
        modelled: tuple[str, ...] = (
            () if self.modelled_level is None else (f"Models the probability of {self.modelled_level!r}",)
        )
        if len(self.predictors) > 1:
            later = (f"Terms marked .{k}: {label}" for k, label in enumerate(self.predictors[1:], 1))
            modelled = (f"Unmarked terms: {self.predictors[0]}", *later)
        elif self.classes:
            modelled = (f"Classes, from the first: {', '.join(self.classes)}", f"Terms: {self.predictors[0]}")
        warning = () if self.converged else ("The smoothing parameters did not converge: see check().",)
        aliased = (f"Aliased with other terms, and held at zero: {', '.join(self.aliased)}",) if self.aliased else ()
        single, several = ("z", "chi-squared") if self.known_scale else ("t", "F")
        single = "Satterthwaite's t" if self._has_random_effects else single
        exponentiated = ", exponentiated" if self.exponentiated else ""
        of_logs = ("Each se is that of the estimate's logarithm.",) if self.exponentiated else ()
        tables = [
            Section(
                f"Parametric coefficients{exponentiated} ({single} tests, {100 * self._level:g}% limits)",
                of_logs,
                table=self._tables["parametric"],
            ),
            Section(f"Smooth terms (approximate {several} tests)", table=self._tables["smooth"]),
        ]
        if self._random.n_terms:
            tables.append(self._with_limits("Random effects", self._random.deviations, self._random.notes))
            tables.append(self._with_limits("Correlations of random effects", self._random.correlations))
        if self._has_random_effects:
            tables.append(self._with_limits("Variance components of curves", self._curves))
        shares = [] if np.isnan(self.deviance_explained) else [f"Deviance explained {self.deviance_explained:.1%}"]
        if not np.isnan(self.r_squared):
            shares.append(f"{'adjusted' if shares else 'Adjusted'} R-squared {self.r_squared:.3f}")
        measures = [
            *([", ".join(shares)] if shares else []),
            f"Deviance {self.deviance:.6g}, edf {self.edf:.2f}, scale {self.scale:.5g}",
            *([] if np.isnan(self.aic) else [f"AIC {self.aic:.2f}, BIC {self.bic:.2f}"]),
        ]
        filled = [section for section in tables if section.table and len(section.table["term"])]
        advice = [Section("Advice", tuple(self.advice))] if self.advice else []
        return [
            Section(self.formula, heading + modelled + ((self.errors,) if self.errors else ()) + warning),
            *filled,
            Section("Fit", (*measures, *aliased)),
            *advice,
        ]


def summarise_fit(
    fit: Fit, statistics: Statistics, table_kind: TableKind, *, exponentiate: bool = False, level: float = 0.95
) -> Summary:
    design, names = fit.design, np.array(coefficient_names(fit), object)
    aic, bic = information_criteria(fit, statistics)
    random, curves = summarise_random(fit, Coverage(level=level).level), curve_components(fit, level)
    return Summary(
        formula=", ".join(fit.model.texts),
        family=repr(fit.family),
        predictors=fit.family.predictor_labels,
        classes=list(fit.family.classes),
        method=fit.options.method,
        criterion=float(fit.solution.criterion),
        converged=fit.solution.converged,
        n_obs=fit.n_obs,
        n_missing=fit.n_missing,
        edf=fit.edf,
        scale=float(fit.scale),
        known_scale=fit.family.known_scale,
        deviance=statistics.deviance,
        null_deviance=statistics.null_deviance,
        deviance_explained=statistics.deviance_explained,
        r_squared=statistics.r_squared,
        log_likelihood=statistics.log_likelihood,
        aic=aic,
        bic=bic,
        aliased=names[design.aliased[design.public_indices]].tolist(),
        modelled_level=response.levels[1] if (response := design.layout.response) and not fit.family.classes else None,
        dispersion=statistics.counts.dispersion,
        advice=statistics.counts.advice(fit),
        errors=fit.serial.describe(fit.options.correlation) if fit.serial else None,
        rho=fit.serial.rho if fit.serial else np.nan,
        exponentiated=bool(exponentiate),
        _level=level,
        _tables={
            "parametric": _parametric_table(fit, names, Coverage(level=level), exponentiate=exponentiate),
            "smooth": _smooth_table(fit),
            "variance_components": all_components(fit, curves, random.deviations),
            "random_effects": random.deviations,
            "correlations": random.correlations,
        },
        _has_random_effects=bool(fit.design.grouped_terms),
        _random=random,
        _curves=curves,
        _table_kind=table_kind,
    )


@np.errstate(all="ignore")
def _parametric_table(fit: Fit, names: Any, coverage: Coverage, *, exponentiate: bool) -> dict[str, Any]:
    from scipy.special import stdtr

    design, size = fit.design, len(fit.design.uncentre)
    shown, to_public = design.public_indices < size, parametric_map(fit)
    indices = design.public_indices[shown]
    variances = fit.scale * ((to_public @ fit.covariance.columns(np.arange(size))[:size]) * to_public).sum(axis=1)
    variances += ((to_public @ shape_errors(fit)[:size]) ** 2).sum(axis=1)
    estimate = np.where(design.aliased[indices], np.nan, public_coefficients(fit)[shown])
    se = np.where(design.aliased[indices], np.nan, np.sqrt(variances[indices].clip(0)))
    df = np.where(design.aliased[indices], np.nan, degrees_of(fit, np.arange(size))(to_public[indices]))
    p_value = 2 * stdtr(df, -np.abs(estimate / se))
    reach, as_reported = coverage.half_widths(df) * se, np.exp if exponentiate else np.asarray
    return {
        "term": names[shown],
        "estimate": as_reported(estimate),
        "se": se,
        "statistic": estimate / se,
        **({"df": df} if fit.design.grouped_terms else {}),
        "p_value": p_value,
        "lower": as_reported(estimate - reach),
        "upper": as_reported(estimate + reach),
    }


def _smooth_table(fit: Fit) -> dict[str, Any]:
    rows, ranks, edf = [], reference_df(fit), term_edf(fit)
    for term in fit.design.smooth_terms:
        test = term_test(fit, term, ranks)
        rows.append((term.label, edf[term.label], test.df, test.reported(fit), test.p_value))
    return table_of(("term", "edf", "ref_df", "statistic", "p_value"), rows)
