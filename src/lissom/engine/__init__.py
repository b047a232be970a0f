"""The one fitter. It sees the data only as sums over shards, and never asks which family or basis it has.

Throughout, b are the coefficients, `loss` is the family's (half the deviance, for most), H is its Hessian in b, and
S is the total penalty. V is the inverse of H + S, and rho are the log smoothing parameters.
"""

from lissom.engine.correlated import Correlated
from lissom.engine.criteria.criterion import Criterion
from lissom.engine.criteria.gcv import PredictionError
from lissom.engine.criteria.ncv import NeighbourhoodCV
from lissom.engine.criteria.reml import MarginalLikelihood
from lissom.engine.inequalities import Inequalities, Projection
from lissom.engine.likelihood.exact import Exact
from lissom.engine.likelihood.expansion import Expansion
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.likelihood.row_sums import Shard, Shards, opening_sums
from lissom.engine.overlapping import Overlapping
from lissom.engine.penalty import Penalties, Penalty, Slopes
from lissom.engine.problem import Problem, Solution
from lissom.engine.sparse_penalty import SparsePenalty

__all__ = [
    "Correlated",
    "Criterion",
    "Exact",
    "Expansion",
    "Inequalities",
    "Likelihood",
    "MarginalLikelihood",
    "NeighbourhoodCV",
    "Overlapping",
    "Penalties",
    "Penalty",
    "PredictionError",
    "Problem",
    "Projection",
    "Shard",
    "Shards",
    "Slopes",
    "Solution",
    "SparsePenalty",
    "opening_sums",
]
