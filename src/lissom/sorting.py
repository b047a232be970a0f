"""Sorting many numbers, which is most of the work of placing knots.

NumPy's AVX-512 sort partitions with an instruction that AMD's Zen 4 only emulates, and is five to seven times slower
there than elsewhere. Its network for short arrays is quick. So on that processor, numbers are first dealt into order
to within a short distance.
"""

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel

_PARTITIONS_SLOWLY = get_host_cpu_name() == "znver4"
_FEWEST_TO_DEAL = 5000
_NETWORK = 256  # the most numbers that NumPy sorts without partitioning
_MOST_IN_A_PILE = _NETWORK // 2
_MOST_PILES = 2**12
_MOST_DEALS = 8  # of each number on average. Only numbers that span hundreds of powers of ten need more.
_ABOVE_SUBNORMAL = 1e-200  # zeros that carried indices would be subnormal, and slow to compute with


def sort(values: Floats) -> Floats:
    """As `np.sort`."""
    return _sort_by_dealing(values) if _PARTITIONS_SLOWLY and len(values) >= _FEWEST_TO_DEAL else np.sort(values)


def argsort(values: Floats) -> Integers:
    """As `np.argsort`, of finite numbers."""
    return _argsort_by_dealing(values) if _PARTITIONS_SLOWLY and len(values) >= _FEWEST_TO_DEAL else values.argsort()


def _argsort_by_dealing(values: Floats) -> Integers:
    """Each number carries its index in place of its last bits. That leaves little for a merge sort to put right."""
    bits = (1 << len(values).bit_length()) - 1
    keys = (values + _ABOVE_SUBNORMAL).view(np.int64) & ~bits | np.arange(len(values))
    order = _sort_by_dealing(keys.view(float)).view(np.int64) & bits
    return order[values[order].argsort(kind="stable")]


def _sort_by_dealing(values: Floats) -> Floats:
    out = np.array(values, float)
    if not _deal_into_piles(out, np.empty_like(out), np.empty(_MOST_PILES + 2, np.intp)):
        return np.sort(out)
    for first in (0, _MOST_IN_A_PILE):  # every pile lies within a block of one of these two grids
        end = len(out) - (len(out) - first) % _NETWORK
        out[first:end].reshape(-1, _NETWORK).sort()
        out[end:].sort()
    return out


@kernel
def _deal_into_piles(values: Floats, spare: Floats, ends: Integers) -> bool:
    """Arranges them in ascending piles, each small or of equal numbers. False if that takes too long."""
    waiting, budget = [(0, len(values))], _MOST_DEALS * len(values)
    while waiting and budget > 0:
        start, stop = waiting.pop()
        budget -= stop - start
        n_piles = _deal(values[start:stop], spare, ends)
        for pile in range(n_piles):
            if ends[pile + 1] - ends[pile] > _MOST_IN_A_PILE:
                waiting.append((start + ends[pile], start + ends[pile + 1]))
    return len(waiting) == 0


@kernel
def _deal(values: Floats, spare: Floats, ends: Integers) -> int:
    """Into piles of equal ranges, of which pile j lies from `ends[j]` to `ends[j + 1]`. Returns their number."""
    low, high, has_nan = values[0], values[0], False
    for value in values:
        low, high, has_nan = min(low, value), max(high, value), has_nan | (value != value)
    if low == high and not has_nan:
        return 0
    n_piles = min(len(values) // 16, _MOST_PILES)
    per_unit = (n_piles - 0.5) / (high - low)
    if has_nan or not 0 < per_unit < np.inf:
        ends[0], ends[1] = 0, len(values)
        return 1
    ends[: n_piles + 2] = 0
    for value in values:
        ends[numba.uintp(numba.intp((value - low) * per_unit) + 2)] += 1
    for pile in range(n_piles):
        ends[pile + 2] += ends[pile + 1]
    for value in values:
        pile = numba.uintp(numba.intp((value - low) * per_unit) + 1)
        spare[numba.uintp(ends[pile])] = value
        ends[pile] += 1
    for i in range(len(values)):
        values[i] = spare[i]
    return n_piles
