"""What a fitted model knows about each of its variables, and how new values are checked against that."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Columns, Factor
from lissom.design.sketches import Distinct, LevelCounts, Moments
from lissom.design.summary import Summary
from lissom.errors import InputError


@dataclass(frozen=True)
class Numeric:
    name: str
    low: float
    high: float
    is_date: bool = False

    def read(self, variables: Columns) -> Floats:
        column = variables[self.name]
        if not isinstance(column, Factor):
            return column
        if column.is_boolean or not len(column):
            return column.codes.astype(float)
        raise InputError(f"{self.name!r} was numeric when the model was fitted, but now holds {column.levels[0]!r}.")


@dataclass(frozen=True)
class Categorical:
    name: str
    levels: tuple[str, ...]
    counts: tuple[int, ...]

    def codes(self, variables: Columns) -> Integers:
        """Each row's level, or a negative number for a level that the model has not seen."""
        return self._factor(variables).recode(self.levels)

    def read(self, variables: Columns) -> Integers:
        codes = self.codes(variables)
        if codes.min(initial=0) < 0:
            factor = self._factor(variables)
            known = ", ".join(map(repr, self.levels[:10])) + (", ..." if len(self.levels) > 10 else "")
            raise InputError(
                f"{self.name!r} has the level {factor.levels[factor.codes[np.argmin(codes)]]!r}, which the model was "
                f"not fitted to. Use one of {known}, or fit again with rows of that level."
            )
        return codes

    def _factor(self, variables: Columns) -> Factor:
        column = variables[self.name]
        return column if isinstance(column, Factor) else Factor.of_numbers(column)


Variable = Numeric | Categorical


def learn_variable(name: str, summary: Summary) -> Variable:
    sketch: Moments | LevelCounts | Distinct = summary.variables.get(name) or summary.margins[name,]
    if isinstance(sketch, LevelCounts):
        return categorical(name, sketch)
    low, high = (sketch.low, sketch.high) if isinstance(sketch, Moments) else sketch.points[[0, -1], 0].tolist()
    return Numeric(name, low, high, name in summary.dates)


def categorical(name: str, sketch: LevelCounts) -> Categorical:
    used = sketch.used
    return Categorical(name, tuple(used), tuple(used.values()))
