"""mgcv's formula language: text to terms."""

from lissom.formula.expressions import Expression
from lissom.formula.formula import Formula, ParametricTerm, parse_formula
from lissom.formula.smooths import Margin, SmoothTerm

__all__ = ["Expression", "Formula", "Margin", "ParametricTerm", "SmoothTerm", "parse_formula"]
