"""Results for a dict or a file are dicts that print as tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import lissom as ls
from lissom.data import make_table
from lissom.display import Table


def test_every_kind_of_column_prints():
    columns = {
        "model": np.array(["<b>", None], object),
        "day": np.array(["2024-01-31", "NaT"], "datetime64[ms]"),
        "best": [True, False],
        "rows": [12345, 7],
        "fit": [10972.24, np.nan],
    }
    table = make_table(columns, "dict")
    assert repr(table).splitlines() == [
        "model         day   best   rows    fit",
        "<b>    2024-01-31   True  12345  10972",
        "-             NaT  False      7      -",
    ]
    assert "&lt;b&gt;" in table._repr_html_()


def test_a_long_table_is_cut_short():
    assert repr(make_table({"x": np.zeros(10**6)}, "dict")).endswith("... and 999,800 more rows")


def test_a_table_works_as_any_dict():
    x = np.linspace(0, 1, 30)
    model = ls.GAM("y ~ s(x)").fit({"x": x, "y": np.sin(9 * x) + np.cos(99 * x)})
    table = pickle.loads(pickle.dumps(model.effect("s(x)", at=x)))
    np.testing.assert_allclose(model.predict(table), model.fitted_values)
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == pa.table(table).shape == (30, 5)
    table["note"] = "mine"
    assert "'note': 'mine'" in repr(table)


def test_long_text_is_wrapped_within_its_column():
    formula = " + ".join(f"s(x{j})" for j in range(30))
    _, first, *rest, last = repr(Table(change=np.array([formula, "none"]), gain=np.array([1.5, 2.5]))).splitlines()
    assert len(first) == len(last) < 90
    assert " ".join([first.removesuffix("1.5"), *rest]).split() == formula.split()
