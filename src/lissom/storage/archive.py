"""The container: a zip of one JSON document and the plain arrays that it names."""

import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom import __version__
from lissom.errors import InputError
from lissom.paths import replacing
from lissom.storage import version_1
from lissom.storage.record import BOOLEAN, FLOAT, INTEGER, Damaged, Record

FORMAT = "lissom-model"
VERSION = 2
MOST_BYTES = 2**32  # of all members, uncompressed
MOST_DOCUMENT_BYTES = 2**26

FilePath = str | os.PathLike[str]

_DOCUMENT = "model.json"
_DTYPES = {"f": FLOAT, "i": INTEGER, "u": INTEGER, "b": BOOLEAN}
_MOST_EXPANSION = 1032  # deflate can do no better
_MAGIC = b"\x93NUMPY\x01\x00"
_HEADER = re.compile(r"\{'descr': '(...)', 'fortran_order': False, 'shape': \(((?:\d{1,9},? ?){1,3})\), \} *\n")
# What zipfile and json raise for bytes that they cannot read. ValueError covers InputError, from a stored formula.
_UNREADABLE = (Damaged, zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def write_model(path: FilePath, kind: str, content: dict[str, Any]) -> None:
    """`content` holds JSON values and arrays. The file appears whole or not at all."""
    arrays: dict[str, NDArray[Any]] = {}

    def set_aside(array: NDArray[Any]) -> str:
        arrays[name := f"{len(arrays)}.npy"] = np.ascontiguousarray(array, _DTYPES[array.dtype.kind])
        return name

    heading = {"format": FORMAT, "version": VERSION, "written_by": __version__, "kind": kind}
    document = json.dumps(heading | content, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    _check_sizes(path, len(document), len(document) + sum(array.nbytes + 128 for array in arrays.values()))
    with (
        replacing(_read_path(path)) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DOCUMENT, "w") as member:
            member.write(document)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


@contextmanager
def open_model(path: FilePath) -> Iterator[Record]:
    """The document. Whatever is found wrong with it inside the block becomes an InputError that names the file."""
    if not os.path.isfile(source := _read_path(path)):
        raise InputError(f"There is no model file at {str(path)!r}. Give the path that was passed to save().")
    try:
        with zipfile.ZipFile(source) as archive:
            members = _Members(archive, source)
            document = Record(json.loads(members.document()), "model", members.array)
            document["format"].text([FORMAT])
            if (version := document["version"].integer(1)) > VERSION:
                raise _Refused(
                    f"{str(path)!r} has version {version} of the model format, from a newer lissom; this one reads up "
                    f"to version {VERSION}. Upgrade lissom."
                )
            if version == 1:
                version_1.upgrade(document)
            yield document
    except _Refused as error:
        raise InputError(str(error)) from None
    except (PermissionError, MemoryError) as error:
        raise InputError(f"{str(path)!r} cannot be read: {getattr(error, 'strerror', 'out of memory')}.") from None
    except _UNREADABLE as error:
        raise InputError(
            f"{str(path)!r} is damaged, or is not a lissom model file ({str(error)[:300] or 'it ends early'}). "
            "Copy it again, or save the model again."
        ) from None


class _Refused(InputError):
    """A file that may be sound, but that this release will not take."""


class _Members:
    """Sizes are checked as declared, before anything is decompressed. Each member can be read only once."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._unread = archive, {info.filename: info for info in archive.infolist()}
        infos = self._unread.values()
        if _DOCUMENT not in self._unread:
            raise Damaged(f"it has no {_DOCUMENT}")
        _check_sizes(path, self._unread[_DOCUMENT].file_size, total := sum(info.file_size for info in infos))
        if total > _MOST_EXPANSION * path.stat().st_size:
            raise Damaged("it declares more than it can hold")
        if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in infos):
            raise Damaged("it uses a compression other than deflate")

    def document(self) -> bytes:
        info = self._unread.pop(_DOCUMENT)
        with self._archive.open(info) as member:
            return member.read(info.file_size)

    def array(self, name: str, dtype: str) -> NDArray[Any]:
        if (info := self._unread.pop(name, None)) is None:
            raise Damaged(f"the array {name!r} is absent, or is named twice")
        with self._archive.open(info) as member:
            start = member.read(len(_MAGIC) + 2)
            header = _HEADER.fullmatch(member.read(int.from_bytes(start[-2:], "little")).decode("ascii"))
            if not start.startswith(_MAGIC) or not header or header[1] != dtype:
                raise Damaged(f"{name} must be a C-ordered array of {dtype}")
            shape = tuple(map(int, header[2].replace(",", " ").split()))
            size = math.prod(shape) * np.dtype(dtype).itemsize
            if size != info.file_size - member.tell():
                raise Damaged(f"the size of {name} does not suit its shape")
            return np.frombuffer(member.read(size), dtype).reshape(shape).astype(dtype[1:])


def _check_sizes(path: FilePath, document: int, total: int) -> None:
    for part, size, limit in (("description", document, MOST_DOCUMENT_BYTES), ("content", total, MOST_BYTES)):
        if size > limit:
            raise _Refused(
                f"The {part} of {str(path)!r} takes {size:,} bytes, over the limit of {limit:,} for a model file. "
                "Fit a smaller model."
            )


def _read_path(path: FilePath) -> Path:
    try:
        return Path(os.path.realpath(os.path.expanduser(path)))
    except (TypeError, ValueError):
        raise InputError(f"The path of a model file is {path!r:.80}; give text or a pathlib.Path.") from None
