"""The objects that a formula names. Each value is JSON, with its dicts and matrices marked as such."""

from typing import Any

import numpy as np
from scipy import sparse

from lissom.formula.objects import MOST_NESTED
from lissom.storage.record import Record

_LARGEST_SIDE = 10**7


def write_object(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(write_object, value))
    if isinstance(value, dict):
        return {"kind": "dict", "keys": list(value), "values": list(map(write_object, value.values()))}
    if isinstance(value, np.ndarray):
        return {"kind": "matrix", "values": value}
    if sparse.issparse(value):
        entries = value.tocoo()
        places = {"rows": entries.row.astype(np.intp), "columns": entries.col.astype(np.intp)}
        return {"kind": "sparse", "shape": list(map(int, value.shape)), **places, "values": entries.data}
    return value


def read_object(record: Record, depth: int = 0) -> Any:
    record.require(depth <= MOST_NESTED + 1, "nested less deeply")
    if isinstance(record.value, list):
        return [read_object(entry, depth + 1) for entry in record.entries()]
    if not isinstance(record.value, dict):
        return record.value
    kind = record["kind"].text(["dict", "matrix", "sparse"])
    if kind == "dict":
        keys = record["keys"].texts(distinct=True)
        values = (read_object(entry, depth + 1) for entry in record["values"].entries(len(keys)))
        return dict(zip(keys, values, strict=True))
    if kind == "matrix":
        return record["values"].floats(None, None)
    height, width = (side.integer(1, _LARGEST_SIDE) for side in record["shape"].entries(2))
    entries = record["values"].floats(None)
    rows = record["rows"].integers(len(entries), high=height - 1)
    columns = record["columns"].integers(len(entries), high=width - 1)
    return sparse.csr_array((entries, (rows, columns)), (height, width))
