"""The whole query."""

from collections.abc import Iterable, Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.design.labels import distinct_labels, offset_label
from lissom.design.variables import Categorical
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.inference.effects import coefficients_of
from lissom.sql import syntax
from lissom.sql.means import means_sql
from lissom.sql.terms import Names, predictor_sql
from lissom.sql.variables import ROWS, Translator, column, level_literals


def model_query(selection: Selection, table: str | Sequence[str], keep: Iterable[str], *, on_link_scale: bool) -> str:
    """A row's prediction is NULL where `predict` gives NaN, and where that would refuse a new level."""
    fit, family, parts = selection.fit, selection.fit.family, table.split(".") if isinstance(table, str) else table
    if not isinstance(parts, list | tuple) or not parts or not all(isinstance(part, str) and part for part in parts):
        raise InputError(f"table must be a table's name, such as 'policies' or 'sales.policies', not {table!r}.")
    variables, names, offsets = _variables(selection)
    held = _held(selection, names)
    coefficients = coefficients_of(fit, selection.terms)
    count = 1 if on_link_scale or family.mean_follows_link else family.n_predictors
    is_undefined = _is_undefined(selection, list(variables), names, held)
    predictors = {}
    for k in range(count):
        eta = syntax.total([predictor_sql(fit.design, coefficients, k, held), *offsets[k]])
        predictors[f"eta_{k}"] = syntax.case(((test, "NULL") for test in is_undefined), eta)
    means = list(predictors) if on_link_scale else means_sql(family, list(predictors))
    labels = (
        [f"prediction_{label}" for label in family.classes or family.quantile_levels]
        if len(means) > 1
        else ["prediction"]
    )
    means = [syntax.case([("eta_0 IS NOT NULL", mean)]) for mean in means]

    kept = {f"kept_{j}": name for j, name in enumerate(keep)}
    passed = {alias: alias for alias in kept}
    query = _select(
        {alias: column(name) for alias, name in kept.items()} | variables, ".".join(map(syntax.name, parts)), ROWS
    )
    query = _select(passed | predictors, f"({query})", "variables")
    outputs = map(syntax.name, [*distinct_labels(kept.values(), taken=labels), *labels])
    return _select(dict(zip(outputs, [*kept, *means], strict=True)), f"({query})", "predictors")


def _select(columns: dict[str, str], source: str, alias: str) -> str:
    listed = ",\n".join(f"{value} AS {name}" for name, value in (columns or {"one": "1"}).items())
    return f"SELECT\n{listed}\nFROM {source} AS {alias}"


def _variables(selection: Selection) -> tuple[dict[str, str], dict[str, str], list[list[str]]]:
    """The innermost SELECT's columns; and their aliases, for each variable and for each predictor's offsets."""
    fit, known = selection.fit, selection.fit.design.layout.variables
    used = {variable.name for term in selection.terms for variable in term.variables}
    translator = Translator(fit.design.layout.types)
    columns, names = {}, {}
    for expression in (expression for expression in fit.model.variables if expression.text in used):
        variable, alias = known[expression.text], f"x_{len(columns)}"
        is_factor = isinstance(variable, Categorical)
        columns[alias] = (
            translator.levels(expression.tree, variable.levels) if is_factor else translator.number(expression.tree)
        )
        names[variable.name] = alias
    offsets: list[list[str]] = []
    for formula in fit.model.formulas:
        own = [translator.offset(e.tree) for e in formula.offsets if offset_label(e) in selection.offsets]
        offsets.append([f"x_{len(columns) + j}" for j in range(len(own))])
        columns |= dict(zip(offsets[-1], own, strict=True))
    return columns, names, offsets + [[]] * fit.family.n_predictors


def _held(selection: Selection, names: Names) -> Names:
    """The variables as they are predicted at."""
    held = dict(names)
    for variable in selection.fit.design.bounded if selection.fit.options.extrapolate == "flat" else ():
        if x := names.get(variable.name):
            low, high = syntax.number(variable.low), syntax.number(variable.high)
            held[variable.name] = syntax.case([(f"{x} < {low}", low), (f"{x} > {high}", high)], x)
    return held


def _is_undefined(selection: Selection, aliases: list[str], names: Names, held: Names) -> list[str]:
    """Conditions for a missing value, a new level of a fixed factor, and a gap in the design."""
    design, tests = selection.fit.design, [f"{alias} IS NULL" for alias in aliases]
    fixed = (v for term in selection.terms for v in term.variables if v not in getattr(term.source, "random", ()))
    for factor in dict.fromkeys(variable for variable in fixed if isinstance(variable, Categorical)):
        tests.append(f"{names[factor.name]} NOT IN ({', '.join(level_literals(factor))})")
    for gap in (gap for gap in design.gaps if set(gap.variables) <= set(names)):
        forms = [held] if held == names else [held, names]
        tests.append(" AND ".join(_moves(selection, gap.direction, form) for form in forms))
    return tests


def _moves(selection: Selection, direction: Floats, names: Names) -> str:
    design = selection.fit.design
    predictors = np.unique([term.predictor for term in design.terms if direction[term.indices].any()])
    return f"({' OR '.join(f'ABS({predictor_sql(design, direction, k, names)}) > 1' for k in predictors)})"
