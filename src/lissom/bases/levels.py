"""A factor as the margin of a tensor product: a random effect under a ridge penalty, or contrasts under none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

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
    size = _count(request)
    spectrum = Spectrum(np.eye(size), np.ones((1, size)))
    return Basis(Indicator(size), np.eye(size), spectrum, by_values=True, needs_centring=False)


def level_contrasts(request: Request) -> Basis:
    """Orthonormal ones, each of which sums to zero over the levels."""
    if (size := _count(request)) < 2:
        raise request.error("its factors need two or more levels")
    return Basis(
        Indicator(size), helmert(size).T, Spectrum(np.eye(size - 1), np.zeros((1, size - 1))), needs_centring=False
    )


def _count(request: Request) -> int:
    if len(request.points) > MOST_FUNCTIONS:
        raise request.error(f"{len(request.points)} levels are over the limit of {MOST_FUNCTIONS} for a margin")
    return len(request.points)
