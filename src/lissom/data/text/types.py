"""What the cells of a text column mean. Every cell is looked at, and nothing ambiguous is guessed."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from lissom.data.columns import BOOLEAN_LEVELS
from lissom.data.database import Database, Field, Fields, Kind, in_days, literal
from lissom.data.identifiers import Identifier
from lissom.data.text.header import Header
from lissom.data.times import UNNAMED_ZONE, zone_name
from lissom.errors import InputError, warn

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_NO_NUMBER = (*_NO_TEXT, "na", "None", "NaT", "#NV", ".", "-", "--", "?")  # among words, these may be levels
_FEW_LEVELS = 12
_SHORT_DATE = re.compile(r"\d\d?/\d\d?/\d\d")
# Numbers with ornaments, such as 12%, $5, (3.5) or <0.1, and dates with slashes.
_LOOKALIKE = r"[-+(<>~$€£¥ ]*\p{Nd}[\p{Nd},]*[.,\x{FF0E}]?\p{Nd}*[-)%$€£¥ ]*|\d\d?/\d\d?/\d+"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class _Spelling(NamedTuple):
    """`read` turns SQL for a cell into SQL for its number, which is NULL if the cell is not spelled this way."""

    description: str
    kind: Kind
    read: Callable[[str], str]


def _plain_number(cell: str) -> str:
    return f"CASE WHEN NOT contains({cell}, '_') THEN TRY_CAST({cell} AS DOUBLE) END"  # DuckDB reads 1_2 as 12


def _if_matches(cell: str, pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({cell}, {literal(pattern)}) THEN {value} END"


def _numbers(decimal: str, thousands: str) -> Callable[[str], str]:
    group = rf"[{thousands}'\x{{2019}}\p{{Zs}}]"
    pattern = rf"[-+\x{{2212}}]?((\d*|[1-9]\d?\d?({group}\d{{3}})+)([{decimal}]\d*)?([eE][-+]?\d+)?|(?i:inf(inity)?))"

    def read(cell: str) -> str:
        digits = f"translate(regexp_replace({cell}, {literal(group)}, '', 'g'), '{decimal}\u2212', '.-')"
        return _if_matches(cell, pattern, f"TRY_CAST({digits} AS DOUBLE)")

    return read


def _dates(pattern: str, *forms: str) -> Callable[[str], str]:
    formats = [form + clock for form in forms for clock in _CLOCKS]
    return lambda cell: _if_matches(cell, pattern + "( .*)?", in_days(f"try_strptime({cell}, {formats})"))


def _iso_dates(cell: str) -> str:
    local, zoned = (in_days(f"TRY_CAST({cell} AS {kind})") for kind in ("TIMESTAMP", "TIMESTAMPTZ"))
    day, clock = r"\d{4}[-/]\d\d?[-/]\d\d?", r"[ T][\d:.]+"
    with_zone = _if_matches(cell, rf"{day}{clock}(Z| UTC|[-+][\d:]+)", zoned)
    return f"coalesce({_if_matches(cell, f'{day}({clock})?', local)}, {with_zone})"


def _offset(text: str) -> dt.tzinfo | str | None:
    with suppress(ValueError):
        return dt.time.fromisoformat(f"00:00{text}").tzinfo
    return UNNAMED_ZONE


def _times(cell: str) -> str:
    pattern = r"-?\d+ days|(-?\d+ days?,? \+?)?\d+:\d\d(:\d\d(\.\d+)?)?"
    interval = f"TRY_CAST(translate({cell}, '+,', '') AS INTERVAL)"
    return _if_matches(cell, pattern, f"epoch({interval}) / 86400")


def _booleans(cell: str) -> str:
    return f"(CASE lower({cell}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)::DOUBLE"


_POINT = _Spelling("with a decimal point", "numbers", _numbers(".", ","))
_COMMA = _Spelling("with a decimal comma", "numbers", _numbers(",", "."))
_ISO = _Spelling("year first", "dates", _iso_dates)
_NAMED_MONTHS = [form.replace("%b", month) for form in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y") for month in ("%b", "%B")]
_SPELLINGS = (
    _POINT,
    _COMMA,
    _ISO,
    _Spelling("day first", "dates", _dates(r"\d\d?[-/.]\d\d?[-/.]\d{4}", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y")),
    _Spelling("month first", "dates", _dates(r"\d\d?[-/]\d\d?[-/]\d{4}", "%m/%d/%Y", "%m-%d-%Y")),
    _Spelling("with the month's name", "dates", _dates(r"\w+[ -]\w+,?[ -]\d{4}", *_NAMED_MONTHS)),
    _Spelling("as a time", "durations", _times),
    _Spelling("as TRUE or FALSE", "Booleans", _booleans),
)


def infer_fields(database: Database, table: str, cells: dict[str, str], header: Header, source: str) -> Fields:
    """A field for each named column of text. One scan settles all columns of plain numbers."""
    if not cells:
        return {}
    numbers = {name: _plain_number(cell) for name, cell in cells.items()}
    tallies = [
        f"[count({numbers[name]}), count(CASE WHEN {numbers[name]} IS NULL THEN {_unless(cell, _NO_NUMBER)} END), "
        f"count(CASE WHEN contains({cell}, '.') THEN 1 END), "
        f"{f'count(CASE WHEN abs({numbers[name]}) >= {2**53} THEN 1 END)' if isinstance(name, Identifier) else 0}]"
        for name, cell in cells.items()
    ]
    counts = database.rows(f"SELECT {', '.join(tallies)} FROM {table}")[0]
    fields = {}
    for (name, cell), (n_numbers, n_others, n_points, n_long) in zip(cells.items(), counts, strict=True):
        if n_long:
            fields[name] = Field(_unless(cell, _NO_NUMBER), "text")
        elif n_others or (n_points and n_numbers and not header.point_is_decimal):
            fields[name] = _Column(database, table, cell, f"Column {name!r} of {source}").infer(header.decimal_marks)
        else:
            fields[name] = Field(numbers[name], "numbers" if n_numbers else "nothing")
    return fields


def _unless(cell: str, blanks: tuple[str, ...]) -> str:
    return f"CASE WHEN trim({cell}) NOT IN {blanks} THEN trim({cell}) END"


class _Column(NamedTuple):
    """A column that holds more than plain numbers."""

    database: Database
    table: str
    cell: str
    title: str

    def infer(self, decimal_marks: frozenset[str]) -> Field:
        tallies = ", ".join(f"count({spelling.read('v')})" for spelling in _SPELLINGS)
        n_values, *counts = self._over_values(f"count(*), {tallies}")[0]
        best = [spelling for spelling, count in zip(_SPELLINGS, counts, strict=True) if count == max(counts)]
        if max(counts) < n_values:
            self._check_is_text(best[0])
            return Field(f"replace({_unless(self.cell, _NO_TEXT)}, '\u00a0', ' ')", "text")
        if best == [_POINT, _COMMA] and len(decimal_marks) == 1:
            best = [_POINT if "." in decimal_marks else _COMMA]
        if len(best) > 1:
            self._check_agree(*best[:2])
        levels = BOOLEAN_LEVELS if best[0].kind == "Booleans" else ()
        return Field(best[0].read(f"trim({self.cell})"), best[0].kind, levels, self._zone() if best[0] == _ISO else "")

    def _zone(self) -> str:
        """One offset throughout is a zone. Several give the instants, but no clock for other dates."""
        offset = r"regexp_extract(v, '[ T][\d:.]+(Z| UTC|[-+][\d:]+)$', 1)"
        offsets = self._over_values(f"list(DISTINCT {offset})")[0][0]
        zones = {"UTC" if text in ("Z", " UTC") else text and zone_name(_offset(text)) for text in offsets}
        return "UTC" if zones == {"", "UTC"} else UNNAMED_ZONE if zones - {min(zones)} else min(zones)

    def _check_agree(self, a: _Spelling, b: _Spelling) -> None:
        if (example := self._over_values(f"min(v) FILTER ({a.read('v')} != {b.read('v')})")[0][0]) is not None:
            remedy = "Write dates as 2024-01-31."
            if a.kind == "numbers":
                remedy = "Save the file with commas between columns, decimal points and no thousands separators."
            raise InputError(
                f"{self.title} is ambiguous: {example!r} can be read {a.description} or {b.description}. {remedy}"
            )

    def _check_is_text(self, nearest: _Spelling) -> None:
        """Refuse numbers or dates with strays among them. Codes such as 0, 1, 2, "3+" pass with a warning."""
        stray = f"{nearest.read('v')} IS NULL"
        word = f"{stray} AND NOT regexp_full_match(v, {literal(_LOOKALIKE)})"
        n_values, n_words, n_rows, n_strays, example = self._over_values(
            f"count(*), count(*) FILTER ({word}), sum(n), sum(n) FILTER ({stray}), min(v) FILTER ({stray})"
        )[0]
        are_bands = n_words > 0 and n_strays == n_rows and n_values <= _FEW_LEVELS  # such as <25, 25-35, >35
        if 2 * n_words > n_values or are_bands:
            return
        row = self._first_row_of(example)
        found = (
            f"{self.title} looks like {nearest.kind}, but data row {row:,} holds {example[:60]!r} "
            f"({n_strays:,} of {n_rows:,} values cannot be read as {nearest.kind})."
        )
        remedy = "Correct them, or name codes for a missing value with open_file(path, na_values=...) or --na."
        if _SHORT_DATE.fullmatch(example):
            found = f"{self.title} holds dates that lack their century, such as {example!r} in data row {row:,}."
            remedy = "Write dates as 2024-01-31."
        if n_values - n_words > _FEW_LEVELS or n_strays <= max(1, n_rows / 50):
            raise InputError(f"{found} {remedy} If the column is a factor, pass a data frame that holds it as text.")
        warn(f"{found} It is read as a factor.")

    def _first_row_of(self, value: str) -> int:
        """Compared in hexadecimal, since SQL text cannot hold every character."""
        numbered = f"SELECT row_number() OVER () AS i, trim({self.cell}) AS v FROM {self.table}"
        query = f"SELECT min(i) FROM ({numbered}) WHERE hex(v) = '{value.encode().hex().upper()}'"
        return self.database.rows(query)[0][0]

    def _over_values(self, aggregates: str) -> list[tuple]:
        """Aggregates over the distinct values v, of which each fills n rows."""
        values = f"SELECT {_unless(self.cell, _NO_NUMBER)} AS v, count(*) AS n FROM {self.table} GROUP BY v"
        return self.database.rows(f"SELECT {aggregates} FROM ({values}) WHERE v IS NOT NULL")
