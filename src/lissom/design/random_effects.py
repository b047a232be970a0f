"""The raw columns of a term in lme4's notation, such as (1 + x | g)."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.data import Columns
from lissom.design.parametric import Parametric, learn_parametric
from lissom.design.smooth import Smooth
from lissom.design.summary import DataSummary
from lissom.design.variables import Categorical, Variable
from lissom.errors import InputError
from lissom.formula import SmoothTerm
from lissom.matrices import RunMatrix, runs_for

MOST_CORRELATED_EFFECTS = 16


@dataclass(frozen=True, eq=False)
class CorrelatedEffects(Smooth):
    """A copy of the parametric terms `effects` for each level, with a covariance that all levels share.

    They are centred like any parametric terms, which changes no fit, since the covariance is unrestricted.
    """

    effects: tuple[Parametric, ...]
    uncentre: Floats

    @property
    def variables(self) -> tuple[Variable, ...]:
        read: list[Variable] = [slope.variable for term in self.effects for slope in term.slopes]
        read += [factor for term in self.effects for factor in term.factors]
        return tuple(dict.fromkeys([*read, *self.random]))

    @property
    def names(self) -> list[str]:
        return [name for term in self.effects for name in term.names]

    @cached_property
    def copy_width(self) -> int:
        return len(self.uncentre)

    @property
    def lanes(self) -> int:
        return self.copy_width

    @cached_property
    def n_runs(self) -> int:
        return runs_for(self.lanes)

    def fill(self, variables: Columns, out: RunMatrix, run: int, column: int, stride: int | None = None) -> None:
        entries: list[Floats | float] = []
        for term in self.effects:
            cell, lanes = term.cell(variables), term.entries(variables)
            for own, lane in zip(*np.divmod(term.chosen, term.lanes), strict=True):
                entries.append(lanes[lane] * (cell == own) if term.factors else lanes[lane])
        out.write(run, column + self._copy(variables) * (stride or self.copy_width), entries)


def learn_bar(stated: SmoothTerm, predictor: int, known: dict[str, Variable], summary: DataSummary) -> Smooth:
    """A single effect is an ordinary random term, with a smoothing parameter."""
    label, group = f"{stated.label}.{predictor}" if predictor else stated.label, known[stated.variables[-1].text]
    assert stated.effects is not None
    assert isinstance(group, Categorical)
    if len(group.levels) < 2:
        raise InputError(f"{label} needs two or more groups, but every row has the level {group.levels[0]!r}.")
    (first, *others), uncentre = learn_parametric(stated.effects, known, summary)
    if not (others or first.factors) and all(slope.polynomials is None for slope in first.slopes):
        return Smooth(stated, label, (), (), tuple(slope.variable for slope in first.slopes), (group,), None)
    if len(uncentre) > MOST_CORRELATED_EFFECTS:
        raise InputError(
            f"{label} has {len(uncentre)} correlated effects for each level, over the limit of "
            f"{MOST_CORRELATED_EFFECTS}. Use || between numbers, or (1 | g/f) for a factor f of many levels."
        )
    return CorrelatedEffects(stated, label, (), (), (), (group,), None, (first, *others), uncentre)
