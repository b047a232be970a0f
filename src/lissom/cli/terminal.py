"""What the command prints. Results go to standard output, and all else to standard error."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import typer

Table = Mapping[str, Sequence[Any]]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_UNLIMITED_WIDTH = 10_000


def show(text: object) -> None:
    typer.echo(_printable(text, sys.stdout))


def write_exactly(text: str) -> None:
    """For text that a program will read. Only a terminal gets it escaped."""
    typer.echo(_printable(text, sys.stdout) if sys.stdout.isatty() else text.encode(), nl=False)


def tell(message: str) -> None:
    typer.echo(_printable(message, sys.stderr), err=True)


def show_json(result: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(_plain(result), indent=2, allow_nan=False))


def show_facts(facts: Mapping[str, Any]) -> None:
    width = max(map(len, facts))
    show("\n".join(f"{name:<{width}}  {cell(value)}" for name, value in facts.items()))


def show_table(table: Table) -> None:
    """The first column names the rows. It wraps in a narrow terminal, but never in a file or a pipe."""
    import rich.table
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.text import Text

    first, *others = table
    drawn = rich.table.Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    drawn.add_column(first, overflow="fold")
    for name in others:
        drawn.add_column(name, justify="right", no_wrap=True)
    for row in zip(*table.values(), strict=True):
        drawn.add_row(*(Text(_printable(cell(value), sys.stdout)) for value in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(drawn)


def drop_unwritable_output() -> None:
    """After a full disk, Python would try again as it exits, and report the same failure."""
    try:
        print(end="", flush=True)
    except OSError:
        sys.stdout = None


def cell(value: Any) -> str:
    """A value as people read it."""
    match _plain(value, keep_infinite=True):
        case bool() as truth:
            return "yes" if truth else "no"
        case int() as count:
            return f"{count:,}"
        case float() as number:
            return f"{number:.5g}"
    return str(value)


def _plain(value: Any, keep_infinite: bool = False) -> Any:
    """Python's own types. JSON has no NaN or infinity, so they become null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(name): _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not (keep_infinite or math.isfinite(value)) else value


def _printable(text: object, stream: Any) -> str:
    """Escapes what a terminal would obey, and what the stream's encoding lacks."""
    escaped = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
