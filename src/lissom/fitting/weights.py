"""Weights that give only the rows' relative importance, as those that add up to 1 do."""

import numpy as np

from lissom.arrays import Floats
from lissom.data import Column, Factor
from lissom.families import Family, Poisson


def counts_rows(family: Family) -> bool:
    """Whether the weights' size says how much evidence there is. An estimated scale takes it up instead."""
    return family.known_scale and not family.quantile_levels


def weight_of_one_row(family: Family, response: Column, weights: Floats) -> float:
    """What to divide the weights by: less than one row each would leave too little evidence for any curve.

    Exposures may rightly be small. They are known by the whole counts that they make of the rates.
    """
    if not counts_rows(family):
        return 1.0
    if isinstance(family, Poisson) and not isinstance(response, Factor):
        counts = response * weights
        if np.allclose(counts, np.rint(counts), rtol=1e-3, atol=0):
            return 1.0
    return min(float(weights[weights > 0].mean()), 1.0)
