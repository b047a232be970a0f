"""A Parquet file, with the columns that the names of its folders hold, as in year=2024/month=01."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from lissom.data.arrow import from_texts, without
from lissom.data.batches import BATCH_ROWS
from lissom.data.columns import Columns
from lissom.data.frames import read_frame


class ParquetFile:
    """`folders` is its entry of `folder_columns`. `headings` give the file's own name for each wanted column."""

    def __init__(self, path: Path, folders: dict[str, tuple[Any, Any]]) -> None:
        import pyarrow.parquet as pq  # text need not wait for it

        self._open = partial(pq.ParquetFile, path, buffer_size=2**20, pre_buffer=False)  # never a whole row group
        self.path, metadata = path, pq.read_metadata(path)
        schema, self.n_rows = metadata.schema.to_arrow_schema(), metadata.num_rows
        # PyArrow restores only those categoricals that hold text, though the writer's schema shows them all.
        written = (metadata.metadata or {}).get(b"ARROW:schema")
        self._written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else pa.schema([])
        # pandas notes which columns were text, even if they have since become folders. None replaces a stored column.
        noted = (schema.pandas_metadata or {}).get("columns", ())
        texts = {column["name"] for column in noted if column["pandas_type"] in ("object", "unicode", "categorical")}
        stored = set(map(str.casefold, schema.names))
        self._constants = {name: both[name in texts] for name, both in folders.items() if name.casefold() not in stored}
        self.names: list[str] = [*schema.names, *self._constants]

    def read(self, headings: dict[str, str], batch_rows: int) -> Iterator[Columns]:
        for table in self.verbatim(headings, batch_rows):
            part = read_frame({name: self._as_written(table[name], key) for name, key in headings.items()}, headings)
            yield Columns(part.values, len(table), part.types)

    def verbatim(self, headings: dict[str, str], batch_rows: int = BATCH_ROWS) -> Iterator[Any]:
        """At least one Arrow table."""
        stored = list({str(heading) for heading in headings.values()} - self._constants.keys())
        with self._open() as file:
            count = ceil(max(self.n_rows, _entries(file.metadata, stored) / max(len(stored), 1)) / batch_rows)
            for batch in file.iter_batches(ceil(self.n_rows / count), columns=stored) if count else [file.read(stored)]:
                repeat = partial(pa.repeat, size=len(batch))
                arrays = (batch[key] if key in stored else repeat(self._constants[key]) for key in headings.values())
                yield pa.table(list(arrays), names=list(headings)) if headings else pa.table(batch)

    def _as_written(self, array: Any, heading: str) -> Any:
        """With what the writer's library had, and Parquet's own types do not say."""
        field = self._written.field(heading) if heading in self._written.names else pa.field(heading, array.type)
        notes = field.metadata or {}
        if notes.get(b"ARROW:extension:name") == b"pandas.period":
            from pandas import PeriodDtype  # only pandas knows their calendar

            return PeriodDtype(json.loads(notes[b"ARROW:extension:metadata"])["freq"]).__from_arrow__(array)
        if any(key.startswith(b"_PL_CATEGORICAL") for key in notes):  # Polars ranks these as text
            return array.cast(pa.large_string())
        if any(key.startswith(b"_PL_ENUM") for key in notes):  # and marks these as ordered, though they only are listed
            return array.cast(pa.dictionary(pa.int32(), pa.large_string()))
        if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(array.type):
            values = array.combine_chunks().cast(field.type.value_type)
            levels = values.unique().drop_null().sort()
            return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels, ordered=field.type.ordered)
        return array


def _entries(metadata: Any, names: list[str]) -> int:
    """The values in these columns, which outnumber the cells where those hold lists."""
    places = [j for j, column in enumerate(metadata.schema) if column.path.split(".list.")[0] in names]
    return sum(metadata.row_group(i).column(j).num_values for i in range(metadata.num_row_groups) for j in places)


def folder_columns(paths: list[Path]) -> list[dict[str, tuple[Any, Any]]]:
    """Each file's values as Arrow scalars: in the type that suits all files' values, and as text."""
    folders = ([name.split("=", 1) for name in path.absolute().parent.parts if "=" in name[1:]] for path in paths)
    rows, columns = [{unquote(name): unquote(value) for name, value in pairs} for pairs in folders], {}
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = without(from_texts([row.get(name, "") for row in rows]), ["__HIVE_DEFAULT_PARTITION__", "NULL", ""])
        columns[name] = _typed(texts), texts
    return [{name: (typed[i], texts[i]) for name, (typed, texts) in columns.items()} for i in range(len(paths))]


def _typed(texts: Any) -> Any:
    if not pc.any(pc.match_substring_regex(texts, r"^0\w")).as_py():  # no writer pads a number, so that was text
        for kind in "int64", "float64", "date32", pa.timestamp("ns"), pa.timestamp("ns", "UTC"), "bool":
            with suppress(pa.ArrowInvalid):
                return texts.cast(kind)
    return texts
