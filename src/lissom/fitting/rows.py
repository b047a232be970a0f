"""The user's data as partitions of usable rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lissom.arrays import Booleans
from lissom.backends import Partitions, open_partitions
from lissom.data import Columns, open_source
from lissom.design import DataSummary, Observations, Specification, observe
from lissom.errors import report_dropped
from lissom.fitting.options import Options

WEIGHTS = "(weights)"  # the column that holds weights given as an array


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns that a fit reads, as the data hold them. Those in `carry` travel as `Observations.carried`."""

    columns: Partitions[Columns]
    names: tuple[str, ...]
    model: Specification
    weights: str | None
    carry: Sequence[str]

    @classmethod
    def open(cls, data: Any, model: Specification, weights: Any, carry: Sequence[str] = ()) -> Self:
        names, arrays = [*(name for name in model.columns if name not in carry), *carry], {}
        if isinstance(weights, str):
            names.append(weights)
        elif weights is not None:
            arrays[WEIGHTS], weights = weights, WEIGHTS
        names = list(dict.fromkeys(names))
        return cls(open_partitions(data, names, arrays), tuple(names), model, weights, carry)

    def observed(self) -> Partitions[Observations]:
        """The usable rows, with the formula's expressions evaluated."""
        return self.columns.derive(observe, self.model, self.weights, self.carry)

    def usable(self) -> Partitions[Columns]:
        """The same rows, as they were given."""
        return self.columns.derive(_usable, self.model, self.weights, self.carry)

    def kept(self) -> Booleans:
        """Which of the input's rows those are."""
        return np.concatenate(list(self.columns.map(_kept, self.model, self.weights, self.carry)))


def specify(model: Specification, options: Options, data: Any, reserved: Iterable[Any]) -> Specification:
    """The model as it is to be fitted to these data. Its "." leaves out the `reserved` columns, such as weights."""
    if model.has_dot:
        source, names = open_source(data), [*model.response.columns, *reserved]
        model = model.without_dot(source.names, {source.heading(name) for name in names if isinstance(name, str)})
    keeps_missing = options.missing == "indicator"
    return (model if model.keeps_missing == keeps_missing else replace(model, keeps_missing=keeps_missing)).taught({})


def open_rows(data: Any, model: Specification, weights: Any, carry: Sequence[str] = ()) -> Partitions[Observations]:
    """For work that will not return to the columns."""
    return Inputs.open(data, model, weights, carry).observed()


def _kept(columns: Columns, *arguments: Any) -> Booleans:
    kept = observe(columns, *arguments).kept
    return np.ones(columns.n_rows, bool) if kept is None else kept


def _usable(columns: Columns, *arguments: Any) -> Columns:
    return columns if (kept := _kept(columns, *arguments)).all() else columns.take(kept)


def report_missing(summary: DataSummary) -> None:
    report_dropped(summary.n_rows, summary.n_missing, summary.missing)
