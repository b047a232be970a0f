"""Arrow arrays to and from factors and NumPy arrays.

PyArrow's own conversions first import pandas, which takes longer than most fits, so these go through buffers.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lissom.data.columns import BOOLEAN_LEVELS, MISSING, Factor
from lissom.data.objects import Plain, declared_factor, from_objects

_NO_TIME = np.iinfo(np.int64).min


def from_arrow(array: Any, name: str) -> Plain:
    held, types = array.type, pa.types
    if types.is_string(held) or types.is_large_string(held) or types.is_string_view(held):
        coded = _whole(array.cast(pa.large_string()).dictionary_encode())
        return Factor.of_labels(to_numpy(coded.indices, np.int32, MISSING), coded.dictionary.to_pylist())
    array = _whole(array)
    if types.is_dictionary(held):
        codes = to_numpy(array.indices, np.int32, MISSING)
        return declared_factor(codes, array.dictionary.to_pylist(), is_ordered=held.ordered)
    if types.is_boolean(held):
        return Factor(to_numpy(array, np.int32, MISSING), BOOLEAN_LEVELS)
    if types.is_integer(held) or types.is_floating(held) or types.is_decimal(held):
        return to_numpy(array, np.float64, np.nan)
    if types.is_date(held):
        return to_numpy(array.cast(pa.date64()), np.int64, _NO_TIME).view("M8[ms]")
    if types.is_time(held):
        return to_numpy(array.cast(pa.time64("ns")), np.int64, _NO_TIME).view("m8[ns]")
    if types.is_timestamp(held) or types.is_duration(held):
        return to_numpy(array, np.int64, _NO_TIME).view(f"{'M' if types.is_timestamp(held) else 'm'}8[{held.unit}]")
    if getattr(held, "extension_name", "") == "pandas.period":
        return period_starts(array.storage, held.freq)
    return from_objects(array.to_pylist(), name)


def from_texts(texts: list[str]) -> Any:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def empty_batch(schema: Any) -> Any:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def period_starts(ordinals: Any, frequency: str) -> NDArray[np.datetime64]:
    """Only pandas writes periods, and only it knows their calendar."""
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(to_numpy(_whole(ordinals), np.int64, _NO_TIME), freq=frequency)
    return np.asarray(periods.to_timestamp())


def _whole(array: Any) -> Any:
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array


def to_numpy(array: Any, dtype: type[np.number], missing: float) -> NDArray[Any]:
    if not len(array):
        return np.empty(0, dtype)
    array = array.cast(np.dtype(dtype).name, safe=False)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)
    values.flags.writeable = False
    return np.where(to_numpy(array.is_null(), np.int8, 0), missing, values) if array.null_count else values
