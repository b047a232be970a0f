"""The optional side of a family: the distribution of a new response, and what follows from it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError
from lissom.families.jets import Real, value_of
from lissom.families.links import Link
from lissom.families.settings import FamilySettings


class Distribution(FamilySettings):
    """A family with a distribution defines `cdf`, `quantile`, `sample`, and `variance_function` or `variance`."""

    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    known_scale: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    has_row_losses: ClassVar[bool] = True  # whether a fit minimises a sum of losses that each depend on one row alone
    has_baseline: ClassVar[bool] = False  # a hazard of free shape, which the fit learns in place of an intercept
    needs_likelihood_scale: ClassVar[bool] = False  # even where standard errors use the Pearson estimate

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """P(Y <= y)."""
        raise self._no_distribution()

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """The smallest y with P(Y <= y) >= q."""
        raise self._no_distribution()

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """One draw for each entry of eta."""
        return self.quantile(rng.uniform(2.0**-53, 1.0, np.shape(eta[0])), w, eta, scale)

    def variance_function(self, mu: Real) -> Real:
        """The variance at unit weight and scale."""
        raise self._no_distribution()

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        mu = self._valid_mean(eta)
        return np.ones_like(mu) * value_of(self.variance_function(mu)) * self._dispersion(w, scale)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """P(Y < y)."""
        return self.cdf(y, w, eta, scale)

    def cdf_range(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> list[Floats]:
        """The probabilities between which each observed response lies. They differ for counts and censored rows."""
        lower, upper = (y, y) if y.ndim == 1 else y.T
        return [self.cdf_below(lower, w, eta, scale), self.cdf(upper, w, eta, scale)]

    def cumulative_hazard(self, y: Floats, eta: Sequence[Real], shape: Sequence[Real]) -> Any:
        """-log P(Y > y), for the families of survival times."""
        raise InputError(
            f"The {self.name} family has no survival curves. Fit a Surv(time, event) response, or use quantiles()."
        )

    @property
    def has_distribution(self) -> bool:
        return type(self).quantile is not Distribution.quantile

    # What is predicted

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        """Those that the family predicts in place of a mean, if any."""
        return ()

    @property
    def outputs(self) -> tuple[str, np.ndarray] | None:
        """Where a row's prediction is several numbers, what they are of and their labels, such as the classes."""
        return ("class", self.class_labels) if self.classes else None

    @property
    def n_outputs(self) -> int:
        return len(self.outputs[1]) if self.outputs else 1

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        """`mean_link` of the mean, or of each class's probability. Bands are symmetric on this scale."""
        return [eta[0]]

    @property
    def mean_link(self) -> Link:
        return self.link

    @property
    def mean_follows_link(self) -> bool:
        """Whether the mean is the inverse link of the first predictor, and depends on nothing else."""
        return type(self).linked_means is Distribution.linked_means

    def mean(self, eta: Sequence[Floats]) -> Floats:
        """One number a row, or for classes an array of rows by classes."""
        with np.errstate(all="ignore"):
            if self.mean_follows_link:
                return self.link.mean(eta[0])
            means = [self.mean_link.mean(linked) for linked in self.linked_means(eta, self.shape)]
        return np.stack(means, axis=-1) if self.outputs else means[0]

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        """Each parameter of the distribution, for each row."""
        scalars = {parameter.name: self._natural(parameter.name, self.shape) for parameter in self.shape_parameters}
        if not self.known_scale:
            scalars["scale"] = scale
        pairs = zip(self.predictor_names, self.links, eta, strict=True)
        with np.errstate(all="ignore"):
            modelled = {name: link.mean(predictor) for name, link, predictor in pairs}
        return modelled | {name: np.full(np.shape(eta[0]), value) for name, value in scalars.items()}

    def _dispersion(self, w: Floats | None, scale: float) -> Any:
        """What multiplies the variance function. By default weights count rows, and leave the distribution alone."""
        return 1.0

    def _valid_mean(self, eta: Sequence[Floats]) -> Floats:
        """The nearest mean that has a distribution: with some links, a prediction can fall outside the range."""
        return np.clip(self.mean(eta), *self.mean_range)

    def _no_distribution(self) -> InputError:
        return InputError(
            f"The {self.name} family does not describe the whole distribution of the response, so it has no draws, "
            "quantiles, prediction intervals, or Pearson or quantile residuals."
        )
