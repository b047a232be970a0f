"""The choice of a backend for the user's data."""

from collections.abc import Mapping, Sequence
from typing import Any

from lissom.backends.partitions import InMemory, Partitions, Steps
from lissom.backends.row_arrays import RowArrays
from lissom.backends.stream import Reader, Stream, batch_rows
from lissom.data import Column, Columns, Factor, Source, concatenate, is_dask, is_lazy, open_source, read_columns
from lissom.data.matrix_columns import width_of
from lissom.parallel import map_if_worth

MOST_VALUES_IN_MEMORY = 25_000_000  # rows times columns of a lazy source: 200 MB


def open_partitions(data: Any, names: Sequence[str], arrays: Mapping[str, Any]) -> Partitions[Columns]:
    """The named columns, with `arrays` beside them: values for each row that the user gave apart from the data."""
    given = RowArrays.of(arrays)
    if not is_lazy(data):
        columns = given.beside(read_columns(data, names))
        return InMemory(_copied(columns))
    given = RowArrays({name: _copy(column) for name, column in given.values.items()}, given.types)
    if is_dask(data):
        from lissom.backends.cluster import open_cluster

        return open_cluster(data, names, given, MOST_VALUES_IN_MEMORY)
    source = open_source(data)
    if source.n_rows is not None:
        given.check_length(source.n_rows)
    if (whole := _read_if_small(source, names)) is not None:
        return InMemory(given.beside(whole))
    return Stream(Reader(source, names, given), Steps())


def _read_if_small(source: Source, names: Sequence[str]) -> Columns | None:
    """Where the number of rows is not known, reading stops as soon as there are too many."""
    room, batches = MOST_VALUES_IN_MEMORY, []
    if source.n_rows is not None and source.n_rows * max(len(names), 1) > room:
        return None
    for batch in source.batches(names, batch_rows(len(names))):
        batches.append(batch)
        if (room := room - batch.n_rows * max(sum(width_of(batch, [name]) for name in batch.values), 1)) < 0:
            return None
    return concatenate(batches) if batches[1:] else _copied(batch)


def _copied(columns: Columns) -> Columns:
    """A model computes per-row results on request, by when the user may have changed the originals."""
    copies = map_if_worth(columns.n_rows // 5, _copy, columns.values.values())  # a copy is a fifth of the usual work
    return Columns(dict(zip(columns.values, copies, strict=True)), columns.n_rows, columns.types)


def _copy(column: Column) -> Column:
    return Factor(column.codes.copy(), column.levels, column.order) if isinstance(column, Factor) else column.copy()
