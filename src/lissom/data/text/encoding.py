"""A file's bytes as tidy text."""

import gzip
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import charset_normalizer

from lissom.errors import InputError, warn
from lissom.parallel import stop_if_abandoned

_SAMPLE, _BLOCK = 2**20, 2**22  # bytes; characters
# A table has too few words to tell code pages apart: asked to, the library takes "São" for "Săo" and "°C" for Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_TEXT = "{} is neither text nor Parquet, or has another encoding. Save it as CSV in UTF-8."
_EMPTY_ROW = re.compile(r"\n[ \t,;]+(?=\n)")
_CELL_BEYOND_ASCII = re.compile(r"[\w ]{0,20}[^\x00-\x7f][^\x00-\x1f\",;|]{0,20}")


def find_encoding(path: Path) -> str:
    """Judged from the first block that is not plain ASCII, since the file may be larger than memory."""
    with _open(path) as file:
        blocks = (block + file.readline() for block in iter(partial(file.read, _SAMPLE), b""))
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    sample += bytes(-len(sample) % 4)  # a line end may be several bytes wide
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or (text := str(match).rstrip("\0")).count("\0") > len(text) / 1000 + 2:
        raise InputError(_NOT_TEXT.format(path))
    if match.encoding == "cp1252" and (example := _CELL_BEYOND_ASCII.search(text)):
        warn(
            f"{path} is not in UTF-8, so its encoding was taken to be Windows-1252, which gives "
            f"{example[0].strip()!r}. If those letters are wrong, save the file as CSV in UTF-8."
        )
    return match.encoding


def text_blocks(path: Path, encoding: str, skip: int = 0) -> Iterator[str]:
    """Whole lines after the first `skip`, with one code for each letter. Empty rows become empty lines."""
    with io.TextIOWrapper(_open(path), encoding) as file:
        try:
            list(islice(file, skip))
            while block := file.read(_BLOCK):
                stop_if_abandoned()
                lines = (block + file.readline()).removeprefix("\ufeff").removesuffix("\n")
                yield unicodedata.normalize("NFC", _EMPTY_ROW.sub("\n", f"\n{lines}\n")[1:])
        except UnicodeError:
            raise InputError(_NOT_TEXT.format(path)) from None
        except OSError as error:  # here, lest it be taken for a failure to write the scratch file
            raise InputError(f"Cannot read {path}: {error}.") from None


def _open(path: Path) -> IO[bytes]:
    return io.BufferedReader(gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
