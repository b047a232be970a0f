"""One HTML page that needs no other file, and runs no script."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import lissom
from lissom.cli.destinations import Drawing, render
from lissom.cli.terminal import Table, cell
from lissom.paths import replacing

_STYLE = """
body { max-width: 62rem; margin: 2.5rem auto; padding: 0 1.25rem; color: #222; background: white;
       font: 15px/1.5 system-ui, sans-serif; }
h1 { margin-bottom: 0; font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.25rem; border-bottom: 1px solid #ddd; font-size: 1.15rem; break-after: avoid; }
header p { margin-top: .25rem; color: #555; overflow-wrap: anywhere; }
section { overflow-x: auto; }
table { margin: 1rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
caption { text-align: left; font-weight: 600; }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #eee; text-align: right; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
th[scope=row] { font-weight: normal; }
img { display: block; zoom: .55; max-width: 100%; margin: 1rem 0; }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    """Parts are shown in the order added, and those with the same heading share a section."""

    def __init__(self, title: str, source: str) -> None:
        self._title, self._source = title, source
        self._sections: dict[str, list[str]] = {}

    def add_html(self, heading: str, html: str) -> None:
        self._sections.setdefault(heading, []).append(html)

    def add_facts(self, heading: str, facts: Mapping[str, Any]) -> None:
        self.add_html(heading, f"<table>{''.join(_row(*fact) for fact in facts.items())}</table>")

    def add_table(self, heading: str, table: Table) -> None:
        header = "".join(f'<th scope="col">{escape(name)}</th>' for name in table)
        rows = "".join(_row(*row) for row in zip(*table.values(), strict=True))
        self.add_html(heading, f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>")

    def add_figure(self, heading: str, draw: Drawing) -> None:
        render(draw, image := BytesIO(), "png")
        source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
        self.add_html(heading, f'<img alt="{escape(heading)}: figure" src="{source}">')

    def write(self, path: Path) -> None:
        title, source = escape(self._title), escape(Path(self._source).name)
        lines = [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style></head><body>",
            f"<header><h1>{title}</h1><p>{source} &middot; lissom {lissom.__version__}</p></header>",
            *(f"<h2>{escape(name)}</h2><section>{''.join(parts)}</section>" for name, parts in self._sections.items()),
            "</body></html>\n",
        ]
        with replacing(path) as scratch:
            scratch.write_text("\n".join(lines), encoding="utf-8", errors="backslashreplace")


def _row(name: Any, *values: Any) -> str:
    cells = "".join(f"<td>{escape(cell(value))}</td>" for value in values)
    return f'<tr><th scope="row">{escape(cell(name))}</th>{cells}</tr>'
