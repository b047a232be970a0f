"""Which values differ only by rounding error, as 0.3 and 0.1 + 0.2 do.

No fixed tolerance will do: an end minus a start can be wrong in its ninth digit, while timestamps a millisecond apart
agree to twelve. So a column is judged as a whole. Its narrowest gaps are ties if they are far narrower than all its
other gaps, and if the runs of values that they join are no wider than arithmetic could have made them.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers

# The widest run of ties, as shares of the values' size and of their spread. The second allows for cancellation.
_DOUBLE_PRECISION = (1e-13, 1e-9)
_SINGLE_PRECISION = (2e-7, 1e-5)
_CANCELLATION = 1e-9  # the most that a difference of larger numbers is taken to be wrong by, as a share of itself
_SEPARATION = 12  # powers of two between the widest tie and the narrowest real gap
_EXPONENT_SHIFT = 52
_SAMPLED_GAPS = 1024
_MOST_DECIMALS = 13


def rounding_error(size: float) -> float:
    """The most that arithmetic is taken to change a value of this size, such as a response in its residual."""
    return _DOUBLE_PRECISION[0] * abs(size)


def cancellation_error(size: Any) -> Any:
    """The same for an end minus a start, such as a time of follow-up or a distance."""
    return _CANCELLATION * abs(size)


def to_whole(values: Floats) -> Floats:
    """With whole numbers in place of the values that miss them only by rounding."""
    whole = np.rint(values)
    with np.errstate(invalid="ignore"):
        return np.where(abs(values - whole) <= cancellation_error(np.maximum(abs(whole), 1)), whole + 0.0, values)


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
    present = np.bincount(exponents).astype(bool).nonzero()[0].tolist()
    limits = [low for low, high in pairwise(present) if high - low > _SEPARATION]
    if distinct[-1] - distinct[0] <= _SINGLE_PRECISION[0] * size:
        limits.append(present[-1])  # the whole column may be one value
    for limit in reversed(limits):
        if _is_rounding(distinct, tied := exponents <= limit):
            return tied
    return None


def ties_are_rare(distinct: Floats) -> bool:
    """Whether a sample of many sorted, distinct values shows that hardly one gap in a hundred could be a tie."""
    if (step := len(distinct) // _SAMPLED_GAPS) < 16:
        return False
    gaps, mean_gap = distinct[1::step] - distinct[:-1:step], (distinct[-1] - distinct[0]) / len(distinct)
    return bool(np.mean(gaps < mean_gap / 2**_SEPARATION) < 0.01)


def merge_ties(values: Floats, distinct: Floats | None = None) -> Floats:
    """Finite values, with each run of ties replaced by one short number. Without ties it is the same array.

    `distinct` saves a sort if the caller has the sorted, distinct values. The order of the rows makes no difference.
    """
    distinct = np.unique(values) if distinct is None else distinct
    if (tied := find_ties(distinct)) is None:
        return values
    lows, highs = distinct[np.append(True, ~tied)], distinct[np.append(~tied, True)]
    chosen = lows
    for decimals in reversed(range(_MOST_DECIMALS)):
        short = np.round(lows / 2 + highs / 2, decimals) + 0.0  # adding zero turns -0.0 into 0.0
        chosen = np.where((lows <= short) & (short <= highs), short, chosen)
    return chosen[np.searchsorted(lows, values, side="right") - 1]


def merge_among_missing(values: Floats) -> Floats:
    """`merge_ties` for labels, which may be missing and are seldom fractions."""
    if (values == np.rint(values)).all():
        return values
    merged, is_finite = values.copy(), np.isfinite(values)
    merged[is_finite] = merge_ties(values[is_finite])
    return merged


def match_ties(values: Floats, known: Floats) -> Integers:
    """For each value alone, the place of the known value that it differs from only by rounding, or -1."""
    order = known.argsort()
    known, gaps = known[order], np.diff(known[order], prepend=-np.inf, append=np.inf)
    nearest = np.searchsorted(known[:-1] / 2 + known[1:] / 2, values)
    pairs = np.stack([values, known[nearest]])
    shares = np.where(_was_single(pairs)[:, None], _SINGLE_PRECISION, _DOUBLE_PRECISION)
    allowed = np.maximum(shares[:, 0] * abs(pairs[1]), shares[:, 1] * (known[-1] - known[0]))
    allowed = np.maximum(allowed, _lost_digits(pairs))
    allowed = np.minimum(allowed, np.minimum(gaps[:-1], gaps[1:])[nearest] / 2 ** (_SEPARATION // 2))
    distances = abs(pairs[0] - pairs[1])
    return np.where((distances > 0) & (distances <= allowed) & ~_is_exact(pairs).all(axis=0), order[nearest], -1)


def _is_exact(values: Floats) -> Booleans:
    """Whole numbers, halves and the like, which rounding does not produce."""
    return values * 256 % 1 == 0


def _was_single(pairs: Floats) -> Booleans:
    """Whether either of a pair has so few bits that it was held in single precision, or lost them by cancellation."""
    with np.errstate(over="ignore"):
        return ((pairs.astype(np.float32) == pairs) & ~_is_exact(pairs)).any(axis=0)


def _lost_digits(pairs: Floats) -> Floats:
    """How far apart cancellation can have put each pair. The digits that it takes leave zeros in their place."""
    bits = pairs.view(np.int64) | 1 << _EXPONENT_SHIFT
    last_digit = (bits & -bits) * np.spacing(abs(pairs))
    return (np.minimum(2 * last_digit, cancellation_error(pairs)) * ~_is_exact(pairs)).max(axis=0)


def _is_rounding(distinct: Floats, tied: Booleans) -> bool:
    """Whether arithmetic can explain all of these gaps."""
    ends = np.stack([distinct[:-1][tied], distinct[1:][tied]])
    if _is_exact(ends).all(axis=0).any():
        return False
    is_wide = ends[1] - ends[0] > rounding_error(np.abs(ends).max())
    is_single = is_wide.any() and _was_single(ends)[is_wide].all()
    of_size, of_spread = _SINGLE_PRECISION if is_single else _DOUBLE_PRECISION
    # One far value, such as a code for missing, must not make ties of the others.
    cut = len(distinct) // 20
    size = max(-distinct[cut], distinct[-1 - cut])
    allowed = max(rounding_error(size), of_size * np.abs(ends).max(), of_spread * (ends[1, -1] - ends[0, 0]))
    runs = np.stack([distinct[np.append(True, ~tied)], distinct[np.append(~tied, True)]])
    return bool((runs[1] - runs[0] <= np.maximum(allowed, _lost_digits(runs))).all())
