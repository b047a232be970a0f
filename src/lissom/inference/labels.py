"""A term's variables as tables and axes show them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lissom.data import Column, days_to_dates
from lissom.design.specification import indicator_of
from lissom.design.variables import Numeric, Variable
from lissom.fitting import Fit
from lissom.formula import Expression
from lissom.formula.expressions import read_expression
from lissom.formula.inversion import Branch, branches


def variable_label(fit: Fit, name: str) -> str:
    """The variable called poly(x, 2) holds the values of x, and is shown as that."""
    return next((read_expression(e.tree).text for e in fit.model.variables if e.is_expanded and e.text == name), name)


def as_shown(fit: Fit, columns: Mapping[str, Column]) -> dict[str, Any]:
    """Under their labels, unless those are taken, and with dates as dates."""
    dates = {v.name for v in fit.design.layout.variables.values() if isinstance(v, Numeric) and v.is_date}
    shown: dict[str, Any] = {}
    for name, column in columns.items():
        label = variable_label(fit, name)
        is_taken = label in columns or label in shown
        shown[name if is_taken else label] = days_to_dates(np.asarray(column)) if name in dates else column
    return shown


def branches_of(fit: Fit, variable: Numeric) -> list[Branch]:
    """Empty unless the variable is a continuous function of one column, such as log(x) or I(x^2)."""
    if variable.index:  # col(x) says nothing of the values of x
        return []
    return branches(next(e for e in fit.model.variables if e.text == variable.name), variable.low, variable.high)


def column_behind(fit: Fit, variable: Variable) -> Branch | None:
    """For a variable such as log(x), whose values tell those of its column."""
    found = branches_of(fit, variable) if isinstance(variable, Numeric) else []
    return found[0] if len(found) == 1 else None


def readers_of(fit: Fit, column: str) -> list[Expression]:
    """The variables that depend on a column's values, and not only on whether it has any."""
    indicator = indicator_of(column).text
    return [e for e in fit.model.variables if column in e.columns and e.text != indicator]
