"""Held-out rows that their fold's fit could not do justice to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.backends import add
from lissom.crossval.losses import Forecast
from lissom.errors import warn
from lissom.fitting.overshoots import Overshoot

_RULED_OUT = 1e-5


@dataclass(frozen=True, eq=False)
class Oddities:
    """They add up over shards and folds, so that each kind is told once."""

    new_levels: Counter[str] = field(default_factory=Counter)  # by factor, the rows whose level training lacked
    in_gaps: int = 0  # the rows that are scored, but whose prediction is withheld
    ruled_out: frozenset[str] = frozenset()  # the classes that some row had, although the fit gave them no chance
    overshoot: Overshoot | None = None

    @classmethod
    def of(cls, y: Floats, forecast: Forecast) -> Self:
        ruled_out = frozenset[str]()
        if classes := forecast.family.classes:
            codes = y.astype(np.intp)
            ruled_out = frozenset(classes[k] for k in codes[forecast.mean[np.arange(len(y)), codes] < _RULED_OUT])
        in_gaps = 0 if forecast.in_gaps is None else int(forecast.in_gaps.sum())
        return cls(forecast.new_levels or Counter(), in_gaps, ruled_out, forecast.overshoot)

    def __add__(self, other: "Oddities") -> "Oddities":
        new_levels, overshoot = self.new_levels + other.new_levels, add(self.overshoot, other.overshoot)
        return Oddities(new_levels, self.in_gaps + other.in_gaps, self.ruled_out | other.ruled_out, overshoot)

    def warn(self, subject: str) -> None:
        if self.new_levels:
            counts = ", ".join(f"{name}: {count:,}" for name, count in self.new_levels.items())
            warn(
                f"{subject}Some held-out rows have a level that their fold's training rows lack ({counts}). They were "
                "predicted at the training rows' average effect."
            )
        if self.ruled_out:
            warn(
                f"{subject}Some held-out rows have a class that their fold's fit all but rules out "
                f"({', '.join(map(repr, sorted(self.ruled_out)))}), as when its training rows lack the class. They "
                "can dominate the score. Use folds='stratified', merge rare classes, or use metric='brier'."
            )
        if self.overshoot:
            self.overshoot.warn(subject, "held-out ")
        if self.in_gaps:
            warn(
                f"{subject}{self.in_gaps:,} held-out rows lie in a cell that their fold's training rows leave empty, "
                "or differ in columns that are aliased there. Their predictions are NaN. So that models are scored on "
                "the same rows, their loss is that of the fit without the aliased columns."
            )
