"""A design's penalties as the engine's function of the smoothing parameters that are to be estimated."""

from math import comb

import numpy as np
from scipy.linalg import block_diag

from lissom.arrays import Floats
from lissom.design import Design, Term
from lissom.design.parametric import Parametric
from lissom.engine import Correlated, Inequalities, Overlapping, Penalties, Penalty, SparsePenalty

_WEAK_PRIOR = 2.5**-2  # a precision, for an effect of a few units on the log or logit scale


def penalties_of(design: Design) -> Penalties:
    given, diagonals, blocks, fields, fixed_fields = design.given_smoothing, design.penalties, [], [], []
    estimated = np.isnan(given)
    if design.overlaps or design.fields:
        diagonals, places = diagonals.copy(), estimated.cumsum() - 1
        for indices, rows, roots in design.overlaps:
            diagonals[:, indices] = 0
            blocks.append(Overlapping(indices, places[rows[estimated[rows]]], roots, given[rows]))
        for (term, field), ties in zip(design.fields.items(), design.ties, strict=True):
            diagonals[:, term.indices], row, rank = 0, term.penalties[0], len(term.indices) - np.count_nonzero(~ties)
            penalty = SparsePenalty(term.indices, field.tied(ties), int(rank), field.log_determinant)
            if estimated[row]:
                fields.append((int(places[row]), penalty))
            else:
                fixed_fields.append(penalty.scaled(np.log(given[row])))
    weights = given[~estimated] @ diagonals[~estimated] + _fixed_ridge(design)
    fixed = Penalty(weights, inequalities=inequalities_of(design), fields=tuple(fixed_fields))
    diagonals, correlated = diagonals[estimated], correlated_blocks(design).values()
    if correlated:
        diagonals = np.pad(diagonals, [(0, sum(len(block.parameters) for block in correlated)), (0, 0)])
    return Penalties(diagonals, fixed, (*blocks, *correlated), tuple(fields))


def correlated_blocks(design: Design) -> dict[Term, Correlated]:
    """Their parameters follow the log smoothing parameters."""
    blocks, first = {}, int(np.isnan(design.given_smoothing).sum())
    for (term, indices), units in zip(design.correlated.items(), design.effect_units, strict=True):
        blocks[term] = Correlated(indices, np.arange(first, first := first + comb(len(units) + 1, 2)), units)
    return blocks


def _fixed_ridge(design: Design) -> Floats:
    """It holds aliased coefficients at zero, and keeps the effect of being missing finite where it would not be."""
    ridge = design.aliased.astype(float)
    for term in design.terms if design.layout.separating else ():
        if isinstance(term.source, Parametric) and term.source.label in design.layout.separating:
            ridge[term.indices[-1:]] += _WEAK_PRIOR  # the missing level is the last
    return ridge


def inequalities_of(design: Design) -> Inequalities | None:
    if not design.shape_constraints:
        return None
    indices, rows = zip(*design.shape_constraints, strict=True)
    return Inequalities(np.concatenate(indices), block_diag(*rows))
