"""Which values differ only by rounding error, as 0.3 and 0.1 + 0.2 do.

No fixed tolerance will do: an end minus a start can be wrong in its ninth digit, while timestamps a millisecond apart
agree to twelve. So a column is judged as a whole. Its narrowest gaps are ties if they are far narrower than all its
other gaps, and if the runs of values that they join are no wider than arithmetic could have made them.
"""

import numpy as np

from lissom.arrays import Booleans, Floats

# The widest run of ties, as shares of the values' size and of their spread. The second allows for cancellation.
_DOUBLE_PRECISION = (1e-13, 1e-9)
_SINGLE_PRECISION = (2e-7, 1e-5)
_SEPARATION = 12  # powers of two between the widest tie and the narrowest real gap
_EXPONENT_SHIFT = 52


def rounding_error(size: float) -> float:
    """The most that arithmetic is taken to change a value of this size, such as a response in its residual."""
    return _DOUBLE_PRECISION[0] * abs(size)


def are_tied(low: float, high: float) -> bool:
    """Whether a column with these extremes is constant."""
    is_near = high - low <= _SINGLE_PRECISION[0] * abs(high)
    return low == high or (is_near and find_ties(np.array([low, high])) is not None)


def find_ties(distinct: Floats) -> Booleans | None:
    """For each gap between sorted, distinct, finite values, whether it is rounding error. None if no gap is."""
    if len(distinct) < 2:
        return None
    gaps = distinct[1:] - distinct[:-1]
    size = max(-distinct[0], distinct[-1])
    if gaps.min() > _SINGLE_PRECISION[1] * 2 * size:
        return None
    exponents = gaps.view(np.int64) >> _EXPONENT_SHIFT
    present = np.flatnonzero(np.bincount(exponents))
    limits = present[:-1][present[1:] - present[:-1] > _SEPARATION].tolist()
    if distinct[-1] - distinct[0] <= _SINGLE_PRECISION[0] * size:
        limits.append(present[-1])  # the whole column may be one value
    for limit in reversed(limits):
        if _is_rounding(distinct, tied := exponents <= limit):
            return tied
    return None


def merge_ties(values: Floats, distinct: Floats | None = None) -> Floats:
    """Finite values, with each run of ties replaced by its middle value. Without ties it is the same array.

    `distinct` saves a sort if the caller has the sorted, distinct values. The order of the rows makes no difference.
    """
    distinct = np.unique(values) if distinct is None else distinct
    if (tied := find_ties(distinct)) is None:
        return values
    firsts = np.flatnonzero(np.append(True, ~tied))
    middles = (firsts + np.append(firsts[1:], len(distinct)) - 1) // 2
    return distinct[middles][np.searchsorted(distinct[firsts], values, side="right") - 1]


def _is_rounding(distinct: Floats, tied: Booleans) -> bool:
    """Whether arithmetic can explain all of these gaps."""
    ends = np.stack([distinct[:-1][tied], distinct[1:][tied]])
    is_exact = ends * 256 % 1 == 0  # whole numbers, halves and the like
    if is_exact.all(axis=0).any():
        return False
    with np.errstate(over="ignore"):
        was_single = ((ends.astype(np.float32) == ends) & ~is_exact).any(axis=0)
    is_wide = ends[1] - ends[0] > rounding_error(np.abs(ends).max())
    of_size, of_spread = _SINGLE_PRECISION if was_single[is_wide].all() and is_wide.any() else _DOUBLE_PRECISION
    # One far value, such as a code for missing, must not make ties of the others.
    cut = len(distinct) // 20
    size = max(-distinct[cut], distinct[-1 - cut])
    allowed = max(rounding_error(size), of_size * np.abs(ends).max(), of_spread * (ends[1, -1] - ends[0, 0]))
    widths = distinct[np.append(~tied, True)] - distinct[np.append(True, ~tied)]
    return bool(widths.max() <= allowed)
