"""The weights of new rows, found as the fit found those of its own."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.data import Column, Factor, column_names, read_columns
from lissom.design import Specification
from lissom.errors import InputError
from lissom.formula import Expression


@dataclass(frozen=True)
class RowWeights:
    """The column of weights, times the trials of a response cbind(successes, failures), which are its `counts`."""

    column: str | None
    counts: tuple[Expression, ...]

    @classmethod
    def found_in(cls, data: Any, model: Specification, fitted_weights: Any) -> Self | None:
        """None if `data` holds neither."""
        column = fitted_weights if isinstance(fitted_weights, str) else None
        counts = model.response.parts if model.response.form == "cbind" else ()
        if column is None and not counts:
            return None
        names = set(column_names(data))
        has_counts = all(names.issuperset(count.columns) for count in counts)
        found = cls(column if column in names else None, counts if has_counts else ())
        return found if found.columns else None

    @property
    def columns(self) -> list[str]:
        names = [name for count in self.counts for name in count.columns]
        return list(dict.fromkeys(names if self.column is None else [self.column, *names]))

    def read(self, data: Any) -> Floats:
        """A row that a fit would have left out, for a weight that is zero or missing, has a weight of 1."""
        columns = read_columns(data, self.columns)
        weights = np.ones(columns.n_rows) if self.column is None else _amounts(columns[self.column], self.column)
        if self.counts:
            weights = weights * sum(_amounts(count.evaluate(columns), count.text) for count in self.counts)
        return np.where(weights > 0, weights, 1.0)


def _amounts(column: Column, name: str) -> Floats:
    if isinstance(column, Factor) and (column.is_boolean or not column.levels):
        return column.codes.clip(0).astype(float)
    if isinstance(column, Factor) or (column < 0).any():
        raise InputError(f"{name!r} weighs the rows, so it must hold numbers of 0 or more. Mend it, or pass weights=.")
    return column
