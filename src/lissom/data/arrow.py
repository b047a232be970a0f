"""Arrow arrays to and from factors and NumPy arrays, without PyArrow's own conversions: those import all of pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lissom.data.columns import BOOLEAN_LEVELS, MISSING, Factor
from lissom.data.objects import Plain, declared_factor, from_objects


def from_arrow(array: Any, name: str) -> Plain:
    held, types = array.type, pa.types
    is_text = held in (pa.string(), pa.large_string(), pa.string_view())
    array = array.cast(pa.large_string()).dictionary_encode() if is_text else array
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays([pa.nulls(0, array.type), *array.chunks])
    if types.is_dictionary(array.type):
        codes, labels = to_numpy(array.indices, "int32", MISSING), array.dictionary.to_pylist()
        return Factor.of_labels(codes, labels) if is_text else declared_factor(codes, labels, is_ordered=held.ordered)
    if types.is_boolean(held):
        return Factor(to_numpy(array, "int32", MISSING), BOOLEAN_LEVELS)
    if types.is_integer(held) or types.is_floating(held) or types.is_decimal(held):
        return to_numpy(array)
    if types.is_temporal(held) and not types.is_interval(held):
        kind = "datetime64" if types.is_date(held) or types.is_timestamp(held) else "timedelta64"
        unit = "D" if held == pa.date32() else getattr(held, "unit", "ms")
        return to_numpy(array.view(f"int{held.bit_width}"), "int64", np.iinfo(np.int64).min).view(f"{kind}[{unit}]")
    if getattr(held, "extension_name", "") == "pandas.period":
        return np.asarray(array.to_pandas().dt.to_timestamp())
    return from_objects(array.to_pylist(), name)


def to_numpy(array: Any, dtype: str = "float64", missing: float = np.nan) -> NDArray[Any]:
    array = array.cast(dtype, safe=False)
    return np.from_dlpack(array.fill_null(from_texts([str(missing)]).cast(dtype)[0]) if array.null_count else array)


def from_texts(texts: list[str]) -> Any:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def without(texts: Any, blanks: list[str]) -> Any:
    """With nulls in place of the `blanks`."""
    is_blank = pc.is_in(texts, from_texts(blanks))
    return pc.if_else(is_blank, pa.nulls(len(texts)), texts) if pc.any(is_blank).as_py() else texts
