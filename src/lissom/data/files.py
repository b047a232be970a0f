"""A path, a folder or a pattern, read as one table."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lissom.data.batches import Source
from lissom.data.columns import MISSING, Columns, Factor
from lissom.data.database import Database, literal, reading
from lissom.data.folders import folder_columns, folder_values
from lissom.data.frames import OPTIONAL_NAMES, select_names
from lissom.data.identifiers import Identifier, named_like
from lissom.data.missing_codes import read_codes, without_codes
from lissom.data.text import TextFile
from lissom.errors import InputError, unknown_name
from lissom.paths import matching_files

_SPREADSHEET_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class File(Protocol):
    path: Path
    names: list[str]
    n_rows: int | None

    def kinds(self, names: list[str]) -> dict[str, str]:
        """What each column holds, such as "numbers"; "nothing" goes with any other kind."""

    def read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        """At least one part."""

    def verbatim(self, names: list[str], constants: dict[str, str]) -> str:
        """A query for the columns as they are stored. `constants` has the SQL of those that folders give."""


class FileSource(Source):
    def __init__(self, pattern: str | os.PathLike[str], na_values: Any = ()) -> None:
        self.name, self._na_values = os.fspath(pattern), na_values
        by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
        codes = {None if key is None else str(key).casefold(): read_codes(each) for key, each in by_column.items()}
        self._codes_of, database = partial(_codes_of, codes), cache(Database)
        with reading(self.name):
            self._versions = {path: _version(path) for path in _find_files(self.name)}
        self._files = [_open_file(path, database, self._codes_of) for path in self._versions]
        self._folders = Columns({}, len(self._files))
        if not any(isinstance(file, TextFile) for file in self._files):
            self._folders = folder_columns(list(self._versions), getattr(self._files[0], "text_columns", ()))
        self._kinds: dict[tuple[str, ...], dict[str, str]] = {}
        self.names = self._names_in(self._files[0])
        if isinstance(na_values, Mapping):
            self.select(map(str, na_values))
        sizes = [file.n_rows for file in self._files if file.n_rows is not None]
        self.n_rows = sum(sizes) if len(sizes) == len(self._files) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.name, self._na_values)

    def select(self, names: Iterable[str]) -> list[str]:
        return list(_headings(names, self.names))

    def heading(self, name: str) -> str:
        return _heading(name, self.names, [name])

    def verbatim(self, names: list[str]) -> list[str]:
        """For each file, a query for the named columns as they are stored: in a text file, as text."""
        queries = []
        for file in self._files:
            headings = _headings(names, self._names_in(file))
            if absent := set(names) - set(headings):
                raise InputError(unknown_name("column", min(absent), self._names_in(file)))
            texts = {name: folder_values(file.path).get(name) for name in headings.values() if name not in file.names}
            constants = {name: "NULL" if text is None else literal(text) for name, text in texts.items()}
            queries.append(file.verbatim(list(headings.values()), constants))
        return queries

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        if (key := tuple(names)) not in self._kinds:
            self._kinds[key] = self._common_kinds(names)
        for index, file in enumerate(self._files):
            headings = _headings(names, self._names_in(file))
            with reading(file.path):
                self._check_unchanged(file.path)
                stored = list(dict.fromkeys(each for each in headings.values() if each in file.names))
                for part in file.read(stored, batch_rows):
                    self._check_unchanged(file.path)
                    yield self._finish(part, index, headings, self._kinds[key])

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

    def _names_in(self, file: File) -> list[str]:
        """A folder never replaces a stored column."""
        stored = {name.casefold() for name in file.names}
        return [*file.names, *(name for name in self._folders.values if name.casefold() not in stored)]

    def _check_unchanged(self, path: Path) -> None:
        if _version(path) != self._versions[path]:
            raise InputError(f"{path} changed while it was being read. Run again once it is complete.")

    def _common_kinds(self, names: list[str]) -> dict[str, str]:
        """The kind of each stored column, checked to be the same in all files before any rows are handed out."""
        first: dict[str, tuple[str, Path]] = {}
        for file in self._files:
            try:
                headings = _headings(names, self._names_in(file))
            except InputError as error:
                raise InputError(f"{file.path} differs from {self._files[0].path}. {error}") from None
            stored = {name: heading for name, heading in headings.items() if heading in file.names}
            with reading(file.path):
                self._check_unchanged(file.path)
                kinds = file.kinds(list(dict.fromkeys(stored.values())))
            for name, heading in stored.items():
                if (kind := kinds[heading]) != "nothing" and first.setdefault(name, (kind, file.path))[0] != kind:
                    raise InputError(
                        f"Column {name!r} holds {kind} in {file.path}, but {first[name][0]} in {first[name][1]}. "
                        "Give it one type in all files."
                    )
        return {name: kind for name, (kind, _) in first.items()}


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


def _codes_of(codes: dict[str | None, tuple[str, ...]], name: str) -> tuple[str, ...]:
    return codes.get(None) or codes.get(name.casefold(), ())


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


def _open_file(path: Path, database: Callable[[], Database], codes_of: Callable[[str], tuple[str, ...]]) -> File:
    with reading(path):
        with path.open("rb") as file:
            signature = file.read(4)
        if signature in _SPREADSHEET_SIGNATURES:
            raise InputError(f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.")
        if signature != b"PAR1" and path.suffix.lower() != ".parquet":
            return TextFile(path, database(), codes_of)
        from lissom.data.parquet import ParquetFile  # text need not wait for PyArrow

        return ParquetFile(path)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
