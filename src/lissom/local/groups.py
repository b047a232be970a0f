"""What is left of the sites once each row's group is left out. A cell is a group's rows at one site."""

from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.local.queries import Remains

_REFIT_COST = 30
"""A group is fitted afresh once it has this many pairs of sites for each site of all the rows."""


class Cells(NamedTuple):
    """In order of group, and then of site. Small groups are taken out of each window, and large ones refitted."""

    of_row: Integers
    site: Integers
    large: dict[int, slice]
    """The cells of each large group."""
    small: Integers
    """The other cells, in the order of their sites."""
    remains: Remains
    """For each of those."""


def find_cells(groups: Integers, site_of_row: Integers, weight: Floats, y: Floats) -> Cells:
    n_sites = site_of_row[-1] + 1
    cells, of_row = np.unique(groups.astype(np.int64) * n_sites + site_of_row, return_inverse=True)
    group, site = np.divmod(cells, n_sites)
    bounds = group.searchsorted(np.arange(group[-1] + 2))
    is_large = np.diff(bounds) ** 2 > _REFIT_COST * n_sites + 100_000
    large = {each: slice(bounds[each], bounds[each + 1]) for each in np.flatnonzero(is_large).tolist()}
    small = np.flatnonzero(~is_large[group])
    small = small[site[small].argsort(kind="stable")]
    rest = (_of_others(site, np.bincount(of_row, amount)) for amount in (weight, weight * y))
    return Cells(of_row, site, large, small, Remains(bounds[group[small]], bounds[group[small] + 1], site, *rest))


def _of_others(site: Integers, amount: Any) -> Floats:
    """For each cell, the amount in the other cells of its site. A cell that holds most of it is never subtracted."""
    is_most = np.abs(amount) > 0.75 * np.bincount(site, np.abs(amount))[site]
    lesser, most = np.bincount(site, amount * ~is_most)[site], np.bincount(site, amount * is_most)[site]
    return np.where(is_most, lesser, (lesser - amount) + most)
