"""A CSV or TSV file. DuckDB splits it into cells of text, and `spellings` says what they mean."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lissom.data.columns import Columns
from lissom.data.database import Database, Fields, literal, path_literal, select_list
from lissom.data.layout import find_layout
from lissom.data.parquet import Spool
from lissom.data.spellings import infer_fields
from lissom.data.text import tidy_text

_SMALL_FILE = 2**20  # bytes; below this, parsing again costs less than a scratch copy


class DelimitedFile:
    n_rows: int | None = None

    def __init__(self, path: Path, database: Database) -> None:
        self.path, self._database, self._fields = path, database, Fields()
        text = tidy_text(path, database.scratch_path())
        self._layout = layout = find_layout(text.head, text.tail, str(path))
        self.names = [name for name in layout.names if name]
        self._is_small = text.path.stat().st_size < _SMALL_FILE
        columns = {f"c{index}": "VARCHAR" for index in range(len(layout.names))}
        self._table = (
            f"read_csv({path_literal(text.path)}, auto_detect = false, header = false, hive_partitioning = false, "
            f"compression = 'none', delim = {literal(layout.separator)}, quote = '\"', escape = '\"', "
            f"skip = {layout.skip}, columns = {columns})"
        )
        self._spool = Spool(database, partial(_write, database, self._table))

    def fields(self, names: list[str]) -> Fields:
        cells = {name: self._cell(name) for name in names if name not in self._fields}
        self._fields |= infer_fields(self._database, self._table, cells, self._layout, str(self.path))
        return {name: self._fields[name] for name in names}

    def verbatim(self, names: list[str]) -> str:
        return f"SELECT {select_list([self._cell(name) for name in names])} FROM {self._table}"

    def _cell(self, name: str) -> str:
        return f"c{self._layout.names.index(name)}"

    def read(self, fields: Fields, batch_rows: int) -> Iterator[Columns]:
        if self._is_small:
            yield self._database.fetch(fields, self._table)
        else:
            yield from self._spool.read(fields, batch_rows)


def _write(database: Database, table: str, fields: str, path: Path) -> None:
    database.rows(f"COPY (SELECT {fields} FROM {table}) TO {literal(str(path))} (FORMAT parquet)")
