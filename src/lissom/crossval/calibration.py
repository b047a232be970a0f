"""Held-out predictions against what was observed, in bins of the predictions."""

from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError
from lissom.families import Family
from lissom.families.classes import indicators

_Z = 1.959963984540054  # of a 95% interval
_MOST_BINS = 20


def calibration_table(y: Floats, w: Floats | None, predictions: Floats, family: Family, bins: Any) -> dict[str, Any]:
    """For each class or quantile if there are several, bins of about equal numbers of rows."""
    if y.ndim > 1:
        raise InputError("A censored response has no observed mean to set against the predictions. Use its metrics.")
    if bins is None:
        bins = int(np.clip(len(y) ** 0.5 / 2, 2, _MOST_BINS))
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= len(y):
        raise InputError(f"bins must be a whole number from 1 to the {len(y):,} held-out rows, not {bins!r}.")
    columns, weights = predictions.reshape(len(y), -1), np.ones(len(y)) if w is None else w
    if levels := family.quantile_levels:
        key, outcomes = {"quantile": np.array(levels)}, 1.0 * (y[:, None] <= columns)
    elif family.classes:
        key, outcomes = {"class": np.array(family.classes, object)}, indicators(y, len(family.classes))
    else:
        key, outcomes = {}, y[:, None]
    are_shares = bool(key) or family.accepts_trials
    tables = [
        _binned(observed, weights, predicted, int(bins), are_shares=are_shares)
        for observed, predicted in zip(outcomes.T, columns.T, strict=True)
    ]
    labels = {name: values.repeat([len(table["rows"]) for table in tables]) for name, values in key.items()}
    return labels | {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


@np.errstate(all="ignore")
def _binned(y: Floats, w: Floats, predictions: Floats, bins: int, *, are_shares: bool) -> dict[str, np.ndarray]:
    edges = np.quantile(predictions, np.arange(1, bins) / bins)
    _, bin_of, rows = np.unique(edges.searchsorted(predictions), return_inverse=True, return_counts=True)
    totals = np.bincount(bin_of, w)
    predicted, observed = np.bincount(bin_of, w * predictions) / totals, np.bincount(bin_of, w * y) / totals
    variance = np.bincount(bin_of, (w * (y - observed[bin_of])) ** 2) / totals**2 * rows / (rows - 1)
    centre, half = observed, _Z * np.sqrt(variance)
    if are_shares:  # Wilson's interval, which keeps a width where a bin has no events
        shrink = _Z**2 * np.where(variance > 0, variance / (observed * (1 - observed)), 1 / rows)
        centre = (observed + shrink / 2) / (1 + shrink)
        half = np.sqrt(shrink * observed * (1 - observed) + shrink**2 / 4) / (1 + shrink)
    return {"predicted": predicted, "observed": observed, "lower": centre - half, "upper": centre + half, "rows": rows}
