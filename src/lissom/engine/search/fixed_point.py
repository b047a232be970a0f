"""Smoothing parameters that are best for the working model of their own fit: Gu's performance iteration.

Where the loss is not convex, H + S can come near singular, and Laplace's approximation then falls without limit. The
working model has the expected H and holds it fixed, so no such pit attracts it.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Trial
from lissom.engine.likelihood.modes import NoMode
from lissom.engine.search.newton import Minimum
from lissom.engine.search.objective import Objective

_MOST_STEPS = 40
_TOLERANCE = 1e-2


def fixed_point(objective: Objective, starts: Iterable[Floats]) -> Minimum[Trial] | None:
    """From the first start that leads to one. The likelihood has a known scale and no shape parameters.

    The score has the exact criterion's value, and the working model's derivatives.
    """
    for start in starts:
        with suppress(NoMode):
            if found := _iterate(objective, start):
                return found
    return None


def _iterate(objective: Objective, rho: Floats) -> Minimum[Trial] | None:
    modes, penalties = objective.modes, objective.penalties
    origin, share, last_slope = objective.origin, 1.0, np.inf
    for step in range(_MOST_STEPS):
        origin = modes.find(origin, penalties.at(rho), origin.shape, None)[0].expansion
        working = objective.working_model(modes.expand(origin.at, origin.shape, observed=False), 1.0)
        here, best = (working.minimise(rho, _TOLERANCE / 2, most_steps) for most_steps in (0, 2))
        if here is None or best is None:
            return None
        if here.slope <= _TOLERANCE:
            point = replace(objective, origin=origin)(rho)
            return point and Minimum(rho, here.score._replace(value=point[0].value), point[1], step, here.slope)
        # Whole steps can swing to and fro for ever.
        share, last_slope = min(1.0, share * (0.5 if here.slope > last_slope else 1.2)), here.slope
        rho = rho + share * (best.at - rho)
    return None
