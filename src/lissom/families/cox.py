"""Cox's (1972) proportional hazards, whose baseline hazard has no form."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.errors import InputError
from lissom.families.base import Family
from lissom.families.functions import exp, log_or_zero
from lissom.families.jets import Real, weighted
from lissom.families.links import Link
from lissom.families.responses import Ends, Intervals

_CERTAIN = 7.0  # a log relative hazard that shows a fit, if already suspect, to be separated


class Cox(Family):
    """Survival times whose hazard is a baseline, of any shape, times exp of the formula's terms.

    The response is `Surv(time, event)`. A term `strata(g)` gives each level of g a baseline of its own. The fit
    maximises the partial likelihood, with Breslow's rule for ties, and `predict` gives the relative hazard.

    Args:
        link: Only "log".

    Example:
        model = ls.GAM("Surv(days, died) ~ s(age) + treatment + strata(centre)", ls.Cox()).fit(trial)
        model.survival(patients, times=[365, 730])
    """

    name = "cox"
    aliases = ("cox.ph",)
    link_names = ("log",)
    canonical_link = "log"
    predictor_names = ("relative_hazard",)
    response = Intervals(forms=("plain", "right"))
    support = "a time of zero or more"
    residual_kinds = ("deviance", "martingale", "schoenfeld", "quantile", "working")
    known_scale = True
    has_baseline = True
    has_row_losses = False
    predicts_risk = True
    default_metric = "deviance"

    def __init__(self, link: str | Link | None = None) -> None:
        super().__init__(link)

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        if not counts.get("exact"):
            raise InputError(f"Every row of {label} is censored. A Cox model needs some events.")
        return self

    def in_support(self, y: Floats) -> Booleans:
        return y[:, 0] >= 0

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        return np.abs(eta[0]) > _CERTAIN

    # A fit couples the rows, through `PartialLikelihood`. Once it has measured each time by the cumulative baseline
    # hazard, they are independent exponential times with the rate exp(eta), which is how the rest treats them.

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        ends = Ends(*y.T)
        return weighted(exp(eta[0]) * ends.lower - (eta[0] + log_or_zero(ends.lower) + 1.0) * (1.0 * ends.is_exact), w)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [np.zeros(len(y))]

    def working_weights(
        self, y: Floats, w: Floats | None, eta: Sequence[Floats], shape: Sequence[float]
    ) -> dict[tuple[int, int], Any]:
        return {(0, 0): weighted(y[:, 0] * np.exp(eta[0]), w)}

    def residuals(self, kind: str, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        expected = y[:, 0] * np.exp(eta[0])
        martingale = Ends(*y.T).is_exact - expected
        if kind == "deviance":
            return np.sign(martingale) * np.sqrt(self.unit_deviance(y, w, eta))
        return martingale / np.where(expected > 0, expected, 1.0) if kind == "working" else martingale

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return -np.expm1(-y * np.exp(eta[0]))

    def _no_distribution(self) -> InputError:
        return InputError(
            "A Cox model does not know the distribution of times past the last event, so it has no prediction "
            "intervals. Use quantiles() or survival_interval(), or the Weibull family."
        )
