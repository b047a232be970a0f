"""Running a prediction over any source of rows, and returning it in the caller's kind of table."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.data import column_names, is_dask, is_lazy, make_table, read_batches, table_kind
from lissom.data.libraries import library_of
from lissom.design import Observations, Smooth
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.models.row_weights import RowWeights


@dataclass(frozen=True)
class Prediction:
    """`function(selection, rows)` gives an array or a dict of them. It pickles, and holds none of the fitted rows."""

    selection: Selection
    function: Callable[[Selection, Observations], Any]
    weights: Any = None

    def __call__(self, data: Any) -> Any:
        """For all rows at once."""
        return _as_given(self._compute(data), data)

    def by_batch(self, data: Any) -> Any:
        """For results in which rows do not affect each other. Those for a Dask frame stay lazy."""
        if not is_lazy(data) or not (isinstance(self.weights, RowWeights | None) or np.isscalar(self.weights)):
            return self(data)
        named = [self.weights] if isinstance(self.weights, str) else []
        named += self.weights.columns if isinstance(self.weights, RowWeights) else []
        columns = list(dict.fromkeys(self.selection.columns + named))
        if is_dask(data):
            from lissom.models.lazy_prediction import predict_lazily

            return predict_lazily(self, data, columns)
        parts = [self._compute(batch) for batch in read_batches(data, columns)]
        if isinstance(parts[0], dict):
            return _as_given({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, data)
        return np.concatenate(parts)

    def _compute(self, data: Any) -> Any:
        weights = self.weights.read(data) if isinstance(self.weights, RowWeights) else self.weights
        return self.function(self.selection, self.selection.observe(data, weights))


def _as_given(result: Any, data: Any) -> Any:
    return make_table(result, table_kind(data), data) if isinstance(result, dict) else result


def as_table(data: Any) -> Any:
    """A list of records, or one row as a pandas Series or a named tuple, becomes a dict of columns."""
    if hasattr(type(data), "_asdict"):
        data = [data._asdict()]
    elif library_of(data) == "pandas" and data.ndim == 1:
        data = [data.to_dict()]
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        names = dict.fromkeys(name for record in data for name in record)
        return {name: [record.get(name) for record in data] for name in names}
    return data


@contextmanager
def suggesting_exclude(selection: Selection, data: Any) -> Iterator[None]:
    """Rows that lack the column of a random effect are usually meant to be predicted without that effect."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith("Unknown column"):
            raise
        random = [term for term in selection.terms if isinstance(term.source, Smooth) and term.source.random]
        present = set(column_names(data))
        lacking = [term for term in random if not present.issuperset(Selection(selection.fit, (term,)).columns)]
        labels = list(dict.fromkeys(term.shared_label for term in lacking))
        if labels and present.issuperset(Selection(selection.fit, tuple(set(selection.terms) - set(lacking))).columns):
            raise InputError(f"{error} To predict for a typical group, pass exclude={labels!r}.") from None
        raise
