"""Running a prediction over any source of rows, and returning it in the caller's kind of table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.data import is_dask, is_lazy, make_table, read_batches, table_kind
from lissom.design import Observations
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
