"""Piecewise polynomials. Every basis of one covariate is evaluated from such a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np

from lissom.arrays import Floats, Integers
from lissom.bases.basis import Basis, diagonalise
from lissom.cached import cached_property
from lissom.compiled import kernel
from lissom.matrices import RUN, RunMatrix, runs_for
from lissom.matrices.lanes import load, multiply_add, prefetch, spread, store

_ROWS_AHEAD = 8
_MOST_PIECES_IN_CACHE = 500
_NARROWEST_GAP = 1e-13  # between the knots of B-splines, as a share of their range


@dataclass(frozen=True)
class Piecewise:
    """Piece j lies between breaks j - 1 and j, so the first and last pieces extrapolate.

    On it, raw column `firsts[j] + lane` is the sum of `table[j, power, lane] * t**power`. Here t is the distance from
    the break on the left (for piece 0, the right), as a share of the range of the breaks. Cubic pieces
    have a continuous slope from the first break to the last.
    """

    breaks: Floats
    table: Floats  # (breaks + 1, degree + 1, lanes), perhaps with zeros that make the lanes up to whole runs
    firsts: Integers
    width: int
    cyclic: bool = False

    @property
    def lanes(self) -> int:
        return min(self.table.shape[2], self.width)

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        x, low = covariates[0], self.breaks[0]
        if self.cyclic:
            x = low + (x - low) % (self.breaks[-1] - low)
        x, pieces = x if x.flags.writeable else x.copy(), np.empty(len(x), np.uint32)
        edges, earlier, table, firsts = self._prepared
        # In two loops, so that a mispredicted search does not hold up the reading of a table that is not in cache.
        _locate(x, edges, earlier, pieces)
        if self._nodes is None:
            _evaluate(x, pieces, edges, table, firsts, out.starts, out.values, run, column)
        else:
            _interpolate(x, pieces, edges, table, self._nodes, out.starts, out.values, run, column)

    def combined(self, weights: Floats) -> "Piecewise":
        """The functions that the columns of `weights` make of these."""
        table = self.table[:, :, : self.lanes] @ weights[self.firsts[:, None] + np.arange(self.lanes)]
        return Piecewise(self.breaks, table, np.zeros_like(self.firsts), weights.shape[1], self.cyclic)

    def in_b_splines(self) -> "tuple[Piecewise, Floats] | None":
        """For a long table of a thin plate's cubics: B-splines, and the coefficients that make these functions of them.

        Each is the polar form of a piece at three successive knots (de Boor 2001, chapter IX). The outer knots lie a
        whole range apart, so that the slopes beyond the ends keep their digits however near the first breaks lie.
        """
        if not self._is_long_and_dense:
            return None
        low, high = self.breaks[[0, -1]]
        gaps = np.diff((self.breaks - low) / (high - low), prepend=-1, append=2)[:, None]
        if gaps.min() < _NARROWEST_GAP:
            return None
        (value, slope, bend), before, after = self.table[1:, :3, : self.width].swapaxes(0, 1), gaps[:-1], gaps[1:]
        inner = value + slope * (after - before) / 3 - bend * before * after / 3
        beyond = (high - low) * np.arange(1, 4)
        splines = b_splines(np.concatenate([low - beyond[::-1], self.breaks, high + beyond]), 3)
        return splines, np.vstack([value[0] - slope[0], inner, value[-1] + slope[-1]])

    @property
    def _is_long_and_dense(self) -> bool:
        """Whether it is a table of dense cubics that outgrows the cache, which only a thin plate's does."""
        pieces, powers, _ = self.table.shape
        return pieces > _MOST_PIECES_IN_CACHE and powers == 4 and self.lanes == self.width

    @cached_property
    def _prepared(self) -> tuple[Floats, Integers, Floats, Integers]:
        """The table in whole runs, and for each of many even cells the number of breaks in the cells before it."""
        table, (pieces, powers, lanes) = self.table, self.table.shape
        if lanes % RUN or not (table.flags.c_contiguous and table.flags.writeable):
            table = np.zeros((pieces, powers, RUN * runs_for(lanes)))
            table[:, :, :lanes] = self.table
        n_cells = 512 + 4 * pieces
        edges, earlier = np.empty(pieces + 1), np.empty(n_cells + 2, np.uint32)
        edges[0], edges[1:-1], edges[-1] = self.breaks[0], self.breaks, np.inf
        _count_earlier(edges, earlier)
        return edges, earlier, table, self.firsts.astype(np.int32)

    @cached_property
    def _nodes(self) -> Floats | None:
        """For a long table of dense cubics, the values and slopes at the breaks. They are half as much to read."""
        if not self._is_long_and_dense:
            return None
        table = self._prepared[2]
        nodes, length = table[1:, :2].copy(), (self.breaks[-1] - self.breaks[-2]) / np.ptp(self.breaks)
        nodes[-1, 1] = [0, 1, 2 * length, 3 * length**2] @ table[-2]  # the line beyond may have another slope
        return nodes


@kernel
def _count_earlier(edges: Floats, earlier: Integers) -> None:
    """It must place each break in a cell exactly as `_locate` places a point."""
    cells_per_unit, count = (len(earlier) - 2) / (edges[-2] - edges[0]), 0
    for cell in range(len(earlier)):
        while count < len(edges) - 2 and (edges[count + 1] - edges[0]) * cells_per_unit < cell:
            count += 1
        earlier[cell] = count


@kernel
def _locate(x: Floats, edges: Floats, earlier: Integers, pieces: Integers) -> None:
    low, n_cells, one = edges[0], len(earlier) - 2, numba.uintp(1)
    cells_per_unit = n_cells / (edges[-2] - low)
    for i in range(len(x)):
        position = (x[i] - low) * cells_per_unit
        cell = numba.uintp(numba.intp(min(position, n_cells))) if position > 0 else numba.uintp(0)
        piece, count = numba.uintp(earlier[cell]), numba.uintp(earlier[cell + one] - earlier[cell])
        while count > one:  # bisection without a branch on the data
            half = count >> one
            piece += half * numba.uintp(x[i] >= edges[piece + half])
            count -= half
        pieces[i] = piece + count * numba.uintp(x[i] >= edges[piece + one])


@kernel
def _evaluate(
    x: Floats,
    pieces: Integers,
    edges: Floats,
    table: Floats,
    firsts: Integers,
    starts: Integers,
    values: Floats,
    run: int,
    column: int,
) -> None:
    _, powers, lanes = table.shape
    runs, per_unit = starts.shape[1], 1 / (edges[-2] - edges[0])
    for i in range(len(x)):
        piece = numba.uintp(pieces[i])
        t = spread((x[i] - edges[piece]) * per_unit)
        if powers == 4 and lanes == 4:  # a cubic B-spline, without the loops' overhead
            at = 16 * numba.intp(piece)
            value = multiply_add(multiply_add(load(table, at + 12), t, load(table, at + 8)), t, load(table, at + 4))
            store(values, 4 * (i * runs + run), multiply_add(value, t, load(table, at)))
            starts[i, numba.uintp(run)] = column + firsts[piece]
            continue
        for offset in range(lanes >> 2):
            at = numba.intp(piece) * powers * lanes + 4 * offset
            value = load(table, at + (powers - 1) * lanes)
            for power in range(powers - 2, -1, -1):
                value = multiply_add(value, t, load(table, at + power * lanes))
            store(values, 4 * (i * runs + run + offset), value)
            starts[i, numba.uintp(run + offset)] = column + firsts[piece] + 4 * offset


@kernel
def _interpolate(
    x: Floats,
    pieces: Integers,
    edges: Floats,
    table: Floats,
    nodes: Floats,
    starts: Integers,
    values: Floats,
    run: int,
    column: int,
) -> None:
    """Hermite's cubic from the four rows of `nodes` at the two ends of each piece, and `table`'s lines beyond."""
    lanes, runs, per_unit = nodes.shape[2], starts.shape[1], 1 / (edges[-2] - edges[0])
    for i in range(len(x)):
        coming = 2 * lanes * (numba.intp(pieces[numba.uintp(min(i + _ROWS_AHEAD, len(x) - 1))]) - 1)
        for line in range(0, 4 * lanes + 1, 8):
            prefetch(nodes, coming + line)
        piece = numba.intp(pieces[i])
        distance = x[i] - edges[numba.uintp(piece)]
        t, u = distance * per_unit, distance / (edges[numba.uintp(piece + 1)] - edges[numba.uintp(piece)])
        rise, is_inside = u * u * (3 - 2 * u), 0 < piece < len(nodes)
        for offset in range(lanes >> 2):
            if is_inside:
                at = 2 * lanes * (piece - 1) + 4 * offset
                value = multiply_add(spread(t * u * (u - 1)), load(nodes, at + 3 * lanes), spread(0.0))
                value = multiply_add(spread(t * (1 - u) ** 2), load(nodes, at + lanes), value)
                value = multiply_add(spread(rise), load(nodes, at + 2 * lanes), value)
                value = multiply_add(spread(1 - rise), load(nodes, at), value)
            else:
                at = 4 * lanes * piece + 4 * offset
                value = multiply_add(spread(t), load(table, at + lanes), load(table, at))
            store(values, 4 * (i * runs + run + offset), value)
            starts[i, numba.uintp(run + offset)] = column + 4 * offset


def b_splines(knots: Floats, degree: int) -> Piecewise:
    """The B-splines on `knots`, of which `degree` lie beyond each end. They continue as straight lines."""
    breaks = knots[degree : len(knots) - degree]
    table = np.zeros((len(breaks) + 1, degree + 1, degree + 1))
    _cox_de_boor((knots - breaks[0]) / (breaks[-1] - breaks[0]), table)
    firsts = np.array([0, *range(len(breaks) - 1), len(breaks) - 2])
    return Piecewise(breaks, table, firsts, len(knots) - degree - 1)


def cyclic_b_splines(breaks: Floats, degree: int) -> tuple[Piecewise, Floats]:
    """B-splines that repeat beyond the `breaks`, and the matrix that joins those which are the same function."""
    size, period = len(breaks) - 1, breaks[-1] - breaks[0]
    knots = np.concatenate([breaks[-degree - 1 : -1] - period, breaks, breaks[1 : degree + 1] + period])
    return replace(b_splines(knots, degree), cyclic=True), np.eye(size)[np.arange(size + degree) % size]


@kernel
def _cox_de_boor(knots: Floats, table: Floats) -> None:
    """The recurrence for B-splines, run on polynomial coefficients (de Boor 2001, chapter IX)."""
    pieces, order, _ = table.shape
    for piece in range(pieces):
        left = order - 1 + min(max(piece - 1, 0), pieces - 3)
        origin = knots[order - 1 + max(piece - 1, 0)]
        table[piece, 0, 0] = 1
        for degree in range(1, order):
            for lane in range(degree - 1, -1, -1):
                low, high = knots[left + lane + 1 - degree], knots[left + lane + 1]
                for power in range(degree, -1, -1):
                    rising = (origin - low) * table[piece, power, lane]
                    if power:
                        rising += table[piece, power - 1, lane]
                    table[piece, power, lane + 1] += rising / (high - low)
                    table[piece, power, lane] -= rising / (high - low)
    for power in range(2, order):
        for lane in range(order):
            table[0, power, lane] = table[pieces - 1, power, lane] = 0


def straight_line(values: Floats) -> Basis:
    """What is left of a smooth whose covariate has too few distinct values to show a curve."""
    ends = np.array([values[0], values[-1] if len(values) > 1 else values[0] + max(1.0, abs(values[0]))])
    columns = b_splines(np.repeat(ends, 2), 1)
    return Basis(columns, np.eye(2), diagonalise(np.empty((0, 2)), np.array([[1.0, -1], [1, 1]])), by_values=True)
