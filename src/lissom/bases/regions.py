"""The regions of a Markov random field and its penalty, from the forms in which `xt` gives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from lissom.arrays import Floats
from lissom.bases.basis import Request
from lissom.data import number_label
from lissom.data.levels import match_levels


def read_regions(request: Request, levels: tuple[str, ...]) -> tuple[list[str], sparse.csr_array]:
    """The regions' names, and the penalty between them. `levels` name the rows of a matrix if nothing else does."""
    penalty, nb, polys = (request.xt.get(name) for name in ("penalty", "nb", "polys"))
    if any(given is not None and not (isinstance(given, Mapping) and given) for given in (nb, polys)):
        raise request.error("nb and polys must be dicts, with an entry for each region")
    if penalty is not None:
        names = list(penalty if isinstance(penalty, Mapping) else nb or polys or levels)
        return names, _checked_penalty(request, penalty, len(names))
    if nb is None and polys is None:
        raise request.error("bs='mrf' needs each region's neighbours, as in xt=list(nb=nb) with objects={'nb': ...}")
    links = _listed_links(request, nb) if nb else _shared_corners(request)
    links = ((links + links.T) > 0).astype(float)
    return list(nb or polys or ()), sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)


def read_outlines(polys: Mapping[str, Any]) -> dict[str, Floats]:
    """Each region's corners, with a row of NaN between loops. A table's first two columns are x and y."""
    outlines = {}
    for name, given in polys.items():
        corners = np.array(list(given.values())[:2], float).T if isinstance(given, Mapping) else np.array(given, float)
        if corners.ndim != 2 or corners.shape[1] != 2 or np.isfinite(corners).all(axis=1).sum() < 3:
            raise ValueError(name)
        outlines[name] = corners
    return outlines


def checked_outlines(request: Request) -> dict[str, Floats]:
    try:
        return read_outlines(request.xt.get("polys") or {})
    except (TypeError, ValueError):
        raise request.error("polys must give each region three or more corners, as rows of x and y") from None


def _listed_links(request: Request, nb: Mapping[str, Any]) -> sparse.csr_array:
    lists = [each if isinstance(each, list) else [] if each is None else [each] for each in nb.values()]
    named = [number_label(n) if isinstance(n, int | float) else str(n) for each in lists for n in each]
    distinct = list(dict.fromkeys(named))
    places = dict(zip(distinct, match_levels(distinct, list(nb)), strict=True))
    for name in (name for name, place in places.items() if place < 0):
        raise request.error(f"nb lists the neighbour {name!r}, which is none of its keys. List neighbours by name")
    rows = np.arange(len(nb)).repeat(list(map(len, lists)))
    return sparse.csr_array((np.ones(len(rows)), (rows, np.array([places[n] for n in named], int))), (len(nb),) * 2)


def _shared_corners(request: Request) -> sparse.csr_array:
    outlines = [corners[np.isfinite(corners).all(axis=1)] for corners in checked_outlines(request).values()]
    points = np.unique(np.vstack(outlines) @ [1, 1j], return_inverse=True)[1]
    touches = sparse.csr_array(
        (np.ones(len(points)), (np.arange(len(outlines)).repeat(list(map(len, outlines))), points))
    )
    return touches @ touches.T


def _checked_penalty(request: Request, given: Any, size: int) -> sparse.csr_array:
    try:
        rows = list(given.values()) if isinstance(given, Mapping) else given
        penalty = sparse.csr_array(rows if sparse.issparse(rows) else np.array(rows, float))
    except (TypeError, ValueError):
        raise request.error(
            "its penalty must be a matrix of numbers, or a table with a column for each region"
        ) from None
    if penalty.shape != (size, size):
        raise request.error(f"its penalty must be {size:,} by {size:,}, with a row for each region")
    if not (np.isfinite(penalty.data).all() and abs(penalty - penalty.T).max() <= 1e-8 * abs(penalty).max() > 0):
        raise request.error("its penalty must be symmetric and finite, and not all zero")
    return (penalty + penalty.T) / 2
