"""Model matrices that are never stored whole, and their products."""

from lissom.matrices.model_matrix import Grouped, ModelMatrix, Pairs
from lissom.matrices.raw import Gram, LevelMap, RawCovariance
from lissom.matrices.runs import FEWEST_COLUMNS_FOR_BLAS, RUN, RunMatrix, runs_for
from lissom.matrices.tabled import TabledMatrix, Tables
from lissom.matrices.transform import Transform

__all__ = [
    "FEWEST_COLUMNS_FOR_BLAS",
    "RUN",
    "Gram",
    "Grouped",
    "LevelMap",
    "ModelMatrix",
    "Pairs",
    "RawCovariance",
    "RunMatrix",
    "TabledMatrix",
    "Tables",
    "Transform",
    "runs_for",
]
