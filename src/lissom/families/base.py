"""What every family provides.

y is the response, as the family's `response` reads it, and mu its mean. w holds positive prior weights, or is None for
all ones. eta is a sequence of linear predictors, and `shape` holds the estimated shape parameters on their working
scale. A row's negative log density is `loss / scale + row_normaliser`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lissom.arrays import Booleans, Floats
from lissom.errors import FormulaError, InputError
from lissom.families.distribution import Distribution
from lissom.families.information import Pair, made_positive, pairs_of
from lissom.families.jets import Jet, Real, as_jet, sum_rows, value_of, weighted
from lissom.families.links import LINKS
from lissom.families.responses import Response, recorded


class Family(Distribution, ABC):
    """A loss in one or more linear predictors, and for most a distribution. Immutable, and compared by value.

    `link` names the link of the first predictor. Each subclass lists those that it takes.

    Example:
        ls.GAM("y ~ s(x)", ls.Poisson(link="sqrt")).family.link
    """

    aliases: ClassVar[tuple[str, ...]] = ()  # other names, such as mgcv's
    response: ClassVar[Response] = Response()
    support: ClassVar[str] = "finite"  # completes "the response must be ..."
    canonical_link: ClassVar[str | None] = None  # with it, the observed curvature is the information
    has_density: ClassVar[bool] = True
    default_metric: ClassVar[str | None] = None  # of cross-validation, where neither deviance nor log score suits
    predicts_risk: ClassVar[bool] = False  # whether a higher prediction means a lower response, as a hazard does
    models_spread: ClassVar[bool] = False  # whether a predictor sets it, so that it can shrink to nothing at some rows
    # Those that can be best at minus infinity. Their information vanishes there, which would draw REML to it.
    fading_predictors: ClassVar[tuple[int, ...]] = ()
    residual_kinds: ClassVar[tuple[str, ...]] = ("deviance", "pearson", "response", "quantile", "working")

    # What a family defines

    @abstractmethod
    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        """Each row's weighted loss; NaN or inf where eta is outside the valid domain."""

    @abstractmethod
    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        """Valid starting predictors for these rows, given the mean and standard deviation of the whole response."""

    # What a family may redefine

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        """The rest of each row's negative log density, which does not depend on eta."""
        return 0.0

    def information(
        self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]
    ) -> Sequence[Real] | Mapping[Pair, Real]:
        """The expected second derivative of `loss` in each predictor, or in each pair (j, k) with j <= k.

        With one predictor it must be differentiable once. Without it, the observed curvature is made positive.
        """
        raise NotImplementedError

    @classmethod
    def from_name(cls, name: str) -> Self:
        """The family that its name, or one of its aliases, stands for."""
        return cls()

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        """The family for a response with so many rows of each class, or of each kind of censoring."""
        return self

    def assign_formulas(self, n_given: int) -> list[int | None]:
        """Which of the given formulas each predictor takes. None stands for `~ 1`."""
        if n_given > self.n_predictors:
            takes = f"{self.n_predictors} formulas, for {', '.join(self.predictor_names)}"
            raise FormulaError(
                f"The {self.name} family takes {takes if self.other_links else 'one formula'}, not {n_given}."
            )
        return [k if k < n_given else None for k in range(self.n_predictors)]

    def neutral(self, mean: float, sd: float) -> list[float]:
        """Constant predictors that are valid for every row."""
        return [float(eta[0]) for eta in self.start(np.array([mean]), None, mean, sd)]

    def in_support(self, y: Floats) -> Booleans:
        return np.isfinite(recorded(y))

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        """The rows whose mean has run to the edge of the support on which their response sits."""
        return np.zeros(len(y), dtype=bool)

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        """The kinds of row without which the likelihood has no maximum. Each key completes "no row has ..."."""
        return {}

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """Each row's weighted contribution to the deviance."""
        with np.errstate(all="ignore"):
            return 2.0 * np.maximum(value_of(self.loss(y, w, eta, self.shape)), 0.0)

    def residuals(self, kind: str, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """Of any of the `residual_kinds` but "quantile", which follow from `cdf_range`."""
        if kind == "deviance":
            return self._direction(y, eta) * np.sqrt(self.unit_deviance(y, w, eta))
        if kind == "working" and not self.is_plain:
            return self._pull(y, eta) / self.working_weights(y, None, eta, self.shape)[0, 0]
        errors = self._errors(y, w, eta)
        if kind == "response":
            return errors
        unit = self.link.slope(eta[0]) if kind == "working" else np.sqrt(self.variance(None, eta, 1.0))
        residuals = np.where(errors == 0, 0.0, errors / unit)
        return (residuals.T * np.sqrt(w)).T if kind == "pearson" and w is not None else residuals

    def _errors(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        return y - self.mean(eta)

    def _direction(self, y: Floats, eta: Sequence[Floats]) -> Floats:
        return np.sign(y - self.mean(eta) if self.is_plain else self._pull(y, eta))

    def _pull(self, y: Floats, eta: Sequence[Floats]) -> Floats:
        """How hard each row pulls its first predictor upward."""
        return -as_jet(self.loss(y, None, [*Jet.variables(eta[:1], 1), *eta[1:]], self.shape)).derivative(0)

    @property
    def null_predictors(self) -> range:
        """The predictors that the null model makes constant. With none, there is no null deviance."""
        return range(1)

    @property
    def constant_curvature(self) -> bool:
        return False

    @property
    def scale_from_likelihood(self) -> bool:
        """Whether the reported scale is the one that maximises the marginal likelihood, rather than Fletcher's."""
        return False

    # What follows from the above

    @property
    def canonical(self) -> bool:
        """Whether the observed curvature of the loss serves as the information."""
        return self.link.name == self.canonical_link

    @property
    def is_plain(self) -> bool:
        """Whether the response is one number, whose mean is the inverse link of the first predictor."""
        return self.mean_follows_link and self.response.is_one_number

    @property
    def has_information(self) -> bool:
        return type(self).information is not Family.information

    @property
    def accepts_trials(self) -> bool:
        return "cbind" in self.response.forms

    def curvatures(self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]) -> dict[Pair, Any]:
        """The observed second derivatives of `loss`, for each pair of predictors."""
        loss = as_jet(self.loss(y, w, Jet.variables(eta, 2), shape))
        return {pair: loss.derivative(*pair) for pair in pairs_of(len(eta))}

    def working_weights(
        self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]
    ) -> dict[Pair, Any]:
        """The information, which is never indefinite. Pairs that are left out have none."""
        if self.has_information:
            return {pair: value_of(weight) for pair, weight in self.information_by_pair(w, eta, shape).items()}
        curvatures = self.curvatures(y, w, eta, shape)
        return curvatures if self.canonical else made_positive(curvatures, len(eta))

    def information_by_pair(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Mapping[Pair, Real]:
        given = self.information(w, eta, shape)
        return given if isinstance(given, Mapping) else {(k, k): weight for k, weight in enumerate(given)}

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
        if not (self.n_predictors == 1 and self.is_plain):
            raise InputError(
                f"The deviance of the {self.name} family depends on more than each row's value and mean. "
                "Use the fitted model's deviance, or the log score."
            )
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
        outside = recorded(y[~self.in_support(y)])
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
