"""Model matrices that are never stored whole, and their products."""

from lissom.matrices.model_matrix import Grouped, ModelMatrix, Pairs
from lissom.matrices.raw import Gram, LevelMap, RawCovariance
from lissom.matrices.runs import RUN, RunMatrix, runs_for
from lissom.matrices.transform import Transform

__all__ = [
    "RUN",
    "Gram",
    "Grouped",
    "LevelMap",
    "ModelMatrix",
    "Pairs",
    "RawCovariance",
    "RunMatrix",
    "Transform",
    "runs_for",
]
