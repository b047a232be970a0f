"""Linear algebra on the p-by-p sums of a fit."""

from lissom.linalg.arrow import Arrow
from lissom.linalg.factors import NotPositiveDefinite, dependent_columns, inverse_root, symmetric_eigen
from lissom.linalg.inverse import Full, Inverse, Split, invert

__all__ = [
    "Arrow",
    "Full",
    "Inverse",
    "NotPositiveDefinite",
    "Split",
    "dependent_columns",
    "inverse_root",
    "invert",
    "symmetric_eigen",
]
