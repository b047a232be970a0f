"""The user's fold options, checked, and the plan that they make of some rows."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.folds.columns import PLACE, Gathered, fold_of_level, label_codes, places_of, times_of, used_levels
from lissom.crossval.folds.hashing import HashedCells, Hashes
from lissom.crossval.folds.ordered import Blocks, check_row_order, grouped_in_order
from lissom.crossval.folds.plan import Plan, Round, cell_type, known_cells
from lissom.crossval.folds.shuffled import shuffled, strata_of, stratified
from lissom.crossval.folds.splitters import plan_of_splitter
from lissom.data.chronology import check_year_is_not_last
from lissom.data.identifiers import Identifier
from lissom.design import Observations
from lissom.errors import InputError
from lissom.fitting.dependence.regrouping import Nearness

MOST_REPEATS = 1000
_ORDERED = ("blocked", "forward")
_FEWEST_HASHED_GROUPS = 10_000  # fewer are listed, and dealt as they are in memory
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "min": "minutes", "s": "seconds"}
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|min(?:utes?)?|s(?:econds?)?)", re.IGNORECASE
)
_MOST_GATHERED_TIMES = 25_000_000


@dataclass(frozen=True, eq=False)
class FoldRule:
    n_folds: int | str = 10
    seed: Any = None
    folds: Any = None
    groups: Any = None
    order: Any = None
    gap: Any = 0
    repeats: int = 1
    coordinates: Any = None

    def __post_init__(self) -> None:
        if not (self._leaves_one_out or _is_whole(self.n_folds, 2)):
            raise InputError(f"n_folds must be a whole number of 2 or more, or 'loo', not {self.n_folds!r}.")
        object.__setattr__(self, "gap", _read_distance(self.gap) if self.kind == "spatial" else _read_gap(self.gap))
        if not _is_whole(self.repeats, 1) or self.repeats > MOST_REPEATS:
            raise InputError(f"repeats must be a whole number from 1 to {MOST_REPEATS}, not {self.repeats!r}.")
        if isinstance(self.folds, Integral):
            raise InputError(f"folds takes labels, a column or a rule. For a number, write n_folds={self.folds}.")
        if self.kind not in _ORDERED and self.order is not None:
            raise InputError("order applies only to folds='blocked' and folds='forward'.")
        if self.kind not in (*_ORDERED, "spatial") and self.gap:
            raise InputError("gap applies only to folds='blocked', folds='forward' and folds='spatial'.")
        if (self.kind == "spatial") != (self.coordinates is not None) or not _are_names(self.coordinates):
            raise InputError("folds='spatial' goes with the names of columns, as in coordinates=['east', 'north'].")
        if self.repeats > 1 and (self.kind not in ("random", "stratified", "spatial") or self._leaves_one_out):
            raise InputError("These folds would be the same in every repeat. Leave repeats out, or use random folds.")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """From the fold options among `options`, which lose them."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    def keeping_apart(self, nearness: Nearness, rows: Partitions[Observations]) -> Self:
        """Folds that keep dependent rows together, in place of random ones that nobody asked for.

        A panel is cut along its longer side: between groups if they outnumber their rows, and otherwise within them.
        """
        if self.folds is not None or self.groups is not None or self.repeats > 1 or self._leaves_one_out:
            return self
        if nearness.groups is not None:
            n_groups = len(used_levels(rows, Identifier(nearness.groups)))
            if not nearness.coordinates or n_groups**2 >= rows.sum(len):
                return replace(self, groups=nearness.groups, n_folds=max(min(int(self.n_folds), n_groups), 2))
        if len(nearness.coordinates) > 1:
            return replace(self, folds="spatial", coordinates=nearness.coordinates)
        return replace(self, folds="blocked", order=nearness.coordinates[0])

    @property
    def kind(self) -> str:
        if isinstance(self.folds, str):
            return self.folds if self.folds in ("random", "stratified", "spatial", *_ORDERED) else "labels"
        return "random" if self.folds is None else "splitter" if hasattr(self.folds, "get_n_splits") else "labels"

    @property
    def inputs(self) -> dict[str, Any]:
        """What must travel with the rows, by the name that it travels under: each a column's name or an array."""
        roles = ["groups", "order", *(["folds"] if self.kind == "labels" else [])]
        given = {self._name(role): getattr(self, role) for role in roles if getattr(self, role) is not None}
        return given | {name: name for name in self.coordinates or ()}

    def columns_to_hash(self, used: Iterable[str]) -> tuple[str, ...]:
        """What decides the fold of a row that is not in memory, given the columns that the models use."""
        if self.kind != "random":
            return ()
        return tuple(sorted(used)) if self.groups is None else (self._name("groups"),)

    def needs_places(self, hashes: Hashes | None) -> bool:
        """Whether the rows must carry their places in the source."""
        if self.kind in _ORDERED:
            return self.order is None
        return hashes is not None and self.groups is None and hashes.are_heavily_tied

    def plan(self, rows: Partitions[Observations], n_rows: int, hashes: Hashes | None) -> Plan:
        """`hashes` are those of the `columns_to_hash`, if there are any."""
        try:
            rng = np.random.default_rng(self.seed)
        except (TypeError, ValueError):
            raise InputError(f"seed must be a whole number of 0 or more, or None, not {self.seed!r}.") from None
        if self.kind == "labels":
            rounds = [self._labelled(rows)]
        elif self.kind in _ORDERED:
            rounds = self._in_time(rows, n_rows, rng)
        elif self.kind == "spatial":
            rounds = self._in_space(rows, n_rows, rng)
        elif not isinstance(rows, InMemory):
            rounds = self._outside_memory(rows, n_rows, hashes, rng)
        elif self.kind == "splitter":
            return plan_of_splitter(self.folds, rows.part, self.group_codes(rows))
        else:
            rounds = self._in_memory(rows, rng)
        n_folds = sum(map(len, rounds)) // self.repeats
        is_plain = self.groups is None and self.kind in ("random", "stratified")
        weighs_by_size = self.kind != "random" or self.groups is not None
        return Plan(rounds, n_folds, n_folds, weighs_by_size=weighs_by_size, has_independent_rows=is_plain)

    def group_codes(self, rows: Partitions[Observations]) -> Integers | None:
        """Each row's group, counted from 0."""
        if self.groups is None:
            return None
        name = self._name("groups")
        return np.concatenate(list(rows.map(label_codes, name, used_levels(rows, name))))

    @property
    def _leaves_one_out(self) -> bool:
        return isinstance(self.n_folds, str) and self.n_folds.lower() == "loo"

    def _name(self, role: str) -> str:
        given = getattr(self, role)
        name = given if isinstance(given, str) else f"({role})"
        return name if role == "order" else Identifier(name)

    def _count(self, n_units: int) -> int:
        n_folds = n_units - (self.kind == "forward") if self._leaves_one_out else int(self.n_folds)
        if not 2 <= n_folds <= n_units:
            units = "usable rows" if self.groups is None else "groups"
            raise InputError(f"n_folds is {self.n_folds!r}, but must run from 2 to the number of {units}, {n_units:,}.")
        return n_folds

    def _labelled(self, rows: Partitions[Observations]) -> Round:
        name = self._name("folds")
        levels = used_levels(rows, name)
        if len(levels) < 2:
            raise InputError(f"folds needs two or more labels, but every usable row has {levels[0]!r}.")
        cells = partial(fold_of_level, name, levels, np.arange(len(levels), dtype=cell_type(len(levels))))
        if (groups := self.group_codes(rows)) is not None:
            folds, of_group = np.concatenate(list(rows.map(cells))), np.zeros(groups.max() + 1, np.intp)
            of_group[groups] = folds
            if (of_group[groups] != folds).any():
                raise InputError("The labels in folds part some of the groups. Leave out either folds or groups.")
        return Round.of_partition(cells, len(levels))

    def _in_memory(self, rows: InMemory[Observations], rng: np.random.Generator) -> list[Round]:
        part, groups = rows.part, self.group_codes(rows)
        n_units = len(part) if groups is None else int(groups.max()) + 1
        n_folds = self._count(n_units)
        if self.kind == "random":
            deal = partial(shuffled, n_units)
        else:
            y = strata_of(part)
            deal = partial(stratified, y if groups is None else np.bincount(groups, y) / np.bincount(groups))
        dealt = (deal(n_folds, rng) for _ in range(self.repeats))
        return [Round.of_partition(known_cells(each if groups is None else each[groups]), n_folds) for each in dealt]

    def _in_time(self, rows: Partitions[Observations], n_rows: int, rng: np.random.Generator) -> list[Round]:
        forward, name = self.kind == "forward", PLACE if self.order is None else self._name("order")
        times = self._gather(rows, n_rows, partial(times_of, name, must_be_dates=isinstance(self.gap, timedelta)))
        if self.order is None:
            check_row_order(rows, forward=forward)
        else:
            check_year_is_not_last(times.values, name)  # a partition of one day shows nothing
        if (groups := self.group_codes(rows)) is not None:
            n_folds = self._count(int(groups.max()) + 1)
            return grouped_in_order(times.values, groups, n_folds, self.gap, rng, forward=forward)
        n_folds = self._count(len(np.unique(times.values)) if self._leaves_one_out else n_rows)
        return [Blocks.of(times.values, n_folds, self.gap, forward=forward).round(times)]

    def _in_space(self, rows: Partitions[Observations], n_rows: int, rng: np.random.Generator) -> list[Round]:
        from lissom.crossval.folds.spatial import distinct_places, spatial_rounds

        places, anchors = self._gather(rows, n_rows, partial(places_of, self.coordinates)), None
        if (groups := self.group_codes(rows)) is not None:
            totals = np.column_stack([np.bincount(groups, values) for values in places.values.T])
            anchors = (totals / np.bincount(groups)[:, None])[groups]
        units = places.values if anchors is None else anchors
        n_folds = self._count(len(distinct_places(units)) if self._leaves_one_out else n_rows)
        return [each for _ in range(self.repeats) for each in spatial_rounds(places, anchors, n_folds, self.gap, rng)]

    def _gather(self, rows: Partitions[Observations], n_rows: int, read: Callable[[Observations], Floats]) -> Gathered:
        if not isinstance(rows, InMemory):
            if self.groups is not None:
                raise _needs_memory(f"folds={self.folds!r} with groups")
            if n_rows > _MOST_GATHERED_TIMES:
                raise InputError(
                    f"folds={self.folds!r} holds each row's time or place in memory, and {n_rows:,} rows are over the "
                    f"limit of {_MOST_GATHERED_TIMES:,}. Use a column of fold labels."
                )
        return Gathered.of(rows, read)

    def _outside_memory(
        self, rows: Partitions[Observations], n_rows: int, hashes: Hashes | None, rng: np.random.Generator
    ) -> list[Round]:
        if hashes is None or (self._leaves_one_out and self.groups is None):
            asked = "n_folds='loo'" if self.kind == "random" else f"folds={self.folds!r}"
            raise _needs_memory(asked)
        columns = (*hashes.columns, PLACE) if self.needs_places(hashes) else hashes.columns
        cells: list[Any]
        if self.groups is not None and (self._leaves_one_out or hashes.fewest_distinct < _FEWEST_HASHED_GROUPS):
            levels = used_levels(rows, columns[0])
            n_folds = self._count(len(levels))
            dealt = (shuffled(len(levels), n_folds, rng) for _ in range(self.repeats))
            cells = [partial(fold_of_level, columns[0], levels, folds) for folds in dealt]
        else:
            n_folds, salts = self._count(n_rows), rng.integers(2**63, size=self.repeats).tolist()
            cells = [HashedCells(columns, n_folds, salt) for salt in salts]
        return [Round.of_partition(each, n_folds) for each in cells]


def _needs_memory(asked: str) -> InputError:
    return InputError(
        f"{asked} needs all rows in memory. Load the data first, or use random folds, groups, or a column of fold "
        "labels."
    )


def _read_gap(gap: Any) -> int | timedelta:
    duration = gap
    with suppress(OverflowError):
        if isinstance(gap, str) and (match := _DURATION.fullmatch(gap.strip())):
            unit = next(unit for start, unit in _UNITS.items() if match[2].lower().startswith(start))
            duration = timedelta(**{unit: float(match[1])})
        elif isinstance(gap, np.timedelta64):
            duration = gap.astype("m8[us]").item() if np.datetime_data(gap.dtype)[0] != "generic" else None
    if isinstance(duration, timedelta) and duration >= timedelta(0):
        return duration
    if _is_whole(duration, 0):
        return int(duration)
    raise InputError(f"gap must be a whole number of times, 0 or more, or a duration such as '7 days', not {gap!r}.")


def _read_distance(gap: Any) -> float:
    if not isinstance(gap, Real) or isinstance(gap, np.timedelta64) or not 0 <= float(gap) < np.inf:
        raise InputError(f"For spatial folds, gap must be a distance of 0 or more, not {gap!r}.")
    return float(gap)


def _are_names(names: Any) -> bool:
    return names is None or (isinstance(names, list | tuple) and bool(names) and all(isinstance(n, str) for n in names))


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
