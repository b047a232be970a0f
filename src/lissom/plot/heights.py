"""The vertical range of curves. The curves set it: bands, thin tails and residuals may stretch it only so far."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lissom.arrays import Booleans, Floats

_TAIL = 0.02  # of a covariate's distinct values, at each end
_TAIL_STRETCH, _STRETCH = 1.25, 0.6  # how far the curves' tails, and all else, may go each way, in curves' ranges


class Heights(NamedTuple):
    """Values on one panel."""

    curve: Floats  # where the bulk of the rows lie
    band: Floats  # there too
    tails: Floats  # the whole curve
    rest: Floats  # what is worth showing if there is room
    required: Floats = np.empty(0)

    @classmethod
    def of(cls, grid: Floats, table: Mapping[str, Floats], rows: Floats | None) -> "Heights":
        """The table's `fit`, `lower` and `upper` run along the grid. `rows` are where the data lie on it."""
        bulk, covered = (_among(grid, rows, tail) for tail in (_TAIL, 0.0))
        curves, edges = table["fit"], np.array([table["lower"], table["upper"]])
        return cls(curves[..., bulk], edges[..., bulk], curves, edges[..., covered])


def set_range(panels: list[tuple[Axes, Heights]]) -> None:
    """One range for all the panels, with more room below for the rug."""
    by_kind = zip(*(heights for _, heights in panels), strict=True)
    curve, _, tails, rest, required = (np.concatenate(list(map(_finite, kind))) for kind in by_kind)
    if not len(curve):
        return
    # Flat curves would leave no room at all, so the narrowest band always fits.
    bands = [np.ptp(band) for _, heights in panels if len(band := _finite(heights.band))]
    size, low, high = max(np.ptp(curve), min(bands, default=0.0)), curve.min(), curve.max()
    stretched = [(tails, _TAIL_STRETCH * size), (rest, _STRETCH * size), (required, np.inf)]
    shown = np.concatenate([values.clip(low - room, high + room) for values, room in stretched])
    low, high = shown.min(), shown.max()
    span = high - low if high - low > 1e-12 * max(abs(low), abs(high)) else max(abs(high), 1.0)
    for ax, _ in panels:
        ax.set_ylim(low - 0.08 * span, high + 0.05 * span)


def _among(grid: Floats, rows: Floats | None, tail: float) -> Booleans:
    """The points of the grid that the rows span, but for a share at each end, and the next one each way."""
    if rows is None:
        return np.ones(len(grid), bool)
    first, last = grid.searchsorted(np.nanquantile(np.unique(rows), [tail, 1 - tail], method="nearest"))
    return (first - 1 <= np.arange(len(grid))) & (np.arange(len(grid)) <= last)


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]
