"""The weight functions K(u), where u is a distance in bandwidths. Each has K(0) = 1."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from lissom.arrays import Floats

GAUSSIAN_SUPPORT = 8.0


@dataclass(frozen=True)
class Kernel:
    """K(u) = (1 - |u|^inner)^outer, or exp(-u^2 / 2) where `inner` is 0."""

    inner: int
    outer: int

    @property
    def is_gaussian(self) -> bool:
        return self.inner == 0

    @property
    def support(self) -> float:
        return GAUSSIAN_SUPPORT if self.is_gaussian else 1.0

    def reach(self, bandwidths: Floats) -> Floats:
        """The largest distance that has positive weight."""
        if self.is_gaussian or self.outer == 0:
            return self.support * bandwidths
        return bandwidths * (1 - 2.0**-53)  # the next float down

    def squared(self) -> "Kernel":
        """K^2. For the Gaussian, that is K itself at a bandwidth smaller by the root of 2."""
        return Kernel(self.inner, 2 * self.outer)

    @cached_property
    def pieces(self) -> Floats:
        """Coefficients of a polynomial kernel in u: one row if it is even, else one for u <= 0 and one for u > 0."""
        right = np.zeros(self.inner * self.outer + 1)
        right[:: self.inner] = [(-1) ** k * comb(self.outer, k) for k in range(self.outer + 1)]
        return np.array([right * (-1.0) ** np.arange(len(right)), right] if self.inner % 2 else [right])


KERNELS = {
    "uniform": Kernel(2, 0),
    "triangular": Kernel(1, 1),
    "epanechnikov": Kernel(2, 1),
    "biweight": Kernel(2, 2),
    "triweight": Kernel(2, 3),
    "tricube": Kernel(3, 3),
    "gaussian": Kernel(0, 0),
}
