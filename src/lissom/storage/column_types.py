"""The type that a column had when the model was fitted."""

from typing import Any, cast

from lissom.data import ColumnType
from lissom.storage.record import Record


def write_type(held: ColumnType) -> dict[str, Any]:
    return {"kind": held.kind, "zone": held.zone, "vague": held.is_vague}


def read_type(record: Record) -> ColumnType:
    kind = record["kind"].text(["numbers", "text", "dates", "durations"])
    return ColumnType(cast(Any, kind), record["zone"].text(), record["vague"].flag())
