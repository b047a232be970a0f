"""Contour maps that are hidden far from the data."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet

from lissom.arrays import Booleans, Floats
from lissom.plot import style

_NO_DATA = "#DCDCDC"  # white would read as no effect
_PINHOLE = 0.005  # of the map's area


def is_near(targets: Floats, points: Floats, reach: Floats) -> Booleans:
    """Which targets of a square mesh have a point within `reach`, given for each axis. Pinholes count as near."""
    from scipy.ndimage import label
    from scipy.spatial import KDTree

    far = np.isinf(KDTree(points / reach).query(targets / reach, distance_upper_bound=1)[0])
    regions = label(far.reshape(math.isqrt(len(far)), -1))[0].ravel()
    return ~far | (np.bincount(regions)[regions] < _PINHOLE * len(far))


def draw_map(ax: Axes, mesh: Sequence[Floats], heights: Floats, levels: Floats, colours: str) -> QuadContourSet:
    """`heights` has an entry for each point of the mesh, NaN where it is hidden."""
    masked = np.ma.masked_invalid(heights.reshape(mesh[0].shape))
    overflows = bool(((heights < levels[0]) | (heights > levels[-1])).any())
    ax.grid(False)
    ax.set_facecolor(_NO_DATA)
    filled = ax.contourf(*mesh, masked, levels=levels, cmap=colours, extend="both" if overflows else "neither")
    ax.contour(*mesh, masked, levels=levels, colors=style.INK, linewidths=0.3, alpha=0.5, linestyles="solid")
    return filled
