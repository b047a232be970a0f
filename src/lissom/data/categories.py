"""The order of a categorical's levels in a Parquet file. DuckDB reads such a column as plain text."""

import re
from importlib.util import find_spec
from pathlib import Path

from lissom.data.database import Database, path_literal
from lissom.errors import warn

_DECLARATION = re.compile(rb'"categorical"|_PL_ENUM|\bfactor\b')  # as pandas, Polars and R write it


def declared_levels(path: Path, names: list[str], database: Database) -> dict[str, tuple[str, ...]]:
    """The levels of the categoricals among the named text columns. PyArrow is loaded only if the file has any."""
    metadata = f"parquet_kv_metadata({path_literal(path)})"
    schemas = f"SELECT from_base64(decode(value)) FROM {metadata} WHERE key = 'ARROW:schema'"
    if not names or not any(_DECLARATION.search(schema) for (schema,) in database.rows(schemas)):
        return {}
    if find_spec("pyarrow") is None:
        warn(f"{path} has categorical columns, whose levels are sorted as text. Install pyarrow to keep their order.")
        return {}
    from pyarrow import parquet, types

    with parquet.ParquetFile(path) as file:
        ordered = [
            field.name
            for field in file.schema_arrow
            if field.name in names
            and types.is_dictionary(field.type)
            and b"_PL_CATEGORICAL" not in b"".join(field.metadata or ())
        ]
        first = next(file.iter_batches(1, columns=ordered), None)
    return {name: tuple(map(str, first[name].dictionary.to_pylist())) for name in ordered} if first else {}
