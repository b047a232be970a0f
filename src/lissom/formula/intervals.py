"""cut(): numbers as the intervals that they fall in, labelled as R labels them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.data import Factor
from lissom.formula.literals import read_flag, read_vector
from lissom.formula.nodes import Mistake, Node, Text, entries

CUT_PARAMETERS = ("x", "breaks", "labels", "include.lowest", "right", "dig.lab", "ordered_result")

_MOST_INTERVALS = 10_000
_MOST_DIGITS = 17


@dataclass(frozen=True)
class Cut:
    """Without `breaks`, there are `count` equal intervals over the range of the fitted rows."""

    count: int
    breaks: tuple[float, ...]
    labels: tuple[str, ...]
    includes_lowest: bool
    closed_on_right: bool
    digits: int
    is_ordered: bool

    @classmethod
    def of(cls, arguments: dict[str, Node]) -> Self:
        breaks = sorted(read_vector(given := arguments["breaks"], "breaks"))
        count = len(breaks) - 1 or breaks[0]
        if len(set(breaks)) < len(breaks) or not (breaks[1:] or (2 <= count <= _MOST_INTERVALS and count % 1 == 0)):
            raise Mistake("breaks must be a number of intervals from 2 to 10,000, or distinct ends.", given.position)
        named = entries(arguments["labels"]) if "labels" in arguments else ()
        labels = tuple(label.value if isinstance(label, Text) else str(label) for label in named)
        if labels and not len(set(labels)) == len(labels) == count:
            raise Mistake(f"labels must name each of the {count:g} intervals differently.", named[0].position)
        digits = read_vector(arguments["dig.lab"], "dig.lab")[0] if "dig.lab" in arguments else 3
        return cls(
            int(count),
            tuple(breaks) if breaks[1:] else (),
            labels,
            includes_lowest=read_flag(arguments, "include.lowest", default=False),
            closed_on_right=read_flag(arguments, "right", default=True),
            digits=int(np.clip(digits, 1, _MOST_DIGITS)),
            is_ordered=read_flag(arguments, "ordered_result", default=False),
        )

    def apply(self, values: Floats, ends: tuple[float, ...]) -> Factor:
        """`ends` are those of the fitted rows. The outer intervals that they give take all values beyond them too."""
        breaks = self.breaks_within(ends)
        codes = np.searchsorted(breaks, values, "left" if self.closed_on_right else "right") - 1
        is_inside = (codes >= 0) & (codes < self.count) if self.breaks else ~np.isnan(values)
        if self.includes_lowest:
            is_inside |= values == breaks[0 if self.closed_on_right else -1]
        codes = np.where(is_inside, codes.clip(0, self.count - 1), -1).astype(np.int32)
        return Factor(codes, self.labels or self._labels(breaks), "ordered" if self.is_ordered else "declared")

    def breaks_within(self, ends: tuple[float, ...]) -> Floats:
        return np.array(self.breaks) if self.breaks else self._even_breaks(*ends)

    def _even_breaks(self, low: float, high: float) -> Floats:
        margin = (high - low or abs(low) or 1.0) / 1000
        breaks = (
            np.linspace(low, high, self.count + 1) if low < high else np.linspace(-1, 1, self.count + 1) * margin + low
        )
        breaks[[0, -1]] = low - margin, high + margin
        return breaks

    def _labels(self, breaks: Floats) -> tuple[str, ...]:
        """With as many digits as it takes to tell the breaks apart."""
        for digits in range(self.digits, _MOST_DIGITS + 1):
            ends = [{np.inf: " Inf", -np.inf: "-Inf"}.get(end, f"{end + 0.0:.{digits}g}") for end in breaks]
            if len(set(ends)) == len(ends):
                break
        labels = [f"({a},{b}]" if self.closed_on_right else f"[{a},{b})" for a, b in pairwise(ends)]
        if self.includes_lowest:
            outer = 0 if self.closed_on_right else -1
            labels[outer] = f"[{labels[outer][1:-1]}]"
        return tuple(labels)
