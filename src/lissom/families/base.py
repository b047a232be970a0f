"""What every family provides.

y is the response and mu its mean. w holds positive prior weights, or is None for all ones. eta is a sequence of
linear predictors, and `shape` holds the estimated shape parameters on their working scale. A row's negative log
density is `loss / scale + row_normaliser`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lissom.arrays import Booleans, Floats
from lissom.errors import InputError
from lissom.families.jets import Jet, Real, as_jet, sum_rows, value_of, weighted
from lissom.families.links import LINKS, Link
from lissom.families.settings import FamilySettings


class Family(FamilySettings, ABC):
    """The distribution of a response, with its link. Families are immutable and compare by value."""

    aliases: ClassVar[tuple[str, ...]] = ()  # other names, such as mgcv's
    canonical_link: ClassVar[str | None] = None
    support: ClassVar[str] = "finite"  # completes "the response must be ..."
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    known_scale: ClassVar[bool] = False
    has_density: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    accepts_trials: ClassVar[bool] = False

    # What a family defines

    @abstractmethod
    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        """Each row's weighted loss; NaN or inf where eta is outside the valid domain."""

    @abstractmethod
    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        """The rest of each row's negative log density, which does not depend on eta."""

    @abstractmethod
    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        """The expected second derivative of `loss` in each predictor. It can be differentiated once."""

    @abstractmethod
    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        """Valid starting predictors for these rows, given the mean and standard deviation of the whole response."""

    @abstractmethod
    def variance_function(self, mu: Real) -> Real:
        """The variance at unit weight and scale."""

    @abstractmethod
    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """P(Y <= y)."""

    @abstractmethod
    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """The smallest y with P(Y <= y) >= q."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """One draw for each entry of eta."""

    # What a family may redefine

    @classmethod
    def from_name(cls, name: str) -> Self:
        """The family that its name, or one of its aliases, stands for."""
        return cls()

    def in_support(self, y: Floats) -> Booleans:
        return np.isfinite(y)

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        """The rows whose mean has run to the edge of the support on which their response sits."""
        return np.zeros(np.shape(y), dtype=bool)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """P(Y < y)."""
        return self.cdf(y, w, eta, scale)

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mu = self._valid_mean(eta)
        return np.ones_like(mu) * value_of(self.variance_function(mu)) * self._dispersion(w, scale)

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """Each row's weighted contribution to the deviance."""
        with np.errstate(all="ignore"):
            return 2.0 * np.maximum(value_of(self.loss(y, w, eta, self.shape)), 0.0)

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        """Each parameter of the distribution, for each row."""
        mu = self.mean(eta)
        scalars = {parameter.name: self._natural(parameter.name, self.shape) for parameter in self.shape_parameters}
        if not self.known_scale:
            scalars["scale"] = scale
        return {"mu": mu} | {name: np.full(np.shape(mu), value) for name, value in scalars.items()}

    def _dispersion(self, w: Floats | None, scale: float) -> Any:
        """What multiplies the variance function. By default weights count rows, and leave the distribution alone."""
        return 1.0

    @property
    def links(self) -> tuple[Link, ...]:
        return (self.link,)

    @property
    def constant_curvature(self) -> bool:
        return False

    @property
    def scale_from_likelihood(self) -> bool:
        """Whether the reported scale is the one that maximises the marginal likelihood, rather than Fletcher's."""
        return False

    # What follows from the above

    @property
    def n_predictors(self) -> int:
        return len(self.links)

    @property
    def canonical(self) -> bool:
        """Whether the observed curvature of the loss equals the expected one."""
        return self.link.name == self.canonical_link

    def mean(self, eta: Sequence[Floats]) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):
            return self.link.mean(eta[0])

    def _valid_mean(self, eta: Sequence[Floats]) -> Floats:
        """The nearest mean that has a distribution: with some links, a prediction can fall outside the range."""
        return np.clip(self.mean(eta), *self.mean_range)

    def normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        """`row_normaliser`, summed over the rows."""
        return sum_rows(self.row_normaliser(y, w, log_scale, shape), len(y))

    def log_density(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """Each row's term of the log likelihood, weight included."""
        if not self.has_density:
            raise InputError(
                f"The {self.name} family has no density, so it has no likelihood or log score. "
                "Use the deviance, or a family with a density."
            )
        with np.errstate(all="ignore"):
            normaliser = self.row_normaliser(y, w, np.log(scale), self.shape)
            return value_of(-self.loss(y, w, eta, self.shape) / scale - normaliser)

    def deviance(self, y: ArrayLike, mu: ArrayLike, weights: ArrayLike | None = None) -> float:
        """The deviance of the means `mu`, summed over rows. It is inf if some mean makes its response impossible."""
        y, mu, w = _deviance_rows(y, mu, weights)
        self.check_response(y, "y")
        family = self._replace(link=LINKS[self.link_names[0]])  # the default link reaches every valid mean
        with np.errstate(all="ignore"):
            rows = family.unit_deviance(y, w, [family.link.link(mu)])
        at_edge = np.where(y == mu, 0.0, np.inf)
        return float(np.where(np.isnan(rows) & ~np.isnan(mu), at_edge, rows).sum())

    def pearson_terms(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> tuple[float, float]:
        """The sums of w (y - mu)^2 / V(mu) and V'(mu) (y - mu) / V(mu), for Fletcher's estimate of the scale."""
        mu = self.mean(eta)
        variance = as_jet(self.variance_function(Jet.variables([mu], 1)[0]))
        residual = y - mu
        ratio = residual / np.maximum(variance.value, np.finfo(float).tiny)
        return float(np.sum(value_of(weighted(residual * ratio, w)))), float(np.sum(variance.derivative(0) * ratio))

    def check_response(self, y: Floats, name: str) -> None:
        """Refuse a response outside the support."""
        outside = y[~self.in_support(y)]
        if outside.size:
            others = f" and {outside.size - 1} more such values" if outside.size > 1 else ""
            raise InputError(
                f"The response {name!r} must be {self.support} for the {self.name} family, but it holds "
                f"{outside[0]:.10g}{others}. Correct or drop those rows, or choose another family."
            )


def _deviance_rows(y: ArrayLike, mu: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats, Floats]:
    """The rows of positive weight, as arrays of one length."""
    try:
        response = np.atleast_1d(np.asarray(y, dtype=float))
        means, w = (
            np.broadcast_to(np.asarray(values, dtype=float), response.shape)
            for values in (mu, 1.0 if weights is None else weights)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"y, mu and weights must be numbers, with one value for each row ({error}).") from error
    if (invalid := w[~(np.isfinite(w) & (w >= 0))]).size:
        raise InputError(f"weights holds {invalid[0]:g}; weights must be finite and not negative.")
    used = w > 0
    return response[used], means[used], w[used]
