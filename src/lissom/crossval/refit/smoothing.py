"""refit="smoothing": one basis, from all rows' covariates. Each fold chooses its smoothing parameters again."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShards, Partitions
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows, training_sums
from lissom.crossval.refit.fold_fit import FoldFit, recounted
from lissom.crossval.refit.refitter import Refitter
from lissom.crossval.refit.shared_basis import FoldSums, fold_sums, training_setup
from lissom.crossval.refit.shared_passes import SharedPasses, may_share_passes
from lissom.crossval.study import Study
from lissom.design import Design, build_design, lay_out
from lissom.engine import Solution
from lissom.errors import FitError
from lissom.fitting import Setup, criterion_for
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.setup import needs_passes, pose

_FOLDS_SHARING = 16  # one pass, each with sums of its own in every shard


class Fold(NamedTuple):
    number: int
    sums: FoldSums  # of its training rows


class RefitSmoothing(Refitter):
    _first_fit: Floats | None

    def __init__(self, study: Study, with_scale: bool) -> None:
        super().__init__(study, with_scale)
        self._summary, _ = summarise_all(study.rows, self.model)
        self._layout = lay_out(self.model, self._summary)
        self._design: Design | None = None
        self._shared: SharedPasses | None = None

    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        def set_up(fold: Fold, *, needs_rows: bool) -> Setup:
            assert self._design is not None
            place = self._design, parts, folds.dropped[fold.number], fold.sums
            return training_setup(self.study.candidate, self._summary, *place, needs_rows=needs_rows)

        def finish(fold: Fold, setup: Setup, solution: Solution) -> FoldFit:
            factors = recounted(self._layout, fold.sums.level_counts)
            return FoldFit.of(setup, self.options, solution, factors, self.with_scale)

        def fit_alone(fold: Fold) -> FoldFit:
            setup = set_up(fold, needs_rows=True)
            solution = self._solve(setup, None if self._first_fit is None else self._first_fit * ~setup.design.aliased)
            if self._needs_first_fit:
                self._first_fit = solution.coefficients
            return finish(fold, setup, solution)

        task = fold_sums, self.model.family, self._summary.response_moments
        sums = training_sums(parts, folds, chosen, self._layout, *task)
        first, of_all_rows = next(sums)
        if self._design is None:
            self._begin(of_all_rows)
        waiting = map(Fold, chosen.tolist(), chain([first], (training for training, _ in sums)))
        if not needs_passes(self.model.family, self.options):
            yield from map(fit_alone, waiting)  # on small matrices alone, where threads would only contend
        elif self._shared is None:
            yield from self._each(fit_alone, waiting)
        while self._shared and (some := list(islice(waiting, _FOLDS_SHARING))):
            setups = [set_up(fold, needs_rows=False) for fold in some]
            solutions = self._shared.solutions(parts, folds, np.array([fold.number for fold in some]), setups)
            for fold, setup, solution in zip(some, setups, solutions, strict=True):
                yield finish(fold, setup, solution) if solution else fit_alone(fold)

    def _begin(self, sums: FoldSums) -> None:
        """The constraints come from the same pass as the folds' sums. So does the start of a fit to all rows."""
        rows, family = self.study.rows, self.model.family
        self._design = build_design(self._layout, sums.centring, self.options.select)
        if not may_share_passes(family, self.options, self.study.n_rows, self._design.transform.size):
            return
        shards = DataShards(rows, self._layout, keep=True)
        setup = pose(rows, self._summary, self._design, shards, family, sums.opening, sums.normaliser)
        with suppress(FitError):
            whole = self._solve(setup, None)
            if whole.converged and not whole.diverging and whole.log_floor is None:
                self._first_fit = whole.coefficients
                self._shared = SharedPasses.about(setup.problem, whole, criterion_for(setup, self.options))
