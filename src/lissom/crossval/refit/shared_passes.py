"""Non-Gaussian folds of many rows, which share their passes.

Every fold's fit lies close to the fit to all rows. One pass expands each fold's loss about that, and the engine solves
those local models without the rows. A further pass expands each fold about its own solution, with one evaluation of
the model matrix for all. A fold is done when that hardly moves it; one that goes on moving is left to a fit of its own.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lissom.arrays import Integers
from lissom.backends import Partitions
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows, own_training_sums, training_sums
from lissom.engine import Criterion, Exact, Expansion, Problem, Slopes, Solution
from lissom.engine.likelihood.anchored import Anchored
from lissom.engine.likelihood.protocol import CurvatureGradient
from lissom.engine.likelihood.row_sums import ExpansionSums, expansion_sums
from lissom.engine.likelihood.softened import reaches_an_edge
from lissom.engine.solve import solve
from lissom.errors import FitError
from lissom.families import Family
from lissom.fitting import Options, Setup

_FEWEST_ROWS = 50_000  # with fewer, matrices stay in memory and passes cost less than solving twice
_ROWS_PER_COEFFICIENT = 500
_MOST_PASSES = 3
# After a last step this short, what is left is of second order: under the engine's own tolerance.
_SHORT_STEP = 1e-4  # the root mean square move of the predictors, in standard deviations of the response
_SMALL_DECREMENT = 1e-2  # in units of log likelihood, which guards coefficients that few rows decide
_SHORT_TURN = 1e-3  # of the shape parameters and the log scale
_SLIGHT_TILT = 1e-2  # of REML's gradient. Folds share that part of it, and err by a fraction of this.


def may_share_passes(family: Family, options: Options, n_rows: int, n_coefficients: int) -> bool:
    is_large = n_rows >= max(_FEWEST_ROWS, _ROWS_PER_COEFFICIENT * n_coefficients)
    return is_large and options.method == "REML" and not (family.constant_curvature or reaches_an_edge(family))


@dataclass(frozen=True, eq=False)
class SharedPasses:
    whole: Solution
    criterion: Criterion
    tilt: CurvatureGradient
    fewest_rows: float  # that a fold must train on, for its tilt to be slight

    @classmethod
    def about(cls, problem: Problem, whole: Solution, criterion: Criterion) -> Self:
        """From the fit to all rows."""
        inverse = whole.observed_inverse
        assert inverse is not None
        at = Expansion(whole.coefficients, whole.loss, np.empty(0), whole.information, shape=whole.shape)
        tilt = problem.likelihood.curvature_gradient(at, inverse, expected=False)
        gradient = (Slopes(problem.penalties, whole.rho) @ whole.coefficients) @ (inverse @ tilt.in_coefficients) / 2
        return cls(whole, criterion, tilt, problem.n_rows * np.abs(gradient).max(initial=0) / _SLIGHT_TILT)

    def solutions(
        self, parts: Partitions[SortedRows], folds: Round, chosen: Integers, setups: Sequence[Setup]
    ) -> list[Solution | None]:
        """For each chosen fold, or None for one that needs a fit of its own."""
        layout, done = setups[0].design.layout, dict[int, Solution]()
        points = {k: self.whole for k, setup in enumerate(setups) if setup.problem.n_rows >= self.fewest_rows}
        for number in range(_MOST_PASSES + 1):
            if not points:
                break
            tasks = [_task(setups[k], point) for k, point in points.items()]
            if number:
                sums = own_training_sums(parts, folds.dropped[chosen[list(points)]], layout, expansion_sums, tasks)
            else:
                shared = training_sums(parts, folds, chosen[list(points)], layout, expansion_sums, *tasks[0])
                sums = [training for training, _ in shared]
            moving: dict[int, Solution] = {}
            for (k, point), own in zip(points.items(), sums, strict=True):
                with suppress(FitError):
                    solution = self._solve(setups[k], point, own)
                    if solution.converged and not solution.diverging:
                        (done if _has_settled(setups[k].problem, point, solution) else moving)[k] = solution
            points = moving
        return [done.get(k) for k in range(len(setups))]

    def _solve(self, setup: Setup, point: Solution, sums: ExpansionSums) -> Solution:
        problem, log_scale = setup.problem, float(np.log(point.scale))
        anchor = _exact(problem).expansion_of(sums, point.coefficients, point.shape, log_scale, observed=True)
        local = Anchored(problem.likelihood, anchor, log_scale, self.tilt, self.whole.edf.sum())
        start = point.coefficients * ~setup.design.aliased
        return solve(replace(problem, likelihood=local, shape=point.shape), self.criterion, start)


def _exact(problem: Problem) -> Exact:
    assert isinstance(problem.likelihood, Exact)
    return problem.likelihood


def _task(setup: Setup, point: Solution) -> tuple[Any, ...]:
    log_scale = float(np.log(point.scale))
    return _exact(setup.problem).arguments(
        point.coefficients, point.shape, log_scale, observed=True, expected=setup.problem.likelihood.has_information
    )


def _has_settled(problem: Problem, before: Solution, after: Solution) -> bool:
    step = after.coefficients - before.coefficients
    decrement = step @ (after.information @ step) / after.scale
    turn = np.abs(np.append(after.shape - before.shape, np.log(after.scale / before.scale))).max()
    return bool(decrement <= min(_SHORT_STEP**2 * problem.n_rows, _SMALL_DECREMENT) and turn <= _SHORT_TURN)
