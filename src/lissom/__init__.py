"""Smoothing regression: additive models, local polynomials, penalised least squares, and their cross-validation."""

from importlib import import_module
from typing import Any

from lissom.absent import describe_absent

__version__ = "0.2.0"

_PUBLIC = {
    "errors": "ConvergenceWarning DataWarning FitError FormulaError InputError LissomError LissomWarning",
    "families": "Beta Binomial CensoredLogistic CensoredNormal Cox Family GEV Gamma GammaLocationScale Gaussian "
    "GaussianLocationScale HurdlePoisson InverseGaussian Multinomial NegativeBinomial Ordinal Poisson "
    "Quantile QuasiBinomial QuasiPoisson ScaledT SinhArcsinh Tweedie Weibull ZeroInflatedNegativeBinomial "
    "ZeroInflatedPoisson",
    "data": "open_file",
    "fitting.dependence.ar1": "AR1",
    "models.gam": "GAM",
    "models.comparison": "aic anova",
    "models.local_polynomial": "LocalPolynomial",
    "models.bandwidth": "BandwidthResult select_bandwidth",
    "models.penalized": "gcv_score select_smoothing_parameter",
    "loading": "load",
    "selection": "Auto auto",
    "crossval": "CVResult Conformal compare conformal cross_validate drop_each_term plot_comparison",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Public names load on first use, so that importing lissom does not wait for SciPy and Numba."""
    if name not in _MODULE_OF:
        raise AttributeError(describe_absent("function", name) or f"module 'lissom' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lissom.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
