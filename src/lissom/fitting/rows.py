"""The user's data as partitions of usable rows."""

from collections.abc import Sequence
from typing import Any

from lissom.backends import Partitions, open_partitions
from lissom.design import Observations, Specification, Summary, observe
from lissom.errors import InputError, warn

WEIGHTS = "(weights)"  # the column that holds weights given as an array


def open_rows(data: Any, model: Specification, weights: Any, carry: Sequence[str] = ()) -> Partitions[Observations]:
    """The usable rows. The columns `carry` travel with them, as `Observations.carried`."""
    names, arrays = [*(name for name in model.columns if name not in carry), *carry], {}
    if isinstance(weights, str):
        names.append(weights)
    elif weights is not None:
        arrays[WEIGHTS], weights = weights, WEIGHTS
    return open_partitions(data, list(dict.fromkeys(names)), arrays).derive(observe, model, weights, carry)


def report_missing(summary: Summary) -> None:
    counts = ", ".join(f"{name}: {count:,}" for name, count in summary.missing.items())
    if not summary.n_rows:
        reason = f"every row has a missing value ({counts})" if counts else "they are empty, or all weights are zero"
        raise InputError(f"The data have no usable rows: {reason}.")
    if summary.n_missing:
        total = summary.n_rows + summary.n_missing
        warn(f"Dropped {summary.n_missing:,} of {total:,} rows for missing values ({counts}).")
