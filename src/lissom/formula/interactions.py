"""The factor whose levels are the combinations of other factors' levels."""

from collections.abc import Sequence

import numpy as np

from lissom.data import Factor
from lissom.formula.nodes import Call, Mistake, Name, Text, walk


def read_separator(call: Call) -> str:
    """Of interaction(a, b, sep="."). Unused combinations are always dropped, so `drop` changes nothing."""
    options = {key.name: value for key, value in call.keywords}
    separator = options.get("sep", Text(call.position, "."))
    read_columns = [any(isinstance(part, Name) for part, _ in walk(argument)) for argument in call.arguments]
    if not (read_columns and all(read_columns) and options.keys() <= {"sep", "drop"} and isinstance(separator, Text)):
        raise Mistake('interaction() takes columns and a separator, as in interaction(a, b, sep=":").', call.position)
    return separator.value


def interaction(factors: Sequence[Factor], separator: str) -> Factor:
    """It has only the combinations that occur, so its size is bounded by the rows."""
    is_complete = np.all([factor.codes >= 0 for factor in factors], axis=0)
    cells = rows = np.zeros(np.count_nonzero(is_complete), np.int64)
    for factor in factors:
        _, rows, cells = np.unique(cells * len(factor.levels) + factor.codes[is_complete], True, True)
    parts = [_labels(factor, separator)[factor.codes[is_complete][rows]] for factor in factors]
    codes = np.full(len(is_complete), -1, np.int32)
    codes[is_complete] = cells
    return Factor.of_labels(codes, list(map(separator.join, zip(*parts, strict=True))))


def _labels(factor: Factor, separator: str) -> np.ndarray:
    """A label that holds the separator is quoted, or two combinations could read alike."""
    return np.array([repr(level) if separator and separator in level else level for level in factor.levels], object)
