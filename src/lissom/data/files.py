"""A path, a folder or a pattern, read as one table."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from lissom.data.batches import Source, of_one_type
from lissom.data.columns import Columns
from lissom.data.frames import OPTIONAL_NAMES, select_names
from lissom.data.identifiers import Identifier
from lissom.data.missing_codes import codes_by_column, without_codes
from lissom.data.parquet import ParquetFile, folder_columns
from lissom.data.text.reader import TextFile
from lissom.errors import InputError
from lissom.paths import matching_files


class FileSource(Source):
    def __init__(self, pattern: str | os.PathLike[str], na_values: Any = ()) -> None:
        self.name, self._na_values, self._codes_of = os.fspath(pattern), na_values, codes_by_column(na_values)
        self._versions: dict[Path, tuple[int, int]] = {}
        paths = _find_files(self.name)
        self._files = list(map(self._open, paths, folder_columns(paths)))
        self.names, sizes = self._files[0].names, [file.n_rows for file in self._files if isinstance(file, ParquetFile)]
        self.n_rows = sum(sizes) if len(sizes) == len(paths) else None
        if isinstance(na_values, Mapping):
            self.select(map(str, na_values))

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.name, self._na_values)

    def select(self, names: Iterable[str]) -> list[str]:
        return [name for name, heading in _headings(names, self.names).items() if select_names([heading], self.names)]

    def heading(self, name: str) -> str:
        return _headings([name], self.names)[name]

    def verbatim(self, names: list[str]) -> Iterator[Any]:
        """Arrow tables of the named columns as they are stored: in a text file, as text."""
        self.select(names)
        return (table for _, table in self._parts(names, lambda file, headings: file.verbatim(headings)))

    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        for part in of_one_type(self._parts(names, lambda file, headings: file.read(headings, batch_rows))):
            coded = {name: codes for name in names if (codes := self._codes_of(name))}
            values = {name: without_codes(part[name], part.type_of(name).kind, coded[name]) for name in coded}
            yield Columns(part.values | values, part.n_rows, part.types)

    def _parts(self, names: list[str], read: Callable[..., Iterator[Any]]) -> Iterator[tuple[Path, Any]]:
        for file in self._files:
            for heading in (headings := _headings(names, file.names)).values():
                if (count := file.names.count(heading)) != 1:
                    raise InputError(f"{file.path} has {count} columns called {heading!r}. Give each file one.")
            with self._reading(file.path):
                for part in read(file, headings):
                    self._check_unchanged(file.path)
                    yield file.path, part

    def _open(self, path: Path, folders: dict[str, tuple[Any, Any]]) -> TextFile | ParquetFile:
        with self._reading(path), path.open("rb") as file:
            if (signature := file.read(4)) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                raise InputError(f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack it.")
            is_parquet = signature == b"PAR1" or path.suffix.lower() == ".parquet"
            return ParquetFile(path, folders) if is_parquet else TextFile(path, self._codes_of)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            self._check_unchanged(path)
            yield
        except UnicodeError:
            raise InputError(f"{path} is neither text nor Parquet, or has another encoding. Use UTF-8.") from None
        except (OSError, pa.ArrowException) as error:
            remedy = " Pass a lazy frame that reads it." if isinstance(error, NotImplementedError) else ""
            raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.{remedy}") from None

    def _check_unchanged(self, path: Path) -> None:
        version = (status := path.stat()).st_size, status.st_mtime_ns
        if self._versions.setdefault(path, version) != version:
            raise InputError(f"{path} changed while it was being read. Run again once it is complete.")


def _headings(names: Iterable[str], known: list[str]) -> dict[str, str]:
    """A file's own spelling of each name. Letter case is ignored where one heading could be meant, by one name."""
    wanted = dict.fromkeys(names)
    rivals = Counter(name.casefold() for name in wanted if not isinstance(name, Identifier))  # groups may be terms too
    alike = Counter(map(str.casefold, known))
    sole = {key: heading for heading in known if alike[key := heading.casefold()] == 1 and rivals[key] <= 1}
    return {name: name if name in OPTIONAL_NAMES else sole.get(name.casefold(), name) for name in wanted}


def _find_files(pattern: str) -> list[Path]:
    """The files in natural order, in which part-2 comes before part-10."""
    if re.match(r"\w\w+://", pattern):
        raise InputError(f"{pattern} is a URL. Download the file, or pass a lazy frame that reads it.")
    if found := matching_files(pattern):
        return sorted(found, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)), path))
    if os.path.exists(pattern) and not os.path.isdir(pattern):
        raise InputError(f"{pattern} is a pipe or a device, which can be read only once. Save it to a file.")
    raise InputError(f"No file matches {pattern[:300]!r}. Give a CSV or Parquet file, a Parquet folder or a pattern.")
