"""A text file as DuckDB needs it: UTF-8, with one kind of line end."""

import gzip
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import charset_normalizer

from lissom.errors import InputError, warn

_BLOCK = 2**20
# A table has too few words to tell code pages apart: asked to, the library takes "São" for "Săo" and "°C" for Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_EMPTY_ROW = re.compile(r"\n[ \t,;]+(?=\n|\Z)")
_CELL_BEYOND_ASCII = re.compile(r"[\w ]{0,20}[^\x00-\x7f][^\x00-\x1f\",;|]{0,20}")


class Text(NamedTuple):
    """A file's encoding, how its tidied text starts and ends, and whether it is tidy as it stands."""

    path: Path
    encoding: str
    head: str
    tail: str
    is_tidy: bool

    def blocks(self) -> Iterator[str]:
        return map(_tidy, _blocks(self.path, self.encoding))


def survey(path: Path) -> Text:
    encoding = _encoding(path)
    head, tail, is_tidy = "", "", encoding == "utf_8" and path.suffix.lower() != ".gz"
    for block in _blocks(path, encoding):
        tidied = _tidy(block)
        head, tail, is_tidy = head or tidied, tail[-_BLOCK:] + tidied, is_tidy and tidied == block
    if head.count("\0", 0, _BLOCK) > len(head) / 1000 + 2:
        raise _not_text(path)
    if encoding == "cp1252":
        _warn_of_code_page(path)
    return Text(path, encoding, head, tail, is_tidy)


def _open(path: Path) -> IO[bytes]:
    return io.BufferedReader(gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _encoding(path: Path) -> str:
    """Judged from the first block that is not ASCII, since the file may be larger than memory."""
    with _open(path) as file:
        blocks = (block + file.readline() for block in iter(partial(file.read, _BLOCK), b""))
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample += bytes(-len(sample) % 4)  # a line end may be several bytes wide
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text(path)
    return match.encoding


def _warn_of_code_page(path: Path) -> None:
    """Nothing in such a file says which code page it has, so only its reader can tell."""
    block = next(block for block in _blocks(path, "cp1252") if not block.isascii())
    example = next(_CELL_BEYOND_ASCII.finditer(block))[0].strip()
    warn(
        f"{path} is not in UTF-8, so its encoding was taken to be Windows-1252, which gives {example!r}. "
        "If those letters are wrong, save the file as CSV in UTF-8."
    )


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is neither text nor Parquet, or has another encoding. Save it as CSV in UTF-8.")


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    """The text, in blocks that end with a line."""
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        try:
            while block := file.read(_BLOCK):
                yield block + file.readline()
        except UnicodeError:
            raise _not_text(path) from None


def _tidy(block: str) -> str:
    """One kind of line end and one code for each letter. Empty rows become empty lines, which keeps line numbers."""
    block = block.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", _EMPTY_ROW.sub("\n", "\n" + block)[1:])
