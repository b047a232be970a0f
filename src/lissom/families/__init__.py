"""Response distributions. Each writes its density once, on the linear predictor, and jets differentiate it."""

from lissom.families.base import Family
from lissom.families.beta import Beta
from lissom.families.binomial import Binomial
from lissom.families.censored import CensoredLogistic, CensoredNormal, Weibull
from lissom.families.cox import Cox
from lissom.families.excess_zeros import HurdlePoisson, ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from lissom.families.exponential import ExponentialFamily
from lissom.families.extreme_value import GEV
from lissom.families.functions import exp, lgamma, log, log1p, log_ndtr, softplus
from lissom.families.gamma import Gamma
from lissom.families.gaussian import Gaussian
from lissom.families.information import pairs_of
from lissom.families.inverse_gaussian import InverseGaussian
from lissom.families.jets import Jet, Real, as_jet, value_of
from lissom.families.links import Link
from lissom.families.location_scale import GammaLocationScale, GaussianLocationScale
from lissom.families.lookup import family_from_dict, resolve_family
from lissom.families.multinomial import Multinomial
from lissom.families.negative_binomial import NegativeBinomial
from lissom.families.ordinal import Ordinal
from lissom.families.poisson import Poisson
from lissom.families.quantile import Quantile
from lissom.families.quasi import QuasiBinomial, QuasiPoisson
from lissom.families.scaled_t import ScaledT
from lissom.families.sinh_arcsinh import SinhArcsinh
from lissom.families.tweedie import Tweedie

__all__ = [
    "GEV",
    "Beta",
    "Binomial",
    "CensoredLogistic",
    "CensoredNormal",
    "Cox",
    "ExponentialFamily",
    "Family",
    "Gamma",
    "GammaLocationScale",
    "Gaussian",
    "GaussianLocationScale",
    "HurdlePoisson",
    "InverseGaussian",
    "Jet",
    "Link",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantile",
    "QuasiBinomial",
    "QuasiPoisson",
    "Real",
    "ScaledT",
    "SinhArcsinh",
    "Tweedie",
    "Weibull",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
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
