"""A likelihood near one of its expansions. It costs no passes, and is exact at that point."""

from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import CurvatureGradient, Likelihood
from lissom.engine.score import Score
from lissom.linalg import Symmetric


@dataclass(frozen=True, eq=False)
class Anchored:
    """The loss and the normaliser are quadratic about the `anchor`, which was expanded at `log_scale`.

    Of how the Hessian changes, REML needs only the slope of log|H + S|, which is the `tilt`. So the Hessian is
    scaled as a whole, at the rate that gives that slope to a fit of this `edf`.
    """

    exact: Likelihood
    anchor: Expansion
    log_scale: float
    tilt: CurvatureGradient
    edf: float
    constant_curvature = False

    @property
    def n_rows(self) -> int:
        return self.exact.n_rows

    @property
    def scale(self) -> float | None:
        return self.exact.scale

    @property
    def shape_bounds(self) -> list[tuple[float, float]]:
        return self.exact.shape_bounds

    @property
    def has_information(self) -> bool:
        return self.exact.has_information

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        anchor, moved = self.anchor, self.anchor.moved_to(coefficients)
        step, turn = coefficients - anchor.at, shape - anchor.shape
        growth = (self.tilt.in_coefficients @ step + self.tilt.in_shape @ turn) / self.edf
        normaliser = None if log_scale is None else self.normaliser(shape, log_scale)
        moved = replace(moved, hessian=anchor.hessian * np.exp(growth), shape=shape, normaliser=normaliser)
        if anchor.in_shape is None or anchor.mixed is None:
            return moved
        in_shape = _moved(
            Score(moved.loss, anchor.in_shape.gradient + step @ anchor.mixed, anchor.in_shape.hessian), turn
        )
        return replace(moved, loss=in_shape.value, gradient=moved.gradient + anchor.mixed @ turn, in_shape=in_shape)

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        expansion = self.expand(coefficients, shape, observed=True, expected=False)
        return expansion.loss, expansion.gradient

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        assert self.anchor.normaliser is not None
        turn = np.append(shape - self.anchor.shape, log_scale - self.log_scale)
        return _moved(self.anchor.normaliser, turn[: len(self.anchor.normaliser.gradient)])

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        return self.tilt

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        return 0


def _moved(score: Score, step: Floats) -> Score:
    change = score.hessian @ step
    return Score(float(score.value + step @ (score.gradient + change / 2)), score.gradient + change, score.hessian)
