"""The one form that every kind of fold takes.

Each row lies in a numbered cell. A fold tests one range of cells, and trains on those outside a range that contains it.
Plain folds have a cell each; a gap, or the future of a forward fold, widens the dropped range.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Integers
from lissom.cached import cached_property
from lissom.design import Observations

Cells = Callable[[Observations], Integers]
UNTESTED = -1


@dataclass(frozen=True, eq=False)
class Round:
    """Folds that test no row twice. `tested` and `dropped` hold a half-open range of cells for each, in order."""

    cells: Cells
    n_cells: int
    tested: Integers
    dropped: Integers

    @classmethod
    def of_partition(cls, cells: Cells, n_folds: int, n_untested: int = 0) -> Self:
        """Fold k tests cell k, and trains on all others."""
        ranges = np.lib.stride_tricks.sliding_window_view(np.arange(n_folds + 1), 2)
        return cls(cells, n_folds + n_untested, ranges, ranges)

    @classmethod
    def of_one(cls, roles: Cells) -> Self:
        """A single fold, whose cells are the rows' `roles`."""
        return cls(roles, 3, np.array([[1, 2]]), np.array([[1, 3]]))

    @staticmethod
    def roles(tested: Booleans, dropped: Booleans) -> Integers:
        """0 for a training row, 1 for a test row, and 2 for one that is neither."""
        return np.where(tested, 1, 2 * dropped).astype(np.uint8)

    def __len__(self) -> int:
        return len(self.tested)

    @property
    def is_partition(self) -> bool:
        return self.dropped is self.tested and self.n_cells == len(self)

    def fold_ids(self, rows: Observations) -> Integers:
        """The fold that tests each row."""
        cells = self.cells(rows)
        return cells.astype(np.intp) if self.is_partition else self._fold_of_cell[cells]

    @cached_property
    def _fold_of_cell(self) -> Integers:
        cells = np.arange(self.n_cells)
        folds = np.minimum(self.tested[:, 1].searchsorted(cells, "right"), len(self) - 1)
        return np.where((self.tested[folds, 0] <= cells) & (cells < self.tested[folds, 1]), folds, UNTESTED)


@dataclass(frozen=True, eq=False)
class Plan:
    rounds: list[Round]
    n_folds: int
    n_disjoint: float  # how many folds it takes to test each row once; the standard error divides by its root
    weighs_by_size: bool
    has_independent_rows: bool = False  # whether the folds take each row for a draw of its own

    @property
    def n_fits(self) -> int:
        return sum(map(len, self.rounds))


def known_cells(cells: Integers) -> Cells:
    """For rows in memory, whose cells can simply be listed."""
    return partial(_listed, cells)


def cell_type(n_cells: int) -> np.dtype:
    """The narrowest type is the quickest to scatter, and NumPy sorts up to 16 bits in linear time."""
    return np.min_scalar_type(n_cells)


def _listed(cells: Integers, rows: Observations) -> Integers:
    return cells
