"""Draws of the coefficients that keep a model's shapes. Their quantiles make bands that keep the shapes too."""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.engine import Projection, Solution
from lissom.linalg import Inverse, Shifted

_ENTRIES = 20_000_000
_FEWEST_PAIRS, _MOST_PAIRS = 100, 500
_RARE = 0.01  # the share of draws that may break a shape before it matters to a band


def shaped_errors(
    solution: Solution, covariance: Inverse | Shifted, scale: float, residual_df: float, intercepts: Integers
) -> Floats | None:
    """Columns that, added to the coefficients, meet the constraints. None if plain draws nearly always do.

    Each is a posterior draw moved to the nearest coefficients that have the shapes (Lin and Dunson 2014). That
    narrows them where the curve is flat, and bands then miss too often, so they are first widened by as much.
    """
    if (shapes := solution.penalty.inequalities) is None or not scale > 0:
        return None
    rng, b, own = np.random.default_rng(0), solution.coefficients[:, None], shapes.indices
    count = int(np.clip(_ENTRIES // len(b) // 2, _FEWEST_PAIRS, _MOST_PAIRS))
    scales = scale * (residual_df / rng.chisquare(residual_df, count) if residual_df < np.inf else 1.0)
    errors = covariance.draws(rng, count) * np.sqrt(scales)
    errors = np.hstack([errors, -errors])
    if np.mean((shapes.rows @ (b + errors)[own]).min(axis=0) < 0) < _RARE:
        return None
    project, information = Projection(shapes, solution.inverse), solution.information.block(own)

    def spread(draws: Floats) -> float:
        centred = draws[own] - draws[own].mean(axis=1, keepdims=True)
        return np.vdot(centred, information @ centred) ** 0.5

    widened, sample, factor = np.union1d(own, intercepts), errors[:, :_FEWEST_PAIRS], 1.0
    for _ in range(2):
        kept = spread(project.of_columns(b + factor * sample))
        factor *= spread(sample) / max(kept, spread(sample) / 2)
    columns = covariance.columns(widened)
    errors += (factor - 1) * columns @ np.linalg.solve(columns[widened], errors[widened])
    return project.of_columns(b + errors) - b
