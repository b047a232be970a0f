"""A barrier for links that can reach the edge of the mean's range, such as the log link of a probability.

The best fit may then lie on that edge, where Newton's method finds no way forward. Responses that are moved a little
towards their mean repel the fit from the edge, and the fits for ever smaller moves lead to the best one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.engine.likelihood.exact import Exact
from lissom.engine.likelihood.row_sums import Shard, Shards
from lissom.families import Family
from lissom.matrices import ModelMatrix


@np.errstate(all="ignore")
def reaches_an_edge(family: Family) -> bool:
    """Whether a finite predictor gives a mean at an end of its range, where responses can lie too."""
    ends = np.array([round(end) for end in family.mean_range if abs(end) <= 1], float)  # it stops just short of them
    is_plain = family.n_predictors == 1 and family.response.is_one_number
    return is_plain and len(ends) > 0 and bool((np.isfinite(family.link.link(ends)) & family.in_support(ends)).any())


def softened(likelihood: Exact, mean: float, share: float) -> Exact:
    """With each response moved this share of the way to `mean`."""
    return replace(likelihood, shards=_SoftenedShards(likelihood.shards, mean, share))


@dataclass(frozen=True)
class _SoftenedShards:
    shards: Shards
    mean: float
    share: float

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.shards.sum(_on_softened, self.mean, self.share, function, *arguments)


@dataclass(frozen=True)
class _SoftenedShard:
    matrix: ModelMatrix
    response: Floats
    weights: Floats | None
    offsets: tuple[Floats | None, ...]


def _on_softened(shard: Shard, mean: float, share: float, function: Callable[..., Any], *arguments: Any) -> Any:
    response = shard.response + share * (mean - shard.response)
    return function(_SoftenedShard(shard.matrix, response, shard.weights, shard.offsets), *arguments)
