"""Telling frame libraries apart without importing them."""

from functools import cache
from typing import Any


def library_of(value: object) -> str:
    """The package that defines the value's class: "pandas" for a pandas frame, or for a subclass of one."""
    kind: type = type(value)
    return _library_of_class(kind)


@cache
def narwhals() -> Any:
    """The module `narwhals.stable.v2`. Dicts and pandas frames never need it."""
    import narwhals.stable.v2

    return narwhals.stable.v2


@cache
def _library_of_class(kind: type) -> str:
    packages = [base.__module__.partition(".")[0].lstrip("_") for base in kind.__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "duckdb", "dask")), packages[0])
