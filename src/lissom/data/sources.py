"""The way in for all data, in memory or lazy."""

import os
from collections.abc import Iterable
from typing import Any

from lissom.data.columns import Columns
from lissom.data.frames import frame_names, read_frame
from lissom.data.libraries import library_of


def is_dask(data: Any) -> bool:
    return library_of(data) == "dask" and hasattr(data, "columns")


def is_lazy(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or is_dask(data)


def read_columns(data: Any, names: Iterable[str]) -> Columns:
    return read_frame(data, names)


def column_names(data: Any) -> list[str]:
    return frame_names(data)
