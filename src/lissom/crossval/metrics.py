"""The loss of a held-out row, and of a fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError, unknown_name
from lissom.families import Family

METRICS = ("deviance", "mse", "mae", "log_score")


@dataclass(frozen=True)
class Metric:
    """A fold's loss is the sum of its rows' `losses` over the sum of their `shares`, or the user's `function`."""

    name: str
    function: Callable[[Floats, Floats], Any] | None = None

    @classmethod
    def of(cls, metric: Any, family: Family) -> Self:
        if callable(metric):
            return cls(getattr(metric, "__name__", "custom"), metric)
        if metric is None:
            return cls("deviance" if has_fixed_deviance(family) else "log_score")
        if (name := str(metric).lower()) not in METRICS:
            raise InputError(unknown_name("metric", metric, METRICS))
        if name == "log_score" and not family.has_density:
            raise InputError(
                f"The {family.name} family has no density, and so no log score. Use metric='mse' or 'mae'."
            )
        return cls(name)

    @property
    def needs_scale(self) -> bool:
        return self.name == "log_score" and self.function is None

    @np.errstate(all="ignore")
    def losses(self, y: Floats, w: Floats | None, eta: Sequence[Floats], family: Family, scale: float) -> Floats:
        """Weighted, and NaN where the prediction is outside the family's range."""
        if self.name == "deviance":
            return family.unit_deviance(y, w, eta)
        if self.name == "log_score":
            return -family.log_density(y, w, eta, scale)
        errors = y - family.mean(eta)
        losses = errors**2 if self.name == "mse" else np.abs(errors)
        return losses if w is None else w * losses

    def shares(self, w: Floats | None) -> Floats | None:
        """None where each row counts once."""
        return None if self.name == "deviance" else w

    def call(self, y: Floats, w: Floats | None, predictions: Floats) -> float:
        """The user's function of one fold. If it gives a loss for each row, their weighted mean."""
        assert self.function is not None
        value = np.asarray(self.function(y.copy(), predictions.copy()))
        if value.dtype.kind not in "biuf" or value.shape not in ((), y.shape):
            raise InputError(f"The metric {self.name} must return a number, or one for each row, not {value!r}.")
        return float(np.average(value, weights=w) if value.ndim else value)


def has_fixed_deviance(family: Family) -> bool:
    """Whether the deviance is the same function of y and the mean in every fit."""
    return not family.n_shape and family.n_predictors == 1
