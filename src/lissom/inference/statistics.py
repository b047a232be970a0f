"""Measures of fit: all that a summary needs from the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Family, Jet, as_jet, value_of
from lissom.families.jets import sum_rows
from lissom.fitting import Fit
from lissom.inference.degrees import likelihood_scale, n_parameters

_MOST_NULL_PASSES = 60


@dataclass(frozen=True)
class Statistics:
    """A value is NaN where the model does not define it, as for the likelihood of a quasi family."""

    deviance: float
    null_deviance: float  # of the intercept and the offset alone
    log_likelihood: float
    r_squared: float  # adjusted

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else np.nan


class _NullSums(NamedTuple):
    deviance: float
    loss: float
    slope: float
    curvature: float
    information: float
    spread: Floats


@np.errstate(all="ignore")
def measure(fit: Fit, rows: Partitions[Observations]) -> Statistics:
    """Two passes, and a few more where the null model's intercept is not the link of the mean response."""
    family, n = fit.family, fit.n_obs
    shards, raw = DataShards(rows, fit.design.layout), fit.design.transform.expand(fit.solution.coefficients)
    # As in mgcv, the Gaussian likelihood is taken at its own best scale.
    scale = 2 * fit.solution.loss / n if family.name == "gaussian" else likelihood_scale(fit)
    deviance, log_likelihood, residuals, totals = shards.sum(_fitted_sums, family, raw, scale)
    null = _null_model(fit, shards, raw, *(totals[1:] / totals[0]))
    residual_squares, total_squares = (sums[1] - sums[0] ** 2 / n for sums in (residuals, null.spread))
    defined = total_squares > 0 and n - fit.edf > 1e-6
    r_squared = 1 - residual_squares / (n - fit.edf) * (n - 1) / total_squares if defined else np.nan
    return Statistics(float(deviance), float(null.deviance), float(log_likelihood), float(r_squared))


def information_criteria(fit: Fit, statistics: Statistics) -> tuple[float, float]:
    """AIC and BIC."""
    count, misfit = n_parameters(fit), -2 * statistics.log_likelihood
    return misfit + 2 * count, misfit + float(np.log(fit.n_obs)) * count


def _null_model(fit: Fit, shards: DataShards, raw: Floats, mean: float, mean_offset: float) -> _NullSums:
    """Newton's method on the intercept. A second predictor keeps its fitted values."""
    family, has_intercept = fit.family, 0 in fit.design.intercepts()

    def sums_at(intercept: float) -> _NullSums:
        return _NullSums(*shards.sum(_null_sums, family, raw, intercept, mean))

    intercept = float(family.link.link(np.array(mean))) - mean_offset if has_intercept else 0.0
    best, shrink = sums_at(intercept), 1.0
    if not has_intercept or (family.n_predictors > 1 and not fit.model.formulas[0].offsets):
        return best
    for _ in range(_MOST_NULL_PASSES):
        step = -shrink * best.slope / np.maximum(best.curvature, best.information / 10)
        if not abs(step * best.slope) > 1e-11 * best.deviance:
            break
        if (trial := sums_at(intercept + step)).loss <= best.loss:
            intercept, best, shrink = intercept + step, trial, 1.0
        else:
            shrink /= 4
    return best


@np.errstate(all="ignore")
def _fitted_sums(shard: DataShard, family: Family, raw: Floats, scale: float) -> tuple[float, float, Floats, Floats]:
    y, w, eta, offset = shard.response, shard.weights, linear_predictors(shard, raw), shard.offsets[0]
    log_likelihood = family.log_density(y, w, eta, scale).sum() if family.has_density else np.nan
    weights = np.ones(len(y)) if w is None else w
    totals = np.array([weights.sum(), weights @ y, 0.0 if offset is None else weights @ offset])
    return family.unit_deviance(y, w, eta).sum(), log_likelihood, _spread(y - family.mean(eta), w), totals


@np.errstate(all="ignore")
def _null_sums(shard: DataShard, family: Family, raw: Floats, intercept: float, mean: float) -> _NullSums:
    y, w, offset = shard.response, shard.weights, shard.offsets[0]
    first = np.full(len(y), intercept) if offset is None else intercept + offset
    others = linear_predictors(shard, raw)[1:] if family.n_predictors > 1 else []
    loss = as_jet(family.loss(y, w, [*Jet.variables([first], 2), *others], family.shape))
    information = value_of(family.information(w, [first, *others], family.shape)[0])
    per_row = loss.derivative(), loss.derivative(0), loss.derivative(0, 0), information
    value, slope, curvature, expected = (float(value_of(sum_rows(values, len(y)))) for values in per_row)
    deviance = family.unit_deviance(y, w, [first, *others]).sum()
    return _NullSums(deviance, value, slope, curvature, expected, _spread(y - mean, w))


def _spread(deviations: Floats, weights: Floats | None) -> Floats:
    """The sum and the sum of squares of the weighted deviations."""
    weighted = deviations if weights is None else deviations * np.sqrt(weights)
    return np.array([weighted.sum(), weighted @ weighted])
