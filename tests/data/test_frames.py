import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from lissom.data import Factor, column_names, days_to_dates, make_table, read_columns, table_kind, to_column
from lissom.errors import InputError

FRAMES = {"dict": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
VECTORS = {
    "list": list,
    "objects": lambda items: np.array(items, dtype=object),
    "pandas": pd.Series,
    "pandas objects": lambda items: pd.Series(items, dtype=object),
    "pandas nullable": lambda items: pd.Series(items).convert_dtypes(),
    "pandas arrow": lambda items: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(items))),
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda items: pa.chunked_array([pa.array(items)[:1], pa.array(items)[1:]]),
}
EAST = dt.timezone(dt.timedelta(hours=6))


def labels(factor):
    return [factor.levels[code] if code >= 0 else None for code in factor.codes]


@pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)
@pytest.mark.parametrize(
    ("items", "expected", "is_date"),
    [
        ([1.5, None, -2.0], [1.5, np.nan, -2], False),
        ([1, None, 3], [1, np.nan, 3], False),
        ([1, 2, 3], [1, 2, 3], False),
        ([Decimal("1.25"), None], [1.25, np.nan], False),
        ([None, None], [np.nan, np.nan], False),
        ([dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)], [2, np.nan, -1], True),
        ([dt.datetime(1970, 1, 2, 12), None], [1.5, np.nan], True),
        ([dt.datetime(1970, 1, 2, 12, tzinfo=EAST), None], [1.25, np.nan], True),
        ([dt.timedelta(hours=36), None], [1.5, np.nan], False),
        ([dt.time(6), None], [0.25, np.nan], False),
    ],
)
def test_numbers_dates_and_durations(vector, items, expected, is_date):
    columns = read_columns({"x": vector(items)}, ["x"])
    assert_array_equal(columns["x"], expected)
    assert columns["x"].dtype == np.float64
    assert columns["x"].flags.c_contiguous
    assert ("x" in columns.dates) == is_date


@pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)
@pytest.mark.parametrize(
    ("items", "levels", "codes"),
    [
        (["b", None, "a", "b", "B"], ("a", "b", "B"), [1, -1, 0, 1, 2]),
        ([True, None, False], ("FALSE", "TRUE"), [1, -1, 0]),
        ([True, True], ("FALSE", "TRUE"), [1, 1]),
    ],
)
def test_text_and_booleans_are_factors(vector, items, levels, codes):
    factor = to_column(vector(items), "g")
    assert (factor.levels, factor.codes.tolist(), factor.codes.dtype) == (levels, codes, np.int32)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["hi", None, "lo"], categories=["lo", "mid", "hi"]),
        pd.Series(pd.Categorical(["hi", None, "lo"], categories=["lo", "mid", "hi"], ordered=True)),
        pl.Series(["hi", None, "lo"], dtype=pl.Enum(["lo", "mid", "hi"])),
        pa.DictionaryArray.from_arrays(pa.array([2, None, 0], pa.uint8()), ["lo", "mid", "hi"]),
    ],
)
def test_a_declared_order_is_kept(values):
    factor = to_column(values, "g")
    assert (factor.levels, factor.codes.tolist()) == (("lo", "mid", "hi"), [2, -1, 0])
    assert factor.order == ("ordered" if isinstance(values, pd.Series) else "declared")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array(["b", "a"]), ["b", "a"]),
        (np.array([b"b", b"a"]), ["b", "a"]),
        (np.array(["b", "a"], dtype=np.dtypes.StringDType()), ["b", "a"]),
        (["b", float("nan"), float("nan"), pd.NA], ["b", None, None, None]),
        (np.ma.array(["b", "a"], mask=[1, 0]), [None, "a"]),
        (np.ma.array([True, False], mask=[0, 1]), ["TRUE", None]),
        (pl.Series(["b", "a"], dtype=pl.Categorical), ["b", "a"]),
        (pl.Series([None], dtype=pl.String), [None]),
        (pa.array(["b", "a"], pa.string_view()), ["b", "a"]),
        (pd.Categorical([5.0, 10.5]), ["5", "10.5"]),
        (pd.Categorical([True, False]), ["TRUE", "FALSE"]),
    ],
)
def test_other_kinds_of_factor(values, expected):
    assert labels(to_column(values, "g")) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, np.nan, 3]),
        (np.arange(6.0)[::2], [0, 2, 4]),
        (np.arange(2.0)[:, None], [0, 1]),
        (range(2), [0, 1]),
        (np.array(["1970-02", "NaT"], "datetime64[M]"), [31, np.nan]),
        (pd.Series(pd.period_range("1970-01", periods=2, freq="M")), [0, 31]),
        (pd.Series([0.0, 2.0], dtype="Sparse[float]"), [0, 2]),
        ([np.float32(0.5), np.int8(2), pd.NA], [0.5, 2, np.nan]),
    ],
)
def test_other_kinds_of_number(values, expected):
    assert_array_equal(to_column(values, "x"), expected)


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind):
    data = FRAMES[kind]({"x": [1.0, 2.0], "g": ["b", "a"], "unread": [[1], [2, 3]]})
    columns = read_columns(data, ["g", "x", "x", "pi"])
    assert (list(columns.values), columns.n_rows, labels(columns["g"])) == (["g", "x"], 2, ["b", "a"])
    assert read_columns(data, []).n_rows == 2
    assert column_names(data) == ["x", "g", "unread"]
    assert table_kind(data) == kind
    with pytest.raises(InputError, match=r"'X'.*Did you mean 'x'"):
        read_columns(data, ["X"])
    with pytest.raises(InputError, match="'unread'"):
        read_columns(data, ["unread"])


@pytest.mark.parametrize("kind", ["dict", "pandas"])
def test_floats_are_not_copied(kind):
    data = FRAMES[kind]({"x": np.arange(5.0)})
    assert np.shares_memory(read_columns(data, ["x"])["x"], np.asarray(data["x"]))


def test_pandas_frames_of_every_dtype_and_view():
    frame = pd.DataFrame(np.arange(6.0).reshape(3, 2), columns=["x", "z"]).assign(
        n=pd.array([1, None, 3]),
        t=pd.to_datetime([0, 1, 2], unit="D", utc=True),
        g=pd.Series(list("bab"), dtype=object),
    )[::-1]
    columns = read_columns(frame, frame.columns)
    assert_array_equal([columns[name] for name in "znt"], [[5, 3, 1], [3, np.nan, 1], [2, 1, 0]])
    assert (labels(columns["g"]), columns.dates) == (["b", "a", "b"], {"t"})


def test_scalars_are_repeated():
    columns = read_columns({"x": [1, 2], "z": 3, "g": "a"}, ["x", "z", "g"])
    assert (columns["z"].tolist(), labels(columns["g"])) == ([3, 3], ["a", "a"])
    assert read_columns({"x": [1, 2], "z": 3}, ["z"])["z"].tolist() == [3, 3]
    assert read_columns({"z": 3}, ["z"]).n_rows == 1


def test_names_that_are_not_text_and_record_arrays():
    assert read_columns(pd.DataFrame(np.eye(2)), ["1"])["1"].tolist() == [0, 1]
    assert read_columns(np.array([(1, 2.5)], dtype="i4,f8"), ["f1"])["f1"].tolist() == [2.5]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "'x' has 2, 'y' has 1"),
        ({"x": np.eye(2), "y": [1, 2]}, r"'x' has shape \(2, 2\)"),
        ({"x": [1.0, "oops"], "y": [1, 2]}, "'x' mixes numbers.*oops"),
        ({"x": np.array([1j]), "y": [1]}, "'x'.*complex"),
        ({"x": {1, 2}, "y": [1, 2]}, "'x' is a set"),
        ({"x": [10**400], "y": [1]}, "'x'.*too large"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "2 columns called 'x'"),
        (np.eye(2), "ndarray"),
        (pd.Series([1.0]), "Series"),
        (pl.Series([1.0]), "Series"),
        (None, "NoneType"),
    ],
)
def test_bad_data_name_their_cause(data, message):
    with pytest.raises(InputError, match=message):
        read_columns(data, ["x", "y"])


@pytest.mark.parametrize("kind", FRAMES)
def test_tables_round_trip(kind):
    group = Factor(np.array([1, -1], np.int32), ("a", "b"))
    table = make_table({"x": [1.0, 2.0], "term": ["u", "v"], "g": group, "t": days_to_dates([1.5, np.nan])}, kind)
    columns = read_columns(table, ["x", "term", "g", "t"])
    assert (table_kind(table), labels(columns["term"]), labels(columns["g"])) == (kind, ["u", "v"], ["b", None])
    assert_array_equal(columns["t"], [1.5, np.nan])


def test_a_pandas_index_is_kept():
    data = pd.DataFrame({"x": [1, 2]}, index=[7, 7])
    assert make_table({"fit": [0.1, 0.2]}, "pandas", index_from=data).index.tolist() == [7, 7]


def test_dicts_need_no_frame_library():
    script = (
        "import sys; from lissom.data import read_columns; read_columns({'x': [1], 'g': 'a'}, ['x', 'g']);"
        "assert not {'narwhals', 'pandas', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
