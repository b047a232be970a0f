"""A path, a folder or a pattern, read as one table."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lissom.data.batches import Source
from lissom.data.columns import Columns
from lissom.data.database import Database, Fields, reading
from lissom.data.delimited import DelimitedFile
from lissom.data.frames import select_names
from lissom.data.parquet import ParquetFile
from lissom.errors import InputError, unknown_name
from lissom.paths import matching_files

_SPREADSHEET_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class FileSource(Source):
    def __init__(self, pattern: str | os.PathLike[str]) -> None:
        self.name = os.fspath(pattern)
        database = Database()
        with reading(self.name):
            self._versions = {path: _version(path) for path in _find_files(self.name)}
        self._files = [_open_file(path, database) for path in self._versions]
        self._fields: dict[tuple[str, ...], list[Fields]] = {}
        self.names = self._files[0].names
        sizes = [file.n_rows for file in self._files if file.n_rows is not None]
        self.n_rows = sum(sizes) if len(sizes) == len(self._files) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.name,)

    def verbatim(self, names: list[str]) -> list[str]:
        """For each file, a query for the named columns as they are stored: in a text file, as text."""
        for file in self._files:
            if absent := set(names) - set(select_names(names, file.names)):
                raise InputError(unknown_name("column", min(absent), file.names))
        return [file.verbatim(names) for file in self._files]

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        if (key := tuple(names)) not in self._fields:
            self._fields[key] = self._common_fields(names)
        for file, fields in zip(self._files, self._fields[key], strict=True):
            with reading(file.path):
                self._check_unchanged(file.path)
                for part in file.read(fields, batch_rows):
                    self._check_unchanged(file.path)
                    yield part

    def _check_unchanged(self, path: Path) -> None:
        if _version(path) != self._versions[path]:
            raise InputError(f"{path} changed while it was being read. Run again once it is complete.")

    def _common_fields(self, names: list[str]) -> list[Fields]:
        """Each file's fields, checked to be of the same kinds before any rows are handed out."""
        by_file = {}
        for file in self._files:
            try:
                select_names(names, file.names)
            except InputError as error:
                raise InputError(f"{file.path} differs from {self._files[0].path}. {error}") from None
            with reading(file.path):
                self._check_unchanged(file.path)
                by_file[file.path] = file.fields(names)
        for name in names:
            _agree_on_kind(name, by_file)
        return list(by_file.values())


def _agree_on_kind(name: str, by_file: dict[Path, Fields]) -> None:
    """Where a file has no values in the column, its field takes the kind that the other files have."""
    first_path = next((path for path, fields in by_file.items() if fields[name].kind != "nothing"), None)
    if first_path is None:
        return
    first = by_file[first_path][name]
    for path, fields in by_file.items():
        if fields[name].kind == "nothing":
            fields[name] = first._replace(sql="NULL::VARCHAR" if first.kind == "text" else "NULL::DOUBLE")
        elif fields[name].kind != first.kind:
            raise InputError(
                f"Column {name!r} holds {fields[name].kind} in {path}, but {first.kind} in {first_path}. "
                "Give it one type in all files."
            )


def _find_files(pattern: str) -> list[Path]:
    """The files in natural order, in which part-2 comes before part-10."""
    if re.match(r"\w\w+://", pattern):
        raise InputError(f"{pattern} is a URL. Download the file, or pass a lazy frame that reads it.")
    if found := matching_files(pattern):
        return sorted(found, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)), path))
    if os.path.exists(pattern) and not os.path.isdir(pattern):
        raise InputError(f"{pattern} is a pipe or a device, which can be read only once. Save it to a file.")
    raise InputError(
        f"No file matches {pattern[:300]!r}. "
        "Give the path of a CSV, TSV or Parquet file, a folder of Parquet files, or a pattern."
    )


def _open_file(path: Path, database: Database) -> ParquetFile | DelimitedFile:
    with reading(path):
        with path.open("rb") as file:
            signature = file.read(4)
        if signature in _SPREADSHEET_SIGNATURES:
            raise InputError(f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.")
        is_parquet = signature == b"PAR1" or path.suffix.lower() == ".parquet"
        return ParquetFile(path, database) if is_parquet else DelimitedFile(path, database)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
