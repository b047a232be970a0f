"""What is costly to compute, written once to a scratch file and read from there on each pass."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lissom.data.columns import Columns
from lissom.data.frames import read_frame
from lissom.errors import LissomError


class Spool:
    """Each pass opens the file anew, so threads and forked children can share it. It goes when the spool does."""

    def __init__(self, items: Iterable[Any]) -> None:
        with scratch_errors(), tempfile.NamedTemporaryFile(prefix="lissom-", delete=False) as file:
            self._path = Path(file.name)
            weakref.finalize(self, _remove, self._path, owner=os.getpid())
        for item in items:  # outside the guard, since a failure to read them is another error
            with scratch_errors(), self._path.open("ab") as file:
                pickle.dump(item, file, protocol=5)

    def __iter__(self) -> Iterator[Any]:
        with self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)


class SpooledColumns:
    """Columns are computed again only if no earlier pass had them all."""

    def __init__(self) -> None:
        self._spools: dict[frozenset[tuple[type, str]], Spool] = {}

    def read(self, names: list[str], compute: Callable[[], Iterable[Columns]]) -> Iterator[Columns]:
        wanted = frozenset((type(name), name) for name in names)  # an identifier is read in its own way
        if (held := next((held for held in self._spools if wanted <= held), wanted)) not in self._spools:
            self._spools[held] = Spool(compute())
        return (read_frame(part, names) for part in self._spools[held])


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LissomError(
            f"The rows could not be written to a temporary file in {tempfile.tempdir}: {error.strerror}. "
            "Free some space there, or set TMPDIR to a folder with room for a copy of the used columns."
        ) from None


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        path.unlink(missing_ok=True)
