"""The tables of a report, from rows and back to plain values."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def table_of(names: tuple[str, ...], rows: list[tuple[Any, ...]], text: tuple[str, ...] = ("term",)) -> dict[str, Any]:
    """Columns from rows. Those not named in `text` are numbers."""
    return {name: np.array([row[j] for row in rows], object if name in text else float) for j, name in enumerate(names)}


def plain(value: Any) -> Any:
    """As JSON holds it: a number that is not finite becomes None."""
    if isinstance(value, dict):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def records(table: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
