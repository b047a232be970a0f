from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom import data


@pytest.fixture
def model(lissom, frame):
    (fitted := ls.GAM("n ~ s(x) + g", "poisson").fit(frame)).save("m")
    return fitted


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(data, "read_batches", partial(data.read_batches, batch_rows=7))


def test_each_input_row_has_an_output_row(lissom):
    lissom("fit", "air.csv", "Temp ~ s(Ozone)", "--save", "m")
    run = lissom("predict", "m", "air.csv")
    np.testing.assert_allclose(run.frame["fit"], ls.load("m").predict("air.csv"), rtol=1e-14)
    assert (run.rows[0], run.rows[1][0], run.rows[5]) == (["Ozone", "fit"], "41", ["", ""])


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--interval confidence --level 0.5 --scale link", {"level": 0.5, "scale": "link"}),
        ("--interval confidence --exclude g", {"exclude": "g"}),
        ("--interval prediction --weights w", {"kind": "prediction", "weights": "w", "seed": 0}),
        ("--interval simultaneous --seed 2", {"kind": "simultaneous", "seed": 2}),
    ],
)
def test_intervals_do_not_depend_on_batches(lissom, model, frame, small_batches, words, options):
    expected = model.interval(frame, **options)
    np.testing.assert_allclose(lissom("predict", "m", "d.csv", *words.split()).frame[list(expected)], expected)


def test_terms_and_parameters(lissom, model):
    table = lissom("predict", "m", "d.csv", "--terms", "--parameters").frame
    np.testing.assert_allclose(np.exp(table.filter(like="term_").sum(axis=1)), table["mu"])


@pytest.mark.parametrize(
    ("name", "read"), [("o.csv", pd.read_csv), ("o.TSV", pd.read_table), ("o.parquet", pd.read_parquet)]
)
def test_formats_keep_inputs_as_they_were(lissom, model, frame, small_batches, name, read):
    assert lissom("predict", "m", "d.csv", "-o", name, "--keep", "day", "--keep", "t") == (0, "", "")
    table = read(name)
    assert list(table) == ["x", "g", "t", "day", "fit"]
    for column in ("day", "t", "g"):
        assert list(map(str, table[column])) == list(frame[column].astype(str))
    np.testing.assert_allclose(table["fit"], model.predict(frame))


def test_a_local_polynomial(lissom, frame):
    lissom("smooth", "d.csv", "-x", "x", "-y", "y", "--save", "m")
    expected = ls.LocalPolynomial().fit(frame["x"], frame["y"]).interval(frame["x"], derivative=1)
    table = lissom("predict", "m", "d.csv", "--interval", "confidence", "--derivative", 1, "--keep", "g").frame
    np.testing.assert_allclose(table[list(expected)], expected)
    assert "only confidence" in lissom("predict", "m", "d.csv", "--interval", "prediction").error


@pytest.mark.parametrize(("option", "value"), [("groups", "g"), ("gap", 0.02)])
def test_local_likelihood_with_dependent_rows(lissom, frame, option, value):
    lissom("smooth", "d.csv", "-x", "x", "-y", "n", "--family", "poisson", f"--{option}", value, "--save", "m")
    model = ls.LocalPolynomial(family="poisson").fit(frame["x"], frame["n"], **{option: frame.get(value, value)})
    expected = model.interval(frame["x"], bias_corrected=True, scale="link")
    table = lissom("predict", "m", "d.csv", "--interval", "confidence", "--bias-corrected", "--scale", "link").frame
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-6)


def test_spreadsheet_formulas_stay_text(lissom, model):
    notes = ["=1+1", "+A1", "-A1", "@SUM(A1)", " \t=1", "-5", 'say "a,b"\nand c']
    pd.DataFrame({"x": 0.5, "g": "a", '=it"s': notes}).to_parquet("new.parquet")
    words = "predict", "m", "new.parquet", "--keep", '=it"s'
    assert [row[2] for row in lissom(*words).rows] == ["'=it\"s", *(f"'{note}" for note in notes[:5]), *notes[5:]]
    lissom(*words, "-o", "o.parquet")
    assert list(pd.read_parquet("o.parquet")['=it"s']) == notes


def test_an_input_called_fit_gives_way(lissom, model):
    Path("new.csv").write_text("x,g,Fit\n0.5,a,7\n")
    assert lissom("predict", "m", "new.csv", "--keep", "Fit").rows[0] == ["x", "g", "input_Fit", "fit"]


def test_kept_cells_come_out_as_they_went_in(lissom, model, small_batches):
    ids = ["007", "12345678901234567891", "1.50", "NA", "", "01/02/2024", "-1,5", "1e5", "true", " a ", "-"] * 2
    for name, part in ("new-2.csv", ids[:9]), ("new-10.csv", ids[9:]):
        pd.DataFrame({"id": part, "x": "0.50", "g": "a"}).to_csv(name, index=False)
    words = "predict", "m", "new-*.csv", "--keep", "id", "--keep", "x", "--keep", "id"
    assert [row[:2] for row in lissom(*words).rows] == [["id", "x"], *([each, "0.50"] for each in ids)]
    lissom(*words, "-o", "o.parquet")
    assert list(pd.read_parquet("o.parquet")["id"].fillna("")) == ids
    assert "Did you mean 'id'" in lissom("predict", "m", "new-2.csv", "--keep", "idd").error


def test_kept_parquet_columns_keep_their_types(lissom, model):
    kept = pd.DataFrame({"id": [2**62 + 1, 2**62 + 3], "share": np.float32([1, 2]), "flag": [True, False]})
    kept.assign(x=0.5, g="a").to_parquet("new.parquet")
    lissom("predict", "m", "new.parquet", "-o", "o.parquet", *(f"--keep={name}" for name in kept))
    pd.testing.assert_frame_equal(pd.read_parquet("o.parquet")[list(kept)], kept)


def test_an_input_has_one_type_in_all_batches(lissom, frame, small_batches):
    ls.GAM("y ~ x + day").fit(frame).save("m")
    Path("new.csv").write_text("x,day\n" + ",\n" * 7 + "NA,NA\n" * 7 + "1,2024-01-01\n" * 7 + "0.5,2024-01-01 06:00\n")
    rows = lissom("predict", "m", "new.csv").rows
    assert [row[:2] for row in rows[-2:]] == [["1", "2024-01-01 00:00:00"], ["0.5", "2024-01-01 06:00:00"]]


def test_kept_columns_may_be_folders_or_lists(lissom, model):
    new = pd.DataFrame({"x": 0.5, "g": "a", "tags": [[1, 2], None], "month": ["01", "02"]})
    new.to_parquet("parts", partition_cols=["month"])
    rows = lissom("predict", "m", "parts", "--keep", "month", "--keep", "tags").rows
    assert [row[2:4] for row in rows] == [["tags", "month"], ["[1, 2]", "01"], ["", "02"]]


def test_no_rows_give_a_header(lissom, model, frame):
    frame[:0].to_parquet("new.parquet")
    assert lissom("predict", "m", "new.parquet").rows == [["x", "g", "fit"]]


def test_a_late_failure_leaves_the_old_output(lissom, model, frame, small_batches):
    frame.assign(g=[*frame["g"][:-1], "unseen"]).to_csv("new.csv", index=False)
    Path("o.csv").write_text("old")
    before = set(Path().iterdir())
    assert "unseen" in lissom("predict", "m", "new.csv", "-o", "o.csv").error
    assert "unseen" in lissom("predict", "m", "new.csv").error
    assert (Path("o.csv").read_text(), set(Path().iterdir())) == ("old", before)


@pytest.mark.parametrize(
    ("source", "output"), [("d.csv", "./d.csv"), ("d*.csv", "d.csv"), ("d.csv", "link.csv"), ("d.csv", "m")]
)
def test_an_input_is_never_overwritten(lissom, model, source, output):
    Path("link.csv").symlink_to("d.csv")
    before = Path(output).read_bytes()
    assert "is an input" in lissom("predict", "m", source, "-o", output).error
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("words", ["fit d.csv y~s(day)", "smooth d.csv -x day -y y"])
def test_serial_numbers_do_not_pass_for_dates(lissom, words):
    lissom(*words.split(), "--save", "m")
    Path("new.csv").write_text("day,id\n45306,a\n")
    assert "fitted to dates" in lissom("predict", "m", "new.csv").error
    Path("new.csv").write_text("day,id\nNA,a\n")
    assert lissom("predict", "m", "new.csv").rows == [["day", "fit"], ["", ""]]


def test_the_library_tells_dates_from_numbers_too(frame):
    serials = frame.assign(day=frame["t"] + 45292)
    for fitted, new, message in (frame, serials, "fitted to dates"), (serials, frame, "fitted to numbers"):
        model = ls.GAM("y ~ s(day) + x").fit(fitted)
        for method in model.predict, model.interval, model.predict_terms, model.design_matrix:
            with pytest.raises(ls.InputError, match=message):
                method(new)
        np.testing.assert_array_equal(model.predict(new, exclude="s(day)"), model.predict(fitted, exclude="s(day)"))


def test_a_prediction_interval_uses_the_weights_that_were_fitted(lissom, frame):
    frame.to_csv("weighted.csv", index=False)
    (fitted := ls.GAM("y ~ s(x)").fit(frame, weights="w")).save("m")
    expected = fitted.interval(frame, kind="prediction", weights="w")["upper"]
    run = lissom("predict", "m", "weighted.csv", "--interval", "prediction")
    np.testing.assert_allclose(run.frame["upper"], expected)


def test_a_messy_file_from_fit_to_prediction(lissom, frame):
    messy = frame[["x", "g", "y"]].astype(object).rename(columns=str.upper)
    messy.loc[::9, "X"] = "***"
    Path("d.txt").write_text(messy.to_string(float_format=repr))
    codes = "--na", "***"
    assert lissom("cv", "d.txt", "y ~ .", *codes, "--missing", "indicator", "--groups", "g", "--n-folds", 3).status == 0
    lissom("fit", "d.txt", "y ~ .", *codes, "--missing", "indicator", "--save", "m")
    clean = frame.assign(x=frame["x"].mask(frame.index % 9 == 0))
    expected = ls.GAM("y ~ x + g").fit(clean, missing="indicator").predict(clean.assign(g="new"), unknown="average")
    messy.assign(G="new").to_csv("new.csv", index=False)
    assert "row 1 (index 0)" in lissom("predict", "m", "new.csv", *codes).error
    np.testing.assert_allclose(lissom("predict", "m", "new.csv", *codes, "--unknown", "average").frame["fit"], expected)


def test_the_output_keeps_zones_and_durations(lissom, frame):
    wait = pd.to_timedelta(frame["t"], "h")
    timed = frame.assign(wait=wait, at=pd.Timestamp("2024-03-09", tz="America/New_York") + wait)
    timed.to_parquet("d.parquet")
    (model := ls.GAM("y ~ hour(at) + wait").fit(timed)).save("m")
    lissom("predict", "m", "d.parquet", "--output", "out.csv")
    np.testing.assert_allclose(model.predict("out.csv"), model.fitted_values)
