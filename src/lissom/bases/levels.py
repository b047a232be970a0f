"""Indicators of a factor's levels, under a ridge penalty: a random effect as the margin of a tensor product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import MOST_FUNCTIONS, Basis, Request, Spectrum
from lissom.matrices import RunMatrix


@dataclass(frozen=True)
class Indicator:
    """One column for each whole number below `width`."""

    width: int
    lanes: int = 1

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        out.write(run, column + covariates[0].astype(np.int32), [1.0])


def level_indicators(request: Request) -> Basis:
    size = len(request.points)
    if size > MOST_FUNCTIONS:
        raise request.error(f"{size} levels are over the limit of {MOST_FUNCTIONS} for a margin")
    return Basis(Indicator(size), np.eye(size), Spectrum(np.eye(size), np.ones((1, size))), by_values=True)
