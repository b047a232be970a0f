"""Which terms to try next, judged without a fit from the scores of the current one, as in FAST (Lou et al. 2013).

A term is stood in for by functions of its features' bins, with independent normal priors that fall with frequency.
The gain in log marginal likelihood from adding them then has a closed form.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.selection.drafts import Key
from lissom.selection.trials import Trial

_PRIOR_SCALES = np.logspace(-2, 4, 13)[:, None, None]  # over the variance with which the data give a coefficient
_RESOLVED = 0.6  # a basis of k functions follows the cosines up to about this share of k
_MOST_COSINES_IN_PAIRS = 10
_TINY = 1e-300


class Prospect(NamedTuple):
    gain: float
    coefficients: Floats  # by predictor and function


@dataclass(frozen=True, eq=False)
class StandIn:
    """The functions that a term lacks at its present size."""

    cells: Integers
    margins: list[Floats]
    prior: Floats

    @classmethod
    def of(cls, key: Key, size: int) -> "StandIn":
        most = [_MOST_COSINES_IN_PAIRS if len(key) == 2 and not f.is_factor else None for f in key]
        frequencies = [feature.bins.frequencies[:count] for feature, count in zip(key, most, strict=True)]
        prior = reduce(np.multiply.outer, frequencies) ** (-3.0 if len(key) == 1 else -2.0)
        is_lacking = reduce(np.maximum.outer, frequencies) > _RESOLVED * size
        cells = key[0].bins.codes if len(key) == 1 else key[0].bins.codes * len(key[1].bins) + key[1].bins.codes
        margins = [feature.bins.functions[:, :count] for feature, count in zip(key, most, strict=True)]
        return cls(cells, [*margins, np.ones((1, 1))][:2], (prior * is_lacking).ravel())

    def sums(self, values: Floats, power: int) -> Floats:
        """For each predictor, the sum over the rows of its values times a power of each function."""
        left, right = (margin**power for margin in self.margins)
        by_cell = (np.bincount(self.cells, row, len(left) * len(right)).reshape(len(left), -1) for row in values)
        return np.array([(left.T @ table @ right).ravel() for table in by_cell])

    def at_rows(self, coefficients: Floats) -> Floats:
        left, right = self.margins
        tables = left @ coefficients.reshape(len(coefficients), left.shape[1], right.shape[1]) @ right.T
        return tables.reshape(len(tables), -1)[:, self.cells]


class Screen:
    """The scores of a trial, less what the terms that have been `take`n would explain.

    Rows of one of the `clusters` may be dependent, and then count for less.
    """

    def __init__(self, trial: Trial, clusters: Integers | None) -> None:
        self._scores, self._curvatures, self._clusters = trial.scores, trial.curvatures, clusters
        # Half the model's and half the residuals', so that neither uneven noise nor an outlier passes for signal.
        self._variances = (trial.scores**2 + trial.curvatures) / 2

    def gains(self, sizes: Iterable[tuple[Key, int]]) -> dict[Key, float]:
        return {key: self.gain(key, size) for key, size in sizes}

    def gain(self, key: Key, size: int) -> float:
        stand_in = StandIn.of(key, size)
        prospect = self._prospect(stand_in)
        if self._clusters is None or prospect.gain <= 0:
            return prospect.gain
        return self._prospect(stand_in, self._design_effect(stand_in.at_rows(prospect.coefficients))).gain

    def design_effect(self, key: Key) -> float:
        """How many rows it takes to tell as much about a feature's effect as one independent row would."""
        if self._clusters is None:
            return 1.0
        stand_in = StandIn.of(key, 0)
        return self._design_effect(stand_in.at_rows(np.tile(stand_in.prior, (len(self._scores), 1))))

    def take(self, key: Key, size: int) -> None:
        stand_in = StandIn.of(key, size)
        effect = stand_in.at_rows(self._prospect(stand_in).coefficients)
        step = np.sum(self._scores * effect) / max(np.sum(self._curvatures * effect**2), _TINY)
        self._scores = self._scores - min(step, 1.0) * self._curvatures * effect

    def _prospect(self, stand_in: StandIn, design_effect: float = 1.0) -> Prospect:
        scores, variances = stand_in.sums(self._scores, 1), stand_in.sums(self._variances, 2)
        scores, variances = scores / design_effect, np.maximum(variances / design_effect, _TINY)
        relative = stand_in.prior * variances
        odds = _PRIOR_SCALES * relative / max(relative.max(initial=0), _TINY)
        shrunk = odds / (1 + odds) * scores / variances
        gains = (shrunk * scores - np.log1p(odds)).sum(axis=(1, 2)) / 2
        return Prospect(float(gains.max()), shrunk[gains.argmax()])

    def _design_effect(self, effect: Floats) -> float:
        assert self._clusters is not None
        by_row = (self._scores * effect).sum(axis=0)
        by_cluster = np.bincount(self._clusters, by_row - by_row.mean())
        return max(float(by_cluster @ by_cluster) / max(np.sum(self._variances * effect**2), _TINY), 1.0)
