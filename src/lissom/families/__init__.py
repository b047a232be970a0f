"""Response distributions. Each writes its density once, on the linear predictor, and jets differentiate it."""

from lissom.families.base import ExponentialFamily, Family
from lissom.families.binomial import Binomial
from lissom.families.functions import exp, lgamma, log, log1p, log_ndtr, softplus
from lissom.families.gaussian import Gaussian
from lissom.families.jets import Jet, Real, as_jet, value_of
from lissom.families.links import Link
from lissom.families.lookup import family_from_dict, resolve_family
from lissom.families.poisson import Poisson

__all__ = [
    "Binomial",
    "ExponentialFamily",
    "Family",
    "Gaussian",
    "Jet",
    "Link",
    "Poisson",
    "Real",
    "as_jet",
    "exp",
    "family_from_dict",
    "lgamma",
    "log",
    "log1p",
    "log_ndtr",
    "resolve_family",
    "softplus",
    "value_of",
]
