import datetime as dt
import pickle
import subprocess
import sys
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom.data import Factor, column_names, concatenate, is_dask, is_lazy, open_source, read_batches, read_columns
from lissom.errors import InputError

ROWS = np.arange(1000)
TABLE = pa.table(
    {
        "x": pa.array(ROWS / 7, mask=ROWS % 9 == 0),
        "n": pa.array(ROWS, mask=ROWS % 11 == 0),
        "g": pa.array(np.array(["z", "b", "a"])[ROWS // 400], mask=ROWS % 13 == 0),
        "flag": pa.array(ROWS % 2 == 0, mask=ROWS % 17 == 0),
        "day": pa.array(ROWS.astype("datetime64[D]")),
        "moment": pa.array(ROWS * 10**8, pa.timestamp("ms", "Asia/Tokyo")),
        'it\'s "*"': pa.array([Decimal(int(row)) / 4 for row in ROWS], pa.decimal128(9, 2)),
    }
)
SOURCES = {
    "pattern": str,
    "folder": lambda pattern: pattern.parent,
    "polars": pl.scan_parquet,
    "duckdb": lambda pattern: duckdb.read_parquet(str(pattern)),
    "dask": lambda pattern: dd.read_parquet(str(pattern), dtype_backend="pyarrow"),
}


@pytest.fixture
def pattern(tmp_path):
    for index, (start, size) in enumerate([(0, 300), (300, 0), (300, 700)]):
        pq.write_table(TABLE.slice(start, size), tmp_path / f"{index}.parquet", row_group_size=90)
    return tmp_path / "*.parquet"


@pytest.mark.parametrize("kind", SOURCES)
def test_batches_add_up_to_the_table_on_every_pass(pattern, kind):
    data, names = SOURCES[kind](pattern), TABLE.column_names
    assert (is_lazy(data), is_dask(data), column_names(data)) == (True, kind == "dask", names)
    source, expected = open_source(data), read_columns(TABLE, names)
    for size in (200, 64):
        batches = list(read_batches(source, [*names, "pi"], size))
        assert all(0 < batch.n_rows <= size for batch in batches)
        found = concatenate(batches)
        assert found.dates == {"day", "moment"}
        for name, column in expected.values.items():
            if isinstance(column, Factor):
                assert (found[name].levels, found[name].codes.tolist()) == (column.levels, column.codes.tolist())
            else:
                assert_allclose(found[name], column, rtol=1e-15)
    assert read_columns(source, []).n_rows == 1000
    with pytest.raises(InputError, match="Did you mean 'flag'"):
        read_columns(source, ["flags"])


@pytest.mark.parametrize("kind", SOURCES)
def test_a_source_without_rows(tmp_path, kind):
    pq.write_table(TABLE.slice(0, 0), tmp_path / "0.parquet")
    columns = read_columns(SOURCES[kind](tmp_path / "*.parquet"), ["x", "g"])
    assert (columns.n_rows, len(columns["x"]), len(columns["g"])) == (0, 0, 0)


@pytest.mark.parametrize("data", [TABLE, TABLE.to_pandas(), pl.from_arrow(TABLE), TABLE.to_pydict()], ids=type)
def test_data_in_memory_come_in_batches_too(data):
    assert not is_lazy(data)
    assert [batch.n_rows for batch in read_batches(data, ["x"], 500)] == [500, 500]


def test_types_that_only_duckdb_has():
    query = (
        "SELECT 'hi'::ENUM('lo', 'hi') AS g, INTERVAL 36 HOURS AS wait, TIME '06:00' AS t, 2::HUGEINT AS n, [1] AS v"
    )
    columns = read_columns(duckdb.sql(query), ["g", "wait", "t", "n"])
    assert (columns["g"].levels, columns["g"].codes.tolist(), columns["g"].order) == (("lo", "hi"), [1], "declared")
    assert [columns[name][0] for name in ("wait", "t", "n")] == [1.5, 0.25, 2]
    with pytest.raises(InputError, match="'v'"):
        read_columns(duckdb.sql(query), ["v"])


def test_partition_folders_give_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1.0, 2.0], "year": [2023, 2024]}), tmp_path, partition_cols=["year"])
    assert_array_equal(read_columns(tmp_path, ["year"])["year"], [2023, 2024])


@pytest.mark.parametrize("other", [{"z": [1.0]}, {"x": ["a"]}, {"x": [dt.date(2024, 1, 1)]}])
def test_a_file_with_another_schema_is_named(pattern, other):
    pq.write_table(pa.table(other), pattern.with_name("odd.parquet"))
    with pytest.raises(InputError, match=r"odd\.parquet"):
        read_columns(pattern, ["x"])


def test_a_partition_of_another_type_is_named():
    frame = dd.from_map(lambda x: pd.DataFrame({"x": [x]}), [1.0, "a"], meta={"x": float}, enforce_metadata=False)
    with pytest.raises(InputError, match="partition 1"):
        read_columns(frame, ["x"])


def test_a_file_that_changes_between_passes_is_named(pattern):
    source = open_source(pattern)
    assert source.n_rows == read_columns(pickle.loads(pickle.dumps(source)), ["x"]).n_rows == 1000
    pq.write_table(TABLE, pattern.with_name("1.parquet"))
    with pytest.raises(InputError, match=r"1\.parquet changed"):
        read_columns(source, ["x"])


def test_files_and_relations_need_no_frame_library(pattern):
    script = (
        "import sys; sys.modules.update(pandas=None, polars=None)\n"
        "import duckdb; from lissom.data import read_columns\n"
        "for data in sys.argv[1], duckdb.read_parquet(sys.argv[1]):\n"
        "    assert read_columns(data, ['x', 'g', 'flag', 'moment']).n_rows == 1000"
    )
    subprocess.run([sys.executable, "-c", script, pattern], check=True)


UNION = " UNION ALL ".join(f"SELECT x + {i} / 20 AS x FROM t WHERE x < {150_000 + i}" for i in range(12))


@pytest.mark.parametrize("query", ["FROM t", "FROM t ORDER BY x DESC", "FROM t WHERE x < 0", UNION])
def test_a_relation_keeps_its_order_on_many_threads(query):
    connection = duckdb.connect(config={"threads": 4})
    connection.sql("CREATE TABLE t AS SELECT range::DOUBLE AS x FROM range(400000)")
    relation = connection.sql(query)
    assert_array_equal(read_columns(relation, ["x"])["x"], relation.fetchnumpy()["x"])


def test_a_polars_that_cannot_stream_is_named(monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(InputError, match=r"needs Polars 1\.34"):
        open_source(pl.LazyFrame({"y": [1.0, 2.0]}))
