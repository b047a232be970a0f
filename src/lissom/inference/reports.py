"""Reports that print as text, and show as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

_SMALLEST_P = 2e-16
_MOST_ROWS = 200  # that are shown of one table


@dataclass(frozen=True)
class Section:
    """Lines of text, or a table, under a title. Cells of text are set left, and numbers right."""

    title: str
    lines: tuple[str, ...] = ()
    table: Mapping[str, Any] | None = None

    def text(self) -> str:
        columns = [_padded(cells, is_text) for is_text, cells in self._columns()]
        rows = ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        return "\n".join(map(_printable, [self.title, *rows, *(f"  {line}" for line in self._notes())]))

    def html(self) -> str:
        columns = [_tagged(cells, is_text) for is_text, cells in self._columns()]
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        notes = "<br>".join(map(escape, self._notes()))
        return f"<h4>{escape(self.title)}</h4>" + (rows and f"<table>{rows}</table>") + (notes and f"<p>{notes}</p>")

    def _columns(self) -> list[tuple[bool, list[str]]]:
        return [
            (values.dtype == object, [name, *(as_text(name, value) for value in values[:_MOST_ROWS])])
            for name, values in (self.table or {}).items()
        ]

    def _notes(self) -> tuple[str, ...]:
        hidden = len(next(iter(self.table.values()))) - _MOST_ROWS if self.table else 0
        return (f"... and {hidden:,} more rows", *self.lines) if hidden > 0 else self.lines


class Report(ABC):
    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self._sections())

    def _repr_html_(self) -> str:
        return self.html()

    def html(self, leaving_out: Collection[str] = ()) -> str:
        """Without the sections that have these titles."""
        # The classes stop notebooks from reading a dollar sign in a name as mathematics.
        body = "".join(section.html() for section in self._sections() if section.title not in leaving_out)
        return f'<div class="lissom tex2jax_ignore mathjax_ignore">{body}</div>'


def table_of(names: tuple[str, ...], rows: list[tuple[Any, ...]], text: tuple[str, ...] = ("term",)) -> dict[str, Any]:
    """Columns from rows. Those not named in `text` are numbers."""
    return {name: np.array([row[j] for row in rows], object if name in text else float) for j, name in enumerate(names)}


def plain(value: Any) -> Any:
    """As JSON holds it: a number that is not finite becomes None."""
    if isinstance(value, dict):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def records(table: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def as_text(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if np.isnan(value):
        return "-"
    if name == "p_value":
        return f"<{_SMALLEST_P:g}" if value < _SMALLEST_P else f"{value:.3g}"
    return f"{value:.2f}" if name in ("edf", "df", "ref_df", "statistic") and abs(value) < 1e9 else f"{value:.4g}"


def _padded(cells: list[str], is_text: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]


def _tagged(cells: list[str], is_text: bool) -> list[str]:
    style = f'style="text-align: {"left" if is_text else "right"}"'
    heading, *entries = map(escape, cells)
    return [f"<th {style}>{heading}</th>", *(f"<td {style}>{entry}</td>" for entry in entries)]


def _printable(line: str) -> str:
    """Names come from data, and must not steer a terminal."""
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)
