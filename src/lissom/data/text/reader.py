"""A CSV, TSV or space-aligned file. PyArrow splits it into cells of text, and `types` says what they mean."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from lissom.data.columns import Columns
from lissom.data.spool import Spool, SpooledColumns
from lissom.data.text.header import find_header, refuse_totals, with_tabs
from lissom.data.text.types import Survey
from lissom.errors import InputError, warn
from lissom.parallel import map_if_worth, stop_if_abandoned

_SAMPLE, _BLOCK = 2**20, 2**22  # bytes; characters
# A table has too few words to tell code pages apart: asked to, the library takes "São" for "Săo" and "°C" for Japanese.
_ENCODINGS: Any = {"cp_isolation": ["utf_8", "utf_16", "utf_32", "cp1252"], "preemptive_behaviour": False}
_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'
_BAD_LINE = "Line {:,} of {} has {}. Correct or delete that line."


class TextFile:
    """`codes_of` gives a column's texts for a missing value. `headings` give the file's own name for each column."""

    def __init__(self, path: Path, codes_of: Callable[[str], tuple[str, ...]]) -> None:
        self.path, self._codes_of, self._encoding = path, codes_of, _find_encoding(path)
        self._header = find_header(next(text_blocks(path, self._encoding), ""), str(path))
        self.names, self._spooled = [name for name in self._header.names if name], SpooledColumns()

    def read(self, headings: dict[str, str], batch_rows: int) -> Iterator[Columns]:
        return self._spooled.read(list(headings), partial(self._parse, headings))

    def verbatim(self, headings: dict[str, str]) -> Iterator[Any]:
        """At least one Arrow table of text."""
        separator, every = self._header.separator, list(map(str, range(len(self._header.names))))
        wanted = [str(self._header.names.index(heading)) for heading in headings.values()]
        parse = ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=len(every) > 1)
        convert = ConvertOptions(include_columns=wanted or every[:1], column_types=dict.fromkeys(every, pa.string()))
        for line, text in self._whole_rows():
            data = pa.BufferOutputStream()  # Arrow's threads could outlive Python's own bytes
            size = data.write(f"{separator.join(every)}\n{text}".encode())
            try:
                table = read_csv(data.getvalue(), ReadOptions(use_threads=False, block_size=size), parse, convert)
            except pa.ArrowInvalid:
                rows = csv.reader(io.StringIO(text), delimiter=separator)
                fault = next(f"{len(row)} cells, not {len(every)}" for row in rows if len(row) not in (0, len(every)))
                raise InputError(_BAD_LINE.format(line + rows.line_num, self.path, fault)) from None
            yield table.rename_columns(list(headings)) if headings else table

    def _parse(self, headings: dict[str, str]) -> Iterator[Columns]:
        """Only all its cells tell what a column holds, so they are gone through twice."""
        blocks = Spool(self.verbatim(headings))
        surveys = {name: Survey(name, self._codes_of(name), self.path) for name in headings}

        def by_column(step: Callable[[Survey, Any], Any], cells: Any) -> dict[str, Any]:
            results = map_if_worth(len(cells), lambda name: step(surveys[name], cells[name]), surveys)
            return dict(zip(surveys, results, strict=True))

        for cells in blocks:
            by_column(Survey.add, cells)
        types = {name: held for name, survey in surveys.items() if (held := survey.conclude(self._header)).is_time}
        for cells in blocks:
            yield Columns(by_column(Survey.convert, cells), len(cells), types)

    def _whole_rows(self) -> Iterator[tuple[int, str]]:
        """Texts of whole rows, each after its count of earlier lines. Arrow would let a stray quote swallow rows."""
        header, inside = self._header, f"[^\n{self._header.separator}]"
        rows = re.compile(f'(?:(?>(?>[^"\n]+|(?<={inside})"|{_QUOTED}(?= *+(?!{inside})))*\n))*')
        line, rest, tail = header.skip, "", ""
        yield line, ""
        for block in text_blocks(self.path, self._encoding, header.skip):
            text = rest + (with_tabs(block) if header.is_aligned else block)
            text = re.sub(f"(?<!{inside}) *({_QUOTED})", r"\1", text) if ' "' in text else text
            end = next(rows.finditer(text)).end() if '"' in text else len(text)
            text, rest = text[:end], text[end:]
            if not text:
                break
            yield line, text
            line, tail = line + text.count("\n"), tail[-(2**20) :] + text
        if rest:
            raise InputError(_BAD_LINE.format(line + 1, self.path, "a quote that is not closed at the end of its cell"))
        refuse_totals(tail, header.separator, str(self.path))


def _find_encoding(path: Path) -> str:
    """Judged from the first block that is not plain ASCII, since the file may be larger than memory."""
    with io.BufferedReader(pa.input_stream(path)) as file:
        blocks = iter(lambda: file.read(_SAMPLE) + file.readline(), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    sample += bytes(-len(sample) % 4)  # a line end may be several bytes wide
    match = from_bytes(sample, steps=1, chunk_size=1, threshold=math.inf, **_ENCODINGS).best()
    if match is None or (text := str(match).rstrip("\0")).count("\0") > len(text) / 1000 + 2:
        raise UnicodeError
    if match.encoding == "cp1252" and (cell := re.search(r'[\w ]{0,20}[^\x00-\x7f][^\x00-\x1f",;|]{0,20}', text)):
        warn(
            f"{path} is not in UTF-8, so its encoding was taken to be Windows-1252, which gives {cell[0].strip()!r}. "
            "If those letters are wrong, save the file as CSV in UTF-8."
        )
    return match.encoding


def text_blocks(path: Path, encoding: str, skip: int = 0) -> Iterator[str]:
    """Whole lines after the first `skip`, with one code for each letter. Empty rows become empty lines."""
    with io.TextIOWrapper(io.BufferedReader(pa.input_stream(path)), encoding) as file:
        list(islice(file, skip))
        while block := file.read(_BLOCK):
            stop_if_abandoned()
            lines = (block + file.readline()).removeprefix("\ufeff").removesuffix("\n")
            yield unicodedata.normalize("NFC", re.sub(r"\n[ \t,;]+(?=\n)", "\n", f"\n{lines}\n")[1:])
