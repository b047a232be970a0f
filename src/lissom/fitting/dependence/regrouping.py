"""Rows regrouped into sorted ranges, each with the rows around it that lie within reach.

A row's key is its group, or its first coordinate. With both it is the complex number group + i coordinate, because
NumPy sorts and searches those by one part and then the other.
"""

from dataclasses import dataclass, replace
from math import ulp
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import Partitions, Pieces
from lissom.data import Column, Columns, Factor
from lissom.data.chronology import read_times
from lissom.data.hashes import label_hashes
from lissom.data.identifiers import Identifier, label_numbers
from lissom.data.times import parse_time
from lissom.design import Observations
from lissom.design.summary import mixed_types
from lissom.errors import InputError
from lissom.ties import cancellation_error

_SAMPLED_PER_PART = 100
_FARTHEST = 1e300  # past any two values' distance, and safe to double
_MOST_EXTRA_ROWS = 5_000_000  # that a range may hold, beyond twice the largest part of the source

# The columns of a piece, beside the model's variables. No expression is written like these.
_KEY, _IMAGINARY, _COORDINATE = "<key>", "<imaginary part>", "<coordinate "
_IS_OWN, _RESPONSE, _WEIGHTS, _OFFSET = "<own>", "<response>", "<weights>", "<offset {}>"
_UPPER = "<upper end>"  # of a censored response


@dataclass(frozen=True)
class Nearness:
    """Two rows are near if they are in one group, and within the distance in the coordinates."""

    coordinates: tuple[str, ...]
    distance: float
    groups: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.coordinates if self.groups is None else (*self.coordinates, Identifier(self.groups))

    def __str__(self) -> str:
        return " and ".join(map(repr, self.columns))

    def read(self, rows: Observations) -> tuple[np.ndarray, list[Floats]]:
        """The rows' keys, and their coordinates after the first."""
        assert rows.carried is not None
        if self.groups is None:
            first, *others = (self._coordinate(rows.carried, name) for name in self.coordinates)
            return first, others
        groups = _group_numbers(rows.carried[self.groups], self.groups)
        if not self.coordinates:
            return groups, []
        first, others = replace(self, groups=None).read(rows)
        return groups + 1j * first, others

    def _coordinate(self, columns: Columns, name: str) -> Floats:
        column = columns[name]
        if self.distance and isinstance(column, Factor) and parse_time(column.levels[column.codes[0]]) is None:
            raise InputError(f"neighbours: {name!r} holds text, so it has no distances. For groups, pass it alone.")
        return read_times(columns, name)[0]


def first_coordinate(keys: np.ndarray) -> Floats:
    return keys.imag if np.iscomplexobj(keys) else keys


def displacement(keys: np.ndarray, distance: float) -> complex:
    """What moves such keys along the first coordinate."""
    return 1j * distance if np.iscomplexobj(keys) else distance


class SortedRange(NamedTuple):
    rows: Observations
    keys: np.ndarray
    others: list[Floats]  # the coordinates after the first
    is_own: Booleans
    columns: Columns  # all of it, as sorted pieces

    @classmethod
    def of(cls, joined: Columns, n_predictors: int) -> "SortedRange":
        """From a range's joined pieces."""
        keys: Any = joined[_KEY] + 1j * np.asarray(joined[_IMAGINARY]) if _IMAGINARY in joined else joined[_KEY]
        keys, joined = _sorted(keys, joined)
        values: dict[str, Any] = {name: joined[name] for name in joined.values if name not in (_KEY, _IMAGINARY)}
        others = [values.pop(name) for name in list(values) if name.startswith(_COORDINATE)]
        is_own, response, weights = values.pop(_IS_OWN) > 0, values.pop(_RESPONSE), values.pop(_WEIGHTS, None)
        if _UPPER in values:
            response = np.column_stack([response, values.pop(_UPPER)])
        offsets = tuple(values.pop(_OFFSET.format(k), None) for k in range(n_predictors))
        rows = Observations(replace(joined, values=values), offsets, response, weights)
        return cls(rows, keys, others, is_own, joined)

    def near_own(self, reach: float) -> Integers:
        """The rows whose keys are within reach of the range's own."""
        (low, high), step = self.keys[self.is_own][[0, -1]], displacement(self.keys, reach)
        return np.arange(self.keys.searchsorted(low - step), self.keys.searchsorted(high + step, "right"))


@dataclass(frozen=True, eq=False)
class Ranges:
    """Range j owns the keys from `edges[j]` up to, but not including, `edges[j + 1]`."""

    nearness: Nearness
    reach: float
    edges: np.ndarray
    are_dates: bool  # whether the first coordinate holds them

    @classmethod
    def of(cls, rows: Partitions[Observations], nearness: Nearness) -> Self:
        """About as many ranges as there are parts, from one pass that samples the keys."""
        samples, sizes, extents, are_text, are_dates = zip(*rows.sum(_sample, nearness), strict=True)
        for name, each in zip(nearness.columns, zip(*are_text, strict=True), strict=True):
            if any(each) and not all(each):
                raise mixed_types(name)
        # The distance is inclusive, and must stay so when it is 0.3 and the rows are at 0.1 and 0.4.
        distance = nearness.distance
        slack = 4 * ulp(max(extents) + distance) + cancellation_error(distance)
        reach = min(distance + slack, _FARTHEST) if distance else 0.0

        order = np.argsort(samples, axis=None)
        sampled = np.ravel(samples)[order]
        stands_for = np.repeat(sizes, _SAMPLED_PER_PART)[order] / _SAMPLED_PER_PART  # rows, for each sampled key
        rows_before = np.append(0, stands_for.cumsum())
        ranges = cls(nearness, reach, _even_edges(sampled, rows_before, len(sizes), reach), all(are_dates))

        first, last = ranges._held(sampled)
        if (most := (rows_before[last] - rows_before[first]).max()) > _MOST_EXTRA_ROWS + 2 * max(sizes):
            raise InputError(
                f"The neighbourhoods in {nearness} need about {most:,.0f} rows in memory at once, over the limit of "
                f"{_MOST_EXTRA_ROWS:,} more than two parts of the data. Narrow them, or use smaller groups."
            )
        return ranges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def cut(self, rows: Observations) -> Pieces:
        """What these rows give to each range."""
        if not len(rows):
            return []
        keys, others = self.nearness.read(rows)
        (keys, columns), pieces = _sorted(keys, _as_columns(rows, keys, others)), []
        first, last = self._held(keys)
        for j in np.flatnonzero(first < last).tolist():
            piece, held = columns.take(slice(first[j], last[j])), keys[first[j] : last[j]]
            is_own = np.zeros(len(held))
            is_own[slice(*held.searchsorted(self.edges[j : j + 2]))] = 1
            values = {name: _compact(column) for name, column in piece.values.items()}
            pieces.append((j, replace(piece, values=values | {_IS_OWN: is_own})))
        return pieces

    def _held(self, keys: np.ndarray) -> tuple[Integers, Integers]:
        """Each range's slice of sorted keys. The covariance needs the neighbours of its rows' neighbours."""
        lows, highs, step = self.edges[:-1], self.edges[1:], displacement(keys, self.reach)
        ends = keys.searchsorted(highs + step + step, "right" if self.reach else "left")
        return keys.searchsorted(lows - step - step), ends


def _sorted(keys: np.ndarray, columns: Columns) -> tuple[np.ndarray, Columns]:
    if (keys[:-1] <= keys[1:]).all():
        return keys, columns
    order = keys.argsort(kind="stable")
    return keys[order], columns.take(order)


def _even_edges(sampled: np.ndarray, rows_before: Floats, count: int, reach: float) -> np.ndarray:
    """Of at most `count` ranges, which each own a sampled key, and about as many rows as each other."""
    cuts = sampled[rows_before[1:].searchsorted(np.arange(1, count) * rows_before[-1] / count)]
    cuts = cuts[cuts > sampled[0]]
    # Ranges that were narrow beside the reach would hold each row many times over.
    groups = cuts.real if np.iscomplexobj(cuts) else 0.0
    coarse = groups + 1j * (first_coordinate(cuts) // (4 * reach)) if reach else cuts
    _, apart = np.unique(coarse, return_index=True)
    return np.concatenate([[-np.inf], cuts[apart], [np.inf]])


def _as_columns(rows: Observations, keys: np.ndarray, others: list[Floats]) -> Columns:
    extras = {_KEY: np.ascontiguousarray(keys.real), _RESPONSE: rows.response, _WEIGHTS: rows.weights}
    extras[_IMAGINARY] = keys.imag.copy() if np.iscomplexobj(keys) else None
    extras |= {f"{_COORDINATE}{k}>": values for k, values in enumerate(others)}
    if isinstance(rows.response, np.ndarray) and rows.response.ndim == 2:
        extras[_RESPONSE], extras[_UPPER] = rows.response.T.copy()
    extras |= {_OFFSET.format(k): offset for k, offset in enumerate(rows.offsets)}
    present = {name: column for name, column in extras.items() if column is not None}
    return Columns(rows.variables.values | present, len(rows), rows.variables.types)


def _compact(column: Column) -> Column:
    """A small piece need not bring all the levels of its part."""
    if not isinstance(column, Factor) or len(column.levels) <= max(len(column), 2):
        return column
    used, codes = np.unique(column.codes, return_inverse=True)
    return Factor(codes.astype(np.int32), tuple(column.levels[code] for code in used), column.order)


class _Sample(NamedTuple):
    keys: np.ndarray
    n_rows: int
    extent: float  # the largest coordinate
    are_text: list[bool]  # for each column
    are_dates: bool


def _sample(rows: Observations, nearness: Nearness) -> list[_Sample]:
    if not len(rows):
        return []
    (keys, others), response = nearness.read(rows), rows.response
    # Parts that share a layout, as the series of several sensors do, must not all sample the same places.
    seed = crc32(np.ascontiguousarray(response.codes if isinstance(response, Factor) else response).data)
    sample = np.random.default_rng(seed).choice(keys, _SAMPLED_PER_PART)
    assert rows.carried is not None
    extent = max(float(np.abs(values).max()) for values in (first_coordinate(keys), *others))
    are_text = [isinstance(rows.carried[name], Factor) for name in nearness.columns]
    are_dates = any(read_times(rows.carried.take(slice(1)), name)[1] for name in nearness.coordinates[:1])
    return [_Sample(sample, len(rows), extent, are_text, are_dates)]


def _group_numbers(column: Column, name: str) -> Floats:
    if not isinstance(column, Factor):
        return label_numbers(column, name)
    # Codes differ from part to part, so a label lies where 62 bits of its hash say: they spell a number from 0 to 2.
    return (label_hashes(column.levels) >> 2).view(float)[column.codes]
