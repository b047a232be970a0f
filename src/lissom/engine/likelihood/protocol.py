"""What the engine asks of a likelihood."""

from typing import NamedTuple, Protocol

from lissom.arrays import Floats
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.score import Score
from lissom.linalg import Symmetric


class CurvatureGradient(NamedTuple):
    """The derivatives of tr(A H), for a fixed matrix A."""

    in_coefficients: Floats
    in_shape: Floats


class Likelihood(Protocol):
    """The negative log likelihood `loss(b, shape) / scale + normaliser(shape, scale)`. It remembers no fit."""

    @property
    def n_rows(self) -> int: ...

    @property
    def scale(self) -> float | None:
        """None if it must be estimated."""

    @property
    def shape_bounds(self) -> list[tuple[float, float]]: ...

    @property
    def constant_curvature(self) -> bool:
        """Whether the loss is one quadratic in b, with no shape parameters. Its scale can then be profiled out."""

    @property
    def has_information(self) -> bool:
        """Whether the edf and the covariance use an expected Hessian that differs from the observed one."""

    def expand(
        self, coefficients: Floats, shape: Floats, log_scale: float | None = None, *, observed: bool, expected: bool
    ) -> Expansion:
        """The loss, which may be NaN or infinite, and with a `log_scale` the normaliser too.

        `expected` asks for the information. Without `observed`, the information stands in for the Hessian.
        """

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        """The loss and its gradient in b, which cost far less than a Hessian."""

    def normaliser(self, shape: Floats, log_scale: float) -> Score:
        """With derivatives in the shape parameters and then, unless the scale is known, the log scale."""

    def curvature_gradient(self, at: Expansion, matrix: Symmetric, *, expected: bool) -> CurvatureGradient:
        """How the Hessian, or the `expected` one, changes. It is not asked for where the curvature is constant."""

    def rows_at_boundary(self, coefficients: Floats, shape: Floats) -> int:
        """How many responses the fit takes for certain, such as a 1 that it gives a probability of 1."""
