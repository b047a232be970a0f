"""The weight functions K(u), where u is a distance in bandwidths. Each has K(0) = 1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.compiled import subroutine

GAUSSIAN_SUPPORT = 8.0
_EDGE = (1e-10, 1e-5)
"""The least and the most thickness of a window's edge, in bandwidths."""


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

    @property
    def has_corner(self) -> bool:
        """Whether its two halves are different polynomials."""
        return self.inner % 2 == 1

    def reach(self, bandwidths: Any, grain: float) -> Any:
        """The largest distance that has positive weight, at one bandwidth or an array of them. A site that only
        rounding keeps off the edge is on it."""
        least, most = _EDGE
        smaller = min if isinstance(bandwidths, float) else np.minimum
        edge = smaller(least * bandwidths + grain, most * bandwidths)
        return bandwidths - edge if self.outer else self.support * bandwidths + edge

    @property
    def canonical_bandwidth(self) -> float:
        """Two kernels smooth alike at bandwidths in the ratio of these (Marron and Nolan 1988)."""
        if self.is_gaussian:
            return (4 * math.pi) ** -0.1
        return (self.squared._moment(0) / self._moment(2) ** 2) ** 0.2

    def _moment(self, power: int) -> float:
        return 2 * float(np.sum(self.pieces[-1] / (np.arange(self.pieces.shape[1]) + power + 1)))

    @cached_property
    def squared(self) -> "Kernel":
        """K^2. For the Gaussian, that is K itself at a bandwidth smaller by the root of 2."""
        return Kernel(self.inner, 2 * self.outer)

    @cached_property
    def pieces(self) -> Floats:
        """Coefficients of a polynomial kernel in u: one row if it is even, else one for u <= 0 and one for u > 0."""
        right = np.zeros(self.inner * self.outer + 1)
        right[:: self.inner] = [(-1) ** k * math.comb(self.outer, k) for k in range(self.outer + 1)]
        return np.array([right * (-1.0) ** np.arange(len(right)), right] if self.has_corner else [right])


KERNELS = {
    "uniform": Kernel(2, 0),
    "triangular": Kernel(1, 1),
    "epanechnikov": Kernel(2, 1),
    "biweight": Kernel(2, 2),
    "triweight": Kernel(2, 3),
    "tricube": Kernel(3, 3),
    "gaussian": Kernel(0, 0),
}


@subroutine
def kernel_weight(u: Any, inner: int, outer: int) -> Any:
    """K(u) for a u of 0 or more that is within reach."""
    if inner == 0:
        return np.exp(-0.5 * u * u)
    return polynomial_weight(u, inner, outer)


@subroutine
def polynomial_weight(u: Any, inner: int, outer: int) -> Any:
    """The same for all but the Gaussian, whose branch would keep a loop from being vectorised."""
    base = (1 - u) * (1.0 if inner == 1 else 1 + u if inner == 2 else 1 + u + u * u)
    return 1.0 if outer == 0 else base if outer == 1 else base * base if outer == 2 else base * base * base
