"""refit="all": each fold learns its own knots, smoothing parameters and coefficients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard, Partitions, blocks_of, total
from lissom.crossval.arrangement import Arranged
from lissom.crossval.fold_fit import FoldFit, fixed_factors
from lissom.crossval.plan import Round
from lissom.crossval.refitting import Refitter
from lissom.design import Layout, Observations
from lissom.fitting import Setup, set_up
from lissom.linalg import Arrow, NotPositiveDefinite, invert

_SAMPLED_PER_COEFFICIENT = 40
_RIDGE = 1e-8


class RefitAll(Refitter):
    _pilot: FoldFit | None

    def fits(self, parts: Partitions[Arranged], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        def fit(fold: int) -> FoldFit:
            setup = set_up(parts.derive(Arranged.without, *folds.dropped[fold].tolist()), self.model, self.options)
            pilot, layout = self._pilot, setup.design.layout
            solution = self._solve(setup, _imitation(pilot, setup) if pilot and not pilot.trouble else None)
            result = FoldFit.of(layout, setup.problem, solution, fixed_factors(layout), self.with_scale)
            if self._needs_pilot:
                self._pilot = result
            return result

        return self._each(fit, chosen.tolist())


def _imitation(pilot: FoldFit, setup: Setup) -> Floats | None:
    """The coefficients that come closest to the pilot's predictors on a sample of the rows.

    The two designs have different knots, rotations and perhaps levels, so coefficients cannot simply be copied.
    """
    transform = setup.design.transform
    stride = max(setup.problem.n_rows // (_SAMPLED_PER_COEFFICIENT * transform.size), 1)
    raw_gram, moments = setup.rows.sum(_imitation_sums, pilot, setup.design.layout, stride)
    gram = transform.reduce_matrix(raw_gram)
    sizes = gram.diagonal()
    try:
        return invert(gram.plus_diagonal(np.where(sizes > 0, _RIDGE * sizes, 1.0)))[0] @ transform.reduce(moments)
    except NotPositiveDefinite:
        return None


def _imitation_sums(rows: Observations, pilot: FoldFit, layout: Layout, stride: int) -> tuple[Arrow, Floats]:
    def sums(block: Observations) -> tuple[Arrow, Floats]:
        matrix, (eta, _) = layout.matrix(block.variables), pilot.predictors(DataShard(block, pilot.layout))
        return matrix.gram({(k, k): np.ones(len(block)) for k in range(len(eta))}), matrix.transpose_times(eta)

    sample = replace(rows.take(np.arange(0, len(rows), stride)), offsets=(None,) * len(rows.offsets))
    return total(map(sums, blocks_of(sample, layout)))
