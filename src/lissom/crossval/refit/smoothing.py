"""refit="smoothing": one basis, from all rows' covariates. Each fold chooses its smoothing parameters again."""

from collections.abc import Iterator
from typing import Any

from lissom.arrays import Floats, Integers
from lissom.backends import Partitions
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows, training_sums
from lissom.crossval.refit.fold_fit import FoldFit, recounted
from lissom.crossval.refit.refitter import Refitter
from lissom.crossval.refit.shared_basis import fold_sums, training_setup
from lissom.crossval.study import Study
from lissom.design import Design, build_design, lay_out
from lissom.fitting.first_pass import summarise_all
from lissom.fitting.setup import needs_passes


class RefitSmoothing(Refitter):
    _first_fit: Floats | None

    def __init__(self, study: Study, with_scale: bool) -> None:
        super().__init__(study, with_scale)
        self._summary, _ = summarise_all(study.rows, self.model)
        self._layout = lay_out(self.model, self._summary)
        self._design: Design | None = None

    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        family, layout = self.model.family, self._layout

        def with_design(sums: Iterator[tuple[Any, Any]]) -> Iterator[Any]:
            """The constraints come from the same pass as the folds' sums."""
            for training, (_, _, centring, _, _) in sums:
                self._design = self._design or build_design(layout, centring, self.options.select)
                yield training

        def fit(task: tuple[Integers, Any]) -> FoldFit:
            dropped, sums = task
            assert self._design is not None
            setup = training_setup(self.study.candidate, self._summary, self._design, parts, dropped, sums)
            solution = self._solve(setup, None if self._first_fit is None else self._first_fit * ~setup.design.aliased)
            if self._needs_first_fit:
                self._first_fit = solution.coefficients
            return FoldFit.of(setup, self.options, solution, recounted(layout, sums[-1]), self.with_scale)

        sums = training_sums(parts, folds, chosen, layout, fold_sums, family, self._summary.response_moments)
        tasks = zip(folds.dropped[chosen], with_design(sums), strict=True)
        if not needs_passes(family, self.options):
            return map(fit, tasks)  # on small matrices alone, where threads would only contend
        return self._each(fit, tasks)
