"""The bases, under mgcv's names, and where each may be used."""

from collections.abc import Callable
from typing import NamedTuple

from lissom.bases.basis import Basis, Request
from lissom.bases.bspline import bspline
from lissom.bases.cubic import cubic, cyclic_cubic, shrunk_cubic
from lissom.bases.levels import level_indicators
from lissom.bases.pspline import cyclic_pspline, pspline
from lissom.bases.thin_plate import factor_smooth, shrunk_thin_plate, thin_plate

_SAMPLING = ("max.knots", "seed")


class Kind(NamedTuple):
    build: Callable[[Request], Basis]
    is_multivariate: bool = False
    xt: tuple[str, ...] = ()  # the entries that it reads


BASES = {
    "tp": Kind(thin_plate, is_multivariate=True, xt=_SAMPLING),
    "ts": Kind(shrunk_thin_plate, is_multivariate=True, xt=_SAMPLING),
    "cr": Kind(cubic),
    "cs": Kind(shrunk_cubic),
    "cc": Kind(cyclic_cubic),
    "ps": Kind(pspline),
    "cp": Kind(cyclic_pspline),
    "bs": Kind(bspline),
    "fs": Kind(factor_smooth, is_multivariate=True, xt=_SAMPLING),
    "re": Kind(level_indicators, is_multivariate=True),
}
BY_LEVEL = ("re", "fs")
