"""A Parquet file, read a few row groups at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from lissom.data.categories import declared_levels
from lissom.data.columns import Columns
from lissom.data.database import Database, Fields, path_literal, select_list, typed_fields

# Reading from the middle of a row group decodes its start again, so only a larger group than this is split.
_LARGEST_READ = 2**21


class ParquetFile:
    def __init__(self, path: Path, database: Database) -> None:
        self.path, self._database, self._literal = path, database, path_literal(path)
        groups = f"SELECT DISTINCT row_group_id, row_group_num_rows FROM parquet_metadata({self._literal}) ORDER BY 1"
        self._group_sizes = [size for _, size in database.rows(groups)]
        self.n_rows: int | None = sum(self._group_sizes)
        with database.cursor() as cursor:
            self.names: list[str] = cursor.sql(f"FROM read_parquet({self._literal})").columns

    def fields(self, names: list[str]) -> Fields:
        with self._database.cursor() as cursor:
            fields = typed_fields(names, cursor.sql(f"FROM read_parquet({self._literal})"))
        texts = [name for name, field in fields.items() if field.kind == "text"]
        declared = declared_levels(self.path, texts, self._database)
        return fields | {name: fields[name]._replace(levels=levels) for name, levels in declared.items()}

    def verbatim(self, names: list[str]) -> str:
        columns = [f"#{self.names.index(name) + 1}" for name in names]
        return f"SELECT {select_list(columns)} FROM read_parquet({self._literal})"

    def read(self, fields: Fields, batch_rows: int) -> Iterator[Columns]:
        table = f"read_parquet({self._literal}, file_row_number = true)"
        for start, stop in pairwise(self._cuts(batch_rows)):
            rows = f"file_row_number BETWEEN {start} AND {stop - 1}"
            yield self._database.fetch(fields, f"(SELECT * EXCLUDE (file_row_number) FROM {table} WHERE {rows})")

    def _cuts(self, batch_rows: int) -> list[int]:
        cuts, end = [0], 0
        for size in self._group_sizes:
            if end > cuts[-1] and end + size - cuts[-1] > batch_rows:
                cuts.append(end)
            end += size
            cuts.extend(range(cuts[-1], end, max(batch_rows, _LARGEST_READ))[1:])
        return [*cuts, end]


class Spool:
    """Fields that are costly to compute, written once to a scratch Parquet file and read from there on each pass.

    `write(select_list, path)` writes the file.
    """

    def __init__(self, database: Database, write: Callable[[str, Path], object]) -> None:
        self._database, self._write = database, write
        self._copies: list[tuple[list[str], ParquetFile]] = []

    def read(self, fields: Fields, batch_rows: int) -> Iterator[Columns]:
        wanted = [field.sql for field in fields.values()]
        copy = next((copy for copy in self._copies if set(wanted) <= set(copy[0])), None)
        if copy is None:
            self._write(select_list(wanted or ["true"]), path := self._database.scratch_path())
            self._copies.append(copy := (wanted, ParquetFile(path, self._database)))
        stored, file = copy
        return file.read({name: f._replace(sql=f"f{stored.index(f.sql)}") for name, f in fields.items()}, batch_rows)
