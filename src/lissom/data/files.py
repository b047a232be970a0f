"""A path, a folder or a pattern, read as one table."""

import csv
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lissom.data.batches import Source
from lissom.data.columns import MISSING, Columns, Factor
from lissom.data.folders import folder_columns, folder_values
from lissom.data.frames import OPTIONAL_NAMES, select_names
from lissom.data.identifiers import Identifier, named_like
from lissom.data.missing_codes import codes_by_column, without_codes
from lissom.data.parquet import ParquetFile
from lissom.data.text import TextFile
from lissom.errors import InputError, unknown_name
from lissom.paths import matching_files

File = TextFile | ParquetFile

_SPREADSHEET_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class FileSource(Source):
    def __init__(self, pattern: str | os.PathLike[str], na_values: Any = ()) -> None:
        self.name, self._na_values, self._codes_of = os.fspath(pattern), na_values, codes_by_column(na_values)
        self._versions: dict[Path, tuple[int, int]] = {}
        self._files = list(map(self._open, _find_files(self.name)))
        self._folders, self.n_rows = Columns({}, len(self._files)), None
        if len(parquet := [file for file in self._files if isinstance(file, ParquetFile)]) == len(self._files):
            self._folders = folder_columns(list(self._versions), parquet[0].text_columns)
            self.n_rows = sum(file.n_rows for file in parquet)
        self.names = self._names_in(self._files[0])
        if isinstance(na_values, Mapping):
            self.select(map(str, na_values))

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.name, self._na_values)

    def select(self, names: Iterable[str]) -> list[str]:
        return list(_headings(names, self.names))

    def heading(self, name: str) -> str:
        return _heading(name, self.names, [name])

    def verbatim(self, names: list[str]) -> Iterator[Any]:
        """Arrow tables of the named columns as they are stored: in a text file or a folder's name, as text."""
        if absent := set(names) - set(self.select(names)):
            raise InputError(unknown_name("column", min(absent), self.names))
        for file in self._files:
            (headings, stored), folders = self._find(names, file), folder_values(file.path)
            with self._reading(file.path):
                for table in file.verbatim(stored):
                    columns = [
                        table[each] if each in stored else pa.repeat(folders.get(each), len(table))
                        for each in headings.values()
                    ]
                    yield pa.table(columns, names=names)

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        kinds = self._common_kinds(names)
        for index, file in enumerate(self._files):
            headings, stored = self._find(names, file)
            with self._reading(file.path):
                for part in file.read(stored, batch_rows):
                    self._check_unchanged(file.path)
                    yield self._finish(part, index, headings, kinds)

    def _finish(self, part: Columns, index: int, headings: dict[str, str], kinds: dict[str, str]) -> Columns:
        """Under the names that were asked for, with the folders' columns, and without the codes for missing."""
        values, types = {}, {}
        for name, heading in headings.items():
            home = part if heading in part else self._folders
            column = home[heading] if home is part else home[heading][np.full(part.n_rows, index)]
            if heading in home.types:
                types[name] = home.types[heading]
            elif codes := self._codes_of(heading):
                column = without_codes(column, codes)
            if kinds.get(name) == "text" and not isinstance(column, Factor):
                column = Factor(np.full(part.n_rows, MISSING, np.int32), ())  # this file has no values in it
            values[name] = column
        return Columns(values, part.n_rows, types)

    def _common_kinds(self, names: list[str]) -> dict[str, str]:
        """The kind of each stored column, checked to be the same in all files before any rows are handed out."""
        first: dict[str, tuple[str, Path]] = {}
        for file in self._files:
            headings, stored = self._find(names, file)
            with self._reading(file.path):
                kinds = file.kinds(stored)
            for name, heading in headings.items():
                kind = kinds.get(heading, "nothing")
                if kind != "nothing" and first.setdefault(name, (kind, file.path))[0] != kind:
                    raise InputError(
                        f"Column {name!r} holds {kind} in {file.path}, but {first[name][0]} in {first[name][1]}. "
                        "Give it one type in all files."
                    )
        return {name: kind for name, (kind, _) in first.items()}

    def _find(self, names: list[str], file: File) -> tuple[dict[str, str], list[str]]:
        """The file's heading for each name, and those headings that it stores itself."""
        try:
            headings = _headings(names, self._names_in(file))
        except InputError as error:
            raise InputError(f"{file.path} differs from {self._files[0].path}. {error}") from None
        return headings, [each for each in dict.fromkeys(headings.values()) if each in file.names]

    def _names_in(self, file: File) -> list[str]:
        """A folder never replaces a stored column."""
        stored = {name.casefold() for name in file.names}
        return [*file.names, *(name for name in self._folders.values if name.casefold() not in stored)]

    def _open(self, path: Path) -> File:
        with self._reading(path), path.open("rb") as file:
            if (signature := file.read(4)) in _SPREADSHEET_SIGNATURES:
                raise InputError(
                    f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive."
                )
            is_parquet = signature == b"PAR1" or path.suffix.lower() == ".parquet"
            return ParquetFile(path) if is_parquet else TextFile(path, self._codes_of)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            self._check_unchanged(path)
            yield
        except (OSError, EOFError, UnicodeError, zlib.error, csv.Error, pa.ArrowException) as error:
            remedy = " Pass a lazy frame that reads it." if isinstance(error, NotImplementedError) else ""
            raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.{remedy}") from None

    def _check_unchanged(self, path: Path) -> None:
        version = (status := path.stat()).st_size, status.st_mtime_ns
        if self._versions.setdefault(path, version) != version:
            raise InputError(f"{path} changed while it was being read. Run again once it is complete.")


def _headings(names: Iterable[str], known: list[str]) -> dict[str, str]:
    """The file's own spelling of each name, without absent optional names."""
    wanted = list(dict.fromkeys(names))
    rivals = [name for name in wanted if not isinstance(name, Identifier)]  # a column of groups may be in a term too
    headings = {name: _heading(name, known, rivals if name in rivals else [name]) for name in wanted}
    present = select_names(headings.values(), known)
    return {name: heading for name, heading in headings.items() if heading in present}


def _heading(name: str, known: list[str], wanted: list[str]) -> str:
    """Letter case is ignored where only one heading could be meant, and by only one of the `wanted` names."""
    if name in known or name in OPTIONAL_NAMES:
        return name
    headings, rivals = ([each for each in names if each.casefold() == name.casefold()] for names in (known, wanted))
    return named_like(name, headings[0]) if len(headings) == len(rivals) == 1 else name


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
