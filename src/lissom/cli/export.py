"""Predictions, written as one CSV, TSV or Parquet table."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lissom.data import Column, Columns, ColumnType, Factor
from lissom.data.arrow import from_texts
from lissom.data.columns import is_matrix
from lissom.data.files import FileSource
from lissom.data.spool import Spool
from lissom.data.times import ticks_of
from lissom.errors import InputError
from lissom.paths import replacing

Batch = tuple[Columns, Mapping[str, Column]]  # inputs, and their estimates

_SPREADSHEET_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[-+]([\d.,]+([eE][-+]?\d+)?)? *$"
_ROWS_AT_ONCE = 2**16  # as text


def export(batches: Iterable[Batch], source: FileSource, keep: list[str], path: Path | None, table_format: str) -> None:
    """To `path`, or else to standard output. Nothing is written unless every batch succeeds.

    The columns in `keep` go from the source to the output as they are stored.
    """
    schemas = set()

    def noted(table: Any) -> Any:
        schemas.add(table.schema)
        return table

    try:
        spool = Spool(map(noted, _tables(batches, source, list(dict.fromkeys(keep)))))
        schema = pa.schema(map(_widest, zip(*schemas, strict=True)))
    except pa.ArrowTypeError as error:
        raise InputError(f"A column differs between the files of {source.name}. {error}") from None
    tables = (table.cast(schema, safe=False) for table in spool)
    if path is None:
        _write(tables, schema, sys.stdout.buffer, table_format)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as scratch, scratch.open("wb") as file:
        _write(tables, schema, file, table_format)


def _tables(batches: Iterable[Batch], source: FileSource, keep: list[str]) -> Iterator[Any]:
    """The inputs in the source's order, without matrices, and then the estimates."""
    stored = source.verbatim(keep)
    kept = next(stored) if keep else None
    for inputs, estimates in batches:
        arrays = {n: _narrowest(c, inputs.type_of(n)) for n, c in inputs.values.items() if not is_matrix(c)}
        if kept is not None:
            while len(kept) < inputs.n_rows:
                kept = pa.concat_tables([kept, next(stored)], promote_options="permissive")
            arrays |= {name: kept[name][: inputs.n_rows] for name in keep}
            kept = kept[inputs.n_rows :]
        names = sorted(arrays, key=lambda name: source.names.index(source.heading(name)))
        headings = [f"input_{name}" if name.lower() in estimates else name for name in names]
        yield pa.table([*map(arrays.get, names), *map(_array, estimates.values())], names=[*headings, *estimates])


def _array(column: Column) -> Any:
    if isinstance(column, Factor):
        return from_texts(list(column.levels)).take(
            _masked(column.codes.astype(np.int32), pa.int32(), column.codes < 0)
        )
    return _masked(np.ascontiguousarray(column, float), pa.float64(), np.isnan(column))


def _masked(values: np.ndarray, kind: Any, is_missing: np.ndarray) -> Any:
    """From buffers, since `pa.array` would first import pandas."""
    buffers = np.packbits(~is_missing, bitorder="little"), values
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, buffers)))


def _narrowest(column: Column, held: ColumnType) -> Any:
    """An input in the type that it most likely had: 41 rather than 41.0, and dates rather than days."""
    if isinstance(column, Factor):
        return _array(column).cast(pa.bool_()) if column.is_boolean else _array(column)
    if (is_missing := np.isnan(column)).all():
        return pa.nulls(len(column))
    is_whole = (is_missing | ((column == np.round(column)) & (abs(column) < 2**53))).all()
    if not held.is_time:
        return _array(column).cast(pa.int64()) if is_whole else _array(column)
    kind = pa.duration("us") if held.kind == "durations" else pa.timestamp("us", "UTC" if held.zone else None)
    times = _masked(ticks_of(column), kind, is_missing)
    return times.cast(pa.date32()) if is_whole and kind == pa.timestamp("us") else times


def _widest(fields: tuple[Any, ...]) -> Any:
    """The field that holds a column's values from every batch."""
    has_clock = any(pa.types.is_timestamp(field.type) for field in fields)
    schemas = [pa.schema([field]) for field in fields if not (has_clock and field.type == pa.date32())]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0)


def _write(tables: Iterable[Any], schema: Any, file: IO[bytes], table_format: str) -> None:
    if table_format == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetWriter(file, schema) as writer:
            for table in tables:
                writer.write_table(table)
        return
    separator = "\t" if table_format == "tsv" else ","
    file.write(f"{separator.join(_cells(from_texts(schema.names), separator).to_pylist())}\n".encode())
    for table in tables:
        for batch in table.to_batches(_ROWS_AT_ONCE):
            cells = [_cells(each, separator) for each in batch.columns]
            lines = pc.binary_join_element_wise(*cells, from_texts([separator])[0], null_handling="replace")
            file.write("\n".join([*lines.to_pylist(), ""]).encode())


def _cells(array: Any, separator: str) -> Any:
    """Arrow's own writer would quote every text. An apostrophe stops a spreadsheet from running one as a formula."""
    held, types = array.type, pa.types
    if types.is_integer(held) or types.is_floating(held) or types.is_date(held):
        return array.cast(pa.string())
    if types.is_timestamp(held):
        return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+\b|\.0+(Z)", r"\1")
    if types.is_boolean(held):
        return pc.ascii_upper(array.cast(pa.string()))
    texts = from_texts(["" if value is None else str(value) for value in array.to_pylist()])
    if not types.is_duration(held):
        would_run = pc.and_not(
            *(pc.match_substring_regex(texts, each) for each in (_SPREADSHEET_FORMULA, _SIGNED_NUMBER))
        )
        texts = pc.if_else(would_run, pc.binary_replace_slice(texts, 0, 0, "'"), texts)
    return pc.replace_substring_regex(pc.replace_substring(texts, '"', '""'), f'(?s)^.*[{separator}"\r\n].*$', r'"\0"')
