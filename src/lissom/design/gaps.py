"""Combinations of values about which the training rows say nothing, such as an empty cell of g:h.

An aliased column equals a combination of other columns in every training row. A new row that breaks this equality
has no estimable prediction (Searle 1971, section 5.4): it would depend on which of the columns was dropped.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.matrices import ModelMatrix

# How far a row may depart from an equality, as a share of the typical size of its columns. Aliasing allows a
# millionth on average, and one row among a million may hold all of that.
_TOLERANCE = 1e-3
_ROUNDING = 1e-6  # of a column's values, which may have passed through single precision
_SMALLEST_TOLERANCE = 1e-100  # for a column of zeros


class Gap(NamedTuple):
    """A direction of the coefficients that moves no training row. Rows that it moves by over 1 lie in the gap."""

    variables: tuple[str, ...]
    direction: Floats
    raw: Floats  # the direction in raw columns

    def holds(self, matrix: ModelMatrix) -> Booleans:
        return np.abs(matrix.times(self.raw)).max(axis=0) > 1


def null_directions(
    gram: Floats, dependent: Booleans, sizes: Floats, means: Floats, variables: Sequence[Collection[str]]
) -> dict[tuple[str, ...], Floats]:
    """One direction for each set of variables that have aliased columns between them.

    `gram` holds the columns' mean products, `sizes` their typical entries, `means` what centring took from each, and
    `variables` what each reads. Directions of the same variables are mixed at random, so that a thousand empty cells
    cost one product a row.
    """
    kept, null = ~dependent, np.zeros((len(gram), np.count_nonzero(dependent)))
    null[dependent] = np.eye(null.shape[1])
    scaled = gram[kept] / sizes[kept, None]
    null[kept] = -np.linalg.solve(scaled[:, kept] / sizes[kept], scaled[:, dependent]) / sizes[kept, None]
    parts = np.abs(null) * sizes[:, None]
    involved = parts > _ROUNDING * parts.max(axis=0)
    involved[dependent] = null[dependent] != 0
    tolerances = _TOLERANCE * parts.max(axis=0) + _ROUNDING * np.abs(means) @ np.abs(null) + _SMALLEST_TOLERANCE
    null *= involved * np.random.default_rng(0).uniform(0.5, 1, len(tolerances)) / tolerances
    directions: dict[tuple[str, ...], Floats] = {}
    for direction in null.T:
        names = tuple(sorted({name for column in np.flatnonzero(direction).tolist() for name in variables[column]}))
        directions[names] = directions.get(names, 0) + direction
    return directions


def describe_gaps(variables: Iterable[str]) -> str:
    """Completes "some rows have ..."."""
    *others, last = map(repr, dict.fromkeys(variables))
    subject = f"a combination of {', '.join(others)} and {last}" if others else f"a value of {last}"
    return f"{subject} whose effect the fitted rows cannot tell (an empty cell, or columns that were aliased)"
