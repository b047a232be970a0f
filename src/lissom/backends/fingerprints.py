"""Checksums that show whether a source gave the same rows on every pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.data import Columns
from lissom.data.hashes import row_hashes
from lissom.errors import InputError

_MODULUS = 2**64


@dataclass(frozen=True)
class Fingerprint:
    """Those of consecutive batches add up to the whole's, wherever the cuts fall."""

    n_rows: int = 0
    content: int = 0  # the sum of the rows' hashes
    order: int = 0  # the same, with each hash multiplied by its row's position

    @classmethod
    def of(cls, columns: Columns) -> Self:
        hashes = row_hashes(columns.values.values(), columns.n_rows)
        hashes ^= hashes >> 32  # or the sum would be linear in the last multiplication
        return cls(columns.n_rows, int(hashes.sum()), int(hashes @ np.arange(columns.n_rows, dtype=np.uint64)))

    def __add__(self, later: "Fingerprint") -> "Fingerprint":
        order = self.order + later.order + self.n_rows * later.content
        return Fingerprint(self.n_rows + later.n_rows, (self.content + later.content) % _MODULUS, order % _MODULUS)

    def check(self, first: "Fingerprint", source: str, ordered: bool) -> None:
        """Sums do not need `ordered` rows, and a join or a shuffle may well give them in another order each time."""
        if (self.n_rows, self.content) != (first.n_rows, first.content):
            counts = f"it had {first.n_rows:,} rows, and now has {self.n_rows:,}"
            raise InputError(
                f"The rows of {source} changed after they were first read: "
                f"{'some values differ' if self.n_rows == first.n_rows else counts}. "
                "Fit again, to a source that gives the same rows each time."
            )
        if ordered and self.order != first.order:
            raise InputError(
                f"The rows of {source} changed their order after they were first read, so values or folds for each "
                "row cannot be matched with them. Sort the source, or write it to a Parquet file, and fit again."
            )
