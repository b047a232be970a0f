"""The dot of `y ~ .`, which stands for the data's other columns."""

import re
from collections.abc import Collection, Iterable

from lissom.errors import FormulaError
from lissom.formula.formula import Formula
from lissom.formula.nodes import Name, walk
from lissom.formula.parser import parse_sides

DOT = "."

_ROW_LABELS = re.compile(r"__index_level_\d+__")  # which pandas adds to a Parquet file


def without_dot(formula: Formula, names: Iterable[str], taken: Collection[str]) -> str:
    """The formula's text, with its dots written out as those `names` that are neither `taken` nor smoothed."""
    if DOT not in formula.columns:
        return formula.text
    smoothed = {variable.text for smooth in formula.smooths for variable in smooth.variables}
    left_out = {*taken, *smoothed, *formula.objects}
    others = [str(Name(0, name)) for name in names if name not in left_out and not _ROW_LABELS.fullmatch(name)]
    if not others:
        raise FormulaError(f"In {formula.text!r}, '.' stands for the other columns, but the data have none.")
    text, right = formula.text, parse_sides(formula.text)[1]
    written = " + ".join(others) if isinstance(right, Name) else f"({' + '.join(others)})"
    for place in sorted((node.position for node, _ in walk(right) if node == Name(0, DOT)), reverse=True):
        text = text[:place] + written + text[place + 1 :]
    return text
