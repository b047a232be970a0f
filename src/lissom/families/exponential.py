"""What the exponential families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.families.base import Family
from lissom.families.functions import exp, log
from lissom.families.jets import Real, weighted


class ExponentialFamily(Family):
    """A family whose loss is half its deviance, and whose weights are precisions: the variance is scale V(mu) / w."""

    def _log_variance(self, eta: Real, shape: Sequence[Real]) -> Real:
        """log V(mu). A family overrides it where V(mu) can overflow or underflow."""
        return log(self.variance_function(self.link.mean(eta)))

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        log_slope = self.link.log_slope(eta[0])
        return [weighted(exp(log_slope if self.canonical else 2.0 * log_slope - self._log_variance(eta[0], shape)), w)]

    def _dispersion(self, w: Floats | None, scale: float) -> Any:
        return scale if w is None else scale / w

    @staticmethod
    def _log_dispersion(w: Floats | None, log_scale: Real) -> Real:
        return log_scale if w is None else log_scale - np.log(w)
