"""Whether counts vary as their family says: their spread about the fit, and their number of zeros."""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Binomial, Family, HurdlePoisson, NegativeBinomial, Poisson, ZeroInflatedPoisson
from lissom.families.excess_zeros import ExcessZeros
from lissom.fitting import Fit

_SURE = 3.0  # standard errors
_USUAL_DISPERSION = (0.7, 1.2)  # inside this range, errors are wrong by little
_LEAST_RATE = 1e-6  # below it, the variance of a truncated count is lost to rounding
_MOST_ZEROS = 1.1  # times the expected number


class CountFit(NamedTuple):
    """Each is NaN where it means nothing, as for a binary response."""

    dispersion: float = np.nan  # Pearson's, with Fletcher's (2012) correction; it should be 1
    zeros: float = np.nan
    expected_zeros: float = np.nan

    def advice(self, fit: Fit) -> list[str]:
        is_binomial, advice = isinstance(fit.family, Binomial), []
        # Fletcher's correction leaves each row's share with a variance of about 2, however small its mean.
        has_own_zeros = isinstance(fit.family, ExcessZeros)
        n_rows = fit.n_obs - self.zeros if has_own_zeros else fit.n_obs
        is_sure = abs(self.dispersion - 1) > _SURE * np.sqrt(2 / max(n_rows - fit.edf, 1))
        if is_sure and self.dispersion > _USUAL_DISPERSION[1]:
            remedy = "'quasi_binomial'" if is_binomial else "'negative_binomial' or 'quasi_poisson'"
            remedy = "NegativeBinomial() with theta estimated" if isinstance(fit.family, NegativeBinomial) else remedy
            remedy = "'zero_inflated_negative_binomial'" if has_own_zeros else remedy
            advice.append(
                f"The counts are overdispersed: they vary {self.dispersion:.3g} times as much as this family allows, "
                f"so intervals are too narrow, p-values too small and curves too wiggly. Use the family {remedy}."
            )
        elif is_sure and self.dispersion < _USUAL_DISPERSION[0] and not has_own_zeros:
            remedy = "'quasi_binomial'" if is_binomial else "'quasi_poisson'"
            advice.append(
                f"The counts are underdispersed: they vary {self.dispersion:.2g} times as much as this family expects, "
                f"so intervals are too wide. The family {remedy} allows for that."
            )
        expected = self.expected_zeros
        if self.zeros > max(
            _MOST_ZEROS * expected, expected + _SURE * np.sqrt(expected * (1 - expected / fit.n_obs) + 1)
        ):
            remedy = "Look for a term that explains them" if is_binomial else "Try a zero-inflated or hurdle family"
            remedy = "If more remain after that, try a zero-inflated family" if advice and not is_binomial else remedy
            advice.append(f"There are {self.zeros:,.0f} zeros, where the fit expects {expected:,.0f}. {remedy}.")
        return advice


def measure_counts(fit: Fit, shards: DataShards, raw: Floats) -> CountFit:
    """One pass, for the families of counts whose variance is not free."""
    family = fit.family
    if isinstance(family, HurdlePoisson | ZeroInflatedPoisson):
        pearson, skew, n_positive = shards.sum(_positive_sums, raw)
        if n_positive - fit.edf < 1:
            return CountFit()
        return CountFit(_fletcher(pearson, skew, n_positive, fit.edf), float(fit.n_obs - n_positive))
    if not (isinstance(family, Poisson | Binomial | NegativeBinomial) and family.known_scale):
        return CountFit()
    pearson, skew, zeros, expected, n_fractions, n_rates = shards.sum(_count_sums, family, raw)
    if (isinstance(family, Binomial) and not n_fractions) or fit.n_obs - fit.edf < 1:
        return CountFit()
    dispersion = np.nan if family.n_shape else _fletcher(pearson, skew, fit.n_obs, fit.edf)
    return CountFit(dispersion) if n_rates else CountFit(dispersion, zeros, expected)


def _fletcher(pearson: float, skew: float, n_rows: int, edf: float) -> float:
    return float(pearson / (n_rows - edf) / (1 + max(skew / n_rows, -0.9)))


@np.errstate(all="ignore")
def _positive_sums(shard: DataShard, raw: Floats) -> tuple[float, float, int]:
    """Pearson's terms for the counts above zero. Whatever makes the zeros, those follow a truncated Poisson law."""
    is_positive = shard.response > 0
    rate = np.exp(linear_predictors(shard, raw)[0][is_positive]).clip(_LEAST_RATE)
    mean = rate / -np.expm1(-rate)
    variance, residual = mean * (1 + rate - mean), shard.response[is_positive] - mean
    slope = 1 + rate - 2 * mean + mean * rate / variance  # of the variance, in the mean
    return float(residual**2 @ (1 / variance)), float(residual @ (slope / variance)), len(rate)


@np.errstate(all="ignore")
def _count_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[float, ...]:
    """The last two count the responses between 0 and 1, and those that are not whole numbers of events."""
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, raw)
    expected = family.cdf(np.zeros(len(y)), w, eta, 1.0).sum()
    events = y if w is None or isinstance(family, NegativeBinomial) else y * w
    counts = y == 0, (y > 0) & (y < 1), np.abs(events - np.rint(events)) > 1e-3
    zeros, fractions, rates = (float(np.count_nonzero(rows)) for rows in counts)
    return *family.pearson_terms(y, w, eta), zeros, float(expected), fractions, rates
