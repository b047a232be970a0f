"""Local fits with one covariate. Least squares takes time linear in the rows, whatever the bandwidth."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from math import factorial, sqrt
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.gauss_transform import GaussTransform
from lissom.local.kernels import KERNELS, Kernel, kernel_weight
from lissom.local.normal_equations import HIGHEST_DEGREE, quadratic_form, solve_moments
from lissom.local.power_sums import Moments
from lissom.local.proxies import LEAF, NO_PROXIES, Proxies, build_proxies, count_below, gather_run
from lissom.local.queries import NO_REMAINS, Estimates, Recipe, Remains, Targets
from lissom.local.running_sums import RunningSums
from lissom.local.sites import Sites
from lissom.local.windows import BATCH_POINTS, FACTOR, OFFSET, RESPONSE, WEIGHT, Windows
from lissom.parallel import map_threads

_CHUNK = 12_000
"""Targets per call of compiled code: enough to hide the call, few enough to stay in cache."""
_DIRECT_CHUNK = 2500
_MOST_SHARES = 8
"""Each thread's share begins by summing a whole window, so their number must not grow with the rows."""
_PROXY_WORK = 50_000
"""Direct fits over more sites than this in all are worth building the proxies for."""
_SMALLEST_VARIANCE = 1e-9
"""As a share of the terms that made it."""


class Line(Sites):
    def with_noise(self, noise: Floats) -> Self:
        twin = super().with_noise(noise)
        twin._noisy = Line(self.points, noise, self.response, self.grain)
        return twin

    def estimate(self, targets: Targets, recipe: Recipe) -> Estimates:
        if not _has_moments(targets, recipe):
            return self.estimate_directly(targets, recipe)
        estimates = Estimates.empty(len(targets))

        def fill(share: tuple[int, int]) -> None:
            start, stop = share
            for part in self.stream(targets[start:stop], recipe):
                estimates.put(slice(start, start + len(part.value)), part)
                start += len(part.value)

        shares = 1 if len(targets) < _CHUNK // 2 else 2 if len(targets) < 20 * _CHUNK else _MOST_SHARES
        list(map_threads(fill, pairwise(len(targets) * share // shares for share in range(shares + 1))))
        return estimates

    def stream(self, targets: Targets, recipe: Recipe) -> Iterator[Estimates]:
        shape, degree = recipe.kernel, recipe.degree
        source = self._source(targets, shape, degree)
        noise = self._noisy._source(targets, shape.squared(), degree) if recipe.with_variance else None
        gap = None if targets.gap is None else self._running_sums(targets, shape, degree)
        for start in range(0, len(targets), _CHUNK):
            chunk = targets[start : start + _CHUNK]
            bandwidths = chunk.bandwidths.copy()
            moments = source.take(bandwidths)
            if gap:
                left_out = gap.take(bandwidths, self._gap_reach(chunk))
                moments = Moments(moments.sums - left_out.sums, moments.gross + left_out.gross)
            if chunk.remains:
                windows = (chunk.points[:, 0], bandwidths, shape.reach(bandwidths, self.grain))
                _leave_out(self._arrays, chunk.remains, windows, shape.inner, shape.outer, moments.sums)
            yield self._from_moments(chunk, bandwidths, recipe, moments, noise)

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
        if len(doubtful):
            equivalent[:, doubtful] = value[doubtful] = 0
        if noise:
            # The moments of a squared Gaussian come in units of its smaller bandwidth.
            shrink = sqrt(0.5) if recipe.kernel.is_gaussian else 1.0
            squared, scaled = (
                noise.take(shrink * bandwidths),
                equivalent * shrink ** np.arange(len(equivalent))[:, None],
            )
            variance = quadratic_form(scaled, squared.sums[0])
            is_lost = variance < _SMALLEST_VARIANCE * np.einsum("kj,kj,kj->j", scaled, scaled, squared.gross)
            doubtful = np.union1d(doubtful, np.flatnonzero(is_lost))
        if order:
            with np.errstate(all="ignore"):  # at a bandwidth of 0, whose targets are all doubtful
                scale = factorial(order) / bandwidths**order
                value, variance = value * scale, variance * scale**2
        estimates = Estimates(value, equivalent[0], variance, np.full(count, recipe.degree, np.int8))
        if len(doubtful):
            estimates.put(doubtful, self.estimate_directly(targets[doubtful], recipe))
        return estimates

    def _source(self, targets: Targets, shape: Kernel, degree: int) -> RunningSums | GaussTransform:
        if shape.is_gaussian:
            return GaussTransform(
                self, self._proxies, targets.points[:, 0], degree, varying=targets.have_own_bandwidths
            )
        return self._running_sums(targets, shape, degree)

    def _running_sums(self, targets: Targets, shape: Kernel, degree: int) -> RunningSums:
        return RunningSums(self, targets.points[:, 0], shape, degree, varying=targets.have_own_bandwidths)

    def _batches(self, targets: Targets) -> Iterator[Integers]:
        starts = range(0, len(targets), _DIRECT_CHUNK)
        return (np.arange(start, min(start + _DIRECT_CHUNK, len(targets))) for start in starts)

    def _windows(self, targets: Targets, chosen: Integers, recipe: Recipe, widest: Floats) -> Iterator[Windows]:
        shape, x, pending = recipe.kernel, self.points[:, 0], targets[chosen]
        reaches = shape.reach(pending.bandwidths, self.grain)
        limits = np.column_stack([pending.bandwidths, reaches, widest[chosen]])
        sizes = x.searchsorted(pending.points[:, 0] + reaches, "right") - x.searchsorted(pending.points[:, 0] - reaches)
        proxies = self._proxies if sizes[sizes > 2 * LEAF].sum() > _PROXY_WORK else NO_PROXIES
        width, gap = min(sizes.max() + 2, 6 * LEAF), self._gap_reach(pending)
        while len(chosen):
            count = min(len(chosen), 2 * BATCH_POINTS // width + 1)
            table, counts, used = np.zeros((count, OFFSET + 1, width)), np.empty(count, np.intp), np.empty(count)
            requests = (pending.points[:, 0], limits, pending.remains or NO_REMAINS, gap)
            done = _gather(self._arrays, proxies, *requests, shape.inner, shape.outer, table, counts, used)
            if done:
                yield Windows(chosen[:done], pending.points[:done], table[:done], counts[:done], used[:done])
            width = 2 * width if done < count else 3 * counts.max() // 2 + 2
            chosen, pending, limits = chosen[done:], pending[done:], limits[done:]

    def _gap_reach(self, targets: Targets) -> float:
        return -1.0 if targets.gap is None else float(KERNELS["uniform"].reach(targets.gap, self.grain)[0])

    def _noise_of(self, sources: Integers) -> Floats:
        return (self.noise if sources.max() < len(self.noise) else self._noisy._all_weights)[sources]

    @property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.points[:, 0], self.weight, self.response

    @cached_property
    def _noisy(self) -> "Line":
        """The same points, with the noise as their weight."""
        return Line(self.points, self.noise, self.response, self.grain)

    @cached_property
    def _all_weights(self) -> Floats:
        return np.append(self.weight, self._proxies.amounts[:, 0])

    @cached_property
    def _proxies(self) -> Proxies:
        return build_proxies(*self._arrays)


def _has_moments(targets: Targets, recipe: Recipe) -> bool:
    """Whether the fits follow from running sums or the fast transform. The latter cannot sum over a gap alone."""
    is_linear = recipe.is_least_squares and recipe.degree <= HIGHEST_DEGREE
    return is_linear and not (recipe.kernel.is_gaussian and targets.gap is not None)


@kernel
def _gather(
    sites: tuple[Floats, Floats, Floats],
    proxies: Proxies,
    targets: Floats,
    limits: Floats,
    remains: Remains,
    gap: float,
    inner: int,
    outer: int,
    table: Floats,
    counts: Integers,
    used: Floats,
) -> int:
    """Fill windows until one does not fit, and count them. `limits` are the bandwidth, the reach and the widest node.

    A window is gathered in runs. They end at the gap, at the kernel's corner, and at each site that has lost rows.
    """
    x = sites[0]
    for j in range(len(table)):
        target, reach, window, count, used[j] = targets[j], limits[j, 1], table[j], np.int64(0), 0.0
        site, stop = count_below(x, target, -reach), count_below(x, target, np.nextafter(reach, np.inf))
        pause = resume = stop
        if gap >= 0:
            pause, resume = count_below(x, target, -gap), count_below(x, target, np.nextafter(gap, np.inf))
        elif inner % 2:
            pause = resume = count_below(x, target, 0.0)
        entry, last = (remains.first[j], remains.last[j]) if len(remains.first) else (0, 0)
        while site < stop:
            if pause <= site < resume:
                site = resume
            elif entry < last and remains.sites[entry] < site:
                entry += 1
            else:
                is_changed = entry < last and remains.sites[entry] == site
                end = site + 1 if is_changed else remains.sites[entry] if entry < last else stop
                end = min(end, pause if site < pause else stop)
                count, width = gather_run(sites, proxies, target, (site, min(end, stop)), limits[j, 2], window, count)
                if count > window.shape[1]:
                    return j
                if is_changed:
                    window[WEIGHT, count - 1], window[RESPONSE, count - 1] = (
                        remains.weight[entry],
                        remains.response[entry],
                    )
                site, used[j] = end, width if width > used[j] else used[j]
        counts[j], scale = count, 1 / limits[j, 0]
        for i in range(count):
            window[FACTOR, i] = kernel_weight(abs(window[OFFSET, i]) * scale, inner, outer)
    return len(table)


@kernel
def _leave_out(
    sites: tuple[Floats, Floats, Floats],
    remains: Remains,
    windows: tuple[Floats, Floats, Floats],
    inner: int,
    outer: int,
    moments: Floats,
) -> None:
    """Subtract from each target's moments what its sites have lost."""
    x, weight, response = sites
    targets, bandwidths, reaches = windows
    for j in range(len(targets)):
        for entry in range(remains.first[j], remains.last[j]):
            site = remains.sites[entry]
            if abs(x[site] - targets[j]) <= reaches[j]:
                u = (x[site] - targets[j]) / bandwidths[j]
                term = kernel_weight(abs(u), inner, outer)
                lost_weight, lost_response = (
                    weight[site] - remains.weight[entry],
                    response[site] - remains.response[entry],
                )
                for k in range(moments.shape[1]):
                    moments[0, k, j] -= term * lost_weight
                    if 2 * k < moments.shape[1]:
                        moments[1, k, j] -= term * lost_response
                    term *= u
