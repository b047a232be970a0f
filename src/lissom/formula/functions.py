"""The constants, functions and operators that an expression may use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lissom.formula.calendar import AS_DATE, PARTS
from lissom.formula.intervals import CUT_PARAMETERS

CONSTANTS = {"pi": np.pi}
COLUMN_NUMBERS = "(column)"  # what col() gives, while a matrix is evaluated entry by entry

OF_ONE_NUMBER: dict[str, Callable[..., Any]] = {
    "log10": np.log10,
    "log2": np.log2,
    "log1p": np.log1p,
    "exp": np.exp,
    "expm1": np.expm1,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "floor": np.floor,
    "ceiling": np.ceil,
}
OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "pmin": lambda x, y: np.minimum(x, y),
    "pmax": lambda x, y: np.maximum(x, y),
    "ifelse": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}
AS_FACTOR = ("factor", "as.factor", "ordered", "as.ordered", "relevel")
# Each function's parameters, and how many of them are required.
SIGNATURES: dict[str, tuple[tuple[str, ...], int]] = {
    **dict.fromkeys(
        [*OF_ONE_NUMBER, *AS_DATE, "I", "col", "is.na", "as.numeric", "as.factor", "as.ordered"], (("x",), 1)
    ),
    **dict.fromkeys(PARTS, (("x", "tz"), 1)),
    "log": (("x", "base"), 1),
    **dict.fromkeys(["factor", "ordered"], (("x", "levels"), 1)),
    "relevel": (("x", "ref"), 2),
    "scale": (("x", "center", "scale"), 1),
    "cut": (CUT_PARAMETERS, 2),
    "pmin": (("x", "y"), 2),
    "pmax": (("x", "y"), 2),
    "ifelse": (("test", "yes", "no"), 3),
}
# The parameters whose arguments are written out, and so name no column.
LITERALS = frozenset({"levels", "ref", "tz", "center", "scale", *CUT_PARAMETERS[1:]})
ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
LOGIC: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "||": np.logical_or,
}
