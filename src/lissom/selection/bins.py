"""A variable's rows in a few bins, with functions of the bins, so that screening needs only sums by bin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Factor

_MOST_BINS = 128
_MOST_COSINES = 48
_MOST_LEVELS = 60
_SLACK = 1e-3  # keeps cosines that few bins can tell apart from being blown up


@dataclass(frozen=True, eq=False)
class Bins:
    """`functions` has a row for each bin. Each sums to zero over the rows, and has one of the `frequencies`."""

    codes: Integers
    functions: Floats
    frequencies: Floats

    @classmethod
    def of_numbers(cls, x: Floats) -> Self:
        """Orthonormal cosines of the ranks. They are zero in the last bin, of missing values, as a smooth is."""
        known = np.sort(x[~np.isnan(x)])
        edges = np.unique(known)
        if len(edges) > _MOST_BINS:
            edges = np.unique(known[np.arange(1, _MOST_BINS + 1) * len(known) // _MOST_BINS - 1])
        codes = edges.searchsorted(x)
        shares = np.bincount(codes)[: len(edges)] / len(known)
        frequencies = np.arange(1.0, min(len(edges) - 1, _MOST_COSINES) + 1)
        cosines = np.cos(np.pi * np.outer(shares.cumsum() - shares / 2, frequencies))
        cosines -= shares @ cosines
        root = np.linalg.cholesky(cosines.T * shares @ cosines + _SLACK * np.eye(len(frequencies)))
        return cls(codes, np.pad(np.linalg.solve(root, cosines.T).T, [(0, 1), (0, 0)]), frequencies)

    @classmethod
    def of_levels(cls, factor: Factor) -> Self:
        """Indicators of the commonest levels. The others share the last bin."""
        counts = np.bincount(factor.codes + 1)
        count = min(int(np.count_nonzero(counts)), _MOST_LEVELS)
        codes = np.argsort(-counts, kind="stable").argsort().clip(max=count)[factor.codes + 1]
        shown = 1 if count == 2 else count
        return cls(codes, np.eye(count + 1, shown) - np.bincount(codes)[:shown] / len(codes), np.ones(shown))

    def __len__(self) -> int:
        return len(self.functions)
