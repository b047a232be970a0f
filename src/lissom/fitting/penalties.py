"""A design's penalties as the engine's function of the smoothing parameters that are to be estimated."""

import numpy as np

from lissom.design import Design
from lissom.engine import Overlapping, Penalties, Penalty


def penalties_of(design: Design) -> Penalties:
    given, diagonals, blocks = design.given_smoothing, design.penalties, []
    estimated = np.isnan(given)
    if design.overlaps:
        diagonals, places = diagonals.copy(), estimated.cumsum() - 1
        for indices, rows, roots in design.overlaps:
            diagonals[:, indices] = 0
            blocks.append(Overlapping(indices, places[rows[estimated[rows]]], roots, given[rows]))
    fixed = Penalty(given[~estimated] @ diagonals[~estimated] + design.aliased)
    return Penalties(diagonals[estimated], fixed, tuple(blocks))
