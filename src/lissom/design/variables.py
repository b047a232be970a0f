"""What a fitted model knows about each of its variables, and how new values are checked against that."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Columns, Factor
from lissom.data.levels import lookalikes
from lissom.data.matrix_columns import width_of
from lissom.data.times import NUMBERS
from lissom.design.lags import Lags
from lissom.design.sketches import Distinct, LevelCounts, Moments
from lissom.design.summary import Summary
from lissom.errors import InputError, warn
from lissom.ties import are_tied, match_ties


@dataclass(frozen=True)
class Numeric:
    name: str
    low: float
    high: float
    is_date: bool = False
    lags: Lags | None = None  # set if it is a matrix

    @property
    def index(self) -> tuple[float, ...] | None:
        """The one row of a matrix whose rows are all the same."""
        return self.lags.index if self.lags else None

    @property
    def varies(self) -> bool:
        """Whether it differs between rows: for a matrix, in their sums."""
        return not self.lags.has_constant_sum if self.lags else self.low < self.high

    def check_width(self, variables: Columns) -> None:
        then, now = self.lags.count if self.lags else 1, width_of(variables, [self.name])
        if then != now and variables.n_rows:
            raise InputError(
                f"{self.name!r} had {then} number(s) in each row when the model was fitted, but now has {now}."
            )

    def read(self, variables: Columns) -> Floats:
        column = variables[self.name]
        if not isinstance(column, Factor):
            return column if self.low < self.high else self._without_rounding(column)
        if column.is_boolean or not len(column):
            return column.codes.astype(float)
        raise InputError(f"{self.name!r} was numeric when the model was fitted, but now holds {column.levels[0]!r}.")

    def _without_rounding(self, values: Floats) -> Floats:
        """A constant column stays constant, or its rounding error would be fitted."""
        return np.where(match_ties(values.ravel(), np.array([self.low])).reshape(values.shape) < 0, values, self.low)


@dataclass(frozen=True)
class Categorical:
    name: str
    levels: tuple[str, ...]
    counts: tuple[int, ...]
    is_ordered: bool = False

    def codes(self, variables: Columns) -> Integers:
        """Each row's level, or a negative number for a level that the model has not seen."""
        return self._factor(variables).recode(self.levels)

    def warn_if_all_new(self, variables: Columns) -> None:
        """A random effect takes any new level, and so would hide that labels are now written another way."""
        factor = self._factor(variables)
        first = next((factor.levels[code] for code in factor.codes[:1] if code >= 0), None)
        if first is not None and first not in self.levels and self.codes(variables).max() < 0:
            warn(
                f"No row has a level of {self.name!r} that the model knows, so its random effect is zero in all of "
                f"them. They have levels such as {first!r}, and the model has levels such as {self.levels[0]!r}."
            )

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
    is_date, ranges = summary.types.get(name, NUMBERS).kind == "dates", summary.matrices.get(name)
    return Numeric(name, low, low if are_tied(low, high) else high, is_date, ranges.lags if ranges else None)


def categorical(name: str, sketch: LevelCounts) -> Categorical:
    used = sketch.used
    if sketch.order != "number" and (alike := lookalikes(used)):
        warn(
            f"{name!r} has levels that differ only in letter case or spaces: {', '.join(map(repr, alike[:5]))}. "
            "They are fitted apart; if they mean the same, spell them alike."
        )
    return Categorical(name, tuple(used), tuple(used.values()), is_ordered=sketch.order == "ordered")
