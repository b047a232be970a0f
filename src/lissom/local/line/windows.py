"""The points in windows on a line."""

from collections.abc import Iterator

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.local.direct.windows import BATCH_POINTS, FACTOR, OFFSET, RESPONSE, SOURCE, WEIGHT, Windows
from lissom.local.kernels import Kernel, kernel_weight, polynomial_weight
from lissom.local.line.proxies import LEAF, NO_PROXIES, Proxies, gather_run
from lissom.local.queries import NO_REMAINS, Remains, Targets

_SHARE = 2500
"""Targets for each thread's task."""
_PROXY_WORK = 50_000
"""Windows of more sites than this in all are worth building the proxies for."""
_FEW_POINTS = 4000
"""So few are gathered by NumPy. Most fits have no more, and so never wait for the loop to compile."""


class LineWindows:
    """A window runs from site `start` to `stop`, with a break from `pause` to `resume`: at the gap, or else at the
    kernel's corner."""

    def __init__(
        self, sites: tuple[Floats, Floats, Floats], targets: Targets, shape: Kernel, grain: float, gap: float | None
    ) -> None:
        self._sites, self._targets, self._shape = sites, targets, shape
        x, at, self._reaches = sites[0], targets.points[:, 0], shape.reach(targets.bandwidths, grain)
        start, stop = x.searchsorted(at - self._reaches), x.searchsorted(at + self._reaches, "right")
        pause = resume = stop
        if gap is not None:
            pause, resume = x.searchsorted(at - gap), x.searchsorted(at + gap, "right")
        elif shape.has_corner:
            pause = resume = x.searchsorted(at)
        self._runs, self._sizes = np.column_stack([start, pause, resume, stop]), stop - start

    @property
    def are_worth_proxies(self) -> bool:
        return bool(self._sizes[self._sizes > 2 * LEAF].sum() > _PROXY_WORK)

    def streams(self, proxies: Proxies) -> Iterator[Iterator[Windows]]:
        everyone = np.arange(len(self._targets))
        if 0 < len(everyone) * self._sizes.max(initial=1) <= _FEW_POINTS:
            return iter([iter([self._all_at_once()])])
        return (self._stream(everyone[first : first + _SHARE], proxies) for first in everyone[::_SHARE])

    def _stream(self, pending: Integers, proxies: Proxies) -> Iterator[Windows]:
        """The table is as wide as the last batch needed. A window that does not fit ends its batch."""
        proxies, shape = proxies._replace(usable=proxies.usable.copy()), self._shape
        width, buffer = min(self._sizes[pending].max() + 1, 6 * LEAF), np.empty(0)
        while len(pending):
            chosen = pending[: BATCH_POINTS // width + 1]
            part, counts, size = (
                self._targets[chosen],
                np.empty(len(chosen), np.intp),
                len(chosen) * (OFFSET + 1) * width,
            )
            buffer = buffer if size <= len(buffer) else np.zeros(2 * size)
            table = buffer[:size].reshape(len(chosen), OFFSET + 1, width)
            windows = (part.points[:, 0], part.bandwidths, self._reaches[chosen], self._runs[chosen])
            remains = part.remains or NO_REMAINS
            done = _gather(self._sites, proxies, windows, remains, shape.inner, shape.outer, table, counts)
            width = 2 * width if done < len(chosen) else 5 * counts.max() // 4 + LEAF // 2
            if done:
                yield Windows(
                    chosen[:done], part.points[:done], table[:done], counts[:done], len(self._sites[0]), proxies.usable
                )
                pending = np.concatenate([chosen[:done][counts[:done] < 0], pending[done:]])

    def _all_at_once(self) -> Windows:
        (x, weight, response), targets, shape = self._sites, self._targets, self._shape
        start, pause, resume, stop = self._runs.T[:, :, None]
        sources = start + np.arange(self._sizes.max(initial=1))
        is_in = (sources < stop) & ((sources < pause) | (sources >= resume))
        sources *= is_in
        offsets = (x[sources] - targets.points) * is_in
        is_in &= np.abs(offsets) <= self._reaches[:, None]
        factors = kernel_weight(np.abs(offsets * is_in) / targets.bandwidths[:, None], shape.inner, shape.outer) * is_in
        table = np.stack([sources, factors, weight[sources], response[sources], offsets], axis=1)
        if remains := targets.remains:
            counts = remains.last - remains.first
            owners = np.arange(len(counts)).repeat(counts)
            entries = np.arange(len(owners)) + (remains.last - counts.cumsum())[owners]
            columns = remains.sites[entries] - start[owners, 0]
            inside = (columns >= 0) & (columns < table.shape[2])
            for row, left in (WEIGHT, remains.weight), (RESPONSE, remains.response):
                table[owners[inside], row, columns[inside]] = left[entries[inside]]
        return Windows(np.arange(len(table)), targets.points, table, self._sizes, len(x), NO_PROXIES.usable)


@kernel
def _gather(
    sites: tuple[Floats, Floats, Floats],
    proxies: Proxies,
    windows: tuple[Floats, Floats, Floats, Integers],
    remains: Remains,
    inner: int,
    outer: int,
    table: Floats,
    counts: Integers,
) -> int:
    """Fill windows until one does not fit, and count them. Proxies stand for no site that has lost rows."""
    targets, bandwidths, reaches, runs = windows
    for j in range(len(table)):
        site, pause, resume, stop = runs[j, 0], runs[j, 1], runs[j, 2], runs[j, 3]
        entry, last = (remains.first[j], remains.last[j]) if len(remains.first) else (0, 0)
        window, count = table[j], np.int64(0)
        while site < stop:
            if pause <= site < resume:
                site = resume
            elif entry < last and remains.sites[entry] < site:
                entry += 1
            else:
                is_changed = entry < last and remains.sites[entry] == site
                end = site + 1 if is_changed else remains.sites[entry] if entry < last else stop
                end = min(end, stop, pause if site < pause else stop)
                # Over a wider node, the Gaussian kernel is not close enough to a polynomial.
                widest = 2 * bandwidths[j] if inner else bandwidths[j]
                count = gather_run(sites, proxies, targets[j], (site, end), widest, window, count)
                if count > window.shape[1]:
                    return j
                if is_changed:
                    window[WEIGHT, count - 1] = remains.weight[entry]
                    window[RESPONSE, count - 1] = remains.response[entry]
                site = end
        counts[j], scale, reach = count, 1 / bandwidths[j], reaches[j]
        offsets, factors = window[OFFSET], window[FACTOR]
        for i in range(count if inner else 0):
            factors[i] = polynomial_weight(abs(offsets[i]) * scale, inner, outer) if abs(offsets[i]) <= reach else 0.0
        for i in range(0 if inner else count):
            factors[i] = kernel_weight(abs(offsets[i]) * scale, inner, outer) if abs(offsets[i]) <= reach else 0.0
        window[SOURCE, count:] = window[FACTOR, count:] = window[OFFSET, count:] = 0
    return len(table)
