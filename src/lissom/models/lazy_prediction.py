"""Predictions for a Dask DataFrame, which are computed partition by partition when the user asks for them."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import uuid4

import numpy as np

from lissom.backends.cluster import select_columns
from lissom.backends.cluster_tasks import one_core
from lissom.data import make_table
from lissom.errors import InputError


def predict_lazily(method: Callable[[Any], Any], data: Any, columns: Iterable[str]) -> Any:
    """A Dask Series or DataFrame with the index and partitions of `data`, from `method` of each partition's `columns`.

    `method` first gets a frame without rows, so bad options are refused at once and the result's columns are known.
    """
    frame, predictor = select_columns(data, columns), _Predictor(method)
    return frame.map_partitions(predictor, meta=predictor(frame._meta), enforce_metadata=False)


class _Predictor:
    def __init__(self, method: Callable[[Any], Any]) -> None:
        self._method, self._token = method, uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, frame: Any, partition_info: Any = None) -> Any:
        import pandas as pd

        try:
            with one_core():
                result = self._method(frame)
        except InputError as error:
            if partition_info is None:
                raise
            raise InputError(f"In partition {partition_info['number']}: {error}") from None
        if not isinstance(result, np.ndarray):
            return make_table({name: result[name] for name in result}, "pandas", frame)
        return pd.Series(result, frame.index, name="fit") if result.ndim == 1 else pd.DataFrame(result, frame.index)
