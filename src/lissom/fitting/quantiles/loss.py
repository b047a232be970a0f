"""The smooth loss that a quantile fit minimises: the extended log-F of Fasiolo et al. (2021, section 3).

For a residual r, a bandwidth h and a scale s it is ((q - 1) r + h log(1 + exp(r / h))) / s, which tends to the pinball
loss over s as h falls. Both h and s are multiples of the row's spread. 1 / s is the *learning rate*, which weighs the
loss against the penalties, and so decides the smoothing and the width of the bands.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np

from lissom.arrays import Floats
from lissom.families import Quantile, Real
from lissom.families.functions import softplus
from lissom.families.jets import weighted
from lissom.fitting.quantiles.noise import Histogram

_NORMAL = NormalDist()
_WINDOW = 0.5  # in normal scores: how far on each side of a quantile the residuals' density is judged
_LEAST_TILT = 0.5  # at the mode the density has no slope, and the best bandwidth would be infinite
_LEAST_SPARSITY = 0.05  # for responses that are tied at the quantile


class Tuning(NamedTuple):
    """For one quantile, in units of a row's spread."""

    level: float
    residuals: Histogram  # about the rows' locations
    offset: float  # their quantile
    density: float  # theirs, at that quantile
    bandwidth: float
    scale: float

    @classmethod
    def of(cls, level: float, residuals: Histogram, n_rows: int, edf: float) -> Self:
        """The bandwidth of least asymptotic error (their section 4.1), and the scale that would then be calibrated.

        The density f and its slope come from a parabola through three of the residuals' quantiles, against their
        normal scores. Where the rows are too few to reach the quantile, it stands as far out as they do.
        """
        score, reach = _NORMAL.inv_cdf(level), max(-_NORMAL.inv_cdf(min(3 / n_rows, 0.3)) - _WINDOW, 0.0)
        middle = min(max(score, -reach), reach)
        low, centre, high = residuals.quantiles([_NORMAL.cdf(middle + step) for step in (-_WINDOW, 0, _WINDOW)])
        sparsity = max((high - low) / (2 * _WINDOW), _LEAST_SPARSITY)
        tilt = np.hypot(score + (high - 2 * centre + low) / _WINDOW**2 / sparsity, _LEAST_TILT) / sparsity  # |f' / f|
        density = _NORMAL.pdf(score) / sparsity
        bandwidth = (9 * max(edf, 1) / (n_rows * np.pi**4 * density * tilt**2)) ** (1 / 3)
        variance = level * (1 - level) * np.exp(-density * bandwidth / (level * (1 - level)))  # of the loss's slope
        scale = variance / density * residuals.weights.sum() / n_rows
        return cls(level, residuals, centre + sparsity * (score - middle), density, bandwidth, scale)

    def unbiased_level(self) -> float:
        """Smoothing moves the minimum of the loss outward. With this in place of q, it stays at the quantile."""
        middles, shares = self.residuals.points
        return float(shares @ (1 + np.tanh((self.offset - middles) / (2 * self.bandwidth))) / 2)


class SmoothedPinball(Quantile):
    """Its response has three columns: the value, the row's location and its spread."""

    tunings: tuple[Tuning, ...]
    _levels: tuple[float, ...]

    def __init__(self, tunings: Sequence[Tuning]) -> None:
        super().__init__([tuning.level for tuning in tunings])
        vars(self).update(tunings=tuple(tunings), _levels=tuple(tuning.unbiased_level() for tuning in tunings))

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        losses = []
        for tuning, level, fit in zip(self.tunings, self._levels, eta, strict=True):
            z = (y[:, 0] - fit) * (1 / (tuning.bandwidth * y[:, 2]))
            losses.append(((level - 1) * z + softplus(z)) * (tuning.bandwidth / tuning.scale))
        return weighted(sum(losses[1:], losses[0]), w)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [y[:, 1] + tuning.offset * y[:, 2] for tuning in self.tunings]

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [mean] * self.n_predictors

    def working_weights(
        self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]
    ) -> dict[tuple[int, int], Any]:
        """The expected curvature, for the first step: few rows lie near enough to a quantile to have any."""
        return {(k, k): weighted(t.density / t.scale / y[:, 2] ** 2, w) for k, t in enumerate(self.tunings)}
