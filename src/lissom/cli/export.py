"""Predictions, written as one CSV, TSV or Parquet table."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from lissom.data import Column, Columns, Factor
from lissom.data.columns import is_matrix
from lissom.data.database import Database, literal, reading, write_failure
from lissom.data.files import FileSource
from lissom.errors import InputError
from lissom.paths import replacing

_COPY_OPTIONS = {"csv": "FORMAT csv", "tsv": "FORMAT csv, DELIMITER '\t'", "parquet": "FORMAT parquet"}
_SPREADSHEET_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r" *[-+]([\d.,]+([eE][-+]?\d+)?)? *"


class Export:
    """DuckDB holds the rows, on disk if they are many, so nothing is written unless every batch succeeds."""

    def __init__(self, table_format: str, source: FileSource, keep: list[str]) -> None:
        """The columns in `keep` go from the source to the output within DuckDB, so nothing reinterprets them."""
        self._format, self._database, self._source = table_format, Database(), source
        self._keep = list(dict.fromkeys(keep))
        if keep:
            with reading(source.name):
                self._database.rows(f"CREATE TABLE kept AS {' UNION ALL '.join(source.verbatim(self._keep))}")
        self._inputs = Columns({}, 0)  # the latest batch, for its names and types
        self._estimates: list[str] = []

    def append(self, inputs: Columns, estimates: Mapping[str, Column]) -> None:
        """Columns go by position and levels as parameters, so that neither enters the SQL. Matrices are left out."""
        inputs = replace(inputs, values={name: each for name, each in inputs.values.items() if not is_matrix(each)})
        columns: list[Column] = [*inputs.values.values(), *estimates.values()]
        arrays: dict[str, Any] = {}
        selected, levels = [], []
        for index, column in enumerate(columns):
            if isinstance(column, Factor):
                arrays[f"c{index}"] = column.codes.astype(np.int32) + 1
                levels.append(list(column.levels))
                selected.append(f"(${len(levels)}::VARCHAR[])[c{index}] AS c{index}")
            else:
                arrays[f"c{index}"] = np.ascontiguousarray(column, dtype=float)
                selected.append(f"nullif(c{index}, 'NaN') AS c{index}")
        statement = "INSERT INTO output" if self._estimates else "CREATE TABLE output AS"
        with self._cursor() as cursor:
            cursor.register("batch", arrays)
            cursor.execute(f"{statement} SELECT {', '.join(selected)} FROM batch", levels)
        self._inputs, self._estimates = inputs, list(estimates)

    def write(self, path: Path | None) -> None:
        """To `path`, or else to standard output."""
        if path is not None:
            with replacing(path) as scratch:
                self._copy(scratch)
            return
        self._copy(scratch := self._database.scratch_path())
        with scratch.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()

    def _copy(self, path: Path) -> None:
        inputs = {name: self._narrowest(f"c{index}", name) for index, name in enumerate(self._inputs.values)}
        inputs |= {name: f"f{index}" for index, name in enumerate(self._keep)}
        columns = [
            (f"input_{name}" if name.lower() in self._estimates else name, inputs[name])
            for name in sorted(inputs, key=lambda name: self._source.names.index(self._source.heading(name)))
        ]
        columns += [(name, f"c{index}") for index, name in enumerate(self._estimates, len(self._inputs.values))]
        headers = self._database.rows(f"SELECT {', '.join(self._inert(literal(name)) for name, _ in columns)}")[0]
        quoted = (header.replace('"', '""') for header in headers)
        selected = ", ".join(f'{self._inert(sql)} AS "{name}"' for name, (_, sql) in zip(quoted, columns, strict=True))
        table = "output POSITIONAL JOIN kept" if self._keep else "output"
        with self._cursor() as cursor:
            cursor.execute(
                f"COPY (SELECT {selected} FROM {table}) TO {literal(str(path))} ({_COPY_OPTIONS[self._format]})"
            )

    def _narrowest(self, column: str, name: str) -> str:
        """SQL for an input in the type that it most likely had: 41 rather than 41.0, and dates rather than days."""
        if isinstance(values := self._inputs[name], Factor):
            return f"{column}::BOOLEAN" if values.is_boolean and self._format == "parquet" else column
        whole = f"bool_and({column} = round({column}) AND abs({column}) < {2**53})"
        is_whole = self._database.rows(f"SELECT {whole} FROM output")[0][0]
        held, ticks = self._inputs.type_of(name), f"TRY_CAST({column} * 86400e6 AS BIGINT)"
        if held.zone:
            return f"make_timestamptz({ticks})"
        if held.kind == "durations" and self._format != "parquet":
            return f"to_microseconds({ticks})"
        if held.kind == "dates":
            return f"epoch_ms(TRY_CAST({column} * 86400e3 AS BIGINT))::{'DATE' if is_whole else 'TIMESTAMP'}"
        return f"{column}::BIGINT" if is_whole else column

    def _inert(self, value: str) -> str:
        """SQL that adds the apostrophe which stops a spreadsheet from running a text as a formula, if one would."""
        if self._format == "parquet":
            return value
        text = f"({value})::VARCHAR"
        would_run = (
            f"typeof({value}) = 'VARCHAR' AND regexp_matches({text}, {literal(_SPREADSHEET_FORMULA)}) "
            f"AND NOT regexp_full_match({text}, {literal(_SIGNED_NUMBER)})"
        )
        return f"CASE WHEN {would_run} THEN chr(39) || {text} ELSE {text} END"

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self._database.cursor() as cursor:
                yield cursor
        except duckdb.OperationalError as error:
            reason = write_failure(error)
            remedy = ". Free some space for the output, and in the folder that TMPDIR names." if reason else ""
            raise InputError(f"Cannot write the predictions: {reason or error}{remedy}") from None
