"""A DuckDB relation as a source."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import duckdb
import pyarrow as pa

from lissom.data.batches import Source
from lissom.data.columns import Columns
from lissom.data.frames import read_frame
from lissom.data.spool import SpooledColumns
from lissom.data.times import DURATIONS
from lissom.errors import InputError

# SQL for the types that Arrow has no plain form of. Durations become days.
_DURATIONS = dict.fromkeys(("interval", "time with time zone"), "epoch({}) / 86400")
_CASTS = _DURATIONS | dict.fromkeys(("hugeint", "uhugeint", "bignum"), "{}::DOUBLE")


class RelationSource(Source):
    """The query runs once, since it may be costly, and may order its rows anew on each run."""

    name = "the DuckDB relation"

    def __init__(self, relation: Any) -> None:
        self._relation, self.names, self._spooled = relation, relation.columns, SpooledColumns()

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        return self._spooled.read(names, lambda: self._run(names))

    def _run(self, names: list[str]) -> Iterator[Columns]:
        """Columns go by position, so that no name enters the SQL."""
        held = {name: self._relation.types[self.names.index(name)].id for name in names}
        selected = [_CASTS.get(held[name], "{}").format(f"#{self.names.index(name) + 1}") for name in names]
        durations = {name: DURATIONS for name in names if held[name] in _DURATIONS}
        try:
            stream = pa.RecordBatchReader.from_stream(self._relation.project(", ".join(selected) or "true"))
            for batch in chain([next(stream, None) or stream.schema.empty_table()], stream):
                part = read_frame(dict(zip(names, batch.columns, strict=False)), names)
                yield Columns(part.values, len(batch), {**part.types, **durations})
        except (duckdb.Error, OSError, RuntimeError) as error:
            if "interrupted" in str(error).lower():  # how DuckDB passes on a Ctrl-C
                raise KeyboardInterrupt from None
            raise InputError(f"Cannot read {self.name}: {error}") from None
