"""Pointwise confidence bands. They allow for the fit's variance, not for its bias."""

import math

import numpy as np

from lissom.arrays import Floats
from lissom.local.smoother import Smoother


class Bands:
    """Row i is taken to have variance `noise_variance / weight[i]`.

    With S the smoother matrix, the residuals have `n - 2 tr(S) + tr(S'S)` degrees of freedom. A robust fit is an
    M-estimate, so it has the plain fit's variance with the noise variance of Huber's pseudo-residuals.
    """

    def __init__(self, smoother: Smoother) -> None:
        rows = smoother.rows
        self._smoother = smoother
        self._plain = smoother if smoother.robustness is None else Smoother(rows, smoother.setting)
        residuals = rows.y - smoother.fitted
        if smoother.robustness is not None:
            root = np.sqrt(smoother.robustness)
            residuals *= smoother.robustness / np.mean(root * (5 * root - 4))  # the bisquare's mean slope
        self.freedom = float(np.sum(1 - 2 * self._plain.leverage + rows.weight * self._plain.variance_at_rows()))
        interpolates = self.freedom < 1e-8 * len(rows)
        self.noise_variance = math.nan if interpolates else float(np.sum(rows.weight * residuals**2)) / self.freedom

    def at(self, x: Floats, derivative: tuple[int, ...], level: float) -> dict[str, Floats]:
        from scipy.special import stdtrit

        plain = self._plain.predict(x, derivative, with_variance=True)
        fit = plain.value if self._plain is self._smoother else self._smoother.predict(x, derivative).value
        se = np.sqrt(self.noise_variance * plain.variance)
        margin = se * stdtrit(max(self.freedom, 1), (1 + level) / 2)
        return {"fit": fit, "se": se, "lower": fit - margin, "upper": fit + margin}
