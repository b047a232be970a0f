"""Constant arguments that may be written as arithmetic, such as those of smooths and of poly()."""

import math

import numpy as np

from lissom.data import Columns, Factor
from lissom.errors import InputError
from lissom.formula.checks import check_expression
from lissom.formula.evaluation import evaluate
from lissom.formula.nodes import Mistake, Name, Node, walk


def is_unset(node: Node) -> bool:
    return isinstance(node, Name) and node.name in ("NA", "NULL", "None")


def read_number(node: Node, option: str) -> float:
    """A number, which may be written as arithmetic such as 10^-3."""
    wrong = Mistake(f"{option} must be a number written in the formula, but is {node}.", node.position)
    if any(isinstance(part, Name) for part, _ in walk(node)):
        raise wrong
    check_expression(node)
    try:
        with np.errstate(all="ignore"):
            value = evaluate(node, Columns({}, 1))
    except InputError:
        raise wrong from None
    if isinstance(value, Factor) or not math.isfinite(value[0]):
        raise wrong
    return float(value[0])


def read_integer(node: Node, option: str, least: int) -> int:
    number = read_number(node, option)
    if not (number.is_integer() and least <= number <= 10**6):
        raise Mistake(f"{option} must be a whole number from {least} to 1,000,000, but is {node}.", node.position)
    return int(number)
