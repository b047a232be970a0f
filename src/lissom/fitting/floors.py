"""A floor under a modelled spread, which the likelihood would shrink to nothing at rows that it can fit exactly.

The floor follows the response's own spread, so it has no units, and a fit that needs none gets none.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine import Exact, Shard, Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import FitError
from lissom.families.links import FlooredLog
from lissom.fitting.setup import Setup

_DEPTHS = (7.0, 14.0)  # under the logarithm of the response's spread: about a thousandth, and a millionth
_ROUNDING_DEPTH = 23.0


def solve_above_floor(setup: Setup, solve: Callable[[Setup], Solution]) -> Solution:
    """A fit can pass through about as many rows as its edf. If more are quiet, the noise may really be that small."""
    problem, usual = setup.problem, setup.problem.family.neutral(*setup.summary.response_moments)[1]

    def rows_below(solution: Solution, depth: float) -> int:
        return problem.shards.sum(_count_below, problem.transform.expand(solution.coefficients), usual - depth)

    with suppress(FitError):
        free = solve(setup)
        if free.converged:  # a search that chases a collapse can stall anywhere, and need not show it
            quiet = rows_below(free, _DEPTHS[0])
            if not quiet or (quiet > free.edf.sum() and not rows_below(free, _ROUNDING_DEPTH)):
                return free
    held: list[Solution] = []
    for depth in _DEPTHS:
        try:
            solution = solve(_with_floor(setup, usual - depth))
        except FitError:
            if held or depth != _DEPTHS[-1]:
                continue
            raise
        on_floor = rows_below(solution, depth - FlooredLog.reach)
        held.append(replace(solution, log_floor=usual - depth if on_floor else None))
        if on_floor <= solution.edf.sum():
            return held[-1]
    return held[0]  # the rows on the floor are tied, or fitted exactly


def _with_floor(setup: Setup, log_floor: float) -> Setup:
    problem, family = setup.problem, setup.problem.family.with_floor(log_floor)
    assert isinstance(problem.likelihood, Exact)
    return replace(
        setup, problem=replace(problem, family=family, likelihood=replace(problem.likelihood, family=family))
    )


def _count_below(shard: Shard, raw: Floats, limit: float) -> int:
    return int(np.count_nonzero(linear_predictors(shard, raw)[1] < limit))
