"""A CSV, TSV or space-aligned file. DuckDB splits it into cells of text, and `types` says what they mean."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from lissom.data.columns import Columns
from lissom.data.database import Database, Field, Fields, literal, path_literal, select_list
from lissom.data.text.encoding import survey
from lissom.data.text.header import find_header
from lissom.data.text.types import infer_fields

if TYPE_CHECKING:
    from lissom.data.spool import Spool

_SMALL_FILE = 2**20  # bytes; below this, parsing again costs less than a scratch copy


class TextFile:
    """`codes_of` gives the texts that stand for a missing value in a column."""

    n_rows: int | None = None

    def __init__(self, path: Path, database: Database, codes_of: Callable[[str], tuple[str, ...]]) -> None:
        self.path, self._database, self._codes_of = path, database, codes_of
        self._fields: dict[tuple[type, str], Field] = {}
        text = survey(path)
        self._header = header = find_header(text.head, text.tail, str(path))
        self.names = [name for name in header.names if name]
        if not (text.is_tidy and header.is_plain):
            with (path := database.scratch_path()).open("w", encoding="utf-8", newline="") as copy:
                copy.writelines(header.made_plain(text.blocks()))
        self._is_small = path.stat().st_size < _SMALL_FILE
        columns = {f"c{index}": "VARCHAR" for index in range(len(header.names))}
        self._table = (
            f"read_csv({path_literal(path)}, auto_detect = false, header = false, hive_partitioning = false, "
            f"compression = 'none', delim = {literal(header.separator)}, quote = '\"', escape = '\"', "
            f"skip = {header.skip}, columns = {columns})"
        )

    def kinds(self, names: list[str]) -> dict[str, str]:
        return {name: field.kind for name, field in self._infer(names).items()}

    def verbatim(self, names: list[str], constants: dict[str, str]) -> str:
        return f"SELECT {select_list([self._cell(name) for name in names])} FROM {self._table}"

    def read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        if self._is_small:
            yield self._database.fetch(self._infer(names), self._table)
        else:
            yield from self._spool.read(self._infer(names), batch_rows)

    @cached_property
    def _spool(self) -> "Spool":
        from lissom.data.spool import Spool  # a small file need not wait for PyArrow

        return Spool(self._database, partial(_write, self._database, self._table))

    def _infer(self, names: list[str]) -> Fields:
        """An identifier is read in its own way, so the type of a name is part of its key."""
        cells = {name: self._value(name) for name in names if (type(name), name) not in self._fields}
        inferred = infer_fields(self._database, self._table, cells, self._header, str(self.path))
        self._fields |= {(type(name), name): field for name, field in inferred.items()}
        return {name: self._fields[type(name), name] for name in names}

    def _cell(self, name: str) -> str:
        return f"c{self._header.names.index(name)}"

    def _value(self, name: str) -> str:
        cell, codes = self._cell(name), ", ".join(map(literal, self._codes_of(name)))
        return f"(CASE WHEN trim({cell}) NOT IN ({codes}) THEN {cell} END)" if codes else cell


def _write(database: Database, table: str, fields: str, path: Path) -> None:
    database.rows(f"COPY (SELECT {fields} FROM {table}) TO {literal(str(path))} (FORMAT parquet)")
