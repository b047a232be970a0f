"""A Markov random field, as a map of its regions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from lissom.arrays import Floats
from lissom.bases.regions import read_outlines
from lissom.data.levels import match_levels
from lissom.plot import style
from lissom.plot.terms import TermView


def has_outlines(view: TermView) -> bool:
    margins = view.smooth.stated.margins if view.smooth else ()
    return len(margins) == 1 and bool(margins[0].xt.get("polys"))


def draw_regions(ax: Axes, view: TermView) -> None:
    """Each region in the colour of its effect. One that the model lacks is left blank."""
    assert view.smooth is not None
    outlines = read_outlines(view.smooth.stated.margins[0].xt["polys"])
    effects = np.append(view.table(np.empty((1, 0)), view.cells)["fit"], [np.nan, np.nan])
    effects = effects[match_levels(list(outlines), view.factors[0].levels)]
    reach, is_crowded = np.nan_to_num(np.abs(effects)).max() or 1.0, len(effects) > 1000
    shapes = PathCollection(
        list(map(_path, outlines.values())), array=effects, cmap=style.DIVERGING, clim=(-reach, reach)
    )
    shapes.set(edgecolor="face" if is_crowded else style.INK, linewidth=0.2, rasterized=is_crowded)
    ax.add_collection(shapes)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.grid(False)
    style.label(ax, title=view.title)
    style.colour_bar(shapes, [ax], view.quantity)


def _path(corners: Floats) -> Path:
    """A loop inside the first is a hole, which must run the other way round."""
    pieces = np.split(corners, np.flatnonzero(np.isnan(corners).any(axis=1)))
    loops = [loop for piece in pieces if len(loop := piece[np.isfinite(piece).all(axis=1)]) > 2]
    paths = []
    for loop in loops:
        is_hole = loop is not loops[0] and Path(loops[0]).contains_points(loop).all()
        is_clockwise = np.sum(loop[:, 0] * np.roll(loop[:, 1], -1) - loop[:, 1] * np.roll(loop[:, 0], -1)) < 0
        turned = loop if is_clockwise == is_hole else loop[::-1]
        paths.append(Path(np.vstack([turned, turned[:1]]), closed=True))
    return Path.make_compound_path(*paths)
