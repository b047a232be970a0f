"""A CSV or TSV file. It is decoded and tidied here; DuckDB splits it into cells."""

import gzip
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import charset_normalizer

from lissom.data.columns import Columns
from lissom.data.database import Database, Fields, literal, path_literal, select_list
from lissom.data.layout import find_layout
from lissom.data.parquet import Spool
from lissom.data.spellings import infer_fields
from lissom.errors import InputError

_BLOCK = 2**20
_SMALL_FILE = 2**20  # bytes; below this, parsing again costs less than a scratch copy
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_EMPTY_ROW = re.compile(r"\n[ \t,;]+(?=\n|\Z)")


class DelimitedFile:
    n_rows: int | None = None

    def __init__(self, path: Path, database: Database) -> None:
        self.path, self._database, self._fields = path, database, Fields()
        encoding = _encoding(path)
        head, tail, is_tidy = "", "", encoding == "utf_8" and not _is_compressed(path)
        for block in _blocks(path, encoding):
            tidied = _tidy(block)
            head, tail, is_tidy = head or tidied, tail[-_BLOCK:] + tidied, is_tidy and tidied == block
        if head.count("\0", 0, _BLOCK) > len(head) / 1000 + 2:
            raise InputError(f"{path} is neither text nor Parquet. Save it as CSV in UTF-8, or as Parquet.")
        self._layout = layout = find_layout(head, tail, str(path))
        self.names = [name for name in layout.names if name]
        if not is_tidy:
            with (path := database.scratch_path()).open("w", encoding="utf-8", newline="") as copy:
                copy.writelines(map(_tidy, _blocks(self.path, encoding)))
        self._is_small = path.stat().st_size < _SMALL_FILE
        columns = {f"c{index}": "VARCHAR" for index in range(len(layout.names))}
        self._table = table = (
            f"read_csv({path_literal(path)}, auto_detect = false, header = false, hive_partitioning = false, "
            f"compression = 'none', delim = {literal(layout.separator)}, quote = '\"', escape = '\"', "
            f"skip = {layout.skip}, columns = {columns})"
        )
        self._spool = Spool(
            database,
            lambda fields, to: database.rows(
                f"COPY (SELECT {fields} FROM {table}) TO {literal(str(to))} (FORMAT parquet)"
            ),
        )

    def fields(self, names: list[str]) -> Fields:
        cells = {name: self._cell(name) for name in names if name not in self._fields}
        self._fields |= infer_fields(self._database, self._table, cells, self._layout, str(self.path))
        return {name: self._fields[name] for name in names}

    def verbatim(self, names: list[str]) -> str:
        return f"SELECT {select_list([self._cell(name) for name in names])} FROM {self._table}"

    def _cell(self, name: str) -> str:
        return f"c{self._layout.names.index(name)}"

    def read(self, fields: Fields, batch_rows: int) -> Iterator[Columns]:
        if self._is_small:
            yield self._database.fetch(fields, self._table)
        else:
            yield from self._spool.read(fields, batch_rows)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> IO[bytes]:
    return io.BufferedReader(gzip.open(path)) if _is_compressed(path) else path.open("rb")


def _encoding(path: Path) -> str:
    """Judged from the first block that is not ASCII, which may lie far down the file."""
    with _open(path) as file:
        blocks = (block + file.readline() for block in iter(partial(file.read, _BLOCK), b""))
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample += bytes(-len(sample) % 4)  # a line end may be several bytes wide
    # A table has too few words to judge by language, so next to none are scored, and what decodes decides.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{path} is neither text nor Parquet, or has another encoding. Save it as CSV in UTF-8.")
    return match.encoding


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    """The text, in blocks that end with a line."""
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        while block := file.read(_BLOCK):
            yield block + file.readline()


def _tidy(block: str) -> str:
    """One kind of line end and one code for each letter. Empty rows become empty lines, which keeps line numbers."""
    block = block.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", _EMPTY_ROW.sub("\n", "\n" + block)[1:])
