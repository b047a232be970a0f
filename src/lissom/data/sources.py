"""The way in for all data, in memory or lazy."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from lissom.data.batches import BATCH_ROWS, Source
from lissom.data.columns import Columns, concatenate
from lissom.data.frames import frame_names, read_frame
from lissom.data.lazy_frames import DaskSource, MemorySource, PolarsSource
from lissom.data.libraries import library_of


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame."""
    return library_of(data) == "dask" and hasattr(type(data), "assign")


def is_lazy(data: Any) -> bool:
    """Whether `data` is a path or pattern, a Polars LazyFrame, a DuckDB relation, a Dask DataFrame or a `Source`."""
    if type(data) is dict:
        return False
    library = library_of(data)
    if library in ("polars", "duckdb"):
        return hasattr(type(data), "explain")
    return is_dask(data) or isinstance(data, (str, os.PathLike, Source))


def open_source(data: Any) -> Source:
    """Open data once for several passes, so that files are examined and text is parsed only once."""
    if isinstance(data, Source):
        return data
    if not is_lazy(data):
        return MemorySource(data)
    if isinstance(data, str | os.PathLike):
        return open_file(data)
    if library_of(data) == "duckdb":
        from lissom.data.relations import RelationSource

        return RelationSource(data)
    return DaskSource(data) if is_dask(data) else PolarsSource(data)


def open_file(path: str | os.PathLike[str], na_values: Any = ()) -> Source:
    """A file, folder or pattern with codes for missing values, to pass wherever data go.

    Args:
        path: a CSV, TSV, space-aligned or Parquet file, a folder of Parquet files, or a pattern.
        na_values: the texts or numbers that stand for a missing value, or a dict of them by column.

    Example:
        data = ls.open_file("temperatures.txt", na_values=["***", -99.99])
        ls.GAM("anomaly ~ s(year)").fit(data)
    """
    from lissom.data.files import FileSource  # it imports PyArrow

    return FileSource(path, na_values)


def read_batches(data: Any, names: Iterable[str], batch_rows: int = BATCH_ROWS) -> Iterator[Columns]:
    """One pass over the named columns, in the source's order. Each batch has its own factor levels."""
    return open_source(data).batches(names, batch_rows)


def read_columns(data: Any, names: Iterable[str]) -> Columns:
    """The named columns, in memory. Numbers are not copied where that can be avoided, so they may be read-only."""
    return concatenate(list(read_batches(data, names))) if is_lazy(data) else read_frame(data, names)


def column_names(data: Any) -> list[str]:
    return list(open_source(data).names) if is_lazy(data) else frame_names(data)
