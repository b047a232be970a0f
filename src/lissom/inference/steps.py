"""The record of how a formula was chosen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """One thing that was tried. `loss` is on rows left out, and `gain` is its fall from the best model until then."""

    action: str
    change: str
    loss: float
    gain: float
    edf: float
    kept: bool


def as_columns(steps: Sequence[Step]) -> dict[str, np.ndarray]:
    columns = zip(Step._fields, zip(*steps, strict=True), strict=True)
    return {name: np.array(values, object if isinstance(values[0], str) else None) for name, values in columns}
