"""Fitted models side by side: by AIC, or by a test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.data import make_table
from lissom.design.variables import Categorical, Variable
from lissom.errors import InputError
from lissom.inference.anova import nested_table
from lissom.inference.degrees import n_parameters
from lissom.inference.reports import table_of
from lissom.models.fitted import Fitted
from lissom.models.gam import GAM


@single_threaded_blas()
def aic(models: Mapping[str, GAM] | Sequence[GAM]) -> Any:
    """A table of `model`, `df`, `aic` and its `difference` from the lowest, with the best model first.

    Args:
        models: Fitted models of the same rows and response, by name. In a list they are named by their formulas.

    Example:
        ls.aic({"line": ls.GAM("y ~ x").fit(data), "curve": ls.GAM("y ~ s(x)").fit(data)})
    """
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise InputError("aic takes a dict or a list of fitted models. For one model, use model.aic.")
    named = models.items() if isinstance(models, Mapping) else [(getattr(m, "formula", m), m) for m in models]
    states = _of_same_rows([(str(name), model) for name, model in named])
    rows = [(name, n_parameters(state.fit), state.aic_and_bic[0]) for name, state in states]
    if lacking := [name for name, _, value in rows if np.isnan(value)]:
        raise InputError(f"{lacking[0]!r} has no likelihood, and so no AIC. Use compare(), which cross-validates.")
    table = table_of(("model", "df", "aic"), sorted(rows, key=lambda row: row[2]), text=("model",))
    return make_table(table | {"difference": table["aic"] - table["aic"][0]}, states[0][1].table_kind)


@single_threaded_blas()
def anova(small: GAM, large: GAM) -> Any:
    """A test of whether a model needs the terms that a larger one adds: one row of `df`, `deviance`, `statistic` and
    `p_value`. It is approximate where the models have smooths, and best after method="ML".

    Args:
        small: A fitted model.
        large: One of the same rows and family that contains it.

    Example:
        ls.anova(ls.GAM("y ~ s(x)").fit(data), ls.GAM("y ~ s(x) + g").fit(data))
    """
    (_, first), (_, second) = _of_same_rows([("the first model", small), ("the second", large)])
    return make_table(nested_table(first.fit, second.fit, first.statistics, second.statistics), first.table_kind)


def _of_same_rows(models: list[tuple[str, Any]]) -> list[tuple[str, Fitted]]:
    if others := [model for _, model in models if not isinstance(model, GAM)]:
        raise InputError(f"Only fitted GAMs can be compared this way, not {others[0]!r}. compare() takes formulas.")
    states = [(name, model.state) for name, model in models]
    if len({(s.fit.family.has_baseline, frozenset(s.fit.model.formulas[0].strata)) for _, s in states}) > 1:
        raise InputError(
            "A Cox model's partial likelihood can be compared only with that of another with the same strata. "
            "Use compare() with metric='concordance'."
        )
    for index, (name, state) in enumerate(states):
        for earlier, other in states[:index]:
            if reason := _difference(other, state):
                raise InputError(
                    f"{earlier!r} and {name!r} were not fitted to the same rows and response: {reason}. Drop the rows "
                    "that lack a value for any of the models, and give them all one response."
                )
    return states


def _difference(first: Fitted, second: Fitted) -> str | None:
    if first.fit.n_obs != second.fit.n_obs:
        return f"they have {first.fit.n_obs:,} and {second.fit.n_obs:,} rows"
    if all(state.rows or state.statistics.profile for state in (first, second)):
        a, b = first.profile.response_moments, second.profile.response_moments
        if (np.abs(a - b) > 1e-10 * np.array([a[1] ** 0.5, a[1]])).any():
            return "their responses differ"
    for name, ours in first.fit.design.layout.variables.items():
        theirs = second.fit.design.layout.variables.get(name)
        if theirs is not None and type(ours) is type(theirs) and _extent(ours) != _extent(theirs):
            return f"their rows differ in {name!r}"
    return None


def _extent(variable: Variable) -> list[float]:
    return sorted(variable.counts) if isinstance(variable, Categorical) else [variable.low, variable.high]
