"""Results as tables in the caller's own library."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from lissom.data.batches import Source
from lissom.data.columns import Factor
from lissom.data.libraries import library_of
from lissom.display import Table

TableKind = str  # "pandas", "polars", "pyarrow" or "dict"

_KIND_OF_LIBRARY = {"pandas": "pandas", "dask": "pandas", "polars": "polars", "pyarrow": "pyarrow"}


def table_kind(data: Any) -> TableKind:
    """The kind of table that results for these data come back in."""
    return data.table_kind if isinstance(data, Source) else _KIND_OF_LIBRARY.get(library_of(data), "dict")


def make_table(columns: Mapping[str, Any], like: TableKind, index_from: Any = None) -> Any:
    """A table of the kind `like`, or a dict of arrays where that library is absent (a model may have moved).

    A pandas table takes the index of `index_from`, if that is a pandas frame or series. Where the
    table has several rows for each of those, each label is repeated.
    """
    arrays = {name: _to_array(values) for name, values in columns.items()}
    if like not in _KIND_OF_LIBRARY.values() or find_spec(like) is None:
        return Table(arrays)
    library = import_module(like)
    if like == "pandas":
        return library.DataFrame(arrays, index=_index_for(arrays, index_from))
    if like == "polars":
        return library.DataFrame({name: a.tolist() if a.dtype == object else a for name, a in arrays.items()})
    return library.table(arrays)


def _index_for(arrays: dict[str, Any], source: Any) -> Any:
    if library_of(source) != "pandas" or not hasattr(source, "index"):
        return None
    length = max(map(len, arrays.values()), default=len(source))
    if length == len(source):
        return source.index
    return source.index.repeat(length // len(source)) if len(source) and not length % len(source) else None


def _to_array(values: Any) -> Any:
    if isinstance(values, Factor):
        return np.array([*values.levels, None], dtype=object)[values.codes]
    return np.asarray(values)
