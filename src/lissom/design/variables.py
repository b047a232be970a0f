"""What a fitted model knows about each of its variables, and how new values are checked against that."""

from dataclasses import dataclass, field, replace

import numpy as np

from lissom.arrays import LARGEST_VALUE, NARROWEST_RANGE, Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.data import Column, Columns, Factor, missing_in
from lissom.data.columns import MISSING
from lissom.data.levels import UNKNOWN, by_folded, folded, lookalikes
from lissom.data.matrix_columns import width_of
from lissom.data.times import NUMBERS
from lissom.design.lags import Lags
from lissom.design.sketches import Distinct, LevelCounts, Moments
from lissom.design.specification import Specification
from lissom.design.summary import DataSummary
from lissom.errors import InputError, RowError, warn
from lissom.formula import Expression
from lissom.formula.nodes import Call
from lissom.ties import are_tied, match_ties

MISSING_LEVEL = "(missing)"
AVERAGE_LEVEL = "(average)"  # of rows that are to be predicted at the average of a factor's levels
_ADDED_LEVELS = (MISSING_LEVEL, AVERAGE_LEVEL)


@dataclass(frozen=True)
class _Named:
    """Rows that were observed before the fit hold only the columns of a variable that has a `source`."""

    name: str
    source: Expression | None = field(default=None, compare=False, kw_only=True)

    def column(self, variables: Columns) -> Column:
        if self.source is None or self.name in variables:
            return variables[self.name]
        return self.source.evaluate(variables)

    def lacking(self, variables: Columns) -> Booleans:
        """The rows that have no value of their own."""
        if isinstance(column := self.column(variables), Factor):
            return np.array([*(level in _ADDED_LEVELS for level in column.levels), True])[column.codes]
        return missing_in(column)


@dataclass(frozen=True)
class Numeric(_Named):
    low: float
    high: float
    is_date: bool = False
    lags: Lags | None = None  # set if it is a matrix
    mean: float | None = None  # set if it may be missing
    share_missing: float = 0.0

    @property
    def was_missing(self) -> bool:
        return self.share_missing > 0

    @property
    def is_unseen(self) -> bool:
        return self.share_missing == 1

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
        column = self.column(variables)
        if not isinstance(column, Factor):
            return column if self.low < self.high else self._without_rounding(column)
        if column.is_boolean or (column.codes < 0).all():
            return np.where(column.codes < 0, np.nan, column.codes)
        raise InputError(f"{self.name!r} was numeric when the model was fitted, but now holds {column.levels[0]!r}.")

    def _without_rounding(self, values: Floats) -> Floats:
        """A constant column stays constant, or its rounding error would be fitted."""
        return np.where(match_ties(values.ravel(), np.array([self.low])).reshape(values.shape) < 0, values, self.low)


@dataclass(frozen=True)
class Categorical(_Named):
    levels: tuple[str, ...]
    counts: tuple[int, ...]
    is_ordered: bool = False

    def codes(self, variables: Columns) -> Integers:
        """Each row's level, or a negative number for a level that the model has not seen."""
        factor, last = self._factor(variables), self.levels[-2:]
        added = {level: j for j, level in enumerate(last, len(self.levels) - len(last)) if level in _ADDED_LEVELS}
        if not added:
            return factor.recode(self.levels)
        places = factor.places_in(self.levels[: min(added.values())])
        table = [added.get(level, place) for level, place in zip(factor.levels, places, strict=True)]
        return np.array([*table, added.get(MISSING_LEVEL, MISSING)], np.int32)[factor.codes]

    def settled(self, variables: Columns, *, averages_new: bool) -> Factor:
        """The rows at this factor's own levels, or at its average if they are missing, or else new."""
        codes = self.codes(variables)
        if codes.min(initial=0) >= 0:
            return Factor(codes, self.levels)
        if not averages_new and codes.min() == UNKNOWN:
            raise self._new_level(variables, int((codes == UNKNOWN).argmax()))
        return Factor(np.where(codes < 0, np.int32(len(self.levels)), codes), (*self.levels, AVERAGE_LEVEL))

    def averaged_rows(self, variables: Columns) -> Booleans | None:
        """Those that `settled` put at the average, if any."""
        column = variables.values.get(self.name)
        has_average = isinstance(column, Factor) and column.levels[-1:] == (AVERAGE_LEVEL,)
        return column.codes == len(column.levels) - 1 if has_average and isinstance(column, Factor) else None

    def warn_of_new_levels(self, variables: Columns) -> None:
        """A random effect takes any new level, and so would hide that labels are now written another way."""
        factor = self._factor(variables)
        first = next((factor.levels[code] for code in factor.codes[:1] if code >= 0), None)
        if first is not None and first not in self.levels and self.codes(variables).max() < 0:
            warn(
                f"No row has a level of {self.name!r} that the model knows, so its random effect is zero in all of "
                f"them. They have levels such as {first!r}, and the model has levels such as {self.levels[0]!r}."
            )
        elif factor.levels != self.levels and (respelled := self._respelled(factor)):
            warn(
                f"{self.name!r} has the new level {respelled[0]!r}, so its random effect is zero. The model knows "
                f"{respelled[1]!r}; if they mean the same, spell them alike."
            )

    def _respelled(self, factor: Factor) -> tuple[str, str] | None:
        """A new level in use, and the known one from which it differs only as `lookalikes` do."""
        for code, level in enumerate(factor.levels):
            alike = self._by_folded.get(folded(level), [level])
            if level not in alike and folded(level) not in ("true", "false") and (factor.codes == code).any():
                return level, alike[0]
        return None

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        return by_folded(self.levels)

    def read(self, variables: Columns) -> Integers:
        codes = self.codes(variables)
        if codes.min(initial=0) < 0:
            raise self._new_level(variables, int(codes.argmin()))
        return codes

    def _new_level(self, variables: Columns, row: int) -> RowError:
        factor = self._factor(variables)
        if self.lacking(variables)[row]:
            return RowError(f"{self.name!r} is missing or new in some rows, and has no level for them.", row)
        level = factor.levels[factor.codes[row]]
        known = ", ".join(map(repr, self.levels[:10])) + (", ..." if len(self.levels) > 10 else "")
        message = (
            f"{self.name!r} has the level {level!r}, which the model was not fitted to. Use one of {known}, fit again "
            "with rows of that level, or predict with unknown='average'."
        )
        return RowError(message, row)

    def _factor(self, variables: Columns) -> Factor:
        column = self.column(variables)
        return column if isinstance(column, Factor) else Factor.of_numbers(column)


Variable = Numeric | Categorical


def learn_variable(expression: Expression, summary: DataSummary, model: Specification) -> Variable:
    name, source = expression.text, model.derived.get(expression.text)
    sketch: Moments | LevelCounts | Distinct = summary.variables.get(name) or summary.margins[name,]
    if isinstance(sketch, LevelCounts):
        check_reference(expression, sketch)
        if count := summary.count_missing(name):
            used = {level: rows for level, rows in sketch.used.items() if level != MISSING_LEVEL}
            used[MISSING_LEVEL] = count + sketch.counts.get(MISSING_LEVEL, 0)
            sketch = LevelCounts(used, sketch.order)
        return replace(categorical(name, sketch), source=source)
    low, high = (sketch.low, sketch.high) if isinstance(sketch, Moments) else sketch.points[[0, -1], 0].tolist()
    check_range(name, low, high, expression.degree or 1)
    is_date = summary.types.get(name, NUMBERS).kind == "dates" or expression.converts_to_dates
    ranges = summary.matrices.get(name)
    variable = Numeric(
        name, low, low if are_tied(low, high) else high, is_date, ranges.lags if ranges else None, source=source
    )
    if (
        model.keeps_missing
        and isinstance(sketch, Moments)
        and not ranges
        and (expression.guarded < set(expression.columns))
    ):
        mean = min(max(sketch.mean, variable.low), variable.high)
        return replace(variable, mean=mean, share_missing=summary.share_missing(name))
    return variable


def check_range(name: str, low: float, high: float, degree: int = 1) -> None:
    """The limits hold for the highest power that is taken."""
    if are_tied(low, high):
        return
    least, most = NARROWEST_RANGE ** (1 / degree), (2 * LARGEST_VALUE) ** (1 / degree)
    if not least <= (width := high - low) <= most:
        limit = f"under the limit of {least:.3g}" if width < least else f"over the limit of {most:.3g}"
        raise InputError(f"The values of {name} span {width:.3g}, {limit}. Use other units, or take logarithms.")


def check_reference(expression: Expression, sketch: LevelCounts) -> None:
    """No part of the data can tell that the reference of relevel() is misspelled, but the whole can."""
    is_relevelled = isinstance(expression.tree, Call) and expression.tree.function == "relevel"
    if is_relevelled and sketch.used and not sketch.counts[first := next(iter(sketch.counts))]:
        warn(f"{expression}: no row has the level {first!r}, so the reference is {next(iter(sketch.used))!r}.")


def categorical(name: str, sketch: LevelCounts) -> Categorical:
    used = sketch.used
    if sketch.order != "number" and (alike := lookalikes(used)):
        warn(
            f"{name!r} has levels that differ only in letter case, spaces or a full stop: "
            f"{', '.join(map(repr, alike[:5]))}. They are fitted apart; if they mean the same, spell them alike."
        )
    return Categorical(name, tuple(used), tuple(used.values()), is_ordered=sketch.order == "ordered")
