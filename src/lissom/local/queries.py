"""What is asked of the sites, and what they answer."""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.kernels import Kernel

GAUSSIAN, BINOMIAL, POISSON, GAMMA = range(4)
"""The losses, as compiled code knows them."""


class Recipe(NamedTuple):
    """What to estimate at each target. `derivative` holds an order for each covariate, or nothing for the fit."""

    kernel: Kernel
    degree: int
    loss: int = GAUSSIAN
    derivative: tuple[int, ...] = ()
    with_variance: bool = False

    @property
    def is_least_squares(self) -> bool:
        return self.loss == GAUSSIAN


class Remains(NamedTuple):
    """What is left of some sites once rows are left out. Target j takes entries `first[j]` to `last[j]`, which are
    in the order of their sites."""

    first: Integers
    last: Integers
    sites: Integers
    weight: Floats
    response: Floats
    lost: Floats = np.empty((0, 3))
    """For running sums on a line: each entry's x, and the weight and the response that it has lost."""


NO_REMAINS = Remains(*np.empty((3, 0), np.intp), *np.empty((2, 0)))


class Targets:
    """Points, a bandwidth for each, and what their windows leave out.

    `gap` has an entry for each covariate. Sites within the ellipsoid of those radii about a target are left out.
    """

    def __init__(
        self, points: Floats, bandwidths: Floats, remains: Remains | None = None, gap: Floats | None = None
    ) -> None:
        self.points, self.bandwidths, self.remains, self.gap = points, bandwidths, remains, gap

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Integers | slice) -> "Targets":
        remains = self.remains
        if remains is not None:
            remains = remains._replace(first=remains.first[chosen], last=remains.last[chosen])
        points = self.points[chosen]
        is_fixed = not self.have_own_bandwidths and len(points) <= len(self)
        return Targets(points, self.bandwidths[slice(len(points)) if is_fixed else chosen], remains, self.gap)

    @property
    def have_own_bandwidths(self) -> bool:
        """A fixed bandwidth comes as one number, broadcast."""
        return self.bandwidths.strides != (0,)

    def widened(self, factor: float) -> "Targets":
        return Targets(self.points, self.bandwidths * factor, self.remains, self.gap)


class Estimates(NamedTuple):
    """One entry per target."""

    value: Floats
    influence: Floats
    """The leverage of a row at the target, for each unit of its weight times the curvature of its loss."""
    variance: Floats
    """From the sites' noise. Set only if the recipe asks for it."""
    degree: Integers
    """The degree that the window supports, or -1 if it is empty."""
    weight: Floats
    """The window's total, under the kernel."""

    @classmethod
    def empty(cls, count: int) -> "Estimates":
        return cls(np.empty(count), np.empty(count), np.empty(count), np.empty(count, np.int8), np.empty(count))

    def put(self, where: Integers | slice, part: "Estimates") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[where] = values
