"""The files that the command writes: checked before the work starts, and never left half written."""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from lissom.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing = Callable[[], "Figure"]

_IMAGE_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_DOTS_PER_INCH = 200


def check_destinations(
    inputs: Sequence[str | Path], files: Sequence[Path | None], images: Sequence[Path | None] = ()
) -> None:
    """Refuse a path that cannot be written, that is given twice, or that would replace an input."""
    for image in filter(None, images):
        if image.suffix.lower() not in _IMAGE_SUFFIXES:
            raise InputError(f"Cannot tell the image format of {image}. End its name with .png, .pdf or .svg.")
    paths = list(filter(None, [*files, *images]))
    read = [path for pattern in inputs for path in _files_of(str(pattern))] if paths else []
    for index, path in enumerate(paths):
        if os.path.realpath(path) in map(os.path.realpath, paths[:index]):
            raise InputError(f"{path} is given for two outputs. Give each its own name.")
        with _writing(path):
            if path.exists():
                _check_replaceable(path, read)
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path whose file becomes `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    with _writing(path), tempfile.TemporaryDirectory(dir=target.parent, prefix=".lissom-") as folder:
        yield (scratch := Path(folder, "part"))
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def write_figure(path: Path, draw: Drawing) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        render(draw, file, path.suffix[1:].lower())


def render(draw: Drawing, file: IO[bytes], image_format: str) -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")  # so that no window opens
    figure = draw()
    try:
        figure.savefig(file, format=image_format, dpi=_DOTS_PER_INCH)
    finally:
        pyplot.close(figure)


def _files_of(pattern: str) -> list[str]:
    path = os.path.expanduser(pattern)
    if os.path.isfile(path):
        return [path]
    everything = os.path.join(glob.escape(path), "**", "*.parquet") if os.path.isdir(path) else path
    return list(filter(os.path.isfile, glob.glob(everything, recursive=True)))


def _check_replaceable(path: Path, read: list[str]) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a {'folder' if path.is_dir() else 'pipe or a device'}. Give the name of a file.")
    if any(map(path.samefile, read)):
        raise InputError(f"{path} is an input, and would be overwritten. Choose another name for the output.")
    if not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another name for the output.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Check its folder.") from None
