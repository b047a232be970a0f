"""Results as tables in the caller's own library."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from lissom.data.batches import Source
from lissom.data.columns import Factor
from lissom.data.libraries import library_of

TableKind = str  # "pandas", "polars", "pyarrow" or "dict"

_KIND_OF_LIBRARY = {"pandas": "pandas", "dask": "pandas", "polars": "polars", "pyarrow": "pyarrow"}


def table_kind(data: Any) -> TableKind:
    """The kind of table that results for these data come back in."""
    return data.table_kind if isinstance(data, Source) else _KIND_OF_LIBRARY.get(library_of(data), "dict")


def make_table(columns: Mapping[str, Any], like: TableKind, index_from: Any = None) -> Any:
    """A table of the kind `like`, or a dict of arrays where that library is absent (a model may have moved).

    A pandas table takes the index of `index_from`, if that is a pandas frame or series with the same rows.
    """
    arrays = {name: _to_array(values) for name, values in columns.items()}
    if like not in _KIND_OF_LIBRARY.values() or find_spec(like) is None:
        return arrays
    library = import_module(like)
    if like == "pandas":
        same_rows = library_of(index_from) == "pandas" and all(len(a) == len(index_from) for a in arrays.values())
        return library.DataFrame(arrays, index=getattr(index_from, "index", None) if same_rows else None)
    if like == "polars":
        return library.DataFrame({name: a.tolist() if a.dtype == object else a for name, a in arrays.items()})
    return library.table(arrays)


def _to_array(values: Any) -> Any:
    if isinstance(values, Factor):
        return np.array([*values.levels, None], dtype=object)[values.codes]
    return np.asarray(values)
