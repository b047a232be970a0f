"""refit="all": each fold learns its own knots, smoothing parameters and coefficients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, Partitions, blocks_of, total
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.refit.fold_fit import FoldFit, fixed_factors
from lissom.crossval.refit.refitter import Refitter
from lissom.design import Layout, Observations
from lissom.fitting import Setup, set_up
from lissom.linalg import NotPositiveDefinite, invert
from lissom.matrices import Gram

_SAMPLED_PER_COEFFICIENT = 40
_RIDGE = 1e-8


class RefitAll(Refitter):
    _first_fit: FoldFit | None

    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        def fit(fold: int) -> FoldFit:
            setup = set_up(parts.derive(SortedRows.without, *folds.dropped[fold].tolist()), self.model, self.options)
            first_fit, layout = self._first_fit, setup.design.layout
            solution = self._solve(setup, _imitation(first_fit, setup) if first_fit and not first_fit.trouble else None)
            result = FoldFit.of(setup, self.options, solution, fixed_factors(layout), self.with_scale)
            if self._needs_first_fit:
                self._first_fit = result
            return result

        return self._each(fit, chosen.tolist())


def _imitation(first_fit: FoldFit, setup: Setup) -> Floats | None:
    """The coefficients that come closest to the first fold's predictors on a sample of the rows.

    The two designs have different knots, rotations and perhaps levels, so coefficients cannot simply be copied.
    """
    transform = setup.design.transform
    stride = max(setup.problem.n_rows // (_SAMPLED_PER_COEFFICIENT * transform.size), 1)
    raw_gram, moments = setup.rows.sum(_imitation_sums, first_fit, setup.design.layout, stride)
    gram = transform.reduce_matrix(raw_gram)
    sizes = gram.diagonal()
    try:
        return invert(gram.plus_diagonal(np.where(sizes > 0, _RIDGE * sizes, 1.0)))[0] @ transform.reduce(moments)
    except NotPositiveDefinite:
        return None


def _imitation_sums(rows: Observations, first_fit: FoldFit, layout: Layout, stride: int) -> tuple[Gram, Floats]:
    def sums(block: Observations) -> tuple[Gram, Floats]:
        matrix, (eta, _) = layout.matrix(block.variables), first_fit.predictors(DataShard(block, first_fit.layout))
        return matrix.gram({(k, k): np.ones(len(block)) for k in range(len(eta))}), matrix.transpose_times(eta)

    sample = replace(rows.take(np.arange(0, len(rows), stride)), offsets=(None,) * len(rows.offsets))
    return total(map(sums, blocks_of(sample, layout)))
