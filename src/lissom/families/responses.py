"""How a family reads the left side of a formula.

The result is one entry a row: a number, a level of a factor, or the two ends of an interval. A family's methods
receive it as `y`, with levels as their positions 0, 1, 2 and so on, and intervals as an array of rows by two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.data import Column, Factor
from lissom.data.identifiers import as_labels
from lissom.errors import InputError
from lissom.ties import to_whole

MOST_CLASSES = 30


class Part(NamedTuple):
    """A plain response, or one argument of cbind() or Surv()."""

    label: str
    values: Column

    def numbers(self, family: str, advice: str = "") -> Floats:
        return as_numbers(self.values, f"For the {family} family, the response {self.label!r}", advice)


@dataclass(frozen=True)
class Response:
    """One number a row. `forms` are the ways in which a formula may write the response."""

    forms: tuple[str, ...] = ("plain",)
    is_one_number: ClassVar[bool] = True  # whether y can be compared with a predicted mean

    def read(self, family: str, form: str, parts: Sequence[Part], w: Floats | None) -> tuple[Column, Floats | None]:
        """The response and the weights of some rows. `family` is a name for messages."""
        [part] = parts
        n_levels = len(part.values.levels) if isinstance(part.values, Factor) else 0
        advice = ' For a response with two levels, use family="binomial".' if n_levels == 2 else ""
        if 2 < n_levels <= MOST_CLASSES:
            advice = ' For classes, use family="multinomial" or "ordinal".'
        return part.numbers(family, advice), w

    def check_levels(self, label: str, levels: Sequence[str]) -> None:
        """Refuse a factor that, in all rows together, has the wrong number of levels."""


@dataclass(frozen=True)
class Proportions(Response):
    """A proportion, a factor of two levels, or cbind(successes, failures), whose trials multiply the weight."""

    forms: tuple[str, ...] = ("plain", "cbind")

    def read(self, family: str, form: str, parts: Sequence[Part], w: Floats | None) -> tuple[Column, Floats | None]:
        if form == "plain":
            column = parts[0].values
            # A factor stays one, as these rows may not show both of its levels.
            return column if isinstance(column, Factor) and not column.is_boolean else parts[0].numbers(family), w
        successes, failures = (part.numbers(family) for part in parts)
        if (lowest := np.minimum(successes, failures).min(initial=0)) < 0:
            label = f"cbind({parts[0].label}, {parts[1].label})"
            raise InputError(f"{label} holds the count {lowest:g}; counts cannot be negative.")
        trials = successes + failures
        return successes / np.where(trials > 0, trials, 1), trials if w is None else trials * w

    def check_levels(self, label: str, levels: Sequence[str]) -> None:
        if len(levels) != 2:
            advice = ', or use family="multinomial"' if len(levels) > 2 else ""
            raise InputError(
                f"The binomial response {label!r} must have two levels, but it has {len(levels)}, such as "
                f"{levels[-1]!r}. Write a comparison, as in {label} == {levels[-1]!r}{advice}."
            )


@dataclass(frozen=True)
class Classes(Response):
    """A factor, or whole numbers. `ordered` classes must say what their order is."""

    ordered: bool = False
    is_one_number = False

    def read(self, family: str, form: str, parts: Sequence[Part], w: Floats | None) -> tuple[Column, Floats | None]:
        [(label, column)] = parts
        if not isinstance(column, Factor):
            column = to_whole(column)
            if (fractions := column[column != np.floor(column)]).size:
                raise InputError(
                    f"For the {family} family, the response {label!r} must be a factor or whole numbers, but it holds "
                    f"{fractions[0]:.10g}. If each value is a class, write factor({label})."
                )
            return as_labels(column, label), w
        if self.ordered and column.order == "text" and column.levels and not column.is_boolean:
            example = ", ".join(map(repr, column.levels[:MOST_CLASSES]))
            raise InputError(
                f"The response {label!r} is text, which does not say how its classes are ordered. List them from the "
                f"lowest up, as in factor({label}, levels=c({example})), or make the column an ordered categorical."
            )
        return column, w

    def check_levels(self, label: str, levels: Sequence[str]) -> None:
        if len(levels) < 2:
            raise InputError(f"The response {label!r} has only the class {levels[0]!r}. A model needs two or more.")
        if len(levels) > MOST_CLASSES:
            raise InputError(
                f"The response {label!r} has {len(levels):,} classes, over the limit of {MOST_CLASSES}. "
                "Merge the rare ones, or use a family for numbers."
            )


@dataclass(frozen=True)
class Intervals(Response):
    """Surv(...): the lower and upper end of what is known of each row. A plain response is never censored."""

    forms: tuple[str, ...] = ("plain", "right", "left", "interval2")
    is_one_number = False

    def read(self, family: str, form: str, parts: Sequence[Part], w: Floats | None) -> tuple[Column, Floats | None]:
        lower = upper = parts[0].numbers(family)
        if form == "interval2":
            upper = parts[1].numbers(family)
            lower, upper = np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
            if (reversed_rows := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))).size:
                row = reversed_rows[0]
                raise InputError(
                    f"An interval is reversed in {len(reversed_rows):,} rows, as where {parts[0].label} is "
                    f"{lower[row]:.10g} and {parts[1].label} is {upper[row]:.10g}. The lower end comes first."
                )
        elif form == "right":
            upper = np.where(_observed(parts[1]), upper, np.inf)
        elif form == "left":
            lower = np.where(_observed(parts[1]), lower, -np.inf)
        return np.column_stack([lower, upper]), w


class Ends(NamedTuple):
    """A censored response by its columns, as in `Ends(*y.T)`. An open end is infinite."""

    lower: Floats
    upper: Floats

    @property
    def is_exact(self) -> Booleans:
        return self.lower == self.upper

    @property
    def recorded(self) -> Floats:
        """One number a row: the end that is known, or the middle of the two."""
        lower = np.where(self.lower == -np.inf, self.upper, self.lower)
        return lower + np.where(self.upper == np.inf, 0.0, self.upper - lower) / 2

    def counts(self) -> dict[str, int]:
        """The rows of each kind."""
        exact, right, left = map(np.count_nonzero, (self.is_exact, self.upper == np.inf, self.lower == -np.inf))
        kinds = {"exact": exact, "right": right, "left": left, "interval": len(self.lower) - exact - right - left}
        return {kind: int(count) for kind, count in kinds.items()}


def recorded(y: Floats) -> Floats:
    """Any response as one number a row, for starting values and for sorting rows."""
    return y if y.ndim == 1 else Ends(*y.T).recorded


def as_numbers(column: Column, subject: str, advice: str = "") -> Floats:
    """Truth values count as 0 and 1, and other factors are refused."""
    if not isinstance(column, Factor):
        return column
    if column.is_boolean or not column.levels:
        return column.lookup([0.0, 1.0][: len(column.levels)])
    raise InputError(f"{subject} must be numeric, but holds text or categories such as {column.levels[0]!r}.{advice}")


def _observed(event: Part) -> Booleans:
    """R's other coding, 1 and 2, is refused: a part of the data that held only 1s could mean either."""
    label, column = event
    if isinstance(column, Factor) and column.levels and not column.is_boolean:
        example = repr(column.levels[-1])
    else:
        values = as_numbers(column, label)
        if not (others := values[(values != 0) & (values != 1)]).size:
            return values == 1
        example = f"{others.max():g}"
    raise InputError(
        f"In Surv(), {label!r} must be 1 or true where the value was observed, and 0 or false where it was censored, "
        f"but it holds {example}. Write a comparison, as in {label} == {example}."
    )
