"""What the cells of a text column mean. Every cell is looked at, and nothing ambiguous is guessed."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lissom.data.arrow import from_texts, to_numpy
from lissom.data.columns import Column, Factor
from lissom.data.identifiers import Identifier
from lissom.data.text.header import Header
from lissom.data.text.spellings import COMMA, POINT, SPELLINGS, ZONE, read_zone
from lissom.data.times import UNNAMED_ZONE, ColumnType, zone_name
from lissom.data.vectors import to_column
from lissom.errors import InputError, warn

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_NO_NUMBER = (*_NO_TEXT, "NAN", "-nan", "na", "None", "NaT", "#NV", ".", "-", "--", "?")  # among words, maybe levels
_FEW_LEVELS, _MANY_LEVELS = 12, 10_000
# Numbers with ornaments, such as 12%, $5, (3.5) or <0.1, and dates with slashes.
_LOOKALIKE = re.compile(r"[-+(<>~$€£¥ ]*\d[\d,]*+[.\uff0e]?\d*+[-)%$€£¥ ]*|\d\d?/\d\d?/\d+")
_DATE_HEADING = re.compile(r"(?:(?<![A-Za-z])(?i:date|day|datum|datetime|timestamp)|Date)(?![a-z])")
_SERIAL_DATES = (25_569, 60_000)  # a spreadsheet's numbers for 1970 and 2064


class Survey:
    """What the blocks of one column have shown, in bounded memory. `codes` stand for a missing value."""

    def __init__(self, name: str, codes: tuple[str, ...]) -> None:
        self._name, self._codes, self._spellings = name, codes, list(SPELLINGS)
        self._n_rows = self._n_values = self._n_strays = 0
        self._first_stray, self._low, self._high = (0, ""), np.inf, -np.inf
        self._words, self._others, self._zones = set[str](), set[str](), set[str]()
        self._clashes: dict[bool, str] = {}  # texts that two spellings read differently, with and without a comma

    def add(self, cells: Any) -> None:
        """Only the spellings that read most of these cells stay in the running."""
        coded = self._present(cells, _NO_NUMBER).dictionary_encode()
        texts, rows, readings = coded.dictionary, to_numpy(coded.indices, np.int32, -1), {}
        for spelling in self._spellings:
            readings[spelling] = spelling.read(texts)
            if spelling == COMMA and len(texts) and not np.isnan(readings[self._spellings[0]]).any():
                break  # no other kind spells a number
        unread = {spelling: np.isnan(numbers).sum() for spelling, numbers in readings.items()}
        self._spellings = [spelling for spelling, count in unread.items() if count == min(unread.values())]
        numbers, rival = readings[self._spellings[0]], readings[self._spellings[:2][-1]]
        for index in np.flatnonzero((numbers < rival) | (numbers > rival)).tolist():
            self._clashes.setdefault("," in (text := texts[index].as_py()), text)
        if self._spellings[0].kind == "dates":
            self._zones |= set(pc.extract_regex(texts, rf"(?::\d[\d.]*{ZONE})?$").field("zone").unique().to_pylist())
        self._low, self._high = np.fmin.reduce(numbers, initial=self._low), np.fmax.reduce(numbers, initial=self._high)
        strays = np.flatnonzero(np.append(np.isnan(numbers), False)[rows])
        if len(self._words) + len(self._others) < _MANY_LEVELS:
            for text, is_stray in zip(texts[:_MANY_LEVELS].to_pylist(), np.isnan(numbers).tolist(), strict=False):
                (self._words if is_stray and not _LOOKALIKE.fullmatch(text) else self._others).add(text)
        if len(strays) and not self._n_strays:
            self._first_stray = self._n_rows + int(strays[0]) + 1, coded[int(strays[0])].as_py()
        self._n_strays += len(strays)
        self._n_values += len(rows) - coded.null_count
        self._n_rows += len(rows)

    def conclude(self, header: Header, title: str) -> ColumnType:
        """The column's type, whose kind may also be "Booleans", or "nothing" for a column without values."""
        kind: Any = self._spellings[0].kind if self._n_values else "nothing"
        if self._n_strays:
            self._check_is_text(title, kind)
        elif len(self._spellings) > 1:
            self._choose_spelling(header, title)
        if self._n_strays or (isinstance(self._name, Identifier) and max(-self._low, self._high) >= 2**53):
            kind = "text"
        may_be_serial = _SERIAL_DATES[0] <= self._low <= self._high < _SERIAL_DATES[1]
        if kind == "numbers" and may_be_serial and _DATE_HEADING.search(self._name):
            warn(f"{title} is read as numbers. If {self._low:g} is a spreadsheet's date, write dates as 2024-01-31.")
        # One offset throughout is a zone. Several give the instants, but no clock for other dates.
        zones = {text and zone_name(read_zone(text)) for text in self._zones if kind == "dates"}
        self._kind = kind
        return ColumnType(kind, max(zones, default="") if len(zones) < 2 or zones == {"", "UTC"} else UNNAMED_ZONE)

    def convert(self, cells: Any) -> Column:
        if self._kind == "text":
            texts = self._present(cells, _NO_TEXT if self._n_strays else _NO_NUMBER)
            return to_column(pc.replace_substring(texts, "\u00a0", " "), self._name)
        numbers = self._spellings[0].read(self._present(cells, _NO_NUMBER))
        return Factor.of_booleans(numbers == 1, np.isnan(numbers)) if self._kind == "Booleans" else numbers

    def _present(self, cells: Any, blanks: tuple[str, ...]) -> Any:
        texts = pc.utf8_trim_whitespace(cells.combine_chunks())
        return pc.if_else(pc.is_in(texts, from_texts([*blanks, *self._codes])), pa.nulls(len(texts)), texts)

    def _choose_spelling(self, header: Header, title: str) -> None:
        a, b = self._spellings[:2]
        if not self._clashes or (a == POINT and header.point_is_decimal and True not in self._clashes):
            return
        if a == POINT and len(header.decimal_marks) == 1:
            self._spellings = [POINT if "." in header.decimal_marks else COMMA]
            return
        remedy = "Save the file with commas between columns, decimal points and no thousands separators."
        raise InputError(
            f"{title} is ambiguous: {min(self._clashes.values())!r} can be read {a.description} or {b.description}. "
            + (remedy if a == POINT else "Write dates as 2024-01-31.")
        )

    def _check_is_text(self, title: str, kind: str) -> None:
        """Refuse numbers or dates with strays among them. Codes such as 0, 1, 2, "3+" pass with a warning."""
        n_words, n_others, (row, example) = len(self._words), len(self._others), self._first_stray
        are_bands = n_words and self._n_strays == self._n_values and n_words + n_others <= _FEW_LEVELS  # <25, 25-35
        if n_words > n_others or are_bands:
            return
        found = (
            f"{title} looks like {kind}, but data row {row:,} holds {example[:60]!r} "
            f"({self._n_strays:,} of {self._n_values:,} values cannot be read as {kind})."
        )
        remedy = "Correct them, or name codes for a missing value with open_file(path, na_values=...) or --na."
        if re.fullmatch(r"\d\d?/\d\d?/\d\d", example):
            found = f"{title} holds dates that lack their century, such as {example!r} in data row {row:,}."
            remedy = "Write dates as 2024-01-31."
        if n_others > _FEW_LEVELS or self._n_strays <= max(1, self._n_values / 50):
            raise InputError(f"{found} {remedy} If the column is a factor, pass a data frame that holds it as text.")
        warn(f"{found} It is read as a factor.")
