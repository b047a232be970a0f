"""An axis in the data's own units."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from lissom.arrays import Floats
from lissom.plot import style

_SHORT = EngFormatter(sep="")
_LEAST_LOG_RANGE = 20  # the ratio of its ends, under which a logarithmic axis would have too few ticks


class Axis(NamedTuple):
    """`place` turns the values of a variable such as log(x) into those of its column."""

    label: str
    is_date: bool
    is_logged: bool
    place: Callable[[Floats], Floats] = np.asarray

    def scale(self, ax: Axes, x: Floats, which: Literal["x", "y"] = "x") -> None:
        """A column that the model takes the logarithm of keeps its own numbers, spaced as the model sees them."""
        axis, set_scale = (ax.xaxis, ax.set_xscale) if which == "x" else (ax.yaxis, ax.set_yscale)
        if self.is_date:
            style.show_dates(ax, which)
        elif self.is_logged and x.min() >= 0 and x.max() > _LEAST_LOG_RANGE * (x.min() or 1):
            if x.min():
                set_scale("log")
                axis.set_major_locator(LogLocator(subs=(1, 3) if x.max() < 1e3 * x.min() else (1,), numticks=7))
            else:
                set_scale("symlog", linthresh=1, linscale=0.3)
            axis.set_major_formatter(FuncFormatter(lambda value, _: _SHORT(value) if value >= 1e3 else f"{value:g}"))
            axis.set_minor_formatter(NullFormatter())
