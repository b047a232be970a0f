"""The user's fold options, checked, and the plan that they make of some rows."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.folds.assignment import in_order, shuffled, stratified
from lissom.crossval.folds.columns import PLACE, carried, fold_of_level, gather_times, label_codes, used_levels
from lissom.crossval.folds.hashing import HashedCells, Hashes
from lissom.crossval.folds.plan import Plan, Round, cell_type, known_cells
from lissom.crossval.folds.splitters import plan_of_splitter
from lissom.data import Column, Factor
from lissom.design import Observations
from lissom.errors import InputError

MOST_REPEATS = 1000
_ORDERED = ("blocked", "forward")
_FEWEST_HASHED_GROUPS = 10_000  # fewer are listed, and dealt as they are in memory
_MOST_GATHERED_TIMES = 25_000_000


@dataclass(frozen=True, eq=False)
class FoldRule:
    n_folds: int | str = 10
    seed: Any = None
    folds: Any = None
    groups: Any = None
    order: Any = None
    gap: int = 0
    repeats: int = 1

    def __post_init__(self) -> None:
        if not (self._leaves_one_out or _is_whole(self.n_folds, 2)):
            raise InputError(f"n_folds must be a whole number of 2 or more, or 'loo', not {self.n_folds!r}.")
        if not _is_whole(self.gap, 0):
            raise InputError(f"gap must be a whole number of rows, 0 or more, not {self.gap!r}.")
        if not _is_whole(self.repeats, 1) or self.repeats > MOST_REPEATS:
            raise InputError(f"repeats must be a whole number from 1 to {MOST_REPEATS}, not {self.repeats!r}.")
        if isinstance(self.folds, Integral):
            raise InputError(f"folds takes labels, a column or a rule. For a number, write n_folds={self.folds}.")
        if self.kind not in _ORDERED and (self.order is not None or self.gap):
            raise InputError("order and gap apply only to folds='blocked' and folds='forward'.")
        if self.repeats > 1 and (self.kind not in ("random", "stratified") or self._leaves_one_out):
            raise InputError("These folds would be the same in every repeat. Leave repeats out, or use random folds.")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """From the fold options among `options`, which lose them."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    @property
    def kind(self) -> str:
        if isinstance(self.folds, str):
            return self.folds if self.folds in ("stratified", *_ORDERED) else "labels"
        return "random" if self.folds is None else "splitter" if hasattr(self.folds, "get_n_splits") else "labels"

    @property
    def inputs(self) -> dict[str, Any]:
        """What must travel with the rows, by the name that it travels under: each a column's name or an array."""
        roles = ["groups", "order", *(["folds"] if self.kind == "labels" else [])]
        return {self._name(role): getattr(self, role) for role in roles if getattr(self, role) is not None}

    def columns_to_hash(self, used: Iterable[str]) -> tuple[str, ...]:
        """What decides the fold of a row that is not in memory, given the columns that the models use."""
        if self.kind != "random":
            return ()
        return tuple(sorted(used)) if self.groups is None else (self._name("groups"),)

    def needs_places(self, hashes: Hashes | None) -> bool:
        """Whether rows that are not in memory must carry their places in the source."""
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
        elif isinstance(rows, InMemory):
            if self.kind == "splitter":
                return plan_of_splitter(self.folds, rows.part, self.group_codes(rows))
            rounds = self._in_memory(rows, rng)
        elif self.kind in _ORDERED and self.groups is None:
            rounds = [self._ordered_outside_memory(rows, n_rows)]
        else:
            rounds = self._outside_memory(rows, n_rows, hashes, rng)
        return Plan(rounds, len(rounds[0]), len(rounds[0]), self.folds is not None or self.groups is not None)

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
        return given if isinstance(given, str) else f"({role})"

    def _count(self, n_units: int) -> int:
        n_folds = n_units - (self.kind == "forward") if self._leaves_one_out else int(self.n_folds)
        if not 2 <= n_folds <= n_units:
            units = "usable rows" if self.groups is None else "groups"
            raise InputError(f"n_folds is {self.n_folds!r}, but must run from 2 to the number of {units}, {n_units:,}.")
        return n_folds

    def _count_blocks(self, times: Floats) -> int:
        return self._count(len(np.unique(times) if self._leaves_one_out else times))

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

        def by_unit(column: Column | None) -> Floats:
            assert column is not None
            values = column.codes.astype(float) if isinstance(column, Factor) else column
            return values if groups is None else np.bincount(groups, values) / np.bincount(groups)

        def by_row(values: Any) -> Any:
            return values if groups is None else values[groups]

        if self.kind in _ORDERED:
            times = by_unit(np.arange(float(len(part))) if self.order is None else carried(part, self._name("order")))
            return [in_order(by_row(times), self._count_blocks(times), self.gap, self.kind == "forward")]
        deal = partial(shuffled, n_units) if self.kind == "random" else partial(stratified, by_unit(part.response))
        return [Round.of_partition(known_cells(by_row(deal(n_folds, rng))), n_folds) for _ in range(self.repeats)]

    def _ordered_outside_memory(self, rows: Partitions[Observations], n_rows: int) -> Round:
        if n_rows > _MOST_GATHERED_TIMES:
            raise InputError(
                f"folds={self.folds!r} sorts one number for each row in memory, and {n_rows:,} rows are over the limit "
                f"of {_MOST_GATHERED_TIMES:,}. Use a column of fold labels."
            )
        times, time_of = gather_times(rows, PLACE if self.order is None else self._name("order"))
        return in_order(times, self._count_blocks(times), self.gap, self.kind == "forward", time_of)

    def _outside_memory(
        self, rows: Partitions[Observations], n_rows: int, hashes: Hashes | None, rng: np.random.Generator
    ) -> list[Round]:
        if hashes is None or (self._leaves_one_out and self.groups is None):
            asked = "n_folds='loo'" if self.kind == "random" else f"folds={self.folds!r}"
            asked += " with groups" if self.kind in _ORDERED else ""
            raise InputError(
                f"{asked} needs all rows in memory. Load the data first, or use random folds, groups, or a column of "
                "fold labels."
            )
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


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
