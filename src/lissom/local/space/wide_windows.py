"""Local fits in wide windows of two or three covariates, for kernels that are polynomials inside the window.

The sums over a window follow from sums without the kernel, which need only the sites near its edge.
"""

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.local.monomials import Monomials, monomials
from lissom.local.queries import Estimates, Recipe
from lissom.local.sites import Sites
from lissom.local.space.ball_sums import BallTree
from lissom.local.space.equations import Equations

Moments = dict[tuple[int, ...], Floats]  # by the exponents of a monomial

_MOST_TERMS = 100
_HARMLESS_RESPONSES = 100  # the mean size of all responses may be this many times that of a window's own


class WideWindows:
    """The running sums for one recipe, about the centre of all sites and in units of their extent."""

    def __init__(self, sites: Sites, recipe: Recipe) -> None:
        self._recipe, self._tree, self._centre = recipe, BallTree(sites.points), sites.points.mean(axis=0)
        self._unit = np.abs(sites.points - self._centre).max()
        self._of_weight, self._of_response = _needed(recipe, len(self._centre))
        offsets = (sites.points - self._centre) / self._unit
        weighted = self._of_weight.at(offsets.T).T * sites.weight[:, None]
        terms = np.hstack([weighted, self._of_response.at(offsets.T).T * sites.response[:, None]])
        self._running, self._sizes = self._tree.running_sums(terms), np.abs(weighted).sum(axis=0)
        responses = np.abs(sites.response)
        self._mean_response = responses.sum() / sites.weight.sum()
        self._usual_response = np.median(responses[sites.weight > 0] / sites.weight[sites.weight > 0])

    @staticmethod
    def can_serve(recipe: Recipe, dimension: int) -> bool:
        """The uniform kernel is left out, because a site on its edge must count exactly as it does elsewhere."""
        is_polynomial = recipe.kernel.inner == 2 and recipe.kernel.outer > 0
        is_plain = not (any(recipe.derivative) or recipe.with_variance)
        return is_polynomial and is_plain and sum(map(len, _needed(recipe, dimension))) <= _MOST_TERMS

    def are_wide(self, bandwidths: Floats) -> Booleans:
        return bandwidths > self._unit / 12

    @np.errstate(all="ignore")
    def fit(self, targets: Floats, bandwidths: Floats) -> tuple[Estimates, Booleans]:
        """The estimates, and which of them are safe from rounding."""
        sums = self._tree.sums(self._running, targets, bandwidths).T
        offsets, curvature = (targets - self._centre) / self._unit, (self._unit / bandwidths) ** 2
        moments = dict(zip(self._of_weight.exponents, sums, strict=False))
        loads = dict(zip(self._of_response.exponents, sums[len(moments) :], strict=True))
        gross = dict(zip(self._of_weight.exponents, self._sizes, strict=True))
        for _ in range(self._recipe.kernel.outer):
            moments, loads = _weighed(moments, offsets, curvature), _weighed(loads, offsets, curvature)
            gross = _weighed(gross, -np.abs(offsets), -curvature)

        equations = Equations(self._recipe, offsets.T, np.array(list(moments.values())), np.array(list(gross.values())))
        estimates = equations.estimates(np.array(list(loads.values())))
        return estimates, equations.are_sound(self._swamping(estimates.value))

    def _swamping(self, estimates: Floats) -> Floats:
        """Running sums carry the rounding error of a huge response into windows that lack it: this many times more."""
        own_size = np.maximum(np.abs(estimates), self._usual_response)
        return np.fmax(self._mean_response / (_HARMLESS_RESPONSES * own_size), 1.0)


def _needed(recipe: Recipe, dimension: int) -> list[Monomials]:
    """The monomials that are summed with the weight, and with the response."""
    return [monomials(dimension, times * recipe.degree + 2 * recipe.kernel.outer) for times in (2, 1)]


def _weighed(moments: Moments, targets: Floats, curvature: Floats) -> Moments:
    """The moments with each site's term multiplied by 1 - curvature |site - target|^2. That uses up two degrees."""
    highest, steps, squares = max(map(sum, moments)), np.eye(targets.shape[1], dtype=int), (targets**2).sum(axis=1)

    def times_square(exponent: tuple[int, ...]) -> Floats:
        axes = zip(steps, targets.T, strict=True)
        parts = (moments[tuple(exponent + 2 * step)] - 2 * at * moments[tuple(exponent + step)] for step, at in axes)
        return sum(parts, squares * moments[exponent])

    return {e: moments[e] - curvature * times_square(e) for e in moments if sum(e) <= highest - 2}
