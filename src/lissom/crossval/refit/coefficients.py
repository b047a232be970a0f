"""refit="coefficients": one fit to all rows, and from it one Newton step for each fold.

The step is exact where the curvature is constant. Where it cannot be trusted, the fold is fitted again, at the same
smoothing and shape parameters. A fold that takes every row of some kind, such as the events, can have its best fit
infinitely far from the step. It is fitted again if it takes them from one level of a factor, and if from all the rows,
it estimates its shape parameters again too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, Partitions
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows, training_sums
from lissom.crossval.refit.fold_fit import FoldFit, fixed_factors, level_counts, recounted
from lissom.crossval.refit.refitter import Refitter
from lissom.crossval.refit.shared_basis import fold_sums, training_setup
from lissom.crossval.study import Study
from lissom.engine import Expansion, MarginalLikelihood, Penalties
from lissom.engine.likelihood.row_sums import expansion_sums
from lissom.engine.solve import solve
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting import set_up
from lissom.fitting.troubles import Lacking
from lissom.linalg import NotPositiveDefinite
from lissom.matrices import Gram

MOST_LEVERAGE = 0.9  # for a step that is not exact


class RefitCoefficients(Refitter):
    def __init__(self, study: Study, with_scale: bool) -> None:
        super().__init__(study, with_scale)
        if self.options.correlation:
            raise InputError("refit='coefficients' deletes rows as if they were independent. Use refit='smoothing'.")
        setup = set_up(study.rows, self.model, self.options)
        self._summary, self.design, self.solution = setup.summary, setup.design, self._solve(setup, None)
        layout = setup.design.layout
        self.whole = FoldFit.of(setup, self.options, self.solution, fixed_factors(layout), with_scale)

    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        whole, arguments = self.whole, (self.whole.family, self.whole.raw_coefficients, self.solution.shape)
        sums = training_sums(parts, folds, chosen, whole.layout, _step_sums, *arguments)
        for fold, (training, (*_, all_kinds, all_lack)) in zip(chosen.tolist(), sums, strict=True):
            gradient, hessian, counts, kinds, lacking = training
            factors = recounted(whole.layout, counts)
            takes_a_kind = any(((a > 0) & (own == 0)).any() for own, a in zip(kinds, all_kinds, strict=True))
            if lacking != all_lack:
                yield replace(self._fit_again(parts, folds, fold, self.model.family), factors=factors)
            elif takes_a_kind or (coefficients := self._step(gradient, hessian)) is None:
                again = self._fit_again(parts, folds, fold, whole.family.with_shape_fixed())
                yield replace(again, family=whole.family, factors=factors)
            else:
                yield replace(whole, coefficients=coefficients, factors=factors, trouble=None)

    @np.errstate(all="ignore")
    def _step(self, raw_gradient: Floats, raw_hessian: Gram) -> Floats | None:
        """The coefficients after one step, or None if the training rows say too little to trust it."""
        design, solution, transform = self.design, self.solution, self.design.transform
        if design.without_aliases(raw_hessian).aliased.sum() > design.aliased.sum():
            return None
        hessian = transform.reduce_matrix(raw_hessian)
        if not all(map(np.array_equal, design.with_ties(hessian).ties, design.ties)):
            return None
        training = Expansion(solution.coefficients, 0.0, transform.reduce(raw_gradient), hessian)
        try:
            mode = training.mode(solution.penalty)
        except NotPositiveDefinite:
            return None
        if not self.model.family.constant_curvature:
            # The leverage along the step. A random effect with no rows left goes exactly to zero, and does not count.
            step = mode.step * (training.curvatures > 0)
            left, before = (step @ (h @ step + solution.penalty @ step) for h in (hessian, solution.information))
            if not left >= (1 - MOST_LEVERAGE) * before:
                return None
        return mode.coefficients

    def _fit_again(self, parts: Partitions[SortedRows], folds: Round, fold: int, family: Family) -> FoldFit:
        candidate, layout = self.study.candidate, self.whole.layout
        candidate = replace(candidate, model=replace(candidate.model, family=family))
        task = fold_sums, family, self._summary.response_moments
        [(sums, _)] = training_sums(parts, folds, np.array([fold]), layout, *task)
        setup = training_setup(candidate, self._summary, self.design, parts, folds.dropped[fold], sums)
        penalty = self.solution.penalty.plus_diagonal(1.0 * (setup.design.aliased & ~self.design.aliased))
        penalty = replace(penalty, fields=setup.problem.penalties.at(self.solution.rho).fields)  # with this fold's ties
        problem = replace(setup.problem, penalties=Penalties.held_at(penalty))
        solution = solve(problem, MarginalLikelihood(), self.solution.coefficients * ~setup.design.aliased)
        again = FoldFit.of(replace(setup, problem=problem), self.options, solution, (), with_scale=False)
        return replace(again, scale=self.whole.scale)


def _step_sums(shard: DataShard, family: Family, raw_coefficients: Floats, shape: Floats) -> tuple[Any, ...]:
    sums = expansion_sums(shard, family, raw_coefficients, shape, observed=True, expected=False, log_scale=None)
    kinds = tuple(own for rows in family.needed_rows(shard.response).values() for own in level_counts(shard, rows))
    return sums.gradient, sums.hessian, level_counts(shard), kinds, Lacking.of(shard, family)
