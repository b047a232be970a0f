"""Terms at rows whose covariates are missing, under missing="indicator".

A missing level is one more level. A missing number switches its smooths off and stands at its mean in other terms,
which leaves each term at its average. The term is.na(x) then holds all that sets such rows apart.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from lissom.arrays import Booleans
from lissom.data import Column, Columns, Factor
from lissom.design.smooth import Smooth
from lissom.design.variables import AVERAGE_LEVEL, Categorical, Numeric, Variable
from lissom.matrices import RunMatrix


@dataclass(frozen=True, eq=False)
class Filled:
    """Variables with means in place of their missing numbers, and the rows in which each was `absent`."""

    variables: Columns
    absent: dict[str, Booleans]

    @classmethod
    def of(cls, known: Iterable[Variable], variables: Columns) -> Self:
        values: dict[str, Column] = {}
        absent = {}
        for variable in known:
            if variable.source is not None:  # derived before its columns are filled in
                values[variable.name] = variable.column(variables)
            if isinstance(variable, Categorical):
                if (is_averaged := variable.averaged_rows(variables)) is not None:
                    absent[variable.name] = is_averaged
            elif variable.mean is not None and variable.is_unseen:
                values[variable.name] = np.full(variables.n_rows, variable.mean)
            elif variable.mean is not None and (is_missing := np.isnan(numbers := variable.read(variables))).any():
                values[variable.name], absent[variable.name] = np.where(is_missing, variable.mean, numbers), is_missing
        return cls(replace(variables, values=variables.values | values) if values else variables, absent)

    def fill(self, smooth: Smooth, out: RunMatrix, run: int, column: int, stride: int | None = None) -> None:
        """As `Smooth.fill`, with zeros in the rows where the smooth is switched off."""
        switches = [v for v in smooth.variables if v.name in self.absent and switches_off(v, smooth)]
        stand_ins = {v.name: self._at_known_levels(v) for v in switches if isinstance(v, Categorical)}
        variables = replace(self.variables, values=self.variables.values | stand_ins) if stand_ins else self.variables
        smooth.fill(variables, out, run, column, stride)
        if switches:
            out.values[self._rows_without(switches), run : run + smooth.n_runs] = 0

    def complete_for(self, smooth: Smooth) -> Columns:
        """The rows in which it has all its variables."""
        lacking = [variable for variable in smooth.variables if variable.name in self.absent]
        return self.variables.take(~self._rows_without(lacking)) if lacking else self.variables

    def _rows_without(self, variables: list[Variable]) -> Booleans:
        return reduce(np.logical_or, [self.absent[variable.name] for variable in variables])

    def _at_known_levels(self, factor: Categorical) -> Factor:
        return Factor(factor.codes(self.variables).clip(0), factor.levels)


def switches_off(variable: Variable, smooth: Smooth) -> bool:
    """Zero is the average only of a centred smooth. Any other needs an indicator to make up for it."""
    if isinstance(variable, Numeric):
        return variable.was_missing or smooth.centred or smooth.stated.kind == "ti"
    return variable not in smooth.random and AVERAGE_LEVEL not in variable.levels
