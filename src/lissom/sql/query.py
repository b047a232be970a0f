"""The whole query."""

from collections.abc import Iterable, Sequence

from lissom.arrays import Floats
from lissom.design.labels import distinct_labels, offset_label
from lissom.design.specification import indicator_of
from lissom.design.variables import Categorical, Numeric
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.inference.effects import coefficients_of
from lissom.sql import syntax
from lissom.sql.means import means_sql
from lissom.sql.terms import Names, predictor_sql
from lissom.sql.variables import ROWS, Translator, column, level_literals

# A window function stops SQLite from copying a subquery's expressions into every place that uses them.
_FENCE = {"place": "ROW_NUMBER() OVER ()"}


def model_query(selection: Selection, table: str | Sequence[str], keep: Iterable[str], *, on_link_scale: bool) -> str:
    """A row's prediction is NULL where `predict` gives NaN, and where that would refuse a new level."""
    fit, family, parts = selection.fit, selection.fit.family, table.split(".") if isinstance(table, str) else table
    if not isinstance(parts, list | tuple) or not parts or not all(isinstance(part, str) and part for part in parts):
        raise InputError(f"table must be a table's name, such as 'policies' or 'sales.policies', not {table!r}.")
    variables, names, offsets = _variables(selection)
    given, held = (_filled(selection, names, holds=rule == "flat") for rule in ("linear", fit.options.extrapolate))
    coefficients = coefficients_of(fit, selection.terms)
    count = 1 if on_link_scale or family.mean_follows_link else family.n_predictors
    is_undefined = _is_undefined(selection, list(variables), given, held)
    predictors = {}
    for k in range(count):
        eta = syntax.total([predictor_sql(fit.design, coefficients, k, held), *offsets[k]])
        predictors[f"eta_{k}"] = syntax.case(((test, "NULL") for test in is_undefined), eta)
    means = list(predictors) if on_link_scale else means_sql(family, list(predictors))
    outcomes = family.classes or family.quantile_levels
    labels = [f"prediction_{outcome}" for outcome in outcomes] if len(means) > 1 else ["prediction"]
    means = [syntax.case([("eta_0 IS NOT NULL", mean)]) for mean in means]

    kept = {f"kept_{j}": name for j, name in enumerate(keep)}
    passed = {alias: alias for alias in kept}
    query = _select(
        {alias: column(name) for alias, name in kept.items()} | variables | _FENCE,
        ".".join(map(syntax.name, parts)),
        ROWS,
    )
    query = _select(passed | predictors | _FENCE, f"({query})", "variables")
    outputs = map(syntax.name, [*distinct_labels(kept.values(), taken=labels), *labels])
    return _select(dict(zip(outputs, [*kept, *means], strict=True)), f"({query})", "predictors")


def _select(columns: dict[str, str], source: str, alias: str) -> str:
    listed = ",\n".join(f"{value} AS {name}" for name, value in columns.items())
    return f"SELECT\n{listed}\nFROM {source} AS {alias}"


def _variables(selection: Selection) -> tuple[dict[str, str], dict[str, str], list[list[str]]]:
    """The innermost SELECT's columns; and their aliases, for each variable and for each predictor's offsets."""
    fit, known = selection.fit, selection.fit.design.layout.variables
    used = {variable.name for term in selection.terms for variable in term.variables}
    translator = Translator(fit.design.layout.types)
    columns, names = dict[str, str](), {}
    for expression in (expression for expression in fit.model.variables if expression.text in used):
        variable, alias = known[expression.text], f"x_{len(columns)}"
        columns[alias] = translator.variable(expression, variable)
        names[variable.name] = alias
    offsets: list[list[str]] = []
    for formula in fit.model.formulas:
        own = [translator.offset(e.tree) for e in formula.offsets if offset_label(e) in selection.offsets]
        offsets.append([f"x_{len(columns) + j}" for j in range(len(own))])
        columns |= dict(zip(offsets[-1], own, strict=True))
    return columns, names, offsets + [[]] * fit.family.n_predictors


def _filled(selection: Selection, aliases: dict[str, str], *, holds: bool) -> Names:
    """With means in place of the numbers that may be missing. If it `holds`, numbers keep to their range."""
    design, values = selection.fit.design, dict(aliases)
    for name, x in aliases.items():
        if not isinstance(variable := design.layout.variables[name], Numeric):
            continue
        if holds and variable in design.bounded:
            low, high = syntax.number(variable.low), syntax.number(variable.high)
            x = syntax.case([(f"{x} < {low}", low), (f"{x} > {high}", high)], x)
        if variable.mean is not None:
            x = syntax.number(variable.mean) if variable.is_unseen else f"COALESCE({x}, {syntax.number(variable.mean)})"
        values[name] = x
    return Names(values, aliases, selection.fit.model.keeps_missing)


def _is_undefined(selection: Selection, aliases: list[str], given: Names, held: Names) -> list[str]:
    """Conditions for a missing value, a new level of a fixed factor, and a gap in the design."""
    design, names = selection.fit.design, given.given
    optional = names.values() if given.keeps_missing else ()
    tests = [f"{alias} IS NULL" for alias in aliases if alias not in optional]
    fixed = (v for term in selection.terms for v in term.variables if v not in getattr(term.source, "random", ()))
    for factor in dict.fromkeys(variable for variable in fixed if isinstance(variable, Categorical)):
        literals, subject = ", ".join(level_literals(factor)), names[factor.name]
        tests.append(f"{subject} NOT IN ({literals})" if literals else f"{subject} IS NOT NULL")
    known = names.keys() - {indicator_of(name).text for name in design.layout.indicators}
    for gap in (gap for gap in design.gaps if known.issuperset(gap.variables)):
        is_complete = [f"{names[name]} IS NOT NULL" for name in gap.variables]  # missing values make no gap
        forms = [held] if held == given else [held, given]
        tests.append(" AND ".join([*is_complete, *(_moves(selection, gap.direction, form) for form in forms)]))
    return tests


def _moves(selection: Selection, direction: Floats, names: Names) -> str:
    """The condition that a row's predictors depend on a direction that the fitted rows left open."""
    design = selection.fit.design
    tests = (f"ABS({predictor_sql(design, direction, k, names)}) > 1" for k in range(selection.fit.family.n_predictors))
    return f"({' OR '.join(tests)})"
