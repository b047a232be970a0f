"""The residuals of a fit with AR(1) errors, with their correlation taken out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.backends import Partitions
from lissom.design import Observations
from lissom.errors import InputError
from lissom.fitting import Fit
from lissom.fitting.dependence.ar1 import whitened
from lissom.fitting.dependence.regrouping import Nearness, Ranges, SortedRange
from lissom.inference.residuals import all_residuals, row_residuals


def whitened_residuals(fit: Fit, rows: Partitions[Observations]) -> Floats:
    """One for each input row. They are independent under the model, and have its `scale` as their variance."""
    if fit.options.correlation is None or fit.serial is None:
        raise InputError("Whitened residuals are those of a fit with correlation=AR1(...), which this is not.")
    residuals, keys = all_residuals(fit, rows, "pearson"), list(rows.map(_keys, fit.options.correlation.nearness))
    places, sorted_keys = (
        np.flatnonzero(np.concatenate([kept for _, kept in keys])),
        np.concatenate([k for k, _ in keys]),
    )
    order = sorted_keys.argsort(kind="stable")
    residuals[places[order]] = whitened(residuals[places[order]], sorted_keys[order], fit.serial)
    return residuals


@contextmanager
def independent_rows(fit: Fit, rows: Partitions[Observations]) -> Iterator[Partitions[Observations]]:
    """The rows for checks of residuals. With AR(1) errors they are in series, with responses that whiten those."""
    if fit.options.correlation is None:
        yield rows
        return
    ranges = Ranges.of(rows, fit.options.correlation.nearness)
    with rows.regroup(ranges.cut, len(ranges)) as joined:
        yield joined.derive(SortedRange.of, 1).derive(_whitened_rows, fit)


def _keys(rows: Observations, nearness: Nearness) -> tuple[np.ndarray, Booleans]:
    return nearness.read(rows)[0] if len(rows) else np.empty(0), rows.aligned(np.ones(len(rows), bool), False)


def _whitened_rows(part: SortedRange, fit: Fit) -> Observations:
    """The first row of each range counts as the start of a series."""
    assert fit.serial is not None
    rows, residuals = part.rows, row_residuals(fit, part.rows, "pearson")
    change = whitened(residuals, part.keys, fit.serial) - residuals
    change = change if rows.weights is None else change / np.sqrt(rows.weights)
    return replace(rows, response=np.asarray(rows.response) + change)
