"""A Parquet file. PyArrow reads it in batches, which then take the same way as any frame."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import pyarrow as pa

from lissom.data.arrow import empty_batch, period_starts
from lissom.data.batches import BATCH_ROWS
from lissom.data.columns import Columns, Factor
from lissom.data.frames import read_frame
from lissom.data.identifiers import as_labels

_BUFFER = 2**20  # bytes read at a time, so that a huge row group is never held whole


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self._schema, extras = file.schema_arrow, file.metadata.metadata or {}
            self.n_rows: int = file.metadata.num_rows
        self.names: list[str] = self._schema.names
        # PyArrow restores only those categoricals that hold text, though the writer's schema shows them all.
        stored = extras.get(b"ARROW:schema")
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else self._schema
        self._written = {field.name: field for field in written}

    @property
    def text_columns(self) -> set[str]:
        """Those that pandas held as text or categories, even if they have since become names of folders."""
        columns = (self._schema.pandas_metadata or {}).get("columns", ())
        return {column["name"] for column in columns if column["pandas_type"] in ("object", "unicode", "categorical")}

    def kinds(self, names: list[str]) -> dict[str, str]:
        """What each column holds, such as "numbers"; "nothing" goes with any other kind."""
        empty = self._convert(empty_batch(self._schema), names)
        return {name: "nothing" if self._schema.field(name).type == pa.null() else _kind(empty, name) for name in names}

    def read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        return (self._convert(batch, names) for batch in self.verbatim(names, batch_rows))

    def verbatim(self, names: list[str], batch_rows: int = BATCH_ROWS) -> Iterator[Any]:
        """At least one Arrow batch."""
        if not self.n_rows:
            yield empty_batch(self._schema)
            return
        with self._open() as file:
            size = max(batch_rows // _entries_in_a_cell(file.metadata, names), 1)
            yield from file.iter_batches(ceil(self.n_rows / ceil(self.n_rows / size)), columns=list(map(str, names)))

    def _open(self) -> Any:
        import pyarrow.parquet as pq  # text need not wait for it

        return pq.ParquetFile(self.path, buffer_size=_BUFFER, pre_buffer=False)

    def _convert(self, batch: Any, names: list[str]) -> Columns:
        """With what the writer's library had, and Arrow's own types do not say."""
        arrays = {name: batch[name] for name in names}
        fields = {name: self._written.get(name, self._schema.field(name)) for name in arrays}
        for name, field in fields.items():
            notes = field.metadata or {}
            if notes.get(b"ARROW:extension:name") == b"pandas.period" and arrays[name].type == pa.int64():
                arrays[name] = period_starts(arrays[name], json.loads(notes[b"ARROW:extension:metadata"])["freq"])
            elif any(key.startswith(b"_PL_CATEGORICAL") for key in notes):  # Polars ranks these as text
                arrays[name] = arrays[name].cast(pa.large_string())
        columns = read_frame(arrays, list(arrays))
        values, types = dict(columns.values), dict(columns.types)
        for name, field in fields.items():
            if not pa.types.is_dictionary(field.type):
                continue
            is_enum = any(key.startswith(b"_PL_ENUM") for key in field.metadata or ())
            column, held = values[name], types.pop(name, None)
            factor = (
                Factor.of_times(column, held) if held and not isinstance(column, Factor) else as_labels(column, name)
            )
            if field.type.ordered:
                factor = replace(factor, order="declared" if is_enum else "ordered")
            values[name] = factor
        return Columns(values, len(batch), types)


def _entries_in_a_cell(metadata: Any, names: list[str]) -> int:
    """On average: one, unless some of these columns hold lists."""
    group = max(map(metadata.row_group, range(metadata.num_row_groups)), key=lambda group: group.num_rows)
    chunks = map(group.column, range(group.num_columns))
    in_lists = sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.rpartition(".list.")[0] in names)
    return 1 + in_lists // (group.num_rows * max(len(names), 1))


def _kind(columns: Columns, name: str) -> str:
    if isinstance(column := columns[name], Factor):
        return "Booleans" if column.is_boolean else "text"
    return columns.type_of(name).kind
