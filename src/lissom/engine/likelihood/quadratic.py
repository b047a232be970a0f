"""The Gaussian likelihood of one expansion. It costs no passes over the rows."""

from dataclasses import dataclass, field

import numpy as np

from lissom.arrays import Floats
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import CurvatureGradient
from lissom.engine.score import Score
from lissom.linalg import Symmetric


@dataclass(frozen=True)
class Quadratic:
    """The true likelihood where the curvature is constant, and otherwise a working model."""

    expansion: Expansion
    n_rows: int
    scale: float | None
    constant: float = 0.0  # the normaliser at unit scale
    shape_bounds: list[tuple[float, float]] = field(default_factory=list)
    constant_curvature = True
    has_information = False

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        return self.expansion.moved_to(coefficients)

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        moved = self.expansion.moved_to(coefficients)
        return moved.loss, moved.gradient

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        return constant_normaliser(self.constant, self.n_rows, self.scale, log_scale)

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        return CurvatureGradient(np.zeros(len(at.at)), np.empty(0))

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        return 0


def constant_normaliser(constant: float, n_rows: int, scale: float | None, log_scale: float) -> Score:
    """From its value at unit scale, with a derivative in the log scale unless the `scale` is known."""
    size = int(scale is None)
    return Score(constant + n_rows / 2 * log_scale, np.array([n_rows / 2] * size), np.zeros((size, size)))
