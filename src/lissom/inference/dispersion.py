"""Whether counts vary as their family says: their spread about the fit, and their number of zeros."""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.families import Binomial, Family, NegativeBinomial, Poisson
from lissom.fitting import Fit

_SURE = 3.0  # standard errors
_USUAL_DISPERSION = (0.7, 1.2)  # inside this range, errors are wrong by little
_MOST_ZEROS = 1.1  # times the expected number


class CountFit(NamedTuple):
    """Each is NaN where it means nothing, as for a binary response."""

    dispersion: float = np.nan  # Pearson's, with Fletcher's (2012) correction; it should be 1
    zeros: float = np.nan
    expected_zeros: float = np.nan

    def advice(self, fit: Fit) -> list[str]:
        is_binomial, advice = isinstance(fit.family, Binomial), []
        # Fletcher's correction leaves each row's share with a variance of about 2, however small its mean.
        is_sure = abs(self.dispersion - 1) > _SURE * np.sqrt(2 / max(fit.n_obs - fit.edf, 1))
        if is_sure and self.dispersion > _USUAL_DISPERSION[1]:
            remedy = "'quasi_binomial'" if is_binomial else "'negative_binomial' or 'quasi_poisson'"
            remedy = "NegativeBinomial() with theta estimated" if isinstance(fit.family, NegativeBinomial) else remedy
            advice.append(
                f"The counts are overdispersed: they vary {self.dispersion:.3g} times as much as this family allows, "
                f"so intervals are too narrow, p-values too small and curves too wiggly. Use the family {remedy}."
            )
        elif is_sure and self.dispersion < _USUAL_DISPERSION[0]:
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
    if not (isinstance(family, Poisson | Binomial | NegativeBinomial) and family.known_scale):
        return CountFit()
    pearson, skew, zeros, expected, n_fractions, n_rates = shards.sum(_count_sums, family, raw)
    if (isinstance(family, Binomial) and not n_fractions) or fit.n_obs - fit.edf < 1:
        return CountFit()
    dispersion = np.nan if family.n_shape else pearson / (fit.n_obs - fit.edf) / (1 + max(skew / fit.n_obs, -0.9))
    return CountFit(float(dispersion), np.nan, np.nan) if n_rates else CountFit(float(dispersion), zeros, expected)


@np.errstate(all="ignore")
def _count_sums(shard: DataShard, family: Family, raw: Floats) -> tuple[float, ...]:
    """The last two count the responses between 0 and 1, and those that are not whole numbers of events."""
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, raw)
    expected = family.cdf(np.zeros(len(y)), w, eta, 1.0).sum()
    events = y if w is None or isinstance(family, NegativeBinomial) else y * w
    counts = y == 0, (y > 0) & (y < 1), np.abs(events - np.rint(events)) > 1e-3
    zeros, fractions, rates = (float(np.count_nonzero(rows)) for rows in counts)
    return *family.pearson_terms(y, w, eta), zeros, float(expected), fractions, rates
