"""Model matrices that are never stored whole, and their products."""

from lissom.matrices.model_matrix import ModelMatrix, Pairs
from lissom.matrices.runs import RUN, RunMatrix, runs_for
from lissom.matrices.transform import Transform

__all__ = ["RUN", "ModelMatrix", "Pairs", "RunMatrix", "Transform", "runs_for"]
