"""Families in which (y - location) / sigma has a standard distribution, whose shape has predictors too."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError
from lissom.families.functions import exp
from lissom.families.information import Pair, pairs_of
from lissom.families.jets import Jet, Real, as_jet, value_of, weighted
from lissom.families.links import LINKS, Link
from lissom.families.supports import UnboundedFamily

_CELLS = 41  # along each predictor of the shape, in the table of the information
_NODES = 40
_WALL = 0.01  # a row's loss for a form that is one unit out of range
_LONGEST_STEP = 4.0  # that one row may ask of log sigma or of a form
_DAMPING = 0.05  # a form is nearly collinear with the location or with sigma, so little else limits its step


class Standardised(UnboundedFamily):
    """The predictors are of the location, of log sigma, and then the `forms`. A weight counts rows."""

    link_names = ("identity", "log")
    known_scale = True
    models_spread = True
    default_metric = "crps"  # a held-out row past an end of the support has an infinite log score
    plain_forms: ClassVar[tuple[float, ...]]  # at which every response is possible
    form_ranges: ClassVar[tuple[tuple[float, float], ...]]  # inside them, the forms are left to the likelihood

    @abstractmethod
    def _standard_loss(self, z: Real, *forms: Real) -> Real:
        """Minus the log density."""

    @abstractmethod
    def _standard_cdf(self, z: Floats, *forms: Floats) -> Floats: ...

    @abstractmethod
    def _standard_quantile(self, q: Floats | float, *forms: Floats) -> Floats: ...

    @abstractmethod
    def _standard_mean(self, *forms: Real) -> Real:
        """It can be differentiated once."""

    @abstractmethod
    def _standard_variance(self, *forms: Floats) -> Floats: ...

    def _log_sigma(self, eta: Sequence[Real]) -> Any:
        return self.other_links[0].log_mean(eta[1])

    def _standardised(self, y: Floats, eta: Sequence[Real]) -> Any:
        return (y - self.link.mean(eta[0])) * exp(-self._log_sigma(eta))

    @property
    def null_predictors(self) -> range:
        """A deviance in units of each row's own sigma says nothing of how much the model explains."""
        return range(0)

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        standard = self._standard_loss(self._standardised(y, eta), *eta[2:])
        return weighted(standard + self._log_sigma(eta) + self._prior(eta[2:]), w)

    def _prior(self, forms: Sequence[Real]) -> Real:
        """Far out a form hardly changes the distribution, and the likelihood alone may send it to infinity."""
        total: Real = 0.0
        for form, (low, high) in zip(forms, self.form_ranges, strict=True):
            if (is_outside := (value_of(form) < low) | (value_of(form) > high)).any():
                total = total + (form - value_of(form).clip(low, high)) ** 4 * (_WALL * is_outside)
        return total

    def log_density(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return super().log_density(y, w, eta, scale) + value_of(weighted(self._prior(eta[2:]), w))

    def working_weights(
        self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]
    ) -> dict[Pair, Any]:
        """The information, made larger where a step would overshoot: for the forms, and for rows far out in a tail."""
        weights, prior = super().working_weights(y, None, eta, shape), as_jet(self._prior(Jet.variables(eta, 2)[2:]))
        for k in range(2, len(eta)):
            weights[k, k] = weights[k, k] + prior.derivative(k, k) + _DAMPING
        loss = as_jet(self.loss(y, None, [eta[0], *Jet.variables(eta[1:], 1)], shape))
        steps = [np.abs(loss.derivative(k - 1)) / weights[k, k] for k in range(1, len(eta))]
        extra = weighted(np.fmax(np.max(steps, axis=0) / _LONGEST_STEP, 1.0), w)
        return {pair: weight * extra for pair, weight in weights.items()}

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> dict[Pair, Real]:
        """From the nearest cell of a table. It only guides the first steps, so it need not be exact."""
        cell: Any = 0
        for form, (low, high) in zip(eta[2:], self.form_ranges, strict=True):
            share = np.nan_to_num((value_of(form) - low) / (high - low)).clip(0.0, 1.0)
            cell = cell * _CELLS + np.rint(share * (_CELLS - 1)).astype(np.intp)
        units = [self.link.slope(eta[0]) * exp(-self._log_sigma(eta)), *[1.0] * (len(eta) - 1)]
        table = _information_table(type(self))
        return {(j, k): weighted(units[j] * units[k] * table[j, k].take(cell), w) for j, k in table}

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        if not sd:
            raise InputError(f"Every response is {mean:g}, so the {self.name} family has no spread to model.")
        location = self.link.start(np.array([mean]), math.hypot(mean, sd))[0]
        constants = location, math.log(sd), *self.plain_forms
        return [np.full(len(y), constant) for constant in constants]

    @property
    def mean_link(self) -> Link:
        return LINKS["identity"]

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [self.link.mean(eta[0]) + exp(self._log_sigma(eta)) * self._standard_mean(*eta[2:])]

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return np.exp(2.0 * self._log_sigma(eta)) * self._standard_variance(*eta[2:])

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self._standard_cdf(self._standardised(y, eta), *eta[2:])

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self.link.mean(eta[0]) + np.exp(self._log_sigma(eta)) * self._standard_quantile(q, *eta[2:])


@cache
def _information_table(kind: type[Standardised]) -> dict[Pair, Floats]:
    """The covariance of the scores at location 0 and sigma 1, by quadrature over the response's probability."""
    family, (nodes, masses) = kind(), np.polynomial.legendre.leggauss(_NODES)
    angles = np.pi * (nodes + 1) / 4  # q is the squared sine, which puts more nodes in the tails
    masses = masses * np.pi / 4 * np.sin(2 * angles)
    axes = (np.linspace(low, high, _CELLS) for low, high in kind.form_ranges)
    *forms, q = (axis.ravel() for axis in np.meshgrid(*axes, np.sin(angles) ** 2, indexing="ij"))
    eta = [np.zeros(len(q)), np.zeros(len(q)), *forms]
    loss = as_jet(family.loss(family.quantile(q, None, eta, 1.0), None, Jet.variables(eta, 1), ()))
    scores = [loss.derivative(k).reshape(-1, _NODES) for k in range(len(eta))]
    return {(j, k): (scores[j] * scores[k]) @ masses for j, k in pairs_of(len(eta))}
