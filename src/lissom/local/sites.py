"""Sites, the distinct values of x, and the questions that are put to them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.kernels import Kernel


@dataclass(frozen=True)
class Recipe:
    """What to estimate at each target. `derivative` holds an order for each covariate, or nothing for the fit."""

    kernel: Kernel
    degree: int
    derivative: tuple[int, ...] = ()
    with_variance: bool = False


class Estimates(NamedTuple):
    """One entry per target."""

    value: Floats
    influence: Floats
    """The leverage of a row of unit weight at the target."""
    variance: Floats
    """In units of the noise variance of a row of unit weight. Set only if the recipe asks for it."""
    degree: Integers
    """The degree that the window supports, or -1 if it is empty."""

    @classmethod
    def empty(cls, count: int) -> "Estimates":
        return cls(np.empty(count), np.empty(count), np.empty(count), np.empty(count, np.int8))

    def put(self, where: Integers | slice, part: "Estimates") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[where] = values


class Sites(ABC):
    """Distinct points in sorted order, each with its rows' positive total weight and total weighted response.

    Points and targets have one row each. Bandwidths have one entry per target.
    """

    def __init__(self, points: Floats, weight: Floats, response: Floats) -> None:
        self.points, self.weight, self.response = points, weight, response

    @abstractmethod
    def estimate(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Estimates:
        """The local fits at sorted targets."""

    def stream(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Iterator[Estimates]:
        """The same in consecutive parts, for a caller that keeps none of them."""
        yield self.estimate(targets, bandwidths, recipe)

    @abstractmethod
    def estimate_directly(self, targets: Floats, bandwidths: Floats, recipe: Recipe, own: Floats) -> Estimates:
        """The fits from each window's points. Unless `own` is empty, its rows replace the weight and the response
        of the site at each target."""

    @staticmethod
    @abstractmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        """The distance from each sorted target to the `rank`-th nearest of the sorted points."""


NO_REPLACEMENT = np.empty((0, 2))
