"""Fields that are costly to compute, written once to a scratch Parquet file and read from there on each pass."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lissom.data.columns import Columns
from lissom.data.database import Database, Fields, decode, select_list, time_types
from lissom.data.identifiers import named_like
from lissom.data.parquet import ParquetFile


class Spool:
    """`write(select_list, path)` writes the file."""

    def __init__(self, database: Database, write: Callable[[str, Path], object]) -> None:
        self._database, self._write = database, write
        self._copies: list[tuple[list[str], ParquetFile]] = []

    def read(self, fields: Fields, batch_rows: int) -> Iterator[Columns]:
        wanted = [field.sql for field in fields.values()]
        copy = next((copy for copy in self._copies if set(wanted) <= set(copy[0])), None)
        if copy is None:
            self._write(select_list(wanted or ["true"]), path := self._database.scratch_path())
            self._copies.append(copy := (wanted, ParquetFile(path)))
        expressions, file = copy
        stored = {name: named_like(name, f"f{expressions.index(field.sql)}") for name, field in fields.items()}
        for part in file.read(list(dict.fromkeys(stored.values())), batch_rows):
            values = {name: decode(field, part[stored[name]]) for name, field in fields.items()}
            yield Columns(values, part.n_rows, time_types(fields))
