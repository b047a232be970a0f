"""The files that the command writes: checked before the work starts, and never left half written."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from lissom.errors import InputError, unknown_name
from lissom.paths import check_replaceable, matching_files, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing = Callable[[], "Figure"]

_IMAGE_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_DOTS_PER_INCH = 200
_FORMATS = {"csv": "csv", "txt": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "pq": "parquet"}


def check_destinations(
    inputs: Sequence[str | Path], files: Sequence[Path | None], images: Sequence[Path | None] = ()
) -> None:
    """Refuse a path that cannot be written, that is given twice, or that would replace an input."""
    for image in filter(None, images):
        if image.suffix.lower() not in _IMAGE_SUFFIXES:
            raise InputError(f"Cannot tell the image format of {image}. End its name with .png, .pdf or .svg.")
    paths = list(filter(None, [*files, *images]))
    read = [path for pattern in inputs for path in matching_files(str(pattern))] if paths else []
    for index, path in enumerate(paths):
        if os.path.realpath(path) in map(os.path.realpath, paths[:index]):
            raise InputError(f"{path} is given for two outputs. Give each its own name.")
        if os.path.exists(path) and any(map(path.samefile, read)):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another name for the output.")
        check_replaceable(path)


def choose_format(name: str | None, destination: Path | None) -> tuple[Path | None, str]:
    """Where a table goes, with None for standard output, and in which format."""
    destination = None if destination == Path("-") else destination
    if name is None:
        name = destination.suffix[1:] if destination and destination.suffix else "csv"
        if name.lower() not in _FORMATS:
            raise InputError(f"Cannot tell the format of {destination}. End its name with .csv, .tsv or .parquet.")
    if (chosen := _FORMATS.get(name.lower())) is None:
        raise InputError(unknown_name("format", name, dict.fromkeys(_FORMATS.values())))
    if chosen == "parquet" and destination is None and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal. Give --output, or redirect it to a file.")
    return destination, chosen


def write_figure(path: Path, draw: Drawing) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        render(draw, file, path.suffix[1:].lower())


def render(draw: Drawing, file: IO[bytes], image_format: str) -> float:
    """Returns the width in inches."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")  # so that no window opens
    figure = draw()
    try:
        figure.savefig(file, format=image_format, dpi=_DOTS_PER_INCH)
        return figure.get_figwidth()
    finally:
        pyplot.close(figure)
