"""Local fits with one covariate, in time linear in the rows whatever the bandwidth."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from math import factorial, sqrt

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel
from lissom.local.gauss_transform import GaussTransform
from lissom.local.normal_equations import quadratic_form, solve_moments
from lissom.local.pivoted_fit import OFFSET, Plan, fit_window, make_plan
from lissom.local.proxies import LEAF, NO_PROXIES, Proxies, build_proxies, gather_window
from lissom.local.running_sums import RunningSums
from lissom.local.sites import NO_REPLACEMENT, Estimates, Recipe, Sites
from lissom.parallel import map_threads

_CHUNK = 12_000
"""Targets per call of compiled code: enough to hide the call, few enough to stay in cache."""
_MOST_SHARES = 8
"""Each thread's share begins by summing a whole window, so their number must not grow with the rows."""
_PROXY_WORK = 50_000
"""Direct fits over more sites than this in all are worth building the proxies for."""


class Line(Sites):
    def estimate(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Estimates:
        estimates = Estimates.empty(len(targets))

        def fill(share: tuple[int, int]) -> None:
            start, stop = share
            for part in self.stream(targets[start:stop], bandwidths[start:stop], recipe):
                estimates.put(slice(start, start + len(part.value)), part)
                start += len(part.value)

        shares = 1 if len(targets) < _CHUNK // 2 else 2 if len(targets) < 20 * _CHUNK else _MOST_SHARES
        list(map_threads(fill, pairwise(len(targets) * share // shares for share in range(shares + 1))))
        return estimates

    def stream(self, targets: Floats, bandwidths: Floats, recipe: Recipe) -> Iterator[Estimates]:
        varying = bandwidths.strides != (0,)  # a fixed bandwidth comes as one number, broadcast
        shapes = [recipe.kernel, recipe.kernel.squared()] if recipe.with_variance else [recipe.kernel]
        sources = [
            GaussTransform(self, self._proxies, targets[:, 0], recipe.degree, varying=varying)
            if shape.is_gaussian
            else RunningSums(self, targets[:, 0], shape, recipe.degree, varying=varying)
            for shape in shapes
        ]
        for start in range(0, len(targets), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            yield self._from_moments(targets[chunk], bandwidths[chunk].copy(), recipe, *sources)

    def _from_moments(
        self,
        targets: Floats,
        bandwidths: Floats,
        recipe: Recipe,
        source: RunningSums | GaussTransform,
        squared_source: RunningSums | GaussTransform | None = None,
    ) -> Estimates:
        count, order = len(targets), sum(recipe.derivative)
        equivalent, doubtful = np.empty((recipe.degree + 1, count)), np.empty(count, np.int64)
        value: Floats = np.empty(count)
        variance: Floats = np.empty(count)
        doubtful = doubtful[: solve_moments(*source.take(bandwidths), order, equivalent, value, doubtful)]
        if len(doubtful):
            equivalent[:, doubtful] = value[doubtful] = 0
        if squared_source:
            # The moments of a squared Gaussian come in units of its smaller bandwidth.
            shrink = sqrt(0.5) if recipe.kernel.is_gaussian else 1.0
            squared = squared_source.take(shrink * bandwidths).sums[0]
            variance = quadratic_form(equivalent * shrink ** np.arange(recipe.degree + 1)[:, None], squared)
        if order:
            with np.errstate(all="ignore"):  # at a bandwidth of 0, whose targets are all doubtful
                scale = factorial(order) / bandwidths**order
                value, variance = value * scale, variance * scale**2
        estimates = Estimates(value, equivalent[0], variance, np.full(count, recipe.degree, np.int8))
        if len(doubtful):
            direct = self.estimate_directly(targets[doubtful], bandwidths[doubtful], recipe, NO_REPLACEMENT)
            estimates.put(doubtful, direct)
        return estimates

    def estimate_directly(self, targets: Floats, bandwidths: Floats, recipe: Recipe, own: Floats) -> Estimates:
        x, positions, reaches = self.points[:, 0], targets[:, 0], recipe.kernel.reach(bandwidths)
        # Twice the reach bounds each window's size, however its edges round.
        sizes = x.searchsorted(positions + 2 * reaches, side="right") - x.searchsorted(positions - 2 * reaches)
        proxies = self._proxies if sizes[sizes > 4 * LEAF].sum() > _PROXY_WORK else NO_PROXIES
        estimates, window = Estimates.empty(len(targets)), np.empty((OFFSET + 1, sizes.max()))
        sites = (x, self.weight, self.response)
        _fit_windows(sites, proxies, positions, bandwidths, reaches, make_plan(recipe, 1), own, window, estimates)
        return estimates

    @staticmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        distances = np.empty(len(targets))
        _neighbour_distance(points[:, 0], targets[:, 0], rank, distances)
        return distances

    @cached_property
    def _proxies(self) -> Proxies:
        return build_proxies(self.points[:, 0], self.weight, self.response)


@kernel
def _fit_windows(
    sites: tuple[Floats, Floats, Floats],
    proxies: Proxies,
    targets: Floats,
    bandwidths: Floats,
    reaches: Floats,
    plan: Plan,
    own: Floats,
    window: Floats,
    out: Estimates,
) -> None:
    for j in range(len(targets)):
        # No polynomial kernel reaches past a bandwidth, so this limit on a node's width binds only the Gaussian.
        count = gather_window(sites, proxies, targets[j], reaches[j], bandwidths[j], window)
        fit = fit_window(window, count, bandwidths[j], plan, own, j)
        out.value[j], out.influence[j], out.variance[j], out.degree[j] = fit


@kernel
def _neighbour_distance(x: Floats, targets: Floats, rank: int, distances: Floats) -> None:
    """The nearest points are a run, which slides right as the target does."""
    first = 0
    for j in range(len(targets)):
        while first + rank < len(x) and x[first + rank] - targets[j] < targets[j] - x[first]:
            first += 1
        distances[j] = max(targets[j] - x[first], x[first + rank - 1] - targets[j])
