"""Polars and Dask frames as sources, each read by its own batches."""

from collections.abc import Iterator
from typing import Any

from lissom.data.batches import Source, of_one_type
from lissom.data.columns import Columns
from lissom.data.frames import frame_names, read_frame
from lissom.data.tables import table_kind
from lissom.errors import InputError


class PolarsSource(Source):
    name = "the Polars LazyFrame"
    table_kind = "polars"

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "collect_batches"):
            raise InputError("A LazyFrame needs Polars 1.34 or later. Upgrade Polars, or pass frame.collect().")
        self._frame, self.names = frame, frame.collect_schema().names()

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        import polars as pl

        # By position, because Polars takes "*" and "^a$" for patterns. A frame without columns has no rows.
        frame = self._frame.select(pl.nth([self.names.index(name) for name in names] or [0]))
        try:
            yield read_frame(pl.DataFrame(schema=frame.collect_schema()), names)
            for batch in frame.collect_batches(chunk_size=batch_rows):
                yield read_frame(batch, names)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"Cannot read {self.name}: {error}") from error


class DaskSource(Source):
    name = "the Dask DataFrame"
    table_kind = "pandas"

    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame, list(map(str, frame.columns))

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        keys = [key for key in self._frame.columns if str(key) in names]
        partitions = enumerate(self._frame[keys].to_delayed())
        return of_one_type((f"partition {index}", read_frame(each.compute(), names)) for index, each in partitions)


class MemorySource(Source):
    """Data in memory, for code that wants batches whatever it is given."""

    name = "the data"

    def __init__(self, data: Any) -> None:
        self._data, self.names, self.table_kind = data, frame_names(data), table_kind(data)
        self.n_rows = read_frame(data, ()).n_rows

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        yield read_frame(self._data, names)
