"""Response distributions. Each writes its density once, on the linear predictor, and jets differentiate it."""

from lissom.families.base import Family
from lissom.families.beta import Beta
from lissom.families.binomial import Binomial
from lissom.families.censored import CensoredLogistic, CensoredNormal, Weibull
from lissom.families.exponential import ExponentialFamily
from lissom.families.functions import exp, lgamma, log, log1p, log_ndtr, softplus
from lissom.families.gamma import Gamma
from lissom.families.gaussian import Gaussian
from lissom.families.information import pairs_of
from lissom.families.inverse_gaussian import InverseGaussian
from lissom.families.jets import Jet, Real, as_jet, value_of
from lissom.families.links import Link
from lissom.families.location_scale import GammaLocationScale, GaussianLocationScale
from lissom.families.lookup import family_from_dict, resolve_family
from lissom.families.negative_binomial import NegativeBinomial
from lissom.families.poisson import Poisson
from lissom.families.quasi import QuasiBinomial, QuasiPoisson
from lissom.families.scaled_t import ScaledT
from lissom.families.tweedie import Tweedie

__all__ = [
    "Beta",
    "Binomial",
    "CensoredLogistic",
    "CensoredNormal",
    "ExponentialFamily",
    "Family",
    "Gamma",
    "GammaLocationScale",
    "Gaussian",
    "GaussianLocationScale",
    "InverseGaussian",
    "Jet",
    "Link",
    "NegativeBinomial",
    "Poisson",
    "QuasiBinomial",
    "QuasiPoisson",
    "Real",
    "ScaledT",
    "Tweedie",
    "Weibull",
    "as_jet",
    "exp",
    "family_from_dict",
    "lgamma",
    "log",
    "log1p",
    "log_ndtr",
    "pairs_of",
    "resolve_family",
    "softplus",
    "value_of",
]
