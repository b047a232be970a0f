"""A DuckDB relation as a source."""

from collections.abc import Iterator
from typing import Any

from lissom.data.batches import Source
from lissom.data.columns import Columns
from lissom.data.database import Database, reading, typed_fields
from lissom.data.parquet import Spool


class RelationSource(Source):
    """The query runs once, into a scratch file: DuckDB cannot stream to NumPy, and may order rows anew on each run."""

    name = "the DuckDB relation"

    def __init__(self, relation: Any) -> None:
        self._relation, self.names = relation, relation.columns
        self._spool = Spool(Database(), lambda fields, path: relation.project(fields).write_parquet(str(path)))

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        with reading(self.name):
            yield from self._spool.read(typed_fields(names, self._relation), batch_rows)
