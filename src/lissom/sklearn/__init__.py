"""lissom's models as scikit-learn estimators."""

try:
    import sklearn.base  # noqa: F401
except ImportError as error:
    raise ModuleNotFoundError(
        "lissom.sklearn needs scikit-learn. Install it with: pip install scikit-learn", name="sklearn"
    ) from error

from lissom.sklearn.gam import GAMClassifier, GAMRegressor
from lissom.sklearn.local import LocalPolynomialRegressor

__all__ = ["GAMClassifier", "GAMRegressor", "LocalPolynomialRegressor"]
