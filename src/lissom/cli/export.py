"""Predictions, written as one CSV, TSV or Parquet table."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from lissom.arrays import Floats
from lissom.cli.destinations import replacing
from lissom.data import Column, Columns, Factor
from lissom.data.database import Database, literal
from lissom.errors import InputError

_COPY_OPTIONS = {"csv": "FORMAT csv", "tsv": "FORMAT csv, DELIMITER '\t'", "parquet": "FORMAT parquet"}
_SPREADSHEET_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")


class Export:
    """DuckDB holds the rows, on disk if they are many, so nothing is written unless every batch succeeds."""

    def __init__(self, table_format: str) -> None:
        self._format, self._database = table_format, Database()
        self._inputs = Columns({}, 0)  # the latest batch, for its names and types
        self._estimates: list[str] = []

    def append(self, inputs: Columns, estimates: Mapping[str, Floats]) -> None:
        """Columns go by position and levels as parameters, so that neither enters the SQL."""
        columns: list[Column] = [*inputs.values.values(), *estimates.values()]
        arrays: dict[str, Any] = {}
        selected, levels = [], []
        for index, column in enumerate(columns):
            if isinstance(column, Factor):
                arrays[f"c{index}"] = column.codes.astype(np.int32) + 1
                levels.append(list(map(self._inert, column.levels)))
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
        names = [f"input_{name}" if name.lower() in self._estimates else name for name in self._inputs.values]
        values = [self._narrowest(f"c{index}", name) for index, name in enumerate(self._inputs.values)]
        values += [f"c{len(names) + index}" for index in range(len(self._estimates))]
        headers = (self._inert(name).replace('"', '""') for name in [*names, *self._estimates])
        selected = ", ".join(f'{value} AS "{header}"' for value, header in zip(values, headers, strict=True))
        options = _COPY_OPTIONS[self._format]
        with self._cursor() as cursor:
            cursor.execute(f"COPY (SELECT {selected} FROM output) TO {literal(str(path))} ({options})")

    def _narrowest(self, column: str, name: str) -> str:
        """SQL for an input in the type that it most likely had: 41 rather than 41.0, and dates rather than days."""
        if isinstance(values := self._inputs[name], Factor):
            return f"{column}::BOOLEAN" if values.is_boolean and self._format == "parquet" else column
        whole = f"bool_and({column} = round({column}) AND abs({column}) < {2**53})"
        is_whole = self._database.rows(f"SELECT {whole} FROM output")[0][0]
        if name in self._inputs.dates:
            return f"epoch_ms(TRY_CAST({column} * 86400e3 AS BIGINT))::{'DATE' if is_whole else 'TIMESTAMP'}"
        return f"{column}::BIGINT" if is_whole else column

    def _inert(self, text: str) -> str:
        """With the apostrophe that stops a spreadsheet from running it as a formula, if one would."""
        return f"'{text}" if self._format != "parquet" and _SPREADSHEET_FORMULA.match(text) else text

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self._database.cursor() as cursor:
                yield cursor
        except duckdb.OperationalError as error:  # such as a full disk
            raise InputError(f"Cannot write the predictions: {error}") from None
