"""A family's own likelihood, for rows that are independent. Each expansion is one pass over them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import CurvatureGradient
from lissom.engine.likelihood.quadratic import constant_normaliser
from lissom.engine.likelihood.row_sums import (
    ExpansionSums,
    Shards,
    count_at_boundary,
    curvature_sums,
    expansion_sums,
    normaliser_sums,
)
from lissom.engine.score import Score
from lissom.families import Family
from lissom.linalg import Symmetric
from lissom.matrices import Transform


@dataclass(frozen=True, eq=False)
class Exact:
    shards: Shards
    n_rows: int
    transform: Transform
    family: Family
    constant: float = 0.0  # the normaliser at unit scale, where the family has no shape parameters

    @cached_property
    def scale(self) -> float | None:
        return 1.0 if self.family.known_scale else None

    @property
    def shape_bounds(self) -> list[tuple[float, float]]:
        return list(self.family.shape_bounds)

    @cached_property
    def constant_curvature(self) -> bool:
        return self.family.constant_curvature

    @cached_property
    def has_information(self) -> bool:
        return not self.family.canonical and self.family.n_predictors == 1

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        arguments = self.arguments(coefficients, shape, log_scale, observed=observed, expected=expected)
        sums = self.shards.sum(expansion_sums, *arguments)
        return self.expansion_of(sums, coefficients, shape, log_scale, observed=observed)

    def arguments(
        self, coefficients: Floats, shape: Floats, log_scale: float | None, *, observed: bool, expected: bool
    ) -> tuple[Any, ...]:
        """Those of `expansion_sums`, after the shard."""
        wanted = (True, False) if self.family.canonical else (observed, expected)
        log_scale = None if has_constant_normaliser(self.family) else log_scale
        return self.family, self.transform.expand(coefficients), shape, *wanted, log_scale

    def expansion_of(
        self, sums: ExpansionSums, coefficients: Floats, shape: Floats, log_scale: float | None, *, observed: bool
    ) -> Expansion:
        transform, is_known = self.transform, has_constant_normaliser(self.family)
        gradient, loss = transform.reduce(sums.gradient), Score(*sums.in_shape)
        hessians = [transform.reduce_matrix(h) for h in (sums.hessian, sums.information) if h]
        normaliser = _score(sums.normaliser) if log_scale is None or not is_known else self.normaliser(shape, log_scale)
        expansion = Expansion(
            coefficients,
            loss.value if np.isfinite(gradient).all() else np.nan,
            gradient,
            hessians[0],
            hessians[1] if hessians[1:] else None,
            shape,
            normaliser=normaliser,
            is_observed=observed or self.family.canonical,
        )
        if sums.mixed is None:
            return expansion
        return replace(expansion, in_shape=loss, mixed=transform.reduce(sums.mixed))

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        raw = self.transform.expand(coefficients)
        sums = self.shards.sum(expansion_sums, self.family, raw, shape, False, False, None)
        return sums.in_shape[0], self.transform.reduce(sums.gradient)

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        if not has_constant_normaliser(self.family):
            return Score(*self.shards.sum(normaliser_sums, self.family, shape, log_scale))
        return constant_normaliser(self.constant, self.n_rows, self.scale, log_scale)

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        raw = self.transform.expand(at.at), at.shape, self.transform.expand_matrix(matrix)
        in_raw, in_shape = self.shards.sum(curvature_sums, self.family, *raw, expected)
        return CurvatureGradient(self.transform.reduce(in_raw), in_shape)

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        return self.shards.sum(count_at_boundary, self.family.with_shape(shape), self.transform.expand(coefficients))


def has_constant_normaliser(family: Family) -> bool:
    """Whether one sum over the rows gives the normaliser for every fit."""
    return family.constant_curvature or (family.known_scale and not family.n_shape)


def _score(sums: tuple[float, Floats, Floats] | None) -> Score | None:
    return sums and Score(*sums)
