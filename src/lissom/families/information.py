"""Second derivatives in pairs of linear predictors."""

from functools import cache
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

import numpy as np

Pair: TypeAlias = tuple[int, int]


@cache
def pairs_of(count: int) -> tuple[Pair, ...]:
    """Each (j, k) with j <= k."""
    return tuple(combinations_with_replacement(range(count), 2))


def made_positive(curvatures: dict[Pair, Any], count: int) -> dict[Pair, Any]:
    """Each row's matrix with its negative eigenvalues set to zero.

    The matrices are scaled by their mean diagonal, since one row's own may be near zero.
    """
    if count == 1:
        return {(0, 0): np.maximum(curvatures[0, 0], 0.0)}
    from lissom.linalg import scaled_root  # which a local fit would otherwise load for nothing

    matrices = np.empty((*np.broadcast_shapes(*map(np.shape, curvatures.values())), count, count))
    for (j, k), curvature in curvatures.items():
        matrices[..., j, k] = matrices[..., k, j] = curvature
    matrices = np.nan_to_num(matrices, nan=0.0, posinf=0.0, neginf=0.0)  # such a row's loss is refused anyway
    root = scaled_root(matrices, np.abs(matrices.diagonal(axis1=-2, axis2=-1)).reshape(-1, count).mean(axis=0))
    positive = root @ root.mT
    return {(j, k): positive[..., j, k].copy() for j, k in curvatures}
