"""The formula of an estimator, whose response is always the y that `fit` is given."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from lissom.data import Column, Factor
from lissom.errors import FormulaError, InputError
from lissom.formula import parse_formula
from lissom.formula.dot import without_dot
from lissom.formula.nodes import Name, Text


def default_terms(columns: dict[str, Column], k: int | None, basis: str) -> str:
    """A smooth for each numeric column, and a random effect for each factor, since a test fold may hold new levels."""
    if k is not None and not isinstance(k, Integral):
        raise InputError(f"k is {k!r}; give a whole number, or None for the default.")
    options = (f", bs={Text(0, str(basis))}" if basis != "tp" else "") + ("" if k is None else f", k={k}")
    terms = []
    for name, column in columns.items():
        variable = Name(0, name)
        if isinstance(column, Factor):
            terms.append(f"I(1 * {variable})" if column.is_boolean else f's({variable}, bs="re")')
        else:
            terms.append(f"s({variable}{options})" if _can_bend(column) else str(variable))
    return " + ".join(terms) or "1"


def read_formulas(formula: str | Sequence[str], objects: Mapping[str, Any] | None) -> list[str]:
    """The formula of each predictor. The first may lack its response, and any may lack its tilde."""
    texts: Sequence[Any] = formula if isinstance(formula, list | tuple) and formula else [formula]
    texts = [f"~ {text}" if isinstance(text, str) and "~" not in text else text for text in texts]
    return [parse_formula(text, objects).text for text in texts]


def columns_of(formulas: Sequence[str], objects: Mapping[str, Any] | None) -> set[str]:
    return {name for text in formulas for name in parse_formula(text, objects).columns}


def without_dots(formulas: Sequence[str], names: Sequence[str], objects: Mapping[str, Any] | None) -> list[str]:
    return [without_dot(parse_formula(text, objects), names, taken=()) for text in formulas]


def with_response(
    formulas: Sequence[str], taken: Collection[str], objects: Mapping[str, Any] | None, *, is_censored: bool
) -> tuple[list[str], tuple[str, ...]]:
    """The whole formulas, and the names that the columns of y have in them."""
    first = parse_formula(formulas[0], objects)
    names: tuple[str, ...] = ("time", "event") if is_censored else ("y",)
    if first.response is None:
        while any(name in taken for name in names):
            names = tuple(f"{name}_" for name in names)
        left = f"Surv({', '.join(names)})" if is_censored else names[0]
        return [f"{left} {first.text}", *formulas[1:]], names
    given = first.response
    is_named = len(given.columns) == len(given.parts) == len(names) and all(part.is_column for part in given.parts)
    if not is_named or any(name in taken for name in given.columns):
        what = "Surv() of two names" if is_censored else "a name"
        raise FormulaError(
            f"In {first.text!r} the response must be {what} that no term uses, because predictions are scored against "
            "y as it is given. To transform y, use sklearn.compose.TransformedTargetRegressor."
        )
    return list(formulas), given.columns


def _can_bend(values: np.ndarray) -> bool:
    """Whether there are three distinct values. The first few rows usually show it."""
    return any(len(np.unique(part[~np.isnan(part)])) > 2 for part in (values[:8], values))
