"""A bounded sample of rows, for plots and checks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lissom.backends import Partitions
from lissom.data import Column, Columns, concatenate
from lissom.design import Observations
from lissom.inference.arguments import generator


def sample_rows(rows: Partitions[Observations], limit: int, seed: Any = 0) -> Observations:
    """All rows if there are at most `limit`, and otherwise about that many, drawn evenly. They keep their order."""
    share, entropy = limit / max(rows.sum(len), 1), int(generator(seed).integers(2**62))
    parts = [part for part in rows.map(_sample, share, entropy) if len(part)]
    if len(parts) == 1:
        return parts[0]
    return Observations(
        concatenate([part.variables for part in parts]),
        tuple(map(_join, zip(*(part.offsets for part in parts), strict=True))),
        _join([part.response for part in parts]),
        _join([part.weights for part in parts]),
        concatenate([part.carried for part in parts if part.carried]) if parts[0].carried else None,
    )


def _sample(rows: Observations, share: float, entropy: int) -> Observations:
    if share >= 1:
        return rows.take(slice(None))
    count = int(np.ceil(share * len(rows) - 1e-9))
    return rows.take(np.sort(np.random.default_rng(entropy).choice(len(rows), count, replace=False)))


def _join(columns: Sequence[Column | None]) -> Any:
    present = [Columns({"": column}, len(column)) for column in columns if column is not None]
    return concatenate(present)[""] if present else None
