"""Which metrics there are, which families they suit, and which way they run."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.crossval import losses, ranking
from lissom.crossval.losses import Forecast
from lissom.design import Observations
from lissom.errors import InputError, unknown_name
from lissom.families import Family
from lissom.families.classes import indicators
from lissom.families.responses import Classes, recorded

_PROBED_VALUES = 50


@dataclass(frozen=True)
class Metric:
    """A fold's score is the sum of its rows' `losses` over that of their `shares`, or else `of_fold` of its rows."""

    name: str
    losses: Callable[[Floats, Floats | None, Forecast], Floats] | None = None
    of_fold: Callable[[Floats, Floats | None, Floats], float] | None = None
    greater_is_better: bool | None = False  # None for the user's function, until it is `oriented`
    needs_scale: bool = False
    bounds: tuple[float, float] = (0.0, np.inf)

    def shares(self, w: Floats | None) -> Floats | None:
        """None where each row counts once."""
        return None if self.name == "deviance" else w

    def oriented(self, rows: Partitions[Observations], family: Family) -> "Metric":
        """A function runs upwards if it scores nearly perfect predictions higher than the same ones in reverse."""
        if self.greater_is_better is not None or self.of_fold is None:
            return self
        y = _spread_out(np.concatenate(rows.sum(_some_responses))).repeat(2, axis=0)
        truth = indicators(y, len(family.classes)) if family.classes else recorded(y)
        for error in 1e-9, 0.1:  # a share of close predictions needs the first, and the second is far from the edges
            good = (1 - error) * truth + error * truth.mean(axis=0)
            good = np.column_stack([good] * len(levels)) if (levels := family.quantile_levels)[1:] else good
            # Whatever the function makes of these made-up rows, it is the folds' rows that it has to accept.
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                right, wrong = (self.of_fold(y, None, each) for each in (good, good[::-1]))
                if abs(right - wrong) > 1e-9 * (abs(right) + np.abs(good).max()):
                    return replace(self, greater_is_better=bool(right > wrong) != family.predicts_risk)
        return replace(self, greater_is_better=False)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("deviance", losses.deviance),
        Metric("log_score", losses.log_score, needs_scale=True, bounds=(-np.inf, np.inf)),
        Metric("mse", losses.squared_error),
        Metric("mae", losses.absolute_error),
        Metric("brier", losses.brier),
        Metric("crps", losses.crps, needs_scale=True),
        Metric("pinball", needs_scale=True),
        Metric("auc", of_fold=ranking.auc, greater_is_better=True, bounds=(0.0, 1.0)),
        Metric("gini", of_fold=ranking.gini, greater_is_better=True, bounds=(-1.0, 1.0)),
        Metric("concordance", of_fold=ranking.concordance, greater_is_better=True, bounds=(0.0, 1.0)),
    )
}


def choose_metric(given: Any, family: Family, *, greater_is_better: bool | None = None, q: Any = None) -> Metric:
    """The metric that the user named, as this family's predictions are scored by it. `q` is for the pinball loss."""
    if greater_is_better is not None and not (callable(given) and isinstance(greater_is_better, bool | np.bool_)):
        raise InputError("greater_is_better takes True or False, and goes with a metric that is a function.")
    if callable(given):
        name = getattr(given, "__name__", "custom")
        return Metric(name, None, partial(_call, given, name), greater_is_better, bounds=(-np.inf, np.inf))
    if isinstance(given, tuple) and len(given) == 2 and str(given[0]).lower() == "pinball":
        given, q = given
    name = default_metric(family) if given is None else str(given).lower()
    if name not in METRICS:
        raise InputError(unknown_name("metric", given, METRICS))
    if name not in (suited := suited_metrics(family)):
        reason = "has no density, and so no log score" if name == "log_score" else f"cannot be scored by {name!r}"
        raise InputError(f"The {family.name} family {reason}. Use one of the metrics {', '.join(suited)}.")
    if name == "pinball":
        return replace(METRICS[name], losses=partial(losses.pinball, _pinball_levels(q, family)))
    if name == "gini" and "auc" in suited:
        return replace(METRICS[name], of_fold=ranking.gini_of_classes)
    if name == "concordance" and family.predicts_risk:
        return replace(METRICS[name], of_fold=ranking.concordance_of_risks)
    return METRICS[name]


def default_metric(family: Family) -> str:
    return family.default_metric or ("deviance" if has_fixed_deviance(family) else "log_score")


def suited_metrics(family: Family) -> list[str]:
    response, levels = family.response, family.quantile_levels
    has_classes, is_number = isinstance(response, Classes), response.is_one_number and len(levels) < 2
    has_chances, has_distribution = has_classes or family.accepts_trials, is_number and family.has_distribution
    suits = {
        "deviance": not levels,
        "log_score": family.has_density and not (levels or family.predicts_risk),
        "mse": is_number,
        "mae": is_number,
        "brier": has_chances,
        "crps": response.ordered if isinstance(response, Classes) else has_distribution,
        "pinball": bool(levels) or has_distribution,
        "auc": has_chances,
        "gini": has_chances or is_number,
        "concordance": not has_classes and len(levels) < 2,
    }
    return [name for name in METRICS if suits[name]]


def scores_a_mean(name: str, family: Family) -> bool:
    """Whether the metric needs only the predictions, and no parameter that a fit would estimate beside them."""
    if name == "pinball":
        return bool(family.quantile_levels)
    if name not in ("deviance", "log_score", "crps") or isinstance(family.response, Classes):
        return True
    return has_fixed_deviance(family) and not family.has_baseline and (name == "deviance" or family.known_scale)


def has_fixed_deviance(family: Family) -> bool:
    """Whether the deviance is the same function of y and the mean in every fit."""
    return not family.n_shape and family.n_predictors == 1 and not isinstance(family.response, Classes)


def _pinball_levels(q: Any, family: Family) -> tuple[float, ...]:
    own = family.quantile_levels
    levels = own if q is None else tuple(q) if isinstance(q, list | tuple | np.ndarray) else (q,)
    if not levels or not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise InputError("The pinball loss needs a quantile between 0 and 1, as in metric=('pinball', 0.9).")
    if own and own != levels:
        raise InputError(f"A model of the quantiles {list(own)} cannot be scored at {list(levels)}.")
    return levels


def _call(function: Callable[..., Any], name: str, y: Floats, w: Floats | None, predictions: Floats) -> float:
    """The user's function of one fold. If it gives a value for each row, their weighted mean."""
    try:
        value = np.asarray(function(y.copy(), predictions.copy()))
    except (TypeError, ValueError) as error:
        raise InputError(f"The metric {name} failed on a fold's responses and predictions: {error}") from error
    if value.dtype.kind not in "biuf" or value.shape not in ((), y.shape[:1]):
        raise InputError(f"The metric {name} must return a number, or one for each row, not {value!r}.")
    return float(np.average(value, weights=w) if value.ndim else value)


def _some_responses(rows: Observations) -> list[Floats]:
    return [_spread_out(np.asarray(rows.response))] if len(rows) else []


def _spread_out(y: Floats) -> Floats:
    """A few distinct responses, in order, from the least to the greatest."""
    firsts = np.unique(recorded(y), return_index=True)[1]
    return y[firsts[np.linspace(0, len(firsts) - 1, min(len(firsts), _PROBED_VALUES)).astype(np.intp)]]
