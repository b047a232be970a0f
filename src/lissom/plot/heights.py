"""The vertical range of curves. The curves set it: bands, thin tails and residuals may stretch it only so far."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lissom.arrays import Booleans, Floats

_TAIL = 0.02  # of the rows at each end of a covariate
_STRETCH = 0.6  # of the curves' range, each way


class Heights(NamedTuple):
    """Values on one panel."""

    curve: Floats  # where the bulk of the rows lie
    band: Floats  # there too
    rest: Floats  # what is worth showing if there is room
    required: Floats = np.empty(0)

    @classmethod
    def of(cls, grid: Floats, table: Mapping[str, Floats], rows: Floats | None) -> "Heights":
        """The table's `fit`, `lower` and `upper` run along the grid. `rows` are where the data lie on it."""
        bulk, covered = (_among(grid, rows, tail) for tail in (_TAIL, 0.0))
        curves, edges = table["fit"], np.array([table["lower"], table["upper"]])
        return cls(curves[..., bulk].ravel(), edges[..., bulk].ravel(), np.append(curves, edges[..., covered]))


def set_range(panels: list[tuple[Axes, Heights]]) -> None:
    """One range for all the panels, with more room below for the rug."""
    curves, bands, rest, required = (
        [_finite(each) for each in kind] for kind in zip(*(h for _, h in panels), strict=True)
    )
    if not len(curve := np.concatenate(curves)):
        return
    room = _STRETCH * max(np.ptp(curve), min((np.ptp(band) for band in bands if len(band)), default=0.0))
    shown = np.concatenate([np.concatenate([curve, *rest]).clip(curve.min() - room, curve.max() + room), *required])
    low, high = shown.min(), shown.max()
    span = high - low if high - low > 1e-12 * max(abs(low), abs(high)) else max(abs(high), 1.0)
    for ax, _ in panels:
        ax.set_ylim(low - 0.08 * span, high + 0.05 * span)


def _among(grid: Floats, rows: Floats | None, tail: float) -> Booleans:
    """The points of the grid that the rows span, but for a share at each end, and the next one each way."""
    if rows is None:
        return np.ones(len(grid), bool)
    first, last = grid.searchsorted(np.nanquantile(rows, [tail, 1 - tail], method="nearest"))
    return (first - 1 <= np.arange(len(grid))) & (np.arange(len(grid)) <= last)


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]
