"""A CSV, TSV or space-aligned file. PyArrow splits it into cells of text, and `types` says what they mean."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from lissom.data.columns import Columns
from lissom.data.spool import Spool, SpooledColumns
from lissom.data.text.encoding import find_encoding, text_blocks
from lissom.data.text.header import find_header, refuse_totals, with_tabs
from lissom.data.text.types import Survey
from lissom.errors import InputError

_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'


class TextFile:
    """`codes_of` gives the texts that stand for a missing value in a column."""

    def __init__(self, path: Path, codes_of: Callable[[str], tuple[str, ...]]) -> None:
        self.path, self._codes_of, self._encoding = path, codes_of, find_encoding(path)
        self._header = find_header(next(text_blocks(path, self._encoding), ""), str(path))
        self.names = [name for name in self._header.names if name]
        self._kinds: dict[tuple[type, str], str] = {}
        self._spooled = SpooledColumns()

    def kinds(self, names: list[str]) -> dict[str, str]:
        self._spooled.read(names, self._parse)  # only all its cells tell what a column holds
        return {name: self._kinds[type(name), name] for name in names}

    def read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        return self._spooled.read(names, self._parse)

    def verbatim(self, names: list[str]) -> Iterator[Any]:
        """At least one Arrow table of text."""
        separator, every = self._header.separator, list(map(str, range(len(self._header.names))))
        wanted = [str(self._header.names.index(name)) for name in names]
        parse = ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=len(every) > 1)
        convert = ConvertOptions(include_columns=wanted or every[:1], column_types=dict.fromkeys(every, pa.string()))
        for line, text in self._whole_rows():
            data = pa.BufferOutputStream()  # Arrow's threads could outlive Python's own bytes
            size = data.write(f"{separator.join(every)}\n{text}".encode())
            try:
                table = read_csv(data.getvalue(), ReadOptions(use_threads=False, block_size=size), parse, convert)
            except pa.ArrowInvalid:
                rows = csv.reader(io.StringIO(text), delimiter=separator)
                found = next(len(row) for row in rows if len(row) not in (0, len(every)))
                raise self._bad_line(line + rows.line_num, f"{found} cells, not {len(every)}") from None
            yield table.select(wanted).rename_columns(names) if names else table

    def _parse(self, names: list[str]) -> Iterator[Columns]:
        blocks, surveys = Spool(self.verbatim(names)), {name: Survey(name, self._codes_of(name)) for name in names}
        for cells in blocks:
            for name in names:
                surveys[name].add(cells[name])
        types = {name: surveys[name].conclude(self._header, f"Column {name!r} of {self.path}") for name in names}
        self._kinds |= {(type(name), name): held.kind for name, held in types.items()}
        types = {name: held for name, held in types.items() if held.is_time}
        for cells in blocks:
            yield Columns({name: surveys[name].convert(cells[name]) for name in names}, len(cells), types)

    def _whole_rows(self) -> Iterator[tuple[int, str]]:
        """Texts of whole rows, each after its count of earlier lines. Arrow would let a stray quote swallow rows."""
        header, inside = self._header, f"[^\n{self._header.separator}]"
        padded = re.compile(f"(?<!{inside}) *({_QUOTED})")
        rows = re.compile(f'(?:(?>(?>[^"\n]+|(?<={inside})"|{_QUOTED}(?= *+(?!{inside})))*\n))*')
        line, rest, tail = header.skip, "", ""
        for block in text_blocks(self.path, self._encoding, header.skip):
            text = rest + (with_tabs(block) if header.is_aligned else block)
            text = padded.sub(r"\1", text) if ' "' in text else text
            end = next(rows.finditer(text)).end() if '"' in text else len(text)
            text, rest = text[:end], text[end:]
            if not text:
                break
            yield line, text
            line, tail = line + text.count("\n"), tail[-(2**20) :] + text
        if rest:
            raise self._bad_line(line + 1, "a quote that is not closed at the end of its cell")
        refuse_totals(tail, header.separator, str(self.path))
        if not tail:
            yield line, ""

    def _bad_line(self, number: int, fault: str) -> InputError:
        return InputError(f"Line {number:,} of {self.path} has {fault}. Correct or delete that line.")
