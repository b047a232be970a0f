"""Linear algebra on the sums of a fit. How a matrix or an inverse is stored is known here alone."""

from lissom.linalg.arrow import Arrow
from lissom.linalg.elimination import Elimination
from lissom.linalg.factors import (
    NotPositiveDefinite,
    dependent_columns,
    inverse_root,
    scaled_root,
    sign_probes,
    symmetric_eigen,
)
from lissom.linalg.inverse import Inverse, Symmetric
from lissom.linalg.patches import Patch, Repeated, block_diagonal, padded
from lissom.linalg.shifted import Shifted
from lissom.linalg.sparse_inverse import SparseInverse
from lissom.linalg.sparse_sums import SingularSums, SparseSums, times_smooth
from lissom.linalg.split import covariance_of, invert

__all__ = [
    "Arrow",
    "Elimination",
    "Inverse",
    "NotPositiveDefinite",
    "Patch",
    "Repeated",
    "Shifted",
    "SingularSums",
    "SparseInverse",
    "SparseSums",
    "Symmetric",
    "block_diagonal",
    "covariance_of",
    "dependent_columns",
    "inverse_root",
    "invert",
    "padded",
    "scaled_root",
    "sign_probes",
    "symmetric_eigen",
    "times_smooth",
]
