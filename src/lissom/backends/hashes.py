"""Hashes of rows. A factor counts by its labels, because its codes differ from batch to batch."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np

from lissom.arrays import Integers
from lissom.data import Column, Factor

_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


def row_hashes(columns: Iterable[Column], n_rows: int, salt: int = 0) -> Integers:
    hashes, spare = np.full(n_rows, salt, np.uint64), np.empty(n_rows, np.uint64)

    def mix() -> None:
        np.bitwise_xor(hashes, np.right_shift(hashes, 32, out=spare), out=hashes)
        np.multiply(hashes, _MULTIPLIER, out=hashes)

    for column in columns:
        hashes ^= _label_bits(column) if isinstance(column, Factor) else column.view(np.uint64)
        mix()
    mix()
    return hashes


def _label_bits(factor: Factor) -> Integers:
    labels = [crc32(level.encode(errors="replace")) for level in factor.levels]
    return np.array([*labels, 2**32], np.uint64)[factor.codes]  # a missing row picks the last
