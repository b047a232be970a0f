"""The arguments and output options that subcommands share."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lissom.errors import InputError, check_level

output = partial(Option, rich_help_panel="Output")

DataFile = Annotated[
    str, Argument(metavar="FILE", help="A CSV, TSV or Parquet file, or a quoted pattern such as 'parts/*.parquet'.")
]
NaValues = Annotated[
    list[str] | None, Option("--na", metavar="CODE", help="A code for a missing value, such as -99.99. Repeatable.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from --save, or from the library's save.")]
Output = Annotated[
    Path | None, output("--output", "-o", metavar="FILE", help="Write here, and not to standard output.")
]
TableFormat = Annotated[
    str | None, output("--format", metavar="NAME", help="csv, tsv or parquet. By default the output's suffix.")
]
Keep = Annotated[
    list[str] | None, output(metavar="COLUMN", help="Copy this column as it is, such as an id. Repeatable.")
]
Json = Annotated[bool, output("--json", help="Print one JSON object instead of tables.")]
Plot = Annotated[Path | None, output(metavar="IMAGE", help="Draw the result as PNG, PDF or SVG.")]
Report = Annotated[Path | None, output(metavar="HTML", help="Write one self-contained page of tables and figures.")]
Save = Annotated[Path | None, output(metavar="MODEL", help="Save the model, for lissom predict or lissom.load.")]
Variance = Annotated[
    str | None,
    output(metavar="KIND", help="The noise behind a local polynomial's band: local or constant."),
]
BiasCorrected = Annotated[
    bool, output("--bias-corrected", help="Correct a local polynomial's band for smoothing bias.")
]
ShowProgress = Annotated[
    bool | None,
    output("--progress/--no-progress", help="By default, a terminal shows a bar after a second.", show_default=False),
]


def _check_level(level: float) -> float:
    check_level(level, "--level")
    return level


Level = Annotated[float, output(metavar="P", help="The coverage of intervals and bands.", callback=_check_level)]


def read_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, such as 0.5, but got {text!r}.") from None


def read_numbers(text: str, option: str) -> float | list[float]:
    """One number, or several with commas between them."""
    numbers = [read_number(part, option) for part in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]


def read_assignments(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    values = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.rpartition("="))
        if not name or name in values:
            raise InputError(f"{option} got {text!r}. Give each name once, as in {option} {example}.")
        values[name] = value
    return values


def refuse_repeats(kind: str, texts: list[str]) -> None:
    if len(set(texts)) < len(texts):
        raise InputError(f"The {kind} {max(texts, key=texts.count)!r} is given twice. Give each one once.")
