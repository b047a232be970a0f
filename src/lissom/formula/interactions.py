"""The factor whose levels are the combinations of other factors' levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lissom.data import Factor
from lissom.data.levels import as_part, without_ties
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
    factors = list(map(_without_ties, factors))
    is_complete = np.all([factor.codes >= 0 for factor in factors], axis=0)
    cells = rows = np.zeros(np.count_nonzero(is_complete), np.int64)
    for factor in factors:
        pairs = cells * len(factor.levels) + factor.codes[is_complete]
        _, rows, cells = np.unique(pairs, return_index=True, return_inverse=True)
    parts = [_parts(factor, separator)[factor.codes[is_complete][rows]] for factor in factors]
    codes = np.full(len(is_complete), -1, np.int32)
    codes[is_complete] = cells
    return replace(Factor.of_labels(codes, list(map(separator.join, zip(*parts, strict=True)))), separator=separator)


def _without_ties(factor: Factor) -> Factor:
    levels = factor.levels if factor.order == "text" else without_ties(factor.levels)
    return Factor(factor.recode(levels), levels)


def _parts(factor: Factor, separator: str) -> np.ndarray:
    return np.array([as_part(level, separator) for level in factor.levels], object)
