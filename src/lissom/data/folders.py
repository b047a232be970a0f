"""Columns that a table keeps in the names of its folders, such as year=2024/month=01."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from lissom.data.columns import BOOLEAN_LEVELS, Columns, Factor
from lissom.data.conforming import spelled_times
from lissom.data.levels import as_numbers

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
_ZERO_PADDED = re.compile(r"0\d")  # no writer pads a number, so this was text


def folder_values(path: Path) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.absolute().parent.parts if "=" in folder[1:])
    return {name: None if value in _NO_VALUE else value for name, value in pairs}


def folder_columns(paths: Sequence[Path], texts: Collection[str]) -> Columns:
    """A row for each file. A column's type comes from all its values, unless it is among those known to be `texts`."""
    rows, columns, types = list(map(folder_values, paths)), Columns({}, len(paths)), {}
    for name in dict.fromkeys(name for row in rows for name in row):
        columns.values[name] = factor = Factor.of_labels(np.arange(len(rows)), [row.get(name) for row in rows])
        if name in texts or any(map(_ZERO_PADDED.match, factor.levels)):
            continue
        if (numbers := as_numbers(factor.levels)) is not None:
            columns.values[name] = factor.lookup(numbers)
        elif times := spelled_times(factor, name):
            columns.values[name], types[name] = times
        elif all(level.upper() in BOOLEAN_LEVELS for level in factor.levels):
            columns.values[name] = Factor(factor.recode(BOOLEAN_LEVELS), BOOLEAN_LEVELS)
    return Columns(columns.values, len(paths), types)
