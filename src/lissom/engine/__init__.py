"""The one fitter. It sees the data only as sums over shards, and never asks which family or basis it has.

Throughout, b are the coefficients, `loss` is the family's (half the deviance, for most), H is its Hessian in b, and
S is the total penalty, which is diagonal. V is the inverse of H + S, and rho are the log smoothing parameters.
"""

from lissom.engine.criterion import Criterion
from lissom.engine.expansion import Expansion
from lissom.engine.marginal import MarginalLikelihood
from lissom.engine.ncv import NeighbourhoodCV
from lissom.engine.penalties import Penalties
from lissom.engine.prediction_error import PredictionError
from lissom.engine.problem import Problem, Solution
from lissom.engine.search import solve
from lissom.engine.shards import Shard, Shards, opening_sums

__all__ = [
    "Criterion",
    "Expansion",
    "MarginalLikelihood",
    "NeighbourhoodCV",
    "Penalties",
    "PredictionError",
    "Problem",
    "Shard",
    "Shards",
    "Solution",
    "opening_sums",
    "solve",
]
