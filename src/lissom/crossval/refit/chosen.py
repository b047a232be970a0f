"""A candidate that chooses its own formula, and so chooses it again from the training rows of each fold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lissom.crossval.candidate import Chooser
from lissom.crossval.losses import Forecast
from lissom.data import Column, Factor
from lissom.design import Observations
from lissom.errors import without_warnings
from lissom.families import Family
from lissom.models.gam import GAM

_TARGET = "(target)"


@dataclass(frozen=True, eq=False)
class ChosenFit:
    model: GAM
    family: Family  # that of the cross-validation, whose classes the model may lack or order otherwise
    trouble = None

    @classmethod
    def of(cls, chooser: Chooser, rows: Observations, family: Family) -> Self:
        y = np.asarray(rows.response)
        response: Column = Factor(y.astype(np.int32), family.classes, "declared") if family.classes else y
        columns = replace(rows.variables, values=rows.variables.values | {_TARGET: response})
        return cls(chooser.fit_fold(columns, _TARGET, rows.weights), family)

    @property
    def edf(self) -> float:
        return self.model.edf

    def blocks(self, rows: Observations) -> list[Observations]:
        return [rows] if len(rows) else []

    def forecast(self, rows: Observations) -> Forecast:
        with without_warnings():  # of new levels, which are to be expected in a fold
            fit, eta = self.model.state.fit, self.model.state.predictors(rows.variables)
        if not self.family.classes:
            return Forecast(fit.family.mean(eta), fit.family, eta, fit.noise_scale)
        chances, own = np.zeros((len(rows), len(self.family.classes))), fit.family.classes
        chances[:, [self.family.classes.index(label) for label in own]] = fit.family.mean(eta)
        return Forecast(chances, self.family)
