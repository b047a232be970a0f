"""A DuckDB relation as a source."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from lissom.data.batches import Source
from lissom.data.columns import BOOLEAN_LEVELS, Columns
from lissom.data.database import Database, Field, in_days, literal, path_literal, reading
from lissom.data.identifiers import Identifier
from lissom.data.spool import Spool
from lissom.data.times import zone_name
from lissom.errors import InputError

_NUMBER_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal|bignum")


class RelationSource(Source):
    """The query runs once, into a scratch file: DuckDB cannot stream to NumPy, and may order rows anew on each run."""

    name = "the DuckDB relation"

    def __init__(self, relation: Any) -> None:
        self._relation, self.names = relation, relation.columns
        self._database = Database()
        self._spool = Spool(self._database, partial(_write, relation, self._database))

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        with reading(self.name):
            yield from self._spool.read({name: _field(name, self._relation) for name in names}, batch_rows)


def _field(name: str, relation: Any) -> Field:
    """It goes by position, so that no name enters the SQL."""
    index = relation.columns.index(name)
    column, sql_type = f"#{index + 1}", relation.types[index]
    if _NUMBER_TYPE.fullmatch(sql_type.id):
        keeps_digits = isinstance(name, Identifier) and sql_type.id.endswith("bigint")
        return Field(column if keeps_digits else f"{column}::DOUBLE", "numbers")
    if sql_type.id.startswith("timestamp") and re.search("zone|tz", sql_type.id):
        zone = zone_name(pa.RecordBatchReader.from_stream(relation.project(column).limit(0)).schema.types[0].tz)
        return Field(in_days(f"{column}::TIMESTAMPTZ"), "dates", zone=zone)
    if sql_type.id == "date" or sql_type.id.startswith("timestamp"):
        return Field(in_days(column), "dates")
    if sql_type.id == "interval" or sql_type.id.startswith("time"):
        return Field(f"epoch({column}) / 86400", "durations")
    if sql_type.id == "boolean":
        return Field(f"{column}::DOUBLE", "Booleans", BOOLEAN_LEVELS)
    if sql_type.id == "enum":
        return Field(f"enum_code({column})::DOUBLE", "categories", tuple(sql_type.children[0][1]))
    if sql_type.id in ("varchar", "uuid", "blob"):
        return Field(f"{column}::VARCHAR", "text")
    if "null" in sql_type.id:
        return Field("NULL::DOUBLE", "nothing")
    raise InputError(f"Column {name!r} holds values of type {sql_type}; give one number, text or date for each row.")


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
