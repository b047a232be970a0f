"""The loops of a sparse factorisation L D L', and of the entries of the inverse on its pattern.

Column j of L lies in `values` from `starts[j]`, with D's entry in place of its one. The first `cut` columns list their
`rows`; the others are dense, and are left to LAPACK. A supernode is a run of columns with the same rows below it, and
`firsts` has the first column of each.
"""

from typing import Any

import numba
import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel

_SHORT_COLUMN = 8  # entries, up to which a lone column is quicker without the vector loops, as in a banded matrix
_ONE = np.uintp(1)
_ROUNDING = 8 * np.finfo(float).eps


@kernel
def count_columns(indptr: Integers, indices: Integers, parents: Integers, counts: Integers, most: int) -> bool:
    """The elimination tree, and the entries in each column of L (Davis 2006, section 4). False past `most` in all."""
    seen, total = np.empty(len(parents), np.int32), 0
    for i in range(len(parents)):
        parents[i], seen[i], counts[i] = -1, i, 1
        for at in range(indptr[i], indptr[i + 1]):
            j = indices[at]
            while j < i and seen[j] != i:
                if parents[j] < 0:
                    parents[j] = i
                counts[j] += 1
                total += 1
                seen[j] = i
                j = parents[j]
        if total > most:
            return False
    return True


@kernel
def list_rows(indptr: Integers, indices: Integers, parents: Integers, cut: int, ends: Integers, rows: Integers) -> None:
    """`ends` begin as the columns' starts."""
    seen = np.empty(len(parents), np.int32)
    for i in range(len(parents)):
        seen[i] = i
        if i < cut:
            rows[ends[i]] = i
            ends[i] += 1
        for at in range(indptr[i], indptr[i + 1]):
            j = indices[at]
            while j < min(i, cut) and seen[j] != i:
                rows[ends[j]] = i
                ends[j] += 1
                seen[j] = i
                j = parents[j]


@numba.njit(inline="always")
def _find(starts: Integers, rows: Integers, cut: int, row: int, column: int, low: int) -> int:
    """The first place from `low` on in the column that holds this row or a later one."""
    if column >= cut:
        return starts[column] + row - column
    high = starts[column + 1] - 1
    while low < high and rows[numba.uintp(low)] < row:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if rows[numba.uintp(middle)] <= row else (low + 1, middle)
    return low


@numba.njit(inline="always")
def _add(out: Floats, at: int, factor: float, values: Floats, start: int, count: int) -> None:
    for i in range(count):
        out[numba.uintp(at + i)] += factor * values[numba.uintp(start + i)]


@numba.njit(inline="always")
def _add_four(out: Floats, at: int, factors: Any, values: Floats, starts: Any, count: int) -> None:
    """As four calls of `_add`, with a quarter of the stores."""
    (a, b, c, d), (p, q, r, s) = factors, starts
    for i in range(count):
        near = a * values[numba.uintp(p + i)] + b * values[numba.uintp(q + i)]
        out[numba.uintp(at + i)] += near + (c * values[numba.uintp(r + i)] + d * values[numba.uintp(s + i)])


@numba.njit(inline="always")
def _subtract_columns(
    out: Floats, at: int, starts: Integers, values: Floats, first: int, last: int, place: int, count: int
) -> None:
    """Takes away what a supernode's columns from `first` up to `last` give to a later one. They hold its row where a
    column `place` of that supernode would start."""
    k = first
    while k + 4 <= last:
        p, q, r, s = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        own = p + place - k, q + place - k - 1, r + place - k - 2, s + place - k - 3
        a, b = -values[own[0]] * values[p], -values[own[1]] * values[q]
        _add_four(out, at, (a, b, -values[own[2]] * values[r], -values[own[3]] * values[s]), values, own, count)
        k += 4
    for j in range(k, last):
        start = starts[j] + place - j
        _add(out, at, -values[start] * values[starts[j]], values, start, count)


@numba.njit(inline="always")
def _slot(starts: Integers, rows: Integers, cut: int, left: int, right: int) -> int:
    """The place of an entry that is within the pattern."""
    column = min(left, right)
    return numba.uintp(_find(starts, rows, cut, max(left, right), column, starts[numba.uintp(column)]))


@kernel
def lay_out(
    starts: Integers,
    rows: Integers,
    cut: int,
    places: Integers,
    indptr: Integers,
    indices: Integers,
    data: Floats,
    slots: Integers,
    entries: Floats,
) -> int:
    """Lists the `slots` and `entries` of one triangle of a matrix stored by rows, and counts them."""
    count = 0
    for i in range(len(places)):
        for at in range(numba.uintp(indptr[i]), numba.uintp(indptr[i + 1])):
            if indices[at] >= i:
                slots[count] = _slot(starts, rows, cut, places[i], places[numba.uintp(indices[at])])
                entries[count] = data[at]
                count += 1
    return count


@kernel
def quadratic_forms(
    starts: Integers,
    rows: Integers,
    cut: int,
    places: Integers,
    known: Floats,
    indptr: Integers,
    indices: Integers,
    data: Floats,
    out: Floats,
) -> None:
    """x'Vx for each row of a matrix stored by rows, from the entries of V that `select` made `known`."""
    for i in range(len(out)):
        total, end = 0.0, numba.uintp(indptr[i + 1])
        for a in range(numba.uintp(indptr[i]), end):
            own = places[numba.uintp(indices[a])]
            inner = data[a] * known[numba.uintp(starts[numba.uintp(own)])]
            for b in range(a + _ONE, end):
                inner += 2 * data[b] * known[_slot(starts, rows, cut, own, places[numba.uintp(indices[b])])]
            total += data[a] * inner
        out[i] = total


@kernel
def locate(starts: Integers, rows: Integers, cut: int, left: Integers, right: Integers, out: Integers) -> None:
    """The place of each entry (left, right), or -1 if it is outside the pattern."""
    for i in range(len(out)):
        row, column = max(left[i], right[i]), min(left[i], right[i])
        at = _find(starts, rows, cut, row, column, starts[column])
        out[i] = at if column >= cut or rows[at] == row else -1


@numba.njit(inline="always")
def _eliminate_short(starts: Integers, rows: Integers, cut: int, values: Floats, head: int, end: int) -> None:
    scale = 1 / values[head]
    for a in range(head + _ONE, end):
        column, factor = rows[a], values[a] * scale
        at = starts[numba.uintp(column)]
        values[numba.uintp(at)] -= factor * values[a]
        for b in range(a + _ONE, end):
            at = _find(starts, rows, cut, rows[b], column, at + 1)
            values[numba.uintp(at)] -= factor * values[b]
        values[a] = factor


@numba.njit(inline="always")
def _select_short(starts: Integers, rows: Integers, cut: int, values: Floats, out: Floats, head: int, end: int) -> None:
    diagonal = 1 / values[head]
    for a in range(head + _ONE, end):
        at = starts[numba.uintp(rows[a])]
        entry = (out[a] if a > head + _ONE else 0) - values[a] * out[numba.uintp(at)]
        for b in range(a + _ONE, end):
            at = _find(starts, rows, cut, rows[b], rows[a], at + 1)
            entry -= values[b] * out[numba.uintp(at)]
            out[b] = (out[b] if a > head + _ONE else 0) - values[a] * out[numba.uintp(at)]
        out[a] = entry
        diagonal -= values[a] * entry
    out[head] = diagonal


@kernel
def eliminate(starts: Integers, rows: Integers, firsts: Integers, values: Floats, work: Floats) -> bool:
    """Factorises the sparse columns in place, and leaves the Schur complement in the dense ones. False unless every
    pivot is positive."""
    cut = firsts[-1]
    for node in range(len(firsts) - 1):
        first, last = firsts[node], firsts[node + 1]
        if last - first == 1 and starts[last] - starts[first] <= _SHORT_COLUMN:
            _eliminate_short(starts, rows, cut, values, numba.uintp(starts[first]), numba.uintp(starts[last]))
            continue
        for j in range(first, last):
            at, count = starts[j], starts[j + 1] - starts[j]
            _subtract_columns(values, at, starts, values, first, j, j, count)
            scale = 1 / values[at]
            for i in range(at + 1, at + count):
                values[numba.uintp(i)] *= scale
        below, count = starts[last - 1] + 1, starts[last] - starts[last - 1] - 1
        for a in range(count):
            for b in range(count - a):
                work[numba.uintp(b)] = 0
            _subtract_columns(work, 0, starts, values, first, last, last + a, count - a)
            column = rows[below + a]
            at = starts[column]
            for b in range(count - a):
                at = _find(starts, rows, cut, rows[numba.uintp(below + a + b)], column, at)
                values[numba.uintp(at)] += work[numba.uintp(b)]
                at += 1
    is_positive = True
    for j in range(cut):
        is_positive &= 0 < values[numba.uintp(starts[j])].real < np.inf
    return is_positive


@kernel
def select(starts: Integers, rows: Integers, firsts: Integers, values: Floats, out: Floats, work: Floats) -> None:
    """The inverse in the sparse columns of `out`, from that in its dense ones (Takahashi, Fagan and Chen 1973)."""
    cut = firsts[-1]
    for node in range(len(firsts) - 2, -1, -1):
        first, last = firsts[node], firsts[node + 1]
        if last - first == 1 and starts[last] - starts[first] <= _SHORT_COLUMN:
            _select_short(starts, rows, cut, values, out, numba.uintp(starts[first]), numba.uintp(starts[last]))
            continue
        head, width = starts[first], last - first
        size = starts[first + 1] - head  # `work` holds the inverse on the supernode's rows, as a square
        for a in range(width, size):
            column = rows[head + a]
            at = starts[column]
            for b in range(a, size):
                at = _find(starts, rows, cut, rows[numba.uintp(head + b)], column, at)
                work[numba.uintp(a * size + b)] = work[numba.uintp(b * size + a)] = out[numba.uintp(at)]
                at += 1
        for a in range(width - 1, -1, -1):
            at, count = starts[first + a], size - a - 1
            for b in range(count):
                out[numba.uintp(at + 1 + b)] = 0
            for b in range(1, count - 2, 4):
                factors = -values[at + b], -values[at + b + 1], -values[at + b + 2], -values[at + b + 3]
                row = (a + b) * size + a + 1
                _add_four(out, at + 1, factors, work, (row, row + size, row + 2 * size, row + 3 * size), count)
            for b in range(count - count % 4 + 1, count + 1):
                _add(out, at + 1, -values[numba.uintp(at + b)], work, (a + b) * size + a + 1, count)
            diagonal = 1 / values[at]
            for b in range(1, count + 1):
                entry = out[numba.uintp(at + b)]
                diagonal -= values[numba.uintp(at + b)] * entry
                work[numba.uintp(a * size + a + b)] = work[numba.uintp((a + b) * size + a)] = entry
            out[at] = work[a * size + a] = diagonal


@kernel
def select_beside(
    starts: Integers,
    rows: Integers,
    cut: int,
    values: Floats,
    known: Floats,
    early: Integers,
    late: Integers,
    out: Floats,
) -> None:
    """One more step of `select`, for entries outside the pattern. NaN where that needs others which are not `known`."""
    for i in range(len(out)):
        out[i] = 0
        for at in range(starts[early[i]] + 1, starts[early[i] + 1]):
            row, column = max(rows[at], late[i]), min(rows[at], late[i])
            found = _find(starts, rows, cut, row, column, starts[column])
            if column < cut and rows[found] != row:
                out[i] = np.nan
                break
            out[i] -= values[at] * known[found]


@numba.njit(inline="always")
def _subtract_row(matrix: Floats, row: int, factor: float, other: int) -> None:
    if matrix.shape[1] == 1:  # for a single vector, entering the vector loop costs more than the work
        matrix[row, 0] -= factor * matrix[other, 0]
    else:
        for c in range(matrix.shape[1]):
            matrix[row, c] -= factor * matrix[other, c]


@kernel
def forward(starts: Integers, rows: Integers, cut: int, values: Floats, order: Integers, right: Floats) -> None:
    """Solves with the sparse columns of L D, in place. Row `order[j]` of `right` belongs to column j."""
    for j in range(cut):
        own, head = numba.uintp(order[j]), numba.uintp(starts[j])
        for at in range(head + _ONE, numba.uintp(starts[j + 1])):
            _subtract_row(right, numba.uintp(order[numba.uintp(rows[at])]), values[at], own)
        scale = 1 / values[head]
        if right.shape[1] == 1:
            right[own, 0] *= scale
        else:
            for c in range(right.shape[1]):
                right[own, c] *= scale


@kernel
def backward(starts: Integers, rows: Integers, cut: int, values: Floats, order: Integers, right: Floats) -> None:
    """As `forward`, with L'."""
    for j in range(cut - 1, -1, -1):
        own = numba.uintp(order[j])
        for at in range(numba.uintp(starts[j] + 1), numba.uintp(starts[j + 1])):
            _subtract_row(right, own, values[at], numba.uintp(order[numba.uintp(rows[at])]))


@kernel
def add_differenced(
    indptr: Integers, indices: Integers, values: Floats, weight: float, vector: Floats, out: Floats
) -> float:
    """Adds A v and returns v'A v, for A a weight times a symmetric matrix, taken as a diagonal plus squared differences
    of pairs. A row's sum is its entry in that diagonal, and counts as zero if it is only rounding."""
    form = 0.0
    for i in range(len(vector)):
        total, size, pull, squares = 0.0, 0.0, 0.0, 0.0
        for at in range(numba.uintp(indptr[i]), numba.uintp(indptr[i + 1])):
            entry, difference = values[at], vector[numba.uintp(indices[at])] - vector[i]
            total, size = total + entry, size + abs(entry)
            pull, squares = pull + entry * difference, squares + entry * difference**2
        own = total * vector[i] if abs(total) > _ROUNDING * size else 0.0
        out[i] += weight * (own + pull)
        form += own * vector[i] - squares / 2
    return weight * form


@kernel
def add_to_diagonal(indptr: Integers, indices: Integers, values: Floats, diagonal: Floats) -> bool:
    """Of a matrix stored by rows. False if its pattern lacks one of those entries."""
    found = 0
    for i in range(len(diagonal)):
        for at in range(indptr[i], indptr[i + 1]):
            if indices[at] == i:
                values[at] += diagonal[i]
                found += 1
    return found == len(diagonal)


@kernel
def times_blocks(blocks: Floats, right: Floats, out: Floats) -> None:
    """Adds a block-diagonal matrix times `right`. The blocks repeat if there are too few."""
    count, width, _ = blocks.shape
    for level in range(len(right) // width):
        block, first = level % count, level * width
        for a in range(width):
            for b in range(width):
                factor = blocks[block, a, b]
                for c in range(right.shape[1]):
                    out[numba.uintp(first + a), c] += factor * right[numba.uintp(first + b), c]
