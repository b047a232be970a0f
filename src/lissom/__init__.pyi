"""The public names for type checkers and editors, which cannot follow the lazy imports."""

from lissom.crossval import Conformal as Conformal
from lissom.crossval import CVResult as CVResult
from lissom.crossval import compare as compare
from lissom.crossval import conformal as conformal
from lissom.crossval import cross_validate as cross_validate
from lissom.crossval import plot_comparison as plot_comparison
from lissom.errors import ConvergenceWarning as ConvergenceWarning
from lissom.errors import DataWarning as DataWarning
from lissom.errors import FitError as FitError
from lissom.errors import FormulaError as FormulaError
from lissom.errors import InputError as InputError
from lissom.errors import LissomError as LissomError
from lissom.errors import LissomWarning as LissomWarning
from lissom.families import GEV as GEV
from lissom.families import Beta as Beta
from lissom.families import Binomial as Binomial
from lissom.families import CensoredLogistic as CensoredLogistic
from lissom.families import CensoredNormal as CensoredNormal
from lissom.families import Family as Family
from lissom.families import Gamma as Gamma
from lissom.families import GammaLocationScale as GammaLocationScale
from lissom.families import Gaussian as Gaussian
from lissom.families import GaussianLocationScale as GaussianLocationScale
from lissom.families import HurdlePoisson as HurdlePoisson
from lissom.families import InverseGaussian as InverseGaussian
from lissom.families import Multinomial as Multinomial
from lissom.families import NegativeBinomial as NegativeBinomial
from lissom.families import Ordinal as Ordinal
from lissom.families import Poisson as Poisson
from lissom.families import QuasiBinomial as QuasiBinomial
from lissom.families import QuasiPoisson as QuasiPoisson
from lissom.families import ScaledT as ScaledT
from lissom.families import SinhArcsinh as SinhArcsinh
from lissom.families import Tweedie as Tweedie
from lissom.families import Weibull as Weibull
from lissom.families import ZeroInflatedNegativeBinomial as ZeroInflatedNegativeBinomial
from lissom.families import ZeroInflatedPoisson as ZeroInflatedPoisson
from lissom.models.bandwidth import BandwidthResult as BandwidthResult
from lissom.models.bandwidth import select_bandwidth as select_bandwidth
from lissom.models.gam import GAM as GAM
from lissom.models.loading import load as load
from lissom.models.local_polynomial import LocalPolynomial as LocalPolynomial
from lissom.models.penalized import gcv_score as gcv_score
from lissom.models.penalized import select_smoothing_parameter as select_smoothing_parameter

__version__: str
