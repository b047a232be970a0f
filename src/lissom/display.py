"""Reports and tables that print as text, and show as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from textwrap import wrap
from typing import Any

import numpy as np

_SMALLEST_P = 2e-16
_MOST_ROWS = 200  # that are shown of one table
_WIDEST = 80


@dataclass(frozen=True)
class Section:
    """Lines of text, or a table, under a title. Cells of text are set left, and numbers right."""

    title: str
    lines: tuple[str, ...] = ()
    table: Mapping[str, Any] | None = None

    def text(self) -> str:
        are_text, columns = zip(*self._columns(), strict=True) if self.table else ((), ())
        rows = [line for row in zip(*columns, strict=True) for line in zip_longest(*map(_wrapped, row), fillvalue="")]
        padded = map(_padded, zip(*rows, strict=True), are_text)
        lines = [*("  ".join(row).rstrip() for row in zip(*padded, strict=True)), *self._notes()]
        return "\n".join(map(_printable, [self.title, *(f"  {line}" for line in lines)] if self.title else lines))

    def html(self) -> str:
        columns = [_tagged(cells, is_text) for is_text, cells in self._columns()]
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        notes = "<br>".join(map(escape, self._notes()))
        heading = self.title and f"<h4>{escape(self.title)}</h4>"
        return heading + (rows and f"<table>{rows}</table>") + (notes and f"<p>{notes}</p>")

    def _columns(self) -> list[tuple[bool, list[str]]]:
        return [
            (values.dtype.kind in "OU", [name, *(as_text(name, value) for value in values[:_MOST_ROWS])])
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


class Table(Report, dict[str, Any]):
    """A dict of equally long arrays, which prints in columns."""

    def _sections(self) -> list[Section]:
        return [Section("", table={str(name): np.atleast_1d(values) for name, values in self.items()})]

    def __repr__(self) -> str:
        # Its owner may have added anything to it.
        is_table = len({np.shape(values) for values in self.values()}) == 1
        return super().__repr__() if is_table else dict.__repr__(self)


def as_text(name: str, value: Any) -> str:
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "-"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if not isinstance(value, float):
        return str(value)
    if name == "p_value":
        return f"<{_SMALLEST_P:g}" if value < _SMALLEST_P else f"{value:.3g}"
    if name in ("edf", "df", "ref_df", "statistic") and abs(value) < 1e9:
        return f"{value:.2f}"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _wrapped(cell: str) -> list[str]:
    """One long formula would push every other column off the screen."""
    return wrap(cell, _WIDEST, subsequent_indent="  ", break_on_hyphens=False) if len(cell) > _WIDEST else [cell]


def _padded(cells: Sequence[str], is_text: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]


def _tagged(cells: list[str], is_text: bool) -> list[str]:
    style = f'style="text-align: {"left" if is_text else "right"}"'
    heading, *entries = map(escape, cells)
    return [f"<th {style}>{heading}</th>", *(f"<td {style}>{entry}</td>" for entry in entries)]


def _printable(line: str) -> str:
    """Names come from data, and must not steer a terminal."""
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)
