"""An order of elimination that fills little: approximate minimum degree (Amestoy, Davis and Duff 1996).

An eliminated node becomes an element, which stands for the clique of its neighbours, and absorbs the elements that it
touched. SciPy's only such order lies inside SuperLU, which cannot stop once the rest is dense. On crossed factors it
then takes longer than the whole fit, and would take hours to show that a model is too large.
"""

import numba
import numpy as np
from scipy import sparse

from lissom.arrays import Integers
from lissom.compiled import kernel

_LIVE, _ELEMENT, _GONE = range(3)
_DENSE_SHARE = 0.2  # once every node touches this share of the others, their order no longer matters
_SCATTER = 0x61C8864680B583EB  # odd, for hashing lists. A collision could only make the order worse


def minimum_degree(pattern: sparse.csr_array, most: int) -> Integers | None:
    """None if the factor would pass `most` entries."""
    size = pattern.shape[0]
    # A hub's long list would be read again for each of its neighbours, and it belongs at the end anyway.
    states = np.where(np.diff(pattern.indptr) > 10 * size**0.5, _GONE, _LIVE).astype(np.int32)
    ranks, twins = np.full(size, size), np.arange(size)
    if not _rank(pattern.indptr, pattern.indices.copy(), states, most, ranks, twins):
        return None
    for _ in range(size.bit_length()):  # each step halves the chains of twins
        twins = twins[twins]
    return ranks[twins].argsort(kind="stable").astype(np.int32)


@kernel
def subtrees_together(parents: Integers) -> Integers:
    """A postorder of a forest whose nodes come before their parents. A parent outside the array marks a root."""
    count = len(parents)
    sizes, ends, order = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64), np.empty(count, np.int64)
    sizes[:], ends[count] = 1, count
    for j in range(count):
        sizes[min(parents[j], count)] += sizes[j]  # a parent of -1 is the last entry too
    for j in range(count - 1, -1, -1):
        parent = min(parents[j], count)
        ends[j] = ends[parent] - 1
        order[ends[j]] = j
        ends[parent] -= sizes[j]
    return order


@kernel
def _rank(starts: Integers, lists: Integers, states: Integers, most: int, ranks: Integers, twins: Integers) -> bool:
    """Gives nodes their `ranks`. Those with the same neighbours merge into one of their `twins`, which gains weight."""
    size = len(states)
    # An element's degree is the weight of its members, and `outside` that of those beyond the newest element.
    ends, degrees, outside, seen, firsts, lasts, sums = np.zeros((7, size), np.int64)
    before, after = np.arange(2 * size + 1), np.arange(2 * size + 1)  # rings of nodes; size + d heads those of degree d
    weights, by_sum, members = np.ones(size, np.int64), np.zeros(size, np.int64), np.empty(2 * size, np.int32)
    for i in range(size):
        ends[i], degrees[i] = starts[i + 1], starts[i + 1] - starts[i]
        if states[i] == _LIVE:
            _link(before, after, i, size + degrees[i])
    left, least, entries, last, stamp = size, 0, 0, 0, 0
    while entries <= most:
        while least <= _DENSE_SHARE * left and after[size + least] == size + least:
            least += 1
        if least > _DENSE_SHARE * left:
            return True
        pivot, stamp, first, total = after[size + least], stamp + 1, last, 0
        _unlink(before, after, pivot)
        ranks[pivot], states[pivot], left = size - left, _GONE, left - weights[pivot]
        if last + size > len(members):
            members = np.concatenate((members, members))

        # The new element holds the pivot's neighbours, and those of its elements.
        for node in lists[starts[pivot] : ends[pivot]]:
            is_element = states[node] == _ELEMENT
            for at in range(lasts[node] - firsts[node] if is_element else 1):
                i = members[firsts[node] + at] if is_element else node
                if states[i] == _LIVE and seen[i] != stamp:
                    seen[i], members[last], last, total = stamp, i, last + 1, total + weights[i]
            if is_element:
                states[node] = _GONE
        entries += total * weights[pivot]
        for i in members[first:last]:
            for node in lists[starts[i] : ends[i]]:
                if states[node] == _ELEMENT:
                    outside[node] = (outside[node] if seen[node] == stamp else degrees[node]) - weights[i]
                    seen[node] = stamp

        # Each member forgets what the element now covers. One that has nothing else goes with the pivot.
        for i in members[first:last]:
            end, beyond, sums[i] = starts[i], 0, _hash(pivot)
            for node in lists[starts[i] : ends[i]]:
                if states[node] == _ELEMENT and not outside[node]:
                    states[node] = _GONE
                if states[node] == _ELEMENT or (states[node] == _LIVE and seen[node] != stamp):
                    beyond += outside[node] if states[node] == _ELEMENT else weights[node]
                    lists[end], end, sums[i] = node, end + 1, sums[i] + _hash(node)
            _unlink(before, after, i)
            lists[end], ends[i], degrees[i] = pivot, end + 1, min(degrees[i], beyond)
            twin = by_sum[sums[i] % size]
            if not beyond:
                twins[i], states[i], left, total = pivot, _GONE, left - weights[i], total - weights[i]
            elif twin != i and sums[twin] == sums[i] and states[twin] == _LIVE and seen[twin] == stamp:
                twins[i], states[i], weights[twin] = twin, _GONE, weights[twin] + weights[i]
            else:
                by_sum[sums[i] % size] = i
        states[pivot], firsts[pivot], lasts[pivot], degrees[pivot] = _ELEMENT, first, last, total
        for i in members[first:last]:
            if states[i] == _LIVE:
                degrees[i] = min(degrees[i] + total, left) - weights[i]
                least = min(least, degrees[i])
                _link(before, after, i, size + degrees[i])
    return False


@numba.njit(inline="always")
def _hash(node: int) -> int:
    scattered = (numba.int64(node) + 1) * _SCATTER
    return (scattered ^ (scattered >> 31)) * _SCATTER


@numba.njit(inline="always")
def _link(before: Integers, after: Integers, node: int, head: int) -> None:
    before[node], after[node] = head, after[head]
    before[after[head]] = node
    after[head] = node


@numba.njit(inline="always")
def _unlink(before: Integers, after: Integers, node: int) -> None:
    after[before[node]] = after[node]
    before[after[node]] = before[node]
