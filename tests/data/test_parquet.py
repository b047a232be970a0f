"""A Parquet file gives what its frame gives, for every type of column that pandas, Polars and PyArrow write."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.data import Factor, column_names, concatenate, read_batches, read_columns
from lissom.data.identifiers import Identifier

WHOLE, TEXT, TRUTHS = [3, None, 1, 2, 3], ["mid", None, "High", "low", "mid"], [True, None, False, True, True]
LEVELS = ["low", "unused", "mid", "High"]
MOMENTS = [n and dt.datetime(2024, n, 9, 7 * n, 30) for n in WHOLE]
SPANS = [n and dt.timedelta(hours=17 * n - 20) for n in WHOLE]
OBJECTS = {
    "date": [moment and moment.date() for moment in MOMENTS],
    "time": [moment and moment.time() for moment in MOMENTS],
    "decimal": [n and Decimal(n) / 4 for n in WHOLE],
    "bytes": [text and text.encode() for text in TEXT],
    "nothing": [None] * 5,
    "truths": TRUTHS,
}
UNITS, ZONES, BITS = ["ms", "us", "ns"], [None, "UTC", "Asia/Tokyo"], [8, 16, 32, 64]

PANDAS = {
    **{name: pd.Series(values, dtype=object) for name, values in (OBJECTS | {"text": TEXT}).items()},
    **{f"{kind}{bits}": pd.Series([1, 2, 3, 4, 5], dtype=f"{kind}{bits}") for kind in ("int", "uint") for bits in BITS},
    **{kind: pd.Series(WHOLE, dtype=kind) for kind in ("float16", "float32", "float64", "Int8", "UInt64", "Float32")},
    **{kind: pd.Series(TEXT, dtype=kind) for kind in ("string", "string[pyarrow]", "category")},
    "boolean": pd.Series(TRUTHS, dtype="boolean"),
    "declared": pd.Categorical(TEXT, LEVELS),
    "ordered": pd.Categorical(TEXT, LEVELS, ordered=True),
    "ordered numbers": pd.Categorical(WHOLE, ordered=True),
    "categorical instants": pd.Categorical(pd.Series(MOMENTS).dt.tz_localize("Asia/Tokyo")),
    "ordered dates": pd.Categorical(MOMENTS, ordered=True),
    **{f"{u} {z}": pd.Series(MOMENTS).dt.as_unit(u).dt.tz_localize(z) for u in ["s", *UNITS] for z in ZONES},
    **{f"span {unit}": pd.Series(SPANS).dt.as_unit(unit) for unit in ["s", *UNITS]},
    **{f"period {each}": pd.Series(MOMENTS).dt.to_period(each) for each in ("h", "D", "W", "M", "Q", "Y")},
}
if not pa.array(PANDAS["categorical instants"]).type.value_type.tz:  # PyArrow 21 writes them without their zone
    del PANDAS["categorical instants"]
POLARS = {
    **{name: pl.Series(values) for name, values in OBJECTS.items()},
    **{f"{k}{b}": pl.Series(WHOLE, dtype=getattr(pl, f"{k}{b}")) for k in ("Int", "UInt") for b in BITS},
    **{str(kind): pl.Series(WHOLE, dtype=kind) for kind in (pl.Float32, pl.Float64)},
    **{str(kind): pl.Series(TEXT, dtype=kind) for kind in (pl.String, pl.Categorical, pl.Enum(LEVELS))},
    **{f"{u} {z}": pl.Series(MOMENTS).dt.cast_time_unit(u).dt.replace_time_zone(z) for u in UNITS for z in ZONES},
    **{f"span {unit}": pl.Series(SPANS, dtype=pl.Duration(unit)) for unit in UNITS},
}
ARROW = {
    **{name: pa.array(values) for name, values in OBJECTS.items()},
    **{f"{kind}{bits}": pa.array(WHOLE, f"{kind}{bits}") for kind in ("int", "uint") for bits in BITS},
    **{f"float{bits}": pa.array(WHOLE, pa.float32()).cast(f"float{bits}") for bits in BITS[1:]},
    **{kind: pa.array(TEXT, kind) for kind in ("string", "large_string", "large_binary")},
    **{kind: pa.array(OBJECTS["time"], kind) for kind in ("time32[s]", "time32[ms]", "time64[ns]")},
    "date64": pa.array(OBJECTS["date"], pa.date64()),
    "decimal256": pa.array(OBJECTS["decimal"], pa.decimal256(50, 2)),
    **{f"ordered {o}": pa.DictionaryArray.from_arrays([2, None, 3, 0, 2], LEVELS, ordered=o) for o in (False, True)},
    **{f"{u} {z}": pa.array(MOMENTS, pa.timestamp(u, z)) for u in ["s", *UNITS] for z in [*ZONES, "+05:30"]},
    **{f"span {unit}": pa.array(SPANS, pa.duration(unit)) for unit in ["s", *UNITS]},
}


def assert_same(found, expected):
    assert (found.n_rows, found.types) == (expected.n_rows, expected.types)
    for name, column in expected.values.items():
        if isinstance(column, Factor):
            described = [(each.levels, each.codes.tolist(), each.order) for each in (found[name], column)]
            assert described[0] == described[1], name
        else:
            assert_allclose(found[name], column, rtol=1e-15, err_msg=name)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_every_type(library, batch_rows, tmp_path):
    path = tmp_path / "rows.parquet"
    if library == "pandas":
        (frame := pd.DataFrame(PANDAS)).to_parquet(path, row_group_size=2)
    elif library == "polars":
        (frame := pl.DataFrame(POLARS)).write_parquet(path, row_group_size=2)
    else:
        pq.write_table(frame := pa.table(ARROW), path, row_group_size=2)
    names = column_names(frame)
    assert column_names(path) == names
    assert_same(concatenate(list(read_batches(path, names, batch_rows))), read_columns(frame, names))


def test_arrow_arrays_hold_what_their_python_values_do():
    for name, array in ARROW.items():
        found, expected = (read_columns({"a": each}, ["a"])["a"] for each in (array[1:], array[1:].to_pylist()))
        if isinstance(found, Factor):
            found, expected = (np.array([*each.levels, None])[each.codes] for each in (found, expected))
        assert_array_equal(found, expected, err_msg=name)


def test_a_new_process_reads_periods_and_needs_pandas_for_nothing_else(tmp_path):
    pd.DataFrame(PANDAS).to_parquet(path := tmp_path / "rows.parquet")
    script = (
        "import sys; from lissom.data import read_columns\n"
        "read_columns(sys.argv[1], ['Int8', 'string', 'ordered', 'boolean', 'ns Asia/Tokyo', 'span s', 'date'])\n"
        "assert 'pandas' not in sys.modules\n"
        "assert read_columns(sys.argv[1], ['period M'])['period M'][0] == 19783"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_awkward_names_and_identifiers(tmp_path):
    frame = pa.table({"x": [1.0, 2], "X": [3.0, 4], "a.b": [5, 6], "a": [{"b": 0}] * 2, "id": [10**18, 10**18 + 1]})
    pq.write_table(frame, path := tmp_path / "rows.parquet")
    names = ["X", "x", "a.b", Identifier("id")]
    assert_same(read_columns(path, names), read_columns(frame, names))
    assert read_columns(duckdb.read_parquet(str(path)), names[3:])["id"].levels == (str(10**18), str(10**18 + 1))
    duckdb.sql(f"SELECT '{UUID(int=1)}'::UUID AS id").write_parquet(str(path))
    assert read_columns(path, ["id"])["id"].levels == (str(UUID(int=1)),)


def test_a_relation_has_zoned_nanoseconds(tmp_path):
    (frame := pd.DataFrame({"t": PANDAS["ns Asia/Tokyo"]})).to_parquet(path := tmp_path / "rows.parquet")
    assert_allclose(read_columns(duckdb.read_parquet(str(path)), ["t"])["t"], read_columns(frame, ["t"])["t"], 1e-15)


@pytest.mark.parametrize(
    ("values", "through_pandas"),
    [
        (["01", "10", "12"], False),
        (["1", "10", "2"], True),
        (["a/b", "c d", None], False),
        ([-1.5, 2.0, None], True),
        ([True, False, None], False),
        ([dt.date(2024, 1, 1), dt.date(2023, 5, 6), None], True),
    ],
)
def test_folders_give_the_column_that_made_them(tmp_path, values, through_pandas):
    frame = pa.table({"row": [0, 1, 2], "key": values})
    pq.write_to_dataset(pa.table(frame.to_pandas()) if through_pandas else frame, tmp_path, partition_cols=["key"])
    found = read_columns(tmp_path, ["row", "key"])
    assert_same(found.take(found["row"].argsort()), read_columns(frame, ["key"]))


def test_long_identifiers_in_folders_keep_their_digits(tmp_path):
    pq.write_to_dataset(pa.table({"x": [0, 1], "id": [10**18, 10**18 + 1]}), tmp_path, partition_cols=["id"])
    assert read_columns(tmp_path, [Identifier("id")])["id"].levels == (str(10**18), str(10**18 + 1))


def test_folders_replace_no_column_and_leftovers_add_no_rows(tmp_path):
    for folder in (root := tmp_path / "_mine" / "x=5"), root / "_temporary" / "0", root / "_delta_log":
        folder.mkdir(parents=True)
        pq.write_table(pa.table({"x": [1.0, 2.0]}), folder / "part.parquet")
    (root / "_SUCCESS").touch()
    for source in root, root / "*", root / "**" / "*.parquet", root / "part.parquet":
        assert_array_equal(read_columns(source, ["x"])["x"], [1, 2])


def test_categories_of_durations_stay_durations(tmp_path):
    frame = pd.DataFrame({"wait": pd.Categorical(pd.to_timedelta([10, 2], "D"))})
    frame.to_parquet(path := tmp_path / "rows.parquet")
    found, expected = (read_columns(data, ["wait"])["wait"] for data in (path, frame))
    assert found.recode(expected.levels).tolist() == found.codes.tolist() == [1, 0]


def test_a_date_as_a_code_for_missing(tmp_path):
    pq.write_table(pa.table({"end": [dt.date(1970, 1, 10), dt.date(9999, 12, 31)]}), path := tmp_path / "rows.parquet")
    assert_array_equal(read_columns(ls.open_file(path, ["9999-12-31", 9]), ["end"])["end"], [9, np.nan])


def test_codes_for_missing_values(tmp_path):
    pq.write_table(pa.table({"x": np.float32([1, -99.99]), "g": ["?", "a"]}), path := tmp_path / "rows.parquet")
    columns = read_columns(ls.open_file(path, [-99.99, "?"]), ["x", "g"])
    assert_array_equal(columns["x"], [1, np.nan])
    assert (columns["g"].levels, columns["g"].codes.tolist()) == (("a",), [-1, 0])
