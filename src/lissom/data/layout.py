"""Where the table lies in a text file: its separator, its header, and the title rows above it.

DuckDB's own sniffer takes padded titles for the header, R's header for a title, and a row of #N/A for a comment.
"""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from lissom.errors import InputError

_SEPARATORS = "\t;,|"  # ties go to the earlier: a comma is the likeliest to be part of a value
_SAMPLE_ROWS = 500
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
# Numbers whose last mark cannot be a thousands separator.
_DECIMAL = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)(?:\d+|\d{1,3}(?:([.,\s])\d{3})+)(?!\1)([.,])\d+")
_ONE_COLUMN = re.compile(r"[^,;|\t\n]+(\n(-?\d+(,\d+)?|NA)?)*+")  # a name above numbers with decimal commas
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totale|totaal|average|mean", re.IGNORECASE)

Record = list[str]


@dataclass(frozen=True)
class Layout:
    """The values start after `skip` lines. `decimal_marks` are those that the first rows clearly use."""

    separator: str
    skip: int
    names: list[str]
    decimal_marks: frozenset[str]

    @property
    def point_is_decimal(self) -> bool:
        """Whether 1.234 can be taken for a decimal, because nothing hints at a European spreadsheet."""
        if self.separator == "," or self.decimal_marks == {"."}:
            return True
        return self.separator != ";" and "," not in self.decimal_marks


def find_layout(head: str, tail: str, source: str) -> Layout:
    """The layout of a file that starts with `head` and ends with `tail`."""
    samples = {separator: _records(head, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _regularity(list(samples[separator].values())))
    if _ONE_COLUMN.fullmatch(head):
        separator = "\t"
    if not (records := samples[separator]):
        raise InputError(f"{source} is empty.")
    width = _usual_width(list(records.values()))
    skip = _header_line(records, width)
    header, body = records[skip], [record for line, record in records.items() if line > skip]
    if all(_NUMBER.fullmatch(cell) for cell in header if cell) and header[-1] not in map(str, range(width)[-2:]):
        raise InputError(f"{source} has no header: line {skip} holds numbers. Add a line of column names above it.")
    first_row = head.split("\n", skip + 1)[skip] if body else ""
    names = _names(header, body, width, may_be_from_r=separator != "," or first_row.startswith('"'))
    if len(body) > 1:
        _refuse_totals(tail, separator, source)
    marks = {match[2] for record in body[:100] for cell in record if (match := _DECIMAL.fullmatch(cell))}
    return Layout(separator, skip, names, frozenset(marks))


def _names(header: Record, body: list[Record], width: int, may_be_from_r: bool) -> list[str]:
    """One for each cell of a row. A column without a heading has an empty name."""
    names = header if any(header[width:]) else header[:width]
    if not any(any(record[len(names) :]) for record in body):
        return names + [""] * (width - len(names))
    return ["", *names] if may_be_from_r and len(names) == width - 1 else names  # R has no name above its row names


def _refuse_totals(tail: str, separator: str, source: str) -> None:
    """A last row labelled "Total" is a summary, unless that label is a level like any other."""
    earlier, _, last = tail.rstrip().rpartition("\n")
    label = next(filter(None, (cell.strip(' "') for cell in last.split(separator))), "")
    if _TOTAL.fullmatch(label) and not re.search(rf'(^|[{separator}])[ "]*{label}\b', earlier.partition("\n")[2], re.M):
        raise InputError(f"The last row of {source} is a summary ({label!r}), not an observation. Delete that row.")


def _records(text: str, separator: str) -> dict[int, Record]:
    """The first records that are not empty, by the number of their last line."""
    reader, records = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), {}
    try:
        for record in islice(filter(any, reader), _SAMPLE_ROWS):
            records[reader.line_num] = [" ".join(cell.split("\n")).strip() for cell in record]
    except csv.Error:  # an overlong field ends the sample; DuckDB judges the file
        pass
    return records


def _usual_width(records: list[Record]) -> int:
    """The commonest number of cells. In a short file the titles may outnumber the rows, so wide rows count more."""
    counts = Counter(map(len, reversed(records)))
    return max(counts, key=lambda width: counts[width] * min(width, 2), default=0)


def _regularity(records: list[Record]) -> int:
    width = _usual_width(records)
    return sum(len(record) == width for record in records) if width > 1 else 0


def _header_line(records: dict[int, Record], width: int) -> int:
    """The fullest row above the first row of numbers. Titles and group names fill too few cells, or too many."""
    filled = {line: 1 + sum(map(bool, record[1:width])) for line, record in records.items()}
    most = max(filled.values())
    wide = [line for line in records if 2 * filled[line] > most]
    for index, line in enumerate(wide):
        if len(records[line]) == width and any(map(_NUMBER.fullmatch, records[line])):
            fitting = [above for above in wide[:index] if not any(records[above][width:])]
            return max(fitting or wide[:index], key=filled.__getitem__, default=line)
    return wide[0]
