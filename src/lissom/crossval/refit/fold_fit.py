"""What is kept of one fold's fit: enough to predict, at levels that its training rows lacked too."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import DataShard, blocks_of
from lissom.cached import cached_property
from lissom.crossval.losses import Forecast
from lissom.data import Factor
from lissom.design import Design, Layout, Observations
from lissom.design.variables import Categorical, Numeric
from lissom.engine import Solution
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family
from lissom.fitting import Options, Setup
from lissom.fitting.extrapolation import held_in_range, rows_in_gaps
from lissom.fitting.overshoots import Overshoot, Span, find_overshoot
from lissom.fitting.scale import noise_scale
from lissom.fitting.troubles import Trouble, find_trouble

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class FoldFit:
    design: Design
    coefficients: Floats
    family: Family  # with its estimated parameters
    scale: float
    factors: tuple[Categorical, ...]  # the `fixed_factors`, with the counts of the training rows
    is_flat: bool  # whether numbers are held within their range
    edf: float = 0.0
    trouble: Trouble | None = None
    span: Span | None = None

    @classmethod
    def of(
        cls, setup: Setup, options: Options, solution: Solution, factors: tuple[Categorical, ...], with_scale: bool
    ) -> Self:
        """The scale may cost a pass over the rows, and only some metrics need it."""
        family = solution.completed(setup.problem.family)
        scale = noise_scale(setup.problem, solution, options) if with_scale else np.nan
        is_flat, edf, trouble = options.extrapolate == "flat", solution.edf.sum(), find_trouble(setup, solution)
        span = Span.of(setup.summary, family)
        return cls(setup.design, solution.coefficients, family, scale, factors, is_flat, edf, trouble, span)

    @property
    def layout(self) -> Layout:
        return self.design.layout

    @cached_property
    def raw_coefficients(self) -> Floats:
        return self.design.transform.expand(self.coefficients)

    @property
    def _held(self) -> tuple[Numeric, ...]:
        return self.design.bounded if self.is_flat else ()

    def blocks(self, rows: Observations) -> list[Observations]:
        return blocks_of(rows, self.layout)

    def forecast(self, rows: Observations) -> Forecast:
        eta, lacking = self.predictors(DataShard(rows, self.layout))
        overshoot = self.overshoot(rows, means := self.family.mean(eta))
        return Forecast(means, self.family, eta, self.scale, lacking, self.in_gaps(rows), overshoot=overshoot)

    def overshoot(self, rows: Observations, means: Floats) -> Overshoot | None:
        if not (self.span and self.span.is_overshot(means)):
            return None

        def predictors(rows: Observations, coefficients: Floats) -> list[Floats]:
            return replace(self, coefficients=coefficients).predictors(DataShard(rows, self.layout))[0]

        return find_overshoot(self.span, means, rows, self.family, self.design, self.coefficients, predictors)

    def predictors(self, shard: DataShard) -> tuple[list[Floats], Counter[str]]:
        """The linear predictors, and for each factor the number of rows with a level that the training rows lacked."""
        lacking = Counter[str]()
        for factor in self.factors:
            if count := np.count_nonzero(_is_new(factor, shard.rows)):
                lacking[factor.name] = int(count)
        if not lacking:
            return self._at_known_levels(shard), lacking
        return list(self._averaged(shard.rows, [f for f in self.factors if f.name in lacking])), lacking

    def in_gaps(self, rows: Observations) -> Booleans:
        """The rows whose predictors rest on holding aliased coefficients at zero. New levels are averaged instead."""
        inside = np.zeros(len(rows), bool)
        if self.design.gaps:
            is_known = ~np.any([inside, *(_is_new(factor, rows) for factor in self.factors)], axis=0)
            known = rows.take(is_known)
            found, _ = rows_in_gaps(self.design.gaps, self.layout, known, held_in_range(known, self._held))
            inside[is_known] = False if found is None else found
        return inside

    def _at_known_levels(self, shard: DataShard) -> list[Floats]:
        rows = held_in_range(shard.rows, self._held)
        return linear_predictors(shard if rows is shard.rows else DataShard(rows, self.layout), self.raw_coefficients)

    def _averaged(self, rows: Observations, factors: list[Categorical]) -> Floats:
        """A new level's predictor is the mean of the known levels' predictors, weighted by their training rows."""
        out = np.zeros((self.family.n_predictors, len(rows)))
        if not len(rows):
            return out
        if not factors:
            shards = (DataShard(block, self.layout) for block in blocks_of(rows, self.layout))
            return np.hstack([self._at_known_levels(shard) for shard in shards])
        factor, *others = factors
        is_new, counts = _is_new(factor, rows), np.array(factor.counts)
        out[:, ~is_new] = self._averaged(rows.take(~is_new), others)
        new, known = np.flatnonzero(is_new), np.flatnonzero(counts)
        step = max(_ROWS_AT_ONCE // len(known), 1)
        for first in range(0, len(new), step):
            chosen = new[first : first + step]
            copies = _with_levels(rows.take(chosen.repeat(len(known))), factor, np.tile(known, len(chosen)))
            by_level = self._averaged(copies, others).reshape(len(out), len(chosen), len(known))
            out[:, chosen] = by_level @ (counts[known] / counts.sum())
        return out


def fixed_factors(layout: Layout) -> tuple[Categorical, ...]:
    """The factors for which a new level has no effect of its own. Random effects and regions need none."""
    found: list[object] = []
    for predictor in layout.predictors:
        found += [factor for term in predictor.parametric for factor in term.factors]
        for smooth in predictor.smooths:
            regions = {v.text for margin in smooth.stated.margins if margin.basis == "mrf" for v in margin.variables}
            found += [smooth.by, *(v for margin in smooth.covariates for v in margin if v.name not in regions)]
    return tuple({factor.name: factor for factor in found if isinstance(factor, Categorical)}.values())


def level_counts(shard: DataShard, rows: Booleans | slice = slice(None)) -> tuple[Integers, ...]:
    """The counts of these `rows` for each of the `fixed_factors`."""
    variables = shard.rows.variables
    return tuple(np.bincount(f.read(variables)[rows], minlength=len(f.levels)) for f in fixed_factors(shard.layout))


def recounted(layout: Layout, counts: tuple[Integers, ...]) -> tuple[Categorical, ...]:
    """The `fixed_factors`, given the sum of `level_counts` over some training rows."""
    return tuple(replace(f, counts=tuple(own.tolist())) for f, own in zip(fixed_factors(layout), counts, strict=True))


def _is_new(factor: Categorical, rows: Observations) -> np.ndarray:
    codes = factor.codes(rows.variables)
    return codes < 0 if all(factor.counts) else (codes < 0) | (np.array(factor.counts)[codes.clip(0)] == 0)


def _with_levels(rows: Observations, factor: Categorical, codes: Integers) -> Observations:
    values = rows.variables.values | {factor.name: Factor(codes.astype(np.int32), factor.levels)}
    return replace(rows, variables=replace(rows.variables, values=values))
