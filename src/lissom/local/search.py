"""The search for the bandwidth, the span, or the bandwidth of each covariate, that scores best."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.cached import cached_property
from lissom.local.deletion import deleted_fits, mean_deviance
from lissom.local.kernels import KERNELS
from lissom.local.queries import GAUSSIAN
from lissom.local.rows import Rows
from lissom.local.smoother import Setting, Smoother
from lissom.parallel import map_threads

_EQUAL_SCORES = 1e-10
_JUST_ABOVE = 1 + 1e-6
_REFINEMENTS = 6
_THREADED_ROWS = 3000
_FEW_SITES = 50
"""With so few, the uniform kernel's score jumps far at each step, and every step can be tried."""
_SMOOTHED_AWAY = 10
"""At this many times its range, a covariate's bandwidth no longer matters."""


def corrected_aic(smoother: Smoother) -> float:
    """Hurvich, Simonoff and Tsai's (1998) AICc. It is put on the scale of the deviance, as leave-one-out is."""
    rows, edf = smoother.rows, float(smoother.leverage.sum())
    if edf + 2 >= len(rows) or (smoother.at_sites.degree < smoother.setting.degree).any():
        return math.inf
    deviance = rows.average(rows.response.deviance(smoother.fitted))
    penalty = 2 * (edf + 1) / (len(rows) - edf - 2)
    if rows.response.has_known_scale:
        return deviance + penalty * len(rows) / (rows.total_weight * rows.weight_unit)
    return deviance * math.exp(penalty) if penalty < 700 else math.inf


@dataclass(frozen=True, eq=False)
class Curve:
    """Bandwidths or spans, their scores, and the index of the best."""

    candidates: Floats
    scores: Floats
    best: int

    @property
    def choice(self) -> float:
        return float(self.candidates[self.best])

    @property
    def score(self) -> float:
        return float(self.scores[self.best])


class Search:
    """Scores for one degree and kernel. A curve's score is inf if none of its candidates is usable."""

    def __init__(
        self, rows: Rows, degree: int, kernel: str, *, criterion: Callable[[Smoother], float] = mean_deviance
    ) -> None:
        self._rows, self._setting, self._criterion = rows, Setting(degree, kernel), criterion
        self._support = KERNELS[kernel].support
        self._coefficients = math.comb(degree + rows.dimension, degree)

    def score(self, setting: Setting) -> float:
        return self._criterion(Smoother(self._rows, setting))

    def among(self, bandwidths: Floats) -> Curve:
        return self._curve(bandwidths, self._scores(self._score_bandwidth, bandwidths))

    def best_bandwidth(self) -> Curve:
        smallest = self.smallest_usable()
        if smallest == math.inf:
            return Curve(np.array([self._largest]), np.array([math.inf]), 0)
        if self._setting.kernel == "uniform" and len(self._rows.points) <= _FEW_SITES:
            return self.among(self._between_distances(smallest))
        return self._minimise(self._score_bandwidth, smallest, self._largest, lambda bandwidths: bandwidths)

    def best_span(self) -> Curve:
        size = len(self._rows)
        smallest = min(self._coefficients + 1, size) / size
        return self._minimise(self._score_span, smallest, 1.0, lambda spans: np.round(spans * size) / size)

    def best_for_each(self, start: float) -> tuple[float, ...]:
        """A bandwidth for each covariate, in its own units, by a compass search.

        It begins from `start`, which serves all of them, or with some smoothed away and the rest narrower.
        """
        common = start * self._rows.scales
        largest = np.maximum(_SMOOTHED_AWAY * self._ranges, common)
        subsets = list(product([False, True], repeat=len(common)))[1:-1]
        trials = np.array([common, *(np.where(away, largest, common / 2**k) for away in subsets for k in range(4))])
        scores = self._scores(self._score_each, trials)
        at, lowest, factor = trials[scores.argmin()], scores.min(), 4.0
        moves = np.vstack([np.eye(len(at)), -np.eye(len(at))])
        while factor > 1.02:
            trials = np.minimum(at * factor**moves, largest)
            scores = self._scores(self._score_each, trials)
            if scores.min() < lowest * (1 - 1e-6) - self._rows.response.negligible_deviance:
                at, lowest = trials[scores.argmin()], scores.min()
            else:
                factor = math.sqrt(factor)
        return tuple(at.tolist())

    def profile(self, bandwidths: tuple[float, ...], axis: int) -> Curve:
        """The scores as one covariate's bandwidth varies. The given one counts as the best."""
        chosen, others = bandwidths[axis], np.array(bandwidths)
        candidates = np.union1d(np.geomspace(chosen / 10, max(_SMOOTHED_AWAY * self._ranges[axis], chosen), 25), chosen)
        trials = np.where(np.arange(len(others)) == axis, candidates[:, None], others)
        return Curve(candidates, self._scores(self._score_each, trials), int(candidates.searchsorted(chosen)))

    def smallest_usable(self) -> float:
        """A bandwidth just above the least at which every deleted fit exists, or inf if there is none."""
        low = float(self._needs.max()) * _JUST_ABOVE
        if low == 0:  # every row has a twin, so that any bandwidth will do
            low = float(min(self._neighbour_bandwidths(2).min() / _JUST_ABOVE, self._largest))
        if low == math.inf or self._score_bandwidth(low) < math.inf:
            return low
        # Enough points may yet lie on one line or conic, or be left out with the row.
        high = self._largest
        if self._score_bandwidth(high) == math.inf:
            return math.inf
        while high > low * 1.001:
            middle = min(math.sqrt(low * high), 2 * low)
            low, high = (low, middle) if self._score_bandwidth(middle) < math.inf else (middle, high)
        return high

    def is_forced_up(self, bandwidth: float) -> bool:
        """Whether a few isolated rows rule out much smaller bandwidths, one of which the others clearly prefer."""
        smallest = self._needs.max()
        if bandwidth > 4 * self._support * smallest:
            return False
        low, high = self.usual_need * _JUST_ABOVE, min(smallest, bandwidth / 3)
        if low > high:
            return False

        def deviances(bandwidth: float) -> Floats:
            fits = deleted_fits(Smoother(self._rows, replace(self._setting, bandwidth=bandwidth)))
            return self._rows.weight * self._rows.response.deviance(fits)

        chosen = deviances(bandwidth)
        trials = np.geomspace(high, low, 2 + min(int(math.log(high / low)), 20))
        return any(np.nansum(deviances(trial) - 0.95 * chosen) < 0 for trial in trials)

    def crowded_rows(self) -> Booleans:
        """Marks the rows that are not isolated."""
        return self._rows.spread(self._needs) <= 10 * self.usual_need

    @cached_property
    def usual_need(self) -> float:
        """A bandwidth that is enough for nine rows in ten, and for some window to hold two sites."""
        return max(float(np.quantile(self._rows.spread(self._needs), 0.9)), self._neighbour_bandwidths(2).min())

    def _between_distances(self, smallest: float) -> Floats:
        """A bandwidth from every stretch over which no site enters or leaves a window."""
        points = self._rows.points
        distances = np.unique(np.linalg.norm(points[:, None] - points, axis=2))
        middles = (distances[1:] + distances[:-1])[distances[1:] > distances[:-1] * _JUST_ABOVE] / 2
        return np.unique([smallest, *middles[middles > smallest], self._largest])

    @cached_property
    def _needs(self) -> Floats:
        """The bandwidth above which each site's window holds enough sites, once any one of its rows is deleted."""
        needs = self._neighbour_bandwidths(self._coefficients + 1)
        tied = np.diff(self._rows.bounds) > 1
        return np.where(tied, self._neighbour_bandwidths(self._coefficients), needs) if tied.any() else needs

    def _neighbour_bandwidths(self, rank: int) -> Floats:
        points = self._rows.points
        if rank > len(points):
            return np.full(len(points), math.inf)
        return self._rows.sites.neighbour_distance(points, points, rank) / self._support

    @cached_property
    def _largest(self) -> float:
        return 2 * math.hypot(*np.ptp(self._rows.points, axis=0)) or 1.0

    @cached_property
    def _ranges(self) -> Floats:
        return np.ptp(self._rows.points, axis=0) * self._rows.scales

    def _score_each(self, bandwidths: Floats) -> float:
        return self.score(replace(self._setting, bandwidth=tuple(bandwidths)))

    def _score_bandwidth(self, bandwidth: float) -> float:
        return self.score(Setting(self._setting.degree, self._setting.kernel, bandwidth))

    def _score_span(self, span: float) -> float:
        return self.score(replace(self._setting, span=span))

    def _scores(self, score: Callable[[Any], float], candidates: Iterable[Any]) -> Floats:
        quick = self._rows.dimension == 1 and len(self._rows) < _THREADED_ROWS and self._rows.response.loss == GAUSSIAN
        return np.array(list(map(score, candidates) if quick else map_threads(score, candidates)))

    def _minimise(
        self, score: Callable[[float], float], low: float, high: float, snap: Callable[[Floats], Floats]
    ) -> Curve:
        """Scan the log scale, then keep halving the steps around the best few minima.

        Fewer rows make a rougher curve, and a cheaper one, so they get a finer scan.
        """
        most = 120 if self._rows.dimension == 1 else 60
        count = int(np.clip(most * math.sqrt(200 / len(self._rows)), most // 3, most))
        known: dict[float, float] = {}
        trials = np.geomspace(low, high, count)
        for _ in range(_REFINEMENTS + 1):
            new = sorted(set(snap(trials).tolist()) - known.keys())
            known.update(zip(new, self._scores(score, new).tolist(), strict=True))
            candidates = np.array(ordered := sorted(known))
            padded = np.array([math.inf, *map(known.__getitem__, ordered), math.inf])
            scores = padded[1:-1]
            minima = np.flatnonzero((scores <= padded[:-2]) & (scores < padded[2:]))
            lowest = minima[scores[minima].argsort(kind="stable")[: max(count // 12, 3)]]
            steps = np.concatenate([lowest[lowest > 0] - 1, lowest[lowest < len(scores) - 1]])
            trials = np.sqrt(candidates[steps]) * np.sqrt(candidates[steps + 1])
        return self._curve(candidates, scores)

    def _curve(self, candidates: Floats, scores: Floats) -> Curve:
        """Of equal scores the largest candidate wins. Scores that are only rounding error are all equal."""
        equal = np.flatnonzero(
            scores <= max(scores.min() * (1 + _EQUAL_SCORES), self._rows.response.negligible_deviance)
        )
        return Curve(candidates, scores, int(equal[candidates[equal].argmax()]))
