"""Measures of fit: all that a summary needs from the rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors, summed
from lissom.families import Family, Jet, as_jet
from lissom.families.responses import recorded
from lissom.fitting import Fit
from lissom.inference.contributions import Profile
from lissom.inference.degrees import likelihood_scale, n_parameters
from lissom.inference.dispersion import CountFit, measure_counts
from lissom.inference.hazards import partial_deviances

_MOST_NULL_PASSES = 60


@dataclass(frozen=True)
class Statistics:
    """A value is NaN where the model does not define it, as for the likelihood of a quasi family."""

    deviance: float
    null_deviance: float  # of the intercept and the offset alone
    log_likelihood: float
    r_squared: float  # adjusted
    counts: CountFit = field(default_factory=CountFit)
    profile: Profile | None = None  # measured only when it is asked for, or saved

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else np.nan


class _FittedSums(NamedTuple):
    deviance: float
    log_likelihood: float
    residuals: Floats  # see `_spread`
    totals: Floats  # of the weights, and then weighted: the response, the first offset, each predictor less its offset


class _NullSums(NamedTuple):
    deviance: float
    loss: float
    gradient: Floats
    hessian: Floats
    spread: Floats


@np.errstate(all="ignore")
def measure(fit: Fit, rows: Partitions[Observations]) -> Statistics:
    """Two passes, and a few more where the null model's intercept is not the link of the mean response."""
    if fit.baseline:
        return Statistics(*partial_deviances(fit, rows), log_likelihood=-float(fit.solution.loss), r_squared=np.nan)
    family, n = fit.family, fit.n_obs
    shards, raw = DataShards(rows, fit.design.layout), fit.design.transform.expand(fit.solution.coefficients)
    if family.quantile_levels:
        return Statistics(float(shards.sum(_deviance, family, raw)), np.nan, np.nan, np.nan)
    # As in mgcv, the Gaussian likelihood is taken at its own best scale.
    scale = 2 * fit.solution.loss / n if family.name == "gaussian" else likelihood_scale(fit)
    fitted = shards.sum(_fitted_sums, family, raw, scale)
    null = _null_model(fit, shards, raw, *(fitted.totals[1:] / fitted.totals[0]))
    residual_squares, total_squares = (sums[1] - sums[0] ** 2 / n for sums in (fitted.residuals, null.spread))
    defined = family.response.is_one_number and total_squares > 0 and n - fit.edf > 1e-6
    r_squared = 1 - residual_squares / (n - fit.edf) * (n - 1) / total_squares if defined else np.nan
    null_deviance = null.deviance if family.null_predictors else np.nan
    log_likelihood = fitted.log_likelihood
    if fit.serial:  # the whitened residuals' squares, which are n times the scale, take the place of the plain ones
        log_likelihood += (fitted.deviance / scale - n - fit.serial.log_determinant) / 2
    counts = measure_counts(fit, shards, raw)
    return Statistics(float(fitted.deviance), float(null_deviance), float(log_likelihood), float(r_squared), counts)


def information_criteria(fit: Fit, statistics: Statistics) -> tuple[float, float]:
    """AIC and BIC."""
    count, misfit = n_parameters(fit), -2 * statistics.log_likelihood
    return misfit + 2 * count, misfit + float(np.log(fit.n_obs)) * count


def _null_model(fit: Fit, shards: DataShards, raw: Floats, mean: float, offset: float, *typical: float) -> _NullSums:
    """Newton's method on the intercepts, and on the cut points between classes. Other predictors stay as fitted."""
    family, count = fit.family, len(fit.family.null_predictors)
    intercepts = [float(family.link.link(np.array(mean))) - offset] if family.is_plain else typical
    is_free = np.array([k in fit.design.intercepts() for k in range(count)] + [bool(family.classes)] * family.n_shape)
    at, free = np.append(np.where(is_free[:count], intercepts[:count], 0.0), family.shape), np.flatnonzero(is_free)

    def sums_at(point: Floats) -> _NullSums:
        return shards.sum(_null_sums, family, raw, point, mean)

    best, shrink = sums_at(at), 1.0
    if not len(free) or (family.n_predictors > count and not fit.model.formulas[0].offsets):
        return best
    for _ in range(_MOST_NULL_PASSES):
        values, vectors = np.linalg.eigh(np.nan_to_num(best.hessian[np.ix_(free, free)]))
        step = np.zeros(len(at))
        step[free] = -shrink * vectors @ (best.gradient[free] @ vectors / np.abs(values))
        if not abs(step @ best.gradient) > 1e-11 * best.deviance:
            break
        if (trial := sums_at(at + step)).loss <= best.loss:
            at, best, shrink = at + step, trial, 1.0
        else:
            shrink /= 4
    return best


def _deviance(shard: DataShard, family: Family, raw: Floats) -> float:
    return family.unit_deviance(shard.response, shard.weights, linear_predictors(shard, raw)).sum()


@np.errstate(all="ignore")
def _fitted_sums(shard: DataShard, family: Family, raw: Floats, scale: float) -> _FittedSums:
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, raw)
    log_likelihood = family.log_density(y, w, eta, scale).sum() if family.has_density else np.nan
    weights = np.ones(len(y)) if w is None else w
    offsets = [0.0 if offset is None else weights @ offset for offset in shard.offsets]
    predictors = [weights @ predictor - offset for predictor, offset in zip(eta, offsets, strict=True)]
    totals = np.array([weights.sum(), weights @ recorded(y), offsets[0], *predictors])
    residuals = _spread(y - family.mean(eta), w) if family.response.is_one_number else np.zeros(2)
    return _FittedSums(family.unit_deviance(y, w, eta).sum(), log_likelihood, residuals, totals)


@np.errstate(all="ignore")
def _null_sums(shard: DataShard, family: Family, raw: Floats, point: Floats, mean: float) -> _NullSums:
    """`point` holds the intercepts and then the shape parameters."""
    y, w, count = shard.response, shard.weights, len(family.null_predictors)
    eta = [np.full(len(y), point[k]) + (0.0 if (o := shard.offsets[k]) is None else o) for k in range(count)]
    others = linear_predictors(shard, raw)[count:] if family.n_predictors > count else []
    jets = Jet.variables([*eta, *point[count:]], 2)
    loss = summed(as_jet(family.loss(y, w, [*jets[:count], *others], jets[count:])), range(len(point)), len(y))
    deviance = family.with_shape(point[count:]).unit_deviance(y, w, [*eta, *others]).sum()
    return _NullSums(deviance, *loss, _spread(recorded(y) - mean, w))


def _spread(deviations: Floats, weights: Floats | None) -> Floats:
    """The sum and the sum of squares of the weighted deviations."""
    weighted = deviations if weights is None else deviations * np.sqrt(weights)
    return np.array([weighted.sum(), weighted @ weighted])
