"""The raw columns of a model's terms. They are read against the formula that they must match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeVar, cast

import numpy as np

from lissom.bases import BY_LEVEL
from lissom.design import Layout, Smooth, Specification
from lissom.design.fields import Field, learn_regions, sparse_field
from lissom.design.layout import Predictor, large_smooths
from lissom.design.limits import MOST_BORDER_ENTRIES, MOST_CORE_COEFFICIENTS, MOST_RAW_COLUMNS
from lissom.design.parametric import Parametric, Slope
from lissom.design.random_effects import MOST_CORRELATED_EFFECTS, CorrelatedEffects
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.formula import Expression, Formula, Margin, SmoothTerm
from lissom.storage.bases import read_basis, write_basis
from lissom.storage.record import Record
from lissom.storage.variables import read_lessons, read_type, read_variable, write_type, write_variable

Known = dict[str, Variable]
Kind = TypeVar("Kind", Numeric, Categorical)


def write_layout(layout: Layout) -> dict[str, Any]:
    return {
        "variables": list(map(write_variable, layout.variables.values())),
        "types": [{"column": name, **write_type(held)} for name, held in layout.types.items()],
        "lessons": [{"call": call, "numbers": np.array(numbers, float)} for call, numbers in layout.lessons.items()],
        "indicators": layout.indicators,
        "separating": layout.separating,
        "response_factor": layout.response and write_variable(layout.response),
        "predictors": list(map(_write_predictor, layout.predictors)),
    }


def read_layout(record: Record, model: Specification, response: Categorical | None) -> Layout:
    model = model.taught(read_lessons(record["lessons"], model), _texts(record["indicators"]))
    variables = list(map(read_variable, record["variables"].entries(len(model.variables))))
    variables = [replace(variable, source=model.derived.get(variable.name)) for variable in variables]
    known = {variable.name: variable for variable in variables}
    _match(record["variables"], variables, model.variables)
    entries = record["predictors"].entries(len(model.formulas))
    predictors = [_read_predictor(*pair, known) for pair in zip(entries, model.fitted_formulas, strict=True)]
    types = {entry["column"].text(): read_type(entry) for entry in record["types"].entries()}
    learned = model.lessons, model.indicators, _texts(record["separating"])
    layout = Layout(known, response, tuple(predictors), large_smooths(model, predictors), types, *learned)
    record.require(layout.n_core_columns <= 2 * MOST_RAW_COLUMNS, "of fewer columns")
    record.require(layout.gram_size <= MOST_BORDER_ENTRIES + 4 * MOST_RAW_COLUMNS**2, "of fewer levels")
    return layout


def _texts(record: Record) -> tuple[str, ...]:
    return record.texts(distinct=True) if record else ()


def _write_predictor(predictor: Predictor) -> dict[str, Any]:
    return {
        "parametric": list(map(_write_parametric, predictor.parametric)),
        "uncentring": predictor.uncentre,
        "smooths": list(map(_write_smooth, predictor.smooths)),
    }


def _read_predictor(record: Record, formula: Formula, known: Known) -> Predictor:
    stated = [()] * formula.intercept + [term.variables for term in formula.terms]
    entries = record["parametric"].entries(len(stated))
    parametric = tuple(_read_parametric(*pair, known) for pair in zip(entries, stated, strict=True))
    size = sum(len(term.chosen) for term in parametric)
    record["parametric"].require(size <= MOST_CORE_COEFFICIENTS, "of fewer coefficients")
    uncentre = record["uncentring"].floats(size, size)
    record["uncentring"].require(np.array_equal(np.tril(uncentre), np.eye(size)), "unit upper triangular")
    entries = record["smooths"].entries(len(formula.smooths))
    smooths = tuple(_read_smooth(*pair, known) for pair in zip(entries, formula.smooths, strict=True))
    return Predictor(parametric, uncentre, smooths)


def _write_parametric(term: Parametric) -> dict[str, Any]:
    return {
        "label": term.label,
        "numeric": [
            {
                "variable": slope.variable.name,
                "centre": float(slope.centre),
                "polynomials": slope.polynomials,
                "starts": slope.starts,
            }
            for slope in term.slopes
        ],
        "factors": _names(term.factors),
        "coefficient_names": term.names,
        "columns": term.chosen,
    }


def _read_parametric(record: Record, stated: Sequence[Expression], known: Known) -> Parametric:
    slopes = tuple(_read_slope(entry, known) for entry in record["numeric"].entries())
    factors = tuple(_named(entry, known, Categorical) for entry in record["factors"].entries())
    _match(record, [*(slope.variable for slope in slopes), *factors], stated)
    width = prod(slope.width for slope in slopes) * prod(len(factor.levels) for factor in factors)
    record.require(width <= MOST_RAW_COLUMNS, "of fewer columns")
    names = record["coefficient_names"].texts()
    chosen = record["columns"].integers(len(names), high=width - 1)
    record["columns"].require(len(np.unique(chosen)) == len(chosen) and (factors or len(chosen)), "distinct columns")
    return Parametric(record["label"].text(), slopes, factors, names, chosen)


def _read_slope(record: Record, known: Known) -> Slope:
    starts = record["starts"].floats(None) if record["starts"] else None
    shape = (None, None) if starts is None else (len(starts), None, None)
    polynomials = record["polynomials"].floats(*shape) if record["polynomials"] else None
    record["polynomials"].require(polynomials is None or polynomials.size, "one or more polynomials")
    return Slope(_named(record["variable"], known, Numeric), record["centre"].number(), polynomials, starts)


def _write_smooth(smooth: Smooth) -> dict[str, Any]:
    margins = zip(smooth.bases, smooth.covariates, strict=False)
    return {
        "label": smooth.label,
        "margins": [{"variables": _names(covariates), **write_basis(basis)} for basis, covariates in margins],
        "multipliers": _names(smooth.multipliers),
        "random_factors": _names(smooth.random),
        "by_factor": smooth.by and smooth.by.name,
        "effects": _write_predictor(Predictor(smooth.effects, smooth.uncentre, ()))
        if isinstance(smooth, CorrelatedEffects)
        else None,
    }


def _read_smooth(record: Record, stated: SmoothTerm, known: Known) -> Smooth:
    fields = [learn_regions(stated.label, m, _factor_of(record, m, known)) for m in stated.margins if m.basis == "mrf"]
    known = known | {regions.name: regions for regions, _ in fields}
    if fields and not record["margins"].entries():
        multipliers = tuple(_named(entry, known, Numeric) for entry in record["multipliers"].entries())
        field = sparse_field(stated, record["label"].text(), *fields[0], multipliers)
        record.require(field is not None, "a field with a basis")
        _match(record, cast(Field, field).variables, [*stated.variables, *filter(None, [stated.by])])
        return cast(Field, field)
    # A margin is stored as one basis, except that a random effect has none, and these two may have several.
    own_counts = {"re": 0, "ad": len(stated.variables), "sz": None} if stated.kind == "s" else {}
    is_line = stated.is_ridge and isinstance(known[stated.variables[0].text], Numeric)
    margins = record["margins"].entries(1 if is_line else own_counts.get(stated.margins[0].basis, len(stated.margins)))
    covariates = tuple(tuple(known[name.text(known)] for name in margin["variables"].entries()) for margin in margins)
    smooth = Smooth(
        stated,
        record["label"].text(),
        tuple(map(read_basis, margins, covariates)),
        covariates,
        tuple(_named(entry, known, Numeric) for entry in record["multipliers"].entries()),
        tuple(_named(entry, known, Categorical) for entry in record["random_factors"].entries()),
        _named(record["by_factor"], known, Categorical) if record["by_factor"] else None,
    )
    if record["effects"] and stated.effects:
        left = _read_predictor(record["effects"], stated.effects, known)
        record["effects"].require(0 < len(left.uncentre) <= MOST_CORRELATED_EFFECTS, "of a few effects")
        smooth = CorrelatedEffects(
            stated, smooth.label, (), (), (), smooth.random, None, left.parametric, left.uncentre
        )
    _match(record, smooth.variables, [*stated.variables, *filter(None, [stated.by])])
    is_random = stated.kind == "s" and stated.margins[0].basis in BY_LEVEL and not is_line
    record.require(bool(smooth.random) == is_random, "as stated")
    return smooth


def _factor_of(record: Record, margin: Margin, known: Known) -> Categorical:
    factor = known[margin.variables[0].text]
    record.require(isinstance(factor, Categorical), "of a factor")
    return cast(Categorical, factor)


def _names(variables: Iterable[Variable]) -> list[str]:
    return [variable.name for variable in variables]


def _named(record: Record, known: Known, kind: type[Kind]) -> Kind:
    variable = known[record.text(known)]
    record.require(isinstance(variable, kind), f"a {kind.__name__.lower()} variable")
    return cast(Kind, variable)


def _match(record: Record, variables: Iterable[Variable], stated: Iterable[Expression]) -> None:
    record.require(sorted(_names(variables)) == sorted(map(str, stated)), "of the variables that the formula gives it")
