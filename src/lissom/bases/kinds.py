"""The bases, under mgcv's names, and where each may be used."""

from collections.abc import Callable
from typing import NamedTuple

from lissom.bases.adaptive import adaptive
from lissom.bases.basis import Basis, Request
from lissom.bases.bspline import bspline
from lissom.bases.cubic import cubic, cyclic_cubic, shrunk_cubic
from lissom.bases.duchon import duchon
from lissom.bases.gaussian_process import gaussian_process
from lissom.bases.levels import level_indicators
from lissom.bases.markov import markov_field
from lissom.bases.mixed_model import fully_penalised
from lissom.bases.pspline import cyclic_pspline, pspline
from lissom.bases.radial import HIGHEST_ORDER
from lissom.bases.soap_film import boundary_film, interior_film, soap_film
from lissom.bases.sphere import sphere
from lissom.bases.thin_plate import shrunk_thin_plate, thin_plate

_SAMPLING = ("max.knots", "seed")
_FILM = ("bnd", "nmax", "bndSpec")
_TWO, _SEVERAL, _ANY = range(2, 3), range(1, HIGHEST_ORDER + 1), range(1, 33)
_FOR_LEVELS = ("tp", "ts", "cr", "cs", "cc", "ps", "cp", "bs", "gp", "ds", "sos")


class Kind(NamedTuple):
    build: Callable[[Request], Basis]
    n_variables: range = range(1, 2)
    xt: tuple[str, ...] = ()  # the entries that it reads
    is_margin: bool = True  # whether a tensor product may use it
    takes_several_k: bool = False


def _level_curve(request: Request) -> Basis:
    """The basis that `xt` names, for each level of a factor."""
    name = request.choice("bs", "tp", _FOR_LEVELS)
    if len(request.names) not in BASES[name].n_variables:
        raise request.error(f"bs={name!r} in xt cannot smooth {len(request.names)} numeric variable(s)")
    if (basis := BASES[name].build(request)).roots:
        raise request.error("the basis of its levels can have only one penalty")
    return basis


def _random_curve(request: Request) -> Basis:
    return fully_penalised(_level_curve(request), request)


BASES: dict[str, Kind] = {
    "tp": Kind(thin_plate, _SEVERAL, xt=_SAMPLING),
    "ts": Kind(shrunk_thin_plate, _SEVERAL, xt=_SAMPLING),
    "cr": Kind(cubic),
    "cs": Kind(shrunk_cubic),
    "cc": Kind(cyclic_cubic),
    "ps": Kind(pspline),
    "cp": Kind(cyclic_pspline),
    "bs": Kind(bspline),
    "ad": Kind(adaptive, range(1, 3), xt=("bs",), is_margin=False, takes_several_k=True),
    "gp": Kind(gaussian_process, _SEVERAL, xt=_SAMPLING),
    "ds": Kind(duchon, _SEVERAL, xt=_SAMPLING),
    "sos": Kind(sphere, _TWO, xt=_SAMPLING),
    "so": Kind(soap_film, _TWO, xt=_FILM, is_margin=False, takes_several_k=True),
    "sf": Kind(boundary_film, _TWO, xt=_FILM, takes_several_k=True),
    "sw": Kind(interior_film, _TWO, xt=_FILM, takes_several_k=True),
    "fs": Kind(_random_curve, _ANY, xt=("bs", *_SAMPLING), is_margin=False),
    "sz": Kind(_level_curve, _ANY, xt=("bs", *_SAMPLING), is_margin=False),
    "mrf": Kind(markov_field, xt=("nb", "penalty", "polys")),
    "re": Kind(level_indicators, _ANY),
}
BY_LEVEL = ("re", "fs")
