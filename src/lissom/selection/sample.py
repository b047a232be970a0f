"""The rows that a search works on: all that are usable, or a seeded sample of many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Integers
from lissom.backends import FIRST_ROW, open_partitions
from lissom.cached import cached_property
from lissom.data import Column, Columns, Factor, concatenate, missing_in
from lissom.data.identifiers import Identifier, as_labels
from lissom.errors import InputError
from lissom.formula.responses import ResponseTerm

_MOST_ROWS = 50_000
_MOST_VALUES = 20_000_000
_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """`weights`, `groups` and `order` name some of its `columns`, if they are set."""

    columns: Columns
    response: Column
    weights: str | None = None
    groups: str | None = None
    order: str | None = None

    @classmethod
    def of(cls, data: Any, response: ResponseTerm, names: Sequence[str], roles: Mapping[str, Any], seed: Any) -> Self:
        """`roles` holds the weights, groups and order: each a column's name, an array or None."""
        roles = {role: given for role, given in roles.items() if given is not None}
        named = {role: given if isinstance(given, str) else f"({role})" for role, given in roles.items()}
        named |= {role: Identifier(name) for role, name in named.items() if role == "groups"}
        arrays = {named[role]: given for role, given in roles.items() if not isinstance(given, str)}
        needed = [*response.columns, *named.values()]
        parts = open_partitions(data, [n for n in dict.fromkeys([*needed, *names]) if n not in arrays], arrays)
        n_rows, size = parts.sum(_count), min(_MOST_ROWS, _MOST_VALUES // max(len(names), 1))
        try:
            chosen = np.sort(np.random.default_rng(seed).choice(n_rows, min(n_rows, size), replace=False))
        except (TypeError, ValueError):
            raise InputError(f"seed must be a whole number of 0 or more, or None, not {seed!r}.") from None
        columns = concatenate(list(parts.derive(_among, chosen, FIRST_ROW).map(_complete, needed)))
        return cls(columns, response.parts[0].evaluate(columns), **named)

    def take(self, rows: Any) -> "Sample":
        return Sample(self.columns.take(rows), self.response[rows], self.weights, self.groups, self.order)

    @cached_property
    def folds(self) -> dict[str, Any]:
        """The arguments of `cross_validate`, where rows cannot be left out one at a time."""
        if self.order is not None:
            return {"folds": "forward", "order": self.order, "n_folds": _N_FOLDS, "groups": self.groups}
        if self.clusters is None:
            return {}
        return {"groups": self.groups, "n_folds": max(min(2 * _N_FOLDS, len(np.unique(self.clusters))), 2), "seed": 0}

    @cached_property
    def clusters(self) -> Integers | None:
        """Rows that may depend on each other: the groups, or else about as many spans of time as each has rows."""
        if self.groups is not None:
            return as_labels(self.columns[self.groups], self.groups).codes
        if self.order is None:
            return None
        times = column.codes if isinstance(column := self.columns[self.order], Factor) else column
        return np.sort(times).searchsorted(times) // max(int(len(times) ** 0.5), 1)


def _count(columns: Columns) -> int:
    return columns.n_rows


def _among(columns: Columns, chosen: Integers, first_row: int) -> Columns:
    return columns.take(chosen[(chosen >= first_row) & (chosen < first_row + columns.n_rows)] - first_row)


def _complete(columns: Columns, needed: list[str]) -> Columns:
    return columns.take(~np.any([missing_in(columns[name]) for name in needed], axis=0))
