"""Random folds for data that are not in memory: a row's fold follows from its values, wherever the row lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Integers
from lissom.crossval.folds.columns import carried
from lissom.crossval.folds.plan import cell_type
from lissom.data.hashes import row_hashes
from lissom.design import Observations

_BUCKET_BITS = 16


@dataclass(frozen=True)
class HashedCells:
    columns: tuple[str, ...]
    n_folds: int
    salt: int

    def __call__(self, rows: Observations) -> Integers:
        hashes = _hashes(rows, self.columns, self.salt)
        return ((hashes >> 32) * self.n_folds >> 32).astype(cell_type(self.n_folds))


@dataclass(frozen=True, eq=False)
class Hashes:
    """A histogram of the hashes of some columns, from which to judge how many distinct rows there are."""

    columns: tuple[str, ...]
    counts: Integers

    @classmethod
    def of(cls, rows: Observations, columns: tuple[str, ...]) -> Self:
        buckets = _hashes(rows, columns, 0) >> (64 - _BUCKET_BITS)
        return cls(columns, np.bincount(buckets.astype(np.intp), minlength=2**_BUCKET_BITS))

    def __add__(self, other: "Hashes") -> "Hashes":
        return Hashes(self.columns, self.counts + other.counts)

    @property
    def fewest_distinct(self) -> int:
        return int(np.count_nonzero(self.counts))

    @property
    def are_heavily_tied(self) -> bool:
        """Whether equal rows are so common that holding them out together would bias the score.

        Distinct rows give a mean squared count of m + m^2, for the mean count m. Ties must double that.
        """
        mean = self.counts.mean()
        return bool(np.mean(self.counts.astype(float) ** 2) > 2 * (mean + mean**2))


def _hashes(rows: Observations, columns: tuple[str, ...], salt: int) -> Integers:
    return row_hashes((carried(rows, name) for name in columns), len(rows), salt)
