"""Where the table lies in a text file: its separator, its header, and the title rows above it.

The libraries' sniffers take padded titles for the header, R's header for a title, and a row of #N/A for a comment.
"""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from lissom.errors import InputError, warn

_SEPARATORS = "\t;,|"  # ties go to the earlier: a comma is the likeliest to be part of a value
_SAMPLE_ROWS = 500
_SEPARATED = re.compile(r"[;|]|(?<!\d),|,(?!\d)|,.*,")  # more than a decimal comma
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
# Numbers whose last mark cannot be a thousands separator.
_DECIMAL = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)(?:\d+|\d{1,3}(?:([.,\s])\d{3})+)(?!\1)([.,])\d+")
_ONE_COLUMN = re.compile(r"[^,;|\t\n]+(\n(-?\d+(,\d+)?|NA)?)*+")  # a name above numbers with decimal commas
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totale|totaal|average|mean", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<!\S)"[^"\n]*"(?!\S)')
_ALIGNED_CELL = re.compile(rf"{_QUOTED_CELL.pattern}|\S+")

Record = list[str]
Sample = dict[int, Record]  # the first records that are not empty, by the number of their last line


class Header(NamedTuple):
    """The values start after `skip` lines. `decimal_marks` are those that the first rows clearly use."""

    separator: str
    skip: int
    names: list[str]
    decimal_marks: set[str]
    is_aligned: bool  # by spaces, which `with_tabs` turns into the separator


def find_header(head: str, source: str) -> Header:
    """The header of a file that starts with `head`."""
    samples = {separator: _records(head, separator) for separator in _SEPARATORS}
    separator = "\t" if _ONE_COLUMN.fullmatch(head) else max(samples, key=lambda each: len(_rows(samples[each])))
    start = "\n".join(head.split("\n", 2 * _SAMPLE_ROWS)[: 2 * _SAMPLE_ROWS])
    unquoted = _records(with_tabs(_QUOTED_CELL.sub("text", start)), "\t")  # a comma within quotes separates nothing
    if is_aligned := len(_rows(unquoted)) > 2 * len(_rows(samples["\t"])) and _is_aligned(unquoted):
        separator, samples["\t"] = "\t", _records(with_tabs(start), "\t")
    if not (records := samples[separator]):
        raise InputError(f"{source} is empty.")
    width = max(map(len, _rows(records)), default=1)
    skip = _header_line(records, width)
    header, body = records[skip], [record for line, record in records.items() if line > skip]
    if all(_NUMBER.fullmatch(cell) for cell in header if cell) and header[-1] not in map(str, range(width)[-2:]):
        raise InputError(f"{source} has no header: line {skip} holds numbers. Add a line of column names above it.")
    first_row = head.split("\n", skip + 1)[skip] if body else ""
    is_timed = is_aligned and re.match(r" *\d+[-/.]\S+ \d\d?:\d\d", first_row)  # such a date is no row's name
    names = _names(header, body, width, may_be_from_r=first_row.startswith('"') or not (separator == "," or is_timed))
    if body and len(body[0]) > 1 and re.fullmatch("[-=]+", "".join(body[0])):
        skip = min(line for line in records if line > skip)
        warn(f"Line {skip} of {source} holds only dashes, so it is skipped as a rule or a row of units.")
    marks = {match[2] for record in body[:100] for cell in record if (match := _DECIMAL.fullmatch(cell))}
    return Header(separator, skip, names, marks, is_aligned)


def with_tabs(text: str) -> str:
    """Runs of spaces outside quotes become one tab. NumPy starts its header with a # of its own."""
    split = _ALIGNED_CELL.findall if '"' in text else str.split
    return "\n".join("\t".join(split(line.removeprefix("# "))) for line in text.split("\n"))


def _is_aligned(sample: Sample) -> bool:
    """Whether spaces give named columns with numbers, and no other separator is at work between or within them."""
    rows, records = _rows(sample), list(sample.values())
    cells = [cell for record in rows[len(rows) // 2 :] for cell in record]
    headings = (record for record in records if len(record) >= max(len(rows[0]) - 1, 2))
    return (
        records[-1] in rows
        and any(_NUMBER.fullmatch(cell) for cell in cells)
        and not any(_SEPARATED.search(cell) for cell in cells)
        and any(not any(_NUMBER.fullmatch(cell) or "," in cell for cell in record[:2]) for record in headings)
    )


def _names(header: Record, body: list[Record], width: int, may_be_from_r: bool) -> list[str]:
    """One for each cell of a row. A column without a heading has an empty name."""
    names = header if any(header[width:]) else header[:width]
    if not any(any(record[len(names) :]) for record in body):
        return names + [""] * (width - len(names))
    return ["", *names] if may_be_from_r and len(names) == width - 1 else names  # R has no name above its row names


def refuse_totals(tail: str, separator: str, source: str) -> None:
    """A last row labelled "Total" is a summary, unless that label is a level like any other."""
    earlier, _, last = tail.rstrip().rpartition("\n")
    label = next(filter(None, (cell.strip(' "') for cell in last.split(separator))), "")
    if earlier and _TOTAL.fullmatch(label) and not re.search(rf'(^|[{separator}])[ "]*{label}\b', earlier, re.M):
        raise InputError(f"The last row of {source} is a summary ({label!r}), not an observation. Delete that row.")


def _records(text: str, separator: str) -> Sample:
    reader, records = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), {}
    with suppress(csv.Error):  # an overlong field ends the sample; the reader judges the file
        for record in islice(filter(any, reader), _SAMPLE_ROWS):
            records[reader.line_num] = [" ".join(cell.split("\n")).strip() for cell in record]
    return records


def _rows(records: Sample) -> list[Record]:
    """Those of the commonest width, if that is over 1. Titles may outnumber the rows, so wide records count more."""
    counts = Counter(map(len, reversed(records.values())))
    width = max(counts, key=lambda width: counts[width] * min(width, 2), default=0)
    return [record for record in records.values() if len(record) == width > 1]


def _header_line(records: Sample, width: int) -> int:
    """The fullest row above the first row of numbers. Titles and group names fill too few cells, or too many."""
    filled = {line: 1 + sum(map(bool, record[1:width])) for line, record in records.items()}
    most = max(filled.values())
    wide = [line for line in records if 2 * filled[line] > most]
    for index, line in enumerate(wide):
        if len(records[line]) == width and any(map(_NUMBER.fullmatch, records[line])):
            fitting = [above for above in wide[:index] if not any(records[above][width:])]
            return max(fitting or wide[:index], key=filled.__getitem__, default=line)
    return wide[0]
