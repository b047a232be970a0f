"""Spline bases, one a file. Each is a function from a Request to a Basis, listed here under mgcv's name for it."""

from collections.abc import Callable

from lissom.bases.basis import Basis, Request, Spectrum
from lissom.bases.cubic import cubic, cyclic_cubic, in_b_splines, shrunk_cubic
from lissom.bases.levels import Indicator, level_indicators
from lissom.bases.piecewise import Piecewise
from lissom.bases.pspline import cyclic_pspline, pspline
from lissom.bases.radial import Radial
from lissom.bases.thin_plate import factor_smooth, shrunk_thin_plate, thin_plate

BASES: dict[str, Callable[[Request], Basis]] = {
    "tp": thin_plate,
    "ts": shrunk_thin_plate,
    "cr": cubic,
    "cs": shrunk_cubic,
    "cc": cyclic_cubic,
    "ps": pspline,
    "cp": cyclic_pspline,
    "fs": factor_smooth,
    "re": level_indicators,
}
MULTIVARIATE = ("tp", "ts", "fs", "re")
BY_LEVEL = ("re", "fs")

__all__ = [
    "BASES",
    "BY_LEVEL",
    "MULTIVARIATE",
    "Basis",
    "Indicator",
    "Piecewise",
    "Radial",
    "Request",
    "Spectrum",
    "in_b_splines",
]
