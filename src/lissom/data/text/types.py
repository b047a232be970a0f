"""What the cells of a text column mean. Every cell is looked at, and nothing ambiguous is guessed."""

import re
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc

from lissom.data.arrow import from_arrow, to_numpy, without
from lissom.data.columns import Factor
from lissom.data.identifiers import Identifier
from lissom.data.text.header import Header
from lissom.data.text.spellings import COMMA, POINT, SPELLINGS, ZONE, epoch_in
from lissom.data.times import UNNAMED_ZONE, ColumnType, zone_name
from lissom.errors import InputError, warn

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_NO_NUMBER = (*_NO_TEXT, "NAN", "-nan", "na", "None", "NaT", "#NV", ".", "-", "--", "?")  # among words, maybe levels
_FEW_LEVELS, _MANY_LEVELS = 12, 10_000
# Numbers with ornaments, such as 12%, $5, (3.5) or <0.1, and dates with slashes.
_LOOKALIKE = re.compile(r"[-+(<>~$€£¥ ]*\d[\d,]*+[.\uff0e]?\d*+[-)%$€£¥ ]*|\d\d?/\d\d?/\d+")
_DATE_HEADING = re.compile(r"(?:(?<![A-Za-z])(?i:date|day|datum|datetime|timestamp)|Date)(?![a-z])")


class Survey:
    """What the blocks of one column have shown, in bounded memory. `codes` stand for a missing value."""

    def __init__(self, name: str, codes: tuple[str, ...], source: object) -> None:
        self._name, self._title, self._codes = name, f"Column {name!r} of {source}", codes
        self._spellings, self._clash = list(SPELLINGS), ""  # a text that the first two read differently
        self._n_rows = self._n_values = self._n_strays = 0
        self._first_stray, self._low, self._high = (0, ""), np.inf, -np.inf
        self._is_stray, self._zones = dict[str, bool](), set[str]()

    def add(self, cells: Any) -> None:
        """Only the spellings that read most of these cells stay in the running."""
        cells, readings = self._present(cells, _NO_NUMBER), {}
        texts, counts = cells.drop_null().value_counts().flatten()
        for spelling in self._spellings:
            readings[spelling] = spelling.read(texts)
            if spelling == COMMA and len(texts) and not np.isnan(readings[self._spellings[0]]).any():
                break  # no other kind spells a number
        unread = {spelling: np.isnan(numbers).sum() for spelling, numbers in readings.items()}
        self._spellings = [spelling for spelling, count in unread.items() if count == min(unread.values())]
        numbers, rival = readings[self._spellings[0]], readings[self._spellings[:2][-1]]
        if (differs := (numbers < rival) | (numbers > rival)).any():
            self._clash = self._clash or texts[int(differs.argmax())].as_py()
        if self._spellings[0].kind == "dates":
            self._zones |= set(pc.extract_regex(texts, rf"(?::\d[\d.]*{ZONE})?$").field("zone").unique().to_pylist())
        self._low, self._high = np.fmin.reduce(numbers, initial=self._low), np.fmax.reduce(numbers, initial=self._high)
        if (strays := np.isnan(numbers)).any() and not self._n_strays:
            stray = texts[int(strays.argmax())]
            self._first_stray = self._n_rows + cells.index(stray).as_py() + 1, stray.as_py()
        if len(self._is_stray) < _MANY_LEVELS:
            self._is_stray |= zip(texts[:_MANY_LEVELS].to_pylist(), strays[:_MANY_LEVELS].tolist(), strict=True)
        self._n_strays += int(to_numpy(counts) @ strays)
        self._n_values += len(cells) - cells.null_count
        self._n_rows += len(cells)

    def conclude(self, header: Header) -> ColumnType:
        if self._n_strays:
            self._check_is_text(self._spellings[0].kind)
        elif self._clash and len(self._spellings) > 1:
            self._choose_spelling(header)
        is_too_long = isinstance(self._name, Identifier) and max(-self._low, self._high) >= 2**53
        self._kind = "text" if self._n_strays or is_too_long else self._spellings[0].kind
        may_be_serial = 10_000 <= self._low <= self._high < 60_000  # a spreadsheet's numbers for 1927 and 2064
        if self._kind == "numbers" and may_be_serial and _DATE_HEADING.search(self._name):
            warn(f"{self._title} is read as numbers. If {self._low:g} is a spreadsheet's date, write it as 2024-01-31.")
        # One offset throughout is a zone. Several give the instants, but no clock for other dates.
        zones = {zone_name(epoch_in(text).tzinfo) for text in self._zones if self._kind == "dates"}
        zone = max(zones, default="") if len(zones) < 2 or zones == {"", "UTC"} else UNNAMED_ZONE
        return ColumnType(cast(Any, self._kind), zone)

    def convert(self, cells: Any) -> Any:
        texts = self._present(cells, _NO_TEXT if self._n_strays else _NO_NUMBER)
        if self._kind == "text":
            return from_arrow(pc.replace_substring(texts, "\u00a0", " "), self._name)
        numbers = self._spellings[0].read(texts)
        return Factor.of_booleans(numbers == 1, np.isnan(numbers)) if self._kind == "Booleans" else numbers

    def _present(self, cells: Any, blanks: tuple[str, ...]) -> Any:
        return without(pc.utf8_trim_whitespace(cells.chunk(0)), [*blanks, *self._codes])

    def _choose_spelling(self, header: Header) -> None:
        """1.234 is a decimal unless something hints at a European spreadsheet. Else the first rows must tell."""
        (a, b, *_), marks = self._spellings, header.decimal_marks
        if "." in self._clash and (header.separator == "," or (header.separator != ";" and not marks)):
            marks = {"."}
        if a != POINT or len(marks) != 1:
            remedy = "Use decimal points and no thousands separators." if a == POINT else "Write dates as 2024-01-31."
            raise InputError(f"{self._title}: {self._clash!r} can be read {a.description} or {b.description}. {remedy}")
        self._spellings = [POINT if "." in marks else COMMA]

    def _check_is_text(self, kind: str) -> None:
        """Refuse numbers or dates with strays among them. Codes such as 0, 1, 2, "3+" pass with a warning."""
        n_words = sum(is_stray and not _LOOKALIKE.fullmatch(text) for text, is_stray in self._is_stray.items())
        n_others, (row, example) = len(self._is_stray) - n_words, self._first_stray
        are_bands = n_words and self._n_strays == self._n_values and n_words + n_others <= _FEW_LEVELS  # <25, 25-35
        if n_words > n_others or are_bands:
            return
        found = f"{self._title} looks like {kind}, but data row {row:,} holds {example[:60]!r} "
        found += f"({self._n_strays:,} of {self._n_values:,} values cannot be read as {kind})."
        remedy = "Correct them, or name codes for a missing value with open_file(path, na_values=...) or --na."
        if re.fullmatch(r"\d\d?/\d\d?/\d\d", example):
            found = f"{self._title} holds dates that lack their century, such as {example!r} in data row {row:,}."
            remedy = "Write dates as 2024-01-31."
        if n_others > _FEW_LEVELS or self._n_strays <= max(1, self._n_values / 50):
            raise InputError(f"{found} {remedy} If the column is a factor, pass a data frame that holds it as text.")
        warn(f"{found} It is read as a factor.")
