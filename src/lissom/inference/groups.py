"""Sums over groups of rows, which add up across the parts of the data."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Columns, Factor, concatenate
from lissom.data.identifiers import label_numbers


@dataclass(frozen=True, eq=False)
class GroupSums:
    """`sums[j]` belongs to row j of `keys`."""

    keys: Columns
    sums: Floats

    def __add__(self, other: "GroupSums") -> "GroupSums":
        keys, groups = group_rows(concatenate([self.keys, other.keys]))
        sums = np.zeros((keys.n_rows, *self.sums.shape[1:]))
        np.add.at(sums, groups, np.concatenate([self.sums, other.sums]))
        return GroupSums(keys, sums)


def group_rows(keys: Columns) -> tuple[Columns, Integers]:
    """The distinct rows in order, and each row's place among them. A missing value is a value like any other."""
    firsts, groups = np.arange(min(keys.n_rows, 1)), np.zeros(keys.n_rows, np.intp)
    for name, column in keys.values.items():
        labels = column.codes if isinstance(column, Factor) else label_numbers(column, name)
        values, codes = np.unique(labels, return_inverse=True)
        _, firsts, groups = np.unique(groups * len(values) + codes, return_index=True, return_inverse=True)
    return keys.take(firsts), groups
