"""What a model learns from the missing values of its rows, under missing="indicator"."""

from dataclasses import replace

import numpy as np

from lissom.design.sketches import Distinct, LevelCounts, Moments
from lissom.design.specification import Specification, indicator_of
from lissom.design.summary import DataSummary


def indicated_columns(model: Specification, summary: DataSummary) -> tuple[str, ...]:
    """The columns that numeric variables lack in some rows, though not in all."""
    numeric = [v for v in model.variables if v.text in summary.absent and _is_numeric(v.text, summary)]
    names = dict.fromkeys(name for variable in numeric for name in variable.columns if name not in variable.guarded)
    return tuple(str(name) for name in names if 0 < summary.share_missing(name) < 1)


def with_stand_ins(model: Specification, summary: DataSummary) -> DataSummary:
    """With the moments of the indicators, and a constant in place of numbers that were never seen."""
    variables, margins, n_rows = dict(summary.variables), dict(summary.margins), summary.n_rows
    for name in model.indicators:
        share = summary.share_missing(name)
        variables.setdefault(indicator_of(name).text, Moments(share, n_rows * np.array([1, 0, share - share**2]), 0, 1))
    for variable in model.variables:
        variables.setdefault(variable.text, Moments.of(np.zeros(1), 2 * (variable.degree or 1)))
    means = {name: moments.mean for name, moments in variables.items() if isinstance(moments, Moments)}
    for margin in (margin for formula in model.formulas for smooth in formula.smooths for margin in smooth.margins):
        if names := tuple(variable.text for variable in margin.variables if variable.text in means):
            margins.setdefault(names, Distinct.of([np.array([means[name]]) for name in names]))
    return replace(summary, variables=variables, margins=margins)


def separating(model: Specification, summary: DataSummary) -> tuple[str, ...]:
    """The variables whose effect of being missing may have no finite estimate, as when those rows are all successes.

    Several can also separate together, by the few rows that lack one and not another. Only a link without units
    allows a prior for that, since it would apply to well-measured effects too.
    """
    if model.family.constant_curvature:
        return ()
    sources = {indicator_of(name).text: name for name in model.indicators}
    sources |= {
        v.text: v.text for v in model.variables if v.text in summary.absent and not _is_numeric(v.text, summary)
    }
    is_unitless = model.family.known_scale and model.family.link.name in ("log", "logit", "probit", "cloglog")
    takes_all = is_unitless and len(sources) > 1
    return tuple(v for v, name in sources.items() if takes_all or _is_one_sided(summary.absent[name], summary))


def _is_one_sided(response: Moments | LevelCounts, summary: DataSummary) -> bool:
    return len(response.used) < len(summary.response_counts) if isinstance(response, LevelCounts) else not response.sd


def _is_numeric(name: str, summary: DataSummary) -> bool:
    return not isinstance(summary.variables.get(name), LevelCounts)
