"""Quantiles of Student's t, for intervals in which each row has its own degrees of freedom."""

from typing import Any

import numpy as np

_FEW = 300
_DEGREE = 40


def t_quantiles(df: Any, tail: float) -> Any:
    """With `tail`, under a half, above them. Each is slow, so many come from a series in 1/df, good to 10 digits."""
    from scipy.special import stdtrit

    if np.size(df) <= _FEW or not np.min(df) >= 1:
        return -stdtrit(df, tail)
    series = np.polynomial.Chebyshev.interpolate(lambda u: np.log(-stdtrit(1 / u, tail)), _DEGREE, [0, 1])
    return np.exp(series(1 / df))
