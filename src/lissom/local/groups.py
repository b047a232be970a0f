"""What is left of the sites once each row's group is left out. A cell is a group's rows at one site."""

from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.queries import Remains

_REFIT_COST = 30
"""A group is fitted afresh once it has this many pairs of sites for each site of all the rows."""


class Cells(NamedTuple):
    """Small groups are taken out of each window, and large ones refitted."""

    of_row: Integers
    """Each row's place among the cells of the small groups, followed by those of each large one."""
    small: Integers
    """The sites of the small groups' cells, in order."""
    remains: Remains
    """For each of those."""
    large: dict[int, Integers]
    """The sites of each large group."""


def find_cells(groups: Integers, site_of_row: Integers, x: Floats, weight: Floats, y: Floats) -> Cells:
    """`x` is the first coordinate of each site."""
    cells, of_row = np.unique(groups.astype(np.int64) * len(x) + site_of_row, return_inverse=True)
    group, site = np.divmod(cells, len(x))
    bounds = group.searchsorted(np.arange(group[-1] + 2))
    is_large = np.diff(bounds) ** 2 > _REFIT_COST * len(x) + 100_000
    large = {each: site[bounds[each] : bounds[each + 1]] for each in np.flatnonzero(is_large).tolist()}
    order = np.where(is_large[group], len(x), site).argsort(kind="stable")
    small, places = order[: len(order) - sum(map(len, large.values()))], np.empty_like(order)
    places[order] = np.arange(len(order))
    own = [np.bincount(of_row, amount) for amount in (weight, weight * y)]
    rest = (_of_others(site, amount) for amount in own)
    remains = Remains(bounds[group[small]], bounds[group[small] + 1], site, *rest)
    return Cells(places[of_row], site[small], remains._replace(lost=np.column_stack([x[site], *own])), large)


def _of_others(site: Integers, amount: Any) -> Floats:
    """For each cell, the amount in the other cells of its site. A cell that holds most of it is never subtracted."""
    is_most = np.abs(amount) > 0.75 * np.bincount(site, np.abs(amount))[site]
    lesser, most = np.bincount(site, amount * ~is_most)[site], np.bincount(site, amount * is_most)[site]
    return np.where(is_most, lesser, (lesser - amount) + most)
