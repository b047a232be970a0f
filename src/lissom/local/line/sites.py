"""Sites on a line. Least squares takes time linear in the rows, whatever the bandwidth."""

from collections.abc import Iterator
from itertools import pairwise
from math import factorial, sqrt

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.compiled import kernel
from lissom.local.direct.windows import Windows
from lissom.local.kernels import KERNELS, Kernel, kernel_weight
from lissom.local.line.equations import HIGHEST_DEGREE, solve_moments, sum_variances
from lissom.local.line.gauss_transform import GaussTransform
from lissom.local.line.power_sums import GROUP, ZEROS, Moments, add_powers
from lissom.local.line.proxies import NO_PROXIES, Proxies, build_proxies
from lissom.local.line.running_sums import RunningSums
from lissom.local.line.windows import LineWindows
from lissom.local.queries import Estimates, Recipe, Remains, Targets
from lissom.local.sites import Sites
from lissom.parallel import map_threads

_CHUNK = 12_000
"""Targets per call of compiled code: enough to hide the call, few enough to stay in cache."""
_MOST_SHARES = 8
"""Each thread's share begins by summing a whole window, so their number must not grow with the rows."""
_READ_AHEAD = 32
"""Targets whose groups are brought into the cache together. One by one, the waiting would take most of the time."""


class Line(Sites):
    def estimate(self, targets: Targets, recipe: Recipe) -> Estimates:
        if not (recipe.is_least_squares and recipe.degree <= HIGHEST_DEGREE):
            return self.estimate_directly(targets, recipe)
        if 0 < len(targets) < _CHUNK // 2:
            return next(self.stream(targets, recipe))
        estimates = Estimates.empty(len(targets))

        def fill(share: tuple[int, int]) -> None:
            start, stop = share
            for part in self.stream(targets[start:stop], recipe):
                estimates.put(slice(start, start + len(part.value)), part)
                start += len(part.value)

        shares = 2 if len(targets) < 20 * _CHUNK else _MOST_SHARES
        list(map_threads(fill, pairwise(len(targets) * share // shares for share in range(shares + 1))))
        return estimates

    def stream(self, targets: Targets, recipe: Recipe) -> Iterator[Estimates]:
        shape, degree = recipe.kernel, recipe.degree
        source = self._source(targets, shape, degree)
        noise = self.noisy._source(targets, shape.squared, degree) if recipe.with_variance else None
        for start in range(0, len(targets), _CHUNK):
            chunk = targets[start : start + _CHUNK] if len(targets) > _CHUNK else targets
            bandwidths = chunk.bandwidths.copy()
            moments = source.take(bandwidths)
            if chunk.remains:
                windows = (chunk.points[:, 0], bandwidths, shape.reach(bandwidths, self.grain))
                _leave_out(chunk.remains, windows, shape.inner, shape.outer, moments.sums)
            yield self._from_moments(chunk, bandwidths, recipe, moments, noise)

    def around(self, targets: Floats) -> tuple[Integers, Floats]:
        sites = np.maximum(self.points[:, 0].searchsorted(targets), 1) + np.array([-1, 0])
        return sites, np.abs(self.points[sites, 0] - targets)

    @staticmethod
    def neighbour_distance(points: Floats, targets: Floats, rank: int) -> Floats:
        """The nearest points are a run, which moves on where the target passes the middle of its two choices."""
        x, at = points[:, 0], targets[:, 0]
        first = (x[: len(x) - rank] / 2 + x[rank:] / 2).searchsorted(at)
        # That middle is rounded, so the next run may be as near.
        runs = first, np.minimum(first + 1, len(x) - rank)
        return np.minimum(*(np.maximum(at - x[start], x[start + rank - 1] - at) for start in runs))

    def _from_moments(
        self,
        targets: Targets,
        bandwidths: Floats,
        recipe: Recipe,
        moments: Moments,
        noise: RunningSums | GaussTransform | None,
    ) -> Estimates:
        count, order = len(targets), sum(recipe.derivative)
        equivalent, doubtful = np.empty((recipe.degree + 1, count)), np.empty(count, np.int64)
        value: Floats = np.empty(count)
        variance: Floats = np.empty(count)
        doubtful = doubtful[: solve_moments(*moments, order, equivalent, value, doubtful)]
        if noise:
            # The moments of a squared Gaussian come in units of its smaller bandwidth.
            shrink = sqrt(0.5) if recipe.kernel.is_gaussian else 1.0
            sum_variances(equivalent, *noise.take(shrink * bandwidths), shrink, variance)
            variance[doubtful] = np.nan
            doubtful = np.isnan(variance).nonzero()[0]
        if order:
            with np.errstate(all="ignore"):  # at doubtful targets
                scale = factorial(order) / bandwidths**order
                value, variance = value * scale, variance * scale**2
        estimates = Estimates(
            value, equivalent[0], variance, np.full(count, recipe.degree, np.int8), moments.sums[0, 0]
        )
        if len(doubtful):
            estimates.put(doubtful, self.estimate_directly(targets[doubtful], recipe))
        return estimates

    def _source(self, targets: Targets, shape: Kernel, degree: int) -> RunningSums | GaussTransform:
        at, gap, varying = targets.points[:, 0], self._gap_reach(targets), targets.have_own_bandwidths
        if shape.is_gaussian:
            return GaussTransform(self, self._proxies, at, degree, gap, varying=varying)
        return RunningSums(self, at, shape, degree, gap, varying=varying)

    def _window_streams(self, targets: Targets, recipe: Recipe, *, may_condense: bool) -> Iterator[Iterator[Windows]]:
        gap = self._gap_reach(targets)
        windows = LineWindows(self._arrays, targets, recipe.kernel, self.grain, gap)
        return windows.streams(self._proxies if may_condense and windows.are_worth_proxies else NO_PROXIES)

    def _gap_reach(self, targets: Targets) -> float | None:
        return None if targets.gap is None else float(KERNELS["uniform"].reach(targets.gap, self.grain)[0])

    def _noise_of(self, sources: Integers) -> Floats:
        return (self.noisy.weight if sources.max() < len(self.points) else self.noisy._all_weights)[sources]

    @property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.points[:, 0], self.weight, self.response

    @cached_property
    def _all_weights(self) -> Floats:
        return np.append(self.weight, self._proxies.amounts[:, 0])

    @cached_property
    def _proxies(self) -> Proxies:
        return build_proxies(*self._arrays)


@kernel
def _leave_out(
    remains: Remains, windows: tuple[Floats, Floats, Floats], inner: int, outer: int, moments: Floats
) -> float:
    """Subtract from each target's moments what its sites have lost. The result only keeps the reading ahead alive."""
    (targets, bandwidths, reaches), lost, read = windows, remains.lost, 0.0
    for j in range(len(targets)):
        for coming in range(j, j if j % _READ_AHEAD else min(j + _READ_AHEAD, len(targets))):
            for entry in range(np.uint64(remains.first[coming]), np.uint64(remains.last[coming]), np.uint64(2)):
                read += lost[entry, 0]
        start = stop = np.uint64(remains.first[j])
        for entry in range(start, np.uint64(remains.last[j])):  # counting needs no branch
            start += np.uint64(lost[entry, 0] - targets[j] < -reaches[j])
            stop += np.uint64(lost[entry, 0] - targets[j] <= reaches[j])
        weights, higher, responses = ZEROS, ZEROS, ZEROS
        for entry in range(start, stop):
            u = (lost[entry, 0] - targets[j]) / bandwidths[j]
            factor = kernel_weight(abs(u), inner, outer)
            weights = add_powers(weights, factor * lost[entry, 1], u)
            responses = add_powers(responses, factor * lost[entry, 2], u)
            if moments.shape[1] > GROUP:
                higher = add_powers(higher, factor * lost[entry, 1] * u**GROUP, u)
        for k in range(moments.shape[1]):
            moments[0, k, j] -= weights[k] if k < GROUP else higher[k - GROUP]
            moments[1, k, j] -= responses[k] if 2 * k < moments.shape[1] else 0.0
    return read
