"""Spline bases, one a file. Each is a function from a Request to a Basis, which `kinds` lists under mgcv's name."""

from lissom.bases.basis import Basis, Request, Spectrum
from lissom.bases.cubic import in_b_splines
from lissom.bases.kinds import BASES, BY_LEVEL
from lissom.bases.levels import Indicator
from lissom.bases.piecewise import Piecewise
from lissom.bases.radial import Radial
from lissom.bases.soap_film import Film

__all__ = [
    "BASES",
    "BY_LEVEL",
    "Basis",
    "Film",
    "Indicator",
    "Piecewise",
    "Radial",
    "Request",
    "Spectrum",
    "in_b_splines",
]
