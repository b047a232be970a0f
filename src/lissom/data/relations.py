"""A DuckDB relation as a source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lissom.data.batches import Source
from lissom.data.columns import Columns
from lissom.data.database import Database, literal, path_literal, reading, typed_fields
from lissom.data.parquet import Spool


class RelationSource(Source):
    """The query runs once, into a scratch file: DuckDB cannot stream to NumPy, and may order rows anew on each run."""

    name = "the DuckDB relation"

    def __init__(self, relation: Any) -> None:
        self._relation, self.names = relation, relation.columns
        self._database = Database()
        self._spool = Spool(self._database, partial(_write, relation, self._database))

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        with reading(self.name):
            yield from self._spool.read(typed_fields(names, self._relation), batch_rows)


def _write(relation: Any, database: Database, fields: str, path: Path) -> None:
    """DuckDB's ordered writer hoards rows in memory, so they are numbered, and each thread writes its own."""
    folder = database.scratch_path()
    relation.project(f"{fields}, row_number() OVER () AS place").write_parquet(str(folder), per_thread_output=True)
    first, *others = folder.iterdir()
    if others:  # numbering leaves one thread, except for the branches of a union
        files = ", ".join(map(path_literal, [first, *others]))
        database.rows(f"COPY (FROM read_parquet([{files}]) ORDER BY place) TO {literal(str(path))} (FORMAT parquet)")
    else:
        first.rename(path)
