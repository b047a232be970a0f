"""Hashes of rows and labels, which are the same in every process. Knots and folds depend on their exact values."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np

from lissom.arrays import Integers
from lissom.data.columns import Column, Factor

_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))  # SplitMix64's
_ROWS_AT_ONCE = 2**15  # so that they stay in the processor's cache


def row_hashes(columns: Iterable[Column], n_rows: int, salt: int = 0) -> Integers:
    """64 bits for each row. A factor counts by its labels, because its codes differ from batch to batch."""
    parts = [part for column in columns for part in _as_bits(column)]
    hashes, spare = np.full(n_rows, salt, np.uint64), np.empty(min(n_rows, _ROWS_AT_ONCE), np.uint64)
    for first in range(0, n_rows, _ROWS_AT_ONCE):
        block = hashes[rows := slice(first, first + _ROWS_AT_ONCE)]
        scratch = spare[: len(block)]
        for part in parts:
            if part.dtype == float:  # adding zero turns -0.0 into 0.0
                block ^= np.add(part[rows], 0.0, out=scratch.view(float)).view(np.uint64)
            else:
                block ^= part[rows]
            for multiplier in _MULTIPLIERS:
                block ^= np.right_shift(block, 31, out=scratch)
                block *= multiplier
    return hashes


def label_hashes(labels: Sequence[str]) -> Integers:
    digests = b"".join(blake2b(label.encode(errors="surrogatepass"), digest_size=8).digest() for label in labels)
    return np.frombuffer(digests, "<u8")


def _as_bits(column: Column) -> list[np.ndarray]:
    if isinstance(column, Factor):
        return [np.append(label_hashes(column.levels), np.uint64(1))[column.codes]]  # a missing row picks the last
    return list(column.T) if column.ndim == 2 else [column]
