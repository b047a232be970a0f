"""Rows regrouped into ranges of their position, each with the rows around it that its neighbourhoods reach.

A group is a position of its own, with a reach of zero.
"""

from dataclasses import dataclass
from hashlib import blake2b
from math import ulp
from typing import Any, Self
from zlib import crc32

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import Partitions, Pieces
from lissom.data import Column, Columns, Factor
from lissom.design import Observations
from lissom.design.summary import mixed_types
from lissom.errors import InputError

_SAMPLED_PER_PART = 100
_FARTHEST = 1e300  # past any two values' distance, and safe to double
_MOST_EXTRA_ROWS = 5_000_000  # that a range may hold, beyond twice the largest part of the source

# The columns of a piece, beside the model's variables. No expression is written like these.
_POSITION, _IS_OWN, _RESPONSE, _WEIGHTS, _OFFSET = "<position>", "<own>", "<response>", "<weights>", "<offset {}>"
_UPPER = "<upper end>"  # of a censored response


@dataclass(frozen=True, eq=False)
class Ranges:
    """Range j owns the positions from `edges[j]` up to, but not including, `edges[j + 1]`."""

    name: str
    distance: float | None  # None for groups
    reach: float
    edges: Floats

    @classmethod
    def of(cls, rows: Partitions[Observations], neighbours: tuple[str, float] | str) -> Self:
        """About as many ranges as there are parts, from one pass that samples the positions."""
        name, distance = (neighbours, None) if isinstance(neighbours, str) else neighbours
        samples, sizes, extents, are_text = zip(*rows.sum(_sample, name, distance), strict=True)
        if any(are_text) and not all(are_text):
            raise mixed_types(name)
        # The distance is inclusive, and must stay so when it is 0.3 and the rows are at 0.1 and 0.4.
        reach = min(distance + 4 * ulp(max(extents) + distance), _FARTHEST) if distance else 0.0

        order = np.argsort(samples, axis=None)
        sampled = np.ravel(samples)[order]
        stands_for = np.repeat(sizes, _SAMPLED_PER_PART)[order] / _SAMPLED_PER_PART  # rows, for each sampled position
        rows_before = np.append(0, stands_for.cumsum())
        ranges = cls(name, distance, reach, _even_edges(sampled, rows_before, len(sizes), reach))

        first, last = ranges._held(sampled)
        if (most := (rows_before[last] - rows_before[first]).max()) > _MOST_EXTRA_ROWS + 2 * max(sizes):
            raise InputError(
                f"The neighbourhoods in {name!r} need about {most:,.0f} rows in memory at once, over the limit of "
                f"{_MOST_EXTRA_ROWS:,} more than two parts of the data. Narrow them, or use smaller groups."
            )
        return ranges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def cut(self, rows: Observations) -> Pieces:
        """What these rows give to each range."""
        if not len(rows):
            return []
        positions = _positions(rows, self.name, self.distance)
        order = positions.argsort(kind="stable")
        columns, positions, pieces = _as_columns(rows, positions).take(order), positions[order], []
        first, last = self._held(positions)
        for j in np.flatnonzero(first < last).tolist():
            held = slice(first[j], last[j])
            is_own = (self.edges[j] <= positions[held]) & (positions[held] < self.edges[j + 1])
            values = {name: _compact(column[held]) for name, column in columns.values.items()}
            pieces.append((j, Columns(values | {_IS_OWN: is_own.astype(float)}, len(is_own), columns.dates)))
        return pieces

    def _held(self, ordered: Floats) -> tuple[Integers, Integers]:
        """Each range's slice of sorted positions. The covariance needs the neighbours of its rows' neighbours."""
        lows, highs, reach = self.edges[:-1], self.edges[1:], self.reach
        ends = ordered.searchsorted(highs + reach + reach, "right" if reach else "left")
        return ordered.searchsorted(lows - reach - reach), ends


def sorted_range(joined: Columns, n_predictors: int) -> tuple[Observations, Floats, Booleans]:
    """From a range's joined pieces, its rows in order, their positions, and which of them it owns."""
    values: dict[str, Any] = joined.take(np.argsort(np.asarray(joined[_POSITION]), kind="stable")).values
    positions, is_own = values.pop(_POSITION), values.pop(_IS_OWN) > 0
    response, weights = values.pop(_RESPONSE), values.pop(_WEIGHTS, None)
    if _UPPER in values:
        response = np.column_stack([response, values.pop(_UPPER)])
    offsets = tuple(values.pop(_OFFSET.format(k), None) for k in range(n_predictors))
    return Observations(Columns(values, joined.n_rows, joined.dates), offsets, response, weights), positions, is_own


def _even_edges(sampled: Floats, rows_before: Floats, count: int, reach: float) -> Floats:
    """Of at most `count` ranges, which each own a sampled position, and about as many rows as each other."""
    cuts = sampled[rows_before[1:].searchsorted(np.arange(1, count) * rows_before[-1] / count)]
    cuts = cuts[cuts > sampled[0]]
    # Ranges that were narrow beside the reach would hold each row many times over.
    _, apart = np.unique(cuts // (4 * reach) if reach else cuts, return_index=True)
    return np.concatenate([[-np.inf], cuts[apart], [np.inf]])


def _as_columns(rows: Observations, positions: Floats) -> Columns:
    extras = {_POSITION: positions, _RESPONSE: rows.response, _WEIGHTS: rows.weights}
    if isinstance(rows.response, np.ndarray) and rows.response.ndim == 2:
        extras[_RESPONSE], extras[_UPPER] = rows.response.T.copy()
    extras |= {_OFFSET.format(k): offset for k, offset in enumerate(rows.offsets)}
    present = {name: column for name, column in extras.items() if column is not None}
    return Columns(rows.variables.values | present, len(rows), rows.variables.dates)


def _compact(column: Column) -> Column:
    """A small piece need not bring all the levels of its part."""
    if not isinstance(column, Factor) or len(column.levels) <= max(len(column), 2):
        return column
    used, codes = np.unique(column.codes, return_inverse=True)
    return Factor(codes.astype(np.int32), tuple(column.levels[code] for code in used), column.order)


def _sample(rows: Observations, name: str, distance: float | None) -> list[tuple[Floats, int, float, bool]]:
    """Some positions, the number of rows, the largest position, and whether the column holds text."""
    if not len(rows):
        return []
    positions, response = _positions(rows, name, distance), rows.response
    # Parts that share a layout, as the series of several sensors do, must not all sample the same places.
    seed = crc32(np.ascontiguousarray(response.codes if isinstance(response, Factor) else response).data)
    sample = np.random.default_rng(seed).choice(positions, _SAMPLED_PER_PART)
    assert rows.carried is not None
    return [(sample, len(rows), float(np.abs(positions).max()), isinstance(rows.carried[name], Factor))]


def _positions(rows: Observations, name: str, distance: float | None) -> Floats:
    assert rows.carried is not None
    column = rows.carried[name]
    if not isinstance(column, Factor):
        return column
    if distance is not None:
        raise InputError(f"neighbours: {name!r} holds text, so it has no distances. For groups, pass {name!r} alone.")
    # Codes differ from part to part, so a label lies where 62 bits of its hash say: they spell a number from 0 to 2.
    digests = b"".join(blake2b(level.encode(errors="surrogatepass"), digest_size=8).digest() for level in column.levels)
    return (np.frombuffer(digests, "<u8") >> 2).view(float)[column.codes]
