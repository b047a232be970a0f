"""A private DuckDB database, and its query results as columns."""

import ctypes
import errno
import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple
from uuid import uuid4

import duckdb
import numpy as np

from lissom.data.columns import MISSING, Column, Columns, Factor
from lissom.data.times import ColumnType
from lissom.errors import InputError, LissomError
from lissom.parallel import interrupted_by, requested_threads

# "nothing" is the kind of a column without values, which goes with any other.
Kind = Literal["numbers", "dates", "durations", "text", "categories", "Booleans", "nothing"]

_FAILED_WRITE = re.compile(r'Could not (?:write|fsync|truncate) file .*?": ([^"\n]+)')


class Field(NamedTuple):
    """A column in SQL: text, or else a DOUBLE, which for categories and Booleans is a code into `levels`."""

    sql: str
    kind: Kind
    levels: tuple[str, ...] = ()
    zone: str = ""


Fields = dict[str, Field]


class Database:
    """It loads no extension, keeps to a fixed amount of memory, and removes its scratch files when it is dropped.

    A forked child may read the parent's scratch files, but leaves them to it, and has a connection of its own.
    """

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="lissom-"))
        weakref.finalize(self, _remove, self._folder, owner=os.getpid())
        self._connection: Any = self._connect()
        _DATABASES.add(self)

    def scratch_path(self) -> Path:
        return self._folder / uuid4().hex

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """A connection for one thread."""
        self._connection = self._connection or self._connect()
        with self._connection.cursor() as cursor, interrupted_by(cursor.interrupt):
            cursor.execute("SET enable_progress_bar = false")
            yield cursor

    def _connect(self) -> Any:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": str(self.scratch_path()),
        }
        if threads := requested_threads():  # otherwise DuckDB counts the cores, within a container's quota
            config["threads"] = threads
        connection = duckdb.connect(config=config)
        ((threads,),) = connection.execute("SELECT current_setting('threads')").fetchall()
        return connection.execute(f"SET memory_limit = '{192 * (threads + 1)}MB'")

    def _forsake_connection(self) -> None:
        """A forked child lacks its threads, and so would hang if it used the connection, or crash if it closed it."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))
        self._connection = None

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            return cursor.execute(query).fetchall()

    def fetch(self, fields: Fields, table: str) -> Columns:
        """The fields of `table`, which is a FROM clause."""
        if not fields:
            return Columns({}, self.rows(f"SELECT count(*) FROM {table}")[0][0])
        # Text travels as hashes, so that a Python string is made for each level, not for each row.
        selected = [f"hash({f.sql})" if f.kind == "text" else f"coalesce({f.sql}, 'NaN')" for f in fields.values()]
        with self.cursor() as cursor:
            arrays = list(cursor.execute(f"SELECT {select_list(selected)} FROM {table}").fetchnumpy().values())
        values = {name: self._column(f, a, table) for (name, f), a in zip(fields.items(), arrays, strict=True)}
        return Columns(values, len(arrays[0]), time_types(fields))

    def _column(self, field: Field, array: Any, table: str) -> Column:
        if field.kind != "text":
            return decode(field, array)
        levels = self.rows(f"SELECT hash(v), v FROM (SELECT DISTINCT {field.sql} AS v FROM {table}) ORDER BY 1")
        hashes = np.array([code for code, _ in levels], np.uint64)
        if (hashes[1:] == hashes[:-1]).any():
            raise InputError("Two labels have the same 64-bit hash. Read the data into a frame, and pass that.")
        return Factor.of_labels(np.searchsorted(hashes, array), [label for _, label in levels])


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _after_fork() -> None:
    for database in _DATABASES:
        database._forsake_connection()


_DATABASES = weakref.WeakSet[Database]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def decode(field: Field, column: Column) -> Column:
    """The column that a field's values stand for."""
    if field.kind not in ("categories", "Booleans") or isinstance(column, Factor):
        return column
    codes = np.nan_to_num(column, nan=MISSING).astype(np.int32)
    return Factor(codes, field.levels, "declared" if field.kind == "categories" else "text")


def time_types(fields: Fields) -> dict[str, ColumnType]:
    return {
        name: ColumnType(f.kind, f.zone) for name, f in fields.items() if f.kind == "dates" or f.kind == "durations"
    }


def in_days(moment: str) -> str:
    return f"epoch_us({moment}) / 86400e6"


def select_list(expressions: list[str]) -> str:
    return ", ".join(f"{expression} AS f{index}" for index, expression in enumerate(expressions))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """A path that DuckDB can take neither for a pattern nor for a URL."""
    return literal(glob.escape(str(path.absolute())))


def write_failure(error: Exception) -> str | None:
    """The system's reason, if `error` says that a file could not be written. DuckDB may bury it in JSON."""
    if isinstance(error, OSError):
        return error.strerror if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT) else None
    found = _FAILED_WRITE.search(str(error))
    return found[1] if found else None


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Report a failure to read as bad input that names its source."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB passes on a Ctrl-C
            raise KeyboardInterrupt from None
        raise
    except (duckdb.Error, OSError, EOFError, UnicodeError) as error:
        if reason := write_failure(error):
            raise LissomError(
                f"Reading {source} needs scratch files in {tempfile.gettempdir()}, which could not be written: "
                f"{reason}. Free some space there, or set TMPDIR to a folder with room for a copy of the used columns."
            ) from None
        cause = re.split(r"\n\s*(?:Possible|LINE )", str(error))[0].removeprefix("Invalid Input Error: ")
        remedy = ". Correct or delete that line." if cause.startswith("CSV Error on Line") else ""
        raise InputError(f"Cannot read {source}: {' '.join(cause.split())[:500].rstrip('.')}{remedy}") from None
