"""One HTML page that needs no other file, and runs no script."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from io import BytesIO
from itertools import starmap, zip_longest
from pathlib import Path
from typing import Any

import lissom
from lissom.cli.destinations import Drawing, render
from lissom.cli.terminal import Table, cell
from lissom.paths import replacing

_STYLE = """
body { max-width: 64rem; margin: 2.5rem auto; padding: 0 1rem; color: #222; background: white;
       font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin-bottom: .25rem; font-size: 1.5rem; line-height: 1.25; }
h2 { margin: 2.25rem 0 .5rem; border-bottom: 1px solid #ddd; font-size: 1.15rem; break-after: avoid; }
h4 { margin: 1.25rem 0 .25rem; }
header p, .note { margin: .25rem 0; color: #555; }
header code { font-size: .9rem; }
header code span { display: inline-block; max-width: 100%; }
table { display: block; overflow-x: auto; margin: .75rem 0; border-collapse: collapse;
        font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #eee; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; text-align: left; white-space: normal; }
th[scope=row] { font-weight: normal; }
.facts th { color: #555; vertical-align: top; }
.facts td { text-align: left; white-space: normal; }
td.bar { width: min(20vw, 14rem); min-width: 2.5rem; }
td.bar div { height: .7rem; background: #0072B2; print-color-adjust: exact; }
img { max-width: 100%; margin: .5rem .5rem .5rem 0; vertical-align: top; break-inside: avoid; }
@media (max-width: 30rem) { body { margin-top: 1rem; font-size: 14px; } th, td { padding: .2rem .35rem; } }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PIXELS_PER_INCH = 92
_PANEL_INCHES = (3.55, 2.8)


class Page:
    """Parts are shown in the order added, and those with the same heading share a section."""

    def __init__(self, title: str, source: str, formula: str = "") -> None:
        self._title, self._source, self._formula = title, source, formula
        self._sections: dict[str, list[str]] = {}

    def add_html(self, heading: str, html: str) -> None:
        self._sections.setdefault(heading, []).append(html)

    def add_note(self, heading: str, text: str) -> None:
        self.add_html(heading, f'<p class="note">{escape(text)}</p>')

    def add_list(self, heading: str, items: Iterable[str]) -> None:
        self.add_html(heading, f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")

    def add_facts(self, heading: str, facts: Mapping[str, Any]) -> None:
        self.add_html(heading, f'<table class="facts">{"".join(map(_row, facts.items()))}</table>')

    def add_table(self, heading: str, table: Table, bars: Sequence[float] = ()) -> None:
        """Each row may have a bar after its name."""
        first, *others = (f'<th scope="col">{escape(name)}</th>' for name in table)
        shares = [length / (max(bars) or 1) for length in bars]
        rows = "".join(starmap(_row, zip_longest(zip(*table.values(), strict=True), shares)))
        header = "".join([first, "<td></td>" if shares else "", *others])
        self.add_html(heading, f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>")

    def add_figure(self, heading: str, draw: Drawing, description: str = "") -> None:
        width = render(draw, image := BytesIO(), "png") * _PIXELS_PER_INCH
        source, text = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}", description or heading
        self.add_html(heading, f'<img alt="Figure: {escape(text)}" width="{width:.0f}" src="{source}">')

    def add_panel(self, heading: str, draw: Drawing, description: str, title: str = "") -> None:
        """A lone panel is made small. Each is an image of its own, so that they flow to fit any width."""
        from matplotlib.ticker import AutoLocator

        from lissom.plot.style import LABEL_SIZE

        def small() -> Any:
            figure = draw()
            if sum(ax.get_label() != "<colorbar>" for ax in figure.axes) == 1:
                figure.set_size_inches(_PANEL_INCHES)
            for ax in figure.axes:
                if isinstance(locator := ax.xaxis.get_major_locator(), AutoLocator):
                    locator.set_params(nbins=4)  # long numbers would run together
            if title:
                figure.axes[0].set_title(title, loc="left", size=LABEL_SIZE)
            return figure

        self.add_figure(heading, small, description)

    def write(self, path: Path) -> None:
        source = escape(Path(self._source).name)
        terms = " ".join(f"<span>{escape(term)}</span>" for term in re.split(r"(?<=[+~]) ", self._formula))
        lines = [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(self._formula or self._title)}</title><style>{_STYLE}</style></head><body>",
            f"<header><h1>{escape(self._title)}</h1><code>{terms}</code>",
            f"<p>{source} &middot; lissom {lissom.__version__}</p></header>",
            *(f"<h2>{escape(name)}</h2><section>{''.join(parts)}</section>" for name, parts in self._sections.items()),
            "</body></html>\n",
        ]
        with replacing(path) as scratch:
            scratch.write_text("\n".join(lines), encoding="utf-8", errors="backslashreplace")


def _row(values: Sequence[Any], share: float | None = None) -> str:
    name, *others = (escape(cell(value)) for value in values)
    bar = "" if share is None else f'<td class="bar"><div style="width: {share:.1%}"></div></td>'
    return f'<tr><th scope="row">{name}</th>{bar}{"".join(f"<td>{other}</td>" for other in others)}</tr>'
