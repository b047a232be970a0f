"""A term's variables as tables and axes show them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lissom.data import Column, days_to_dates
from lissom.design.variables import Numeric
from lissom.fitting import Fit
from lissom.formula.expressions import read_expression


def variable_label(fit: Fit, name: str) -> str:
    """The variable called poly(x, 2) holds the values of x, and is shown as that."""
    return next((read_expression(e.tree).text for e in fit.model.variables if e.degree and e.text == name), name)


def as_shown(fit: Fit, columns: Mapping[str, Column]) -> dict[str, Any]:
    """Under their labels, unless those are taken, and with dates as dates."""
    dates = {v.name for v in fit.design.layout.variables.values() if isinstance(v, Numeric) and v.is_date}
    shown: dict[str, Any] = {}
    for name, column in columns.items():
        label = variable_label(fit, name)
        is_taken = label in columns or label in shown
        shown[name if is_taken else label] = days_to_dates(np.asarray(column)) if name in dates else column
    return shown
