"""The files that a pattern names, and the replacement of a file in one step."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lissom.errors import InputError


def matching_files(pattern: str) -> list[Path]:
    """In no particular order. A folder stands for its Parquet files."""
    if os.path.isfile(path := os.path.expanduser(pattern)):
        return [Path(path)]
    if os.path.isdir(path):
        path = os.path.join(glob.escape(path), "**", "*.parquet")
    found = [] if "\0" in path else [Path(name) for name in glob.glob(path, recursive=True) if os.path.isfile(name)]
    return [file for file in found if not _is_leftover(file, Path(path))]


def _is_leftover(file: Path, pattern: Path) -> bool:
    """Whether a wildcard has matched a writer's own file, such as _SUCCESS, or folder, such as _temporary."""
    parts = file.parts if not file.suffix else file.parts[:-1]
    return any(part[0] == "_" and "=" not in part and part not in pattern.parts for part in parts)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path. If the block succeeds, its file takes the place and the permissions of `path`."""
    check_replaceable(path)
    target = Path(os.path.realpath(path))
    with _writing(path), tempfile.TemporaryDirectory(dir=target.parent, prefix=".lissom-") as folder:
        yield (scratch := Path(folder, "part"))
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def check_replaceable(path: Path) -> None:
    with _writing(path):
        if path.exists() and not path.is_file():
            found = "folder" if path.is_dir() else "pipe or a device"
            raise InputError(f"{path} is a {found}. Give the name of a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Choose another name for the output.")
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Check its folder.") from None
