"""Sites, the distinct values of x, and the questions that are put to them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.direct.least_squares import fit_least_squares
from lissom.local.direct.windows import WindowFits, Windows
from lissom.local.queries import Estimates, Recipe, Targets
from lissom.parallel import map_threads


class Sites(ABC):
    """Distinct points in sorted order, each with its rows' total weight and total weighted response.

    `grain` is how far rounding may have moved a distance.
    """

    noisy: Self
    """Once `with_noise` has set it, the same points with the variance of each response as their weight."""

    def __init__(self, points: Floats, weight: Floats, response: Floats, grain: float) -> None:
        self.points, self.weight, self.response, self.grain = points, weight, response, grain

    def with_noise(self, noise: Floats) -> Self:
        twin = copy.copy(self)
        twin.noisy = type(self)(self.points, noise, self.response, self.grain)
        return twin

    @abstractmethod
    def estimate(self, targets: Targets, recipe: Recipe) -> Estimates:
        """The local fits at sorted targets, by the quickest way that keeps their digits."""

    def stream(self, targets: Targets, recipe: Recipe) -> Iterator[Estimates]:
        """The same in consecutive parts, for a caller that keeps none of them."""
        yield self.estimate(targets, recipe)

    def estimate_directly(self, targets: Targets, recipe: Recipe) -> Estimates:
        """The fits from each window's points."""
        estimates = Estimates.empty(len(targets))

        def fill(stream: Iterator[Windows]) -> None:
            for windows in stream:
                fits, shares = _fit(windows, recipe)
                if recipe.with_variance:
                    fits = fits._replace(variance=self._variance(windows, shares))
                estimates.put(windows.chosen, fits)

        list(map_threads(fill, self._window_streams(targets, recipe, may_condense=True)))
        return estimates

    def smoother_weights(self, targets: Targets, recipe: Recipe) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Some targets, and for each a row of sites and a row of what multiplies their responses in its estimate."""
        for windows in chain.from_iterable(self._window_streams(targets, recipe, may_condense=False)):
            yield windows.chosen, windows.sources, _fit(windows, recipe).shares

    @abstractmethod
    def around(self, targets: Floats) -> tuple[Integers, Floats]:
        """For each target within the sites' range, a row of the sites that surround it, and one of their distances."""

    @staticmethod
    @abstractmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        """The distance from each sorted target to the `rank`-th nearest of the sorted points."""

    @abstractmethod
    def _window_streams(self, targets: Targets, recipe: Recipe, *, may_condense: bool) -> Iterator[Iterator[Windows]]:
        """The windows of neighbouring targets, in a share for each thread's task. Each batch must be fitted before
        the next is taken. `may_condense` lets proxies stand for runs of sites."""

    @np.errstate(all="ignore")  # in a separated window, whose variance is replaced
    def _variance(self, windows: Windows, shares: Floats) -> Floats:
        return (self._noise_of(windows.sources) * shares**2).sum(axis=1)

    def _noise_of(self, sources: Integers) -> Floats:
        return self.noisy.weight[sources]


def _fit(windows: Windows, recipe: Recipe) -> WindowFits:
    if recipe.is_least_squares:
        return fit_least_squares(windows, recipe)
    from lissom.local.direct.likelihood import fit_likelihood  # it brings in the slow imports of `matrices`

    return fit_likelihood(windows, recipe)
