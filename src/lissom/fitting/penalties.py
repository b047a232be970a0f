"""A design's penalties as the engine's function of the smoothing parameters that are to be estimated."""

import numpy as np
from scipy.linalg import block_diag

from lissom.design import Design
from lissom.engine import Inequalities, Overlapping, Penalties, Penalty


def penalties_of(design: Design) -> Penalties:
    given, diagonals, blocks = design.given_smoothing, design.penalties, []
    estimated = np.isnan(given)
    if design.overlaps:
        diagonals, places = diagonals.copy(), estimated.cumsum() - 1
        for indices, rows, roots in design.overlaps:
            diagonals[:, indices] = 0
            blocks.append(Overlapping(indices, places[rows[estimated[rows]]], roots, given[rows]))
    fixed = Penalty(given[~estimated] @ diagonals[~estimated] + design.aliased, inequalities=inequalities_of(design))
    return Penalties(diagonals[estimated], fixed, tuple(blocks))


def inequalities_of(design: Design) -> Inequalities | None:
    if not design.shape_constraints:
        return None
    indices, rows = zip(*design.shape_constraints, strict=True)
    return Inequalities(np.concatenate(indices), block_diag(*rows))
