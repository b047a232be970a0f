"""Frames and files in, tables out."""

from lissom.data.batches import Source
from lissom.data.columns import Column, Columns, Factor, concatenate, missing_in
from lissom.data.conforming import conform
from lissom.data.frames import OPTIONAL_NAMES
from lissom.data.levels import Order, merge_levels, number_label
from lissom.data.sources import column_names, is_dask, is_lazy, open_file, open_source, read_batches, read_columns
from lissom.data.tables import TableKind, make_table, table_kind
from lissom.data.times import ColumnType, merge_types
from lissom.data.vectors import days_to_dates, to_column

__all__ = [
    "OPTIONAL_NAMES",
    "Column",
    "ColumnType",
    "Columns",
    "Factor",
    "Order",
    "Source",
    "TableKind",
    "column_names",
    "concatenate",
    "conform",
    "days_to_dates",
    "is_dask",
    "is_lazy",
    "make_table",
    "merge_levels",
    "merge_types",
    "missing_in",
    "number_label",
    "open_file",
    "open_source",
    "read_batches",
    "read_columns",
    "table_kind",
    "to_column",
]
