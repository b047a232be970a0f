"""ns, bs, scale, cut, ordered, relevel, is.na and the dot. `make_functions.R` wrote R's values."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.sklearn import GAMRegressor

R = json.loads((Path(__file__).parent / "functions.json").read_text())
SMALL = {"x": R["x"], "y": np.sin(R["x"])}
LEARNED = "y ~ ns(x, df=4) + s(scale(z), scale(x), k=8) + cut(z, 3) + I(scale(z)^2):relevel(g, ref='c')"


def table(n=300):
    rng = np.random.default_rng(0)
    x, z, g = rng.lognormal(size=n), rng.uniform(0, 50, n), rng.choice(list("abc"), n)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": np.log(x) + z / 20 + (g == "b") + rng.normal(0, 0.3, n)})


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize("term", R["columns"])
def test_columns_are_those_of_r(term):
    model = ls.GAM(f"y ~ 0 + {term}").fit(SMALL)
    assert_allclose(model.design_matrix({"x": R["at"]}), R["columns"][term], atol=1e-10)


@pytest.mark.parametrize("term", R["levels"])
def test_intervals_are_those_of_r(term):
    model = ls.GAM(f"y ~ 0 + {term}").fit(SMALL)
    names = [name.removeprefix(model.terms[0]) for name in model.coefficient_names]
    assert [names[column] for column in model.design_matrix(SMALL).argmax(axis=1)] == R["levels"][term]


def test_learned_intervals_take_values_beyond_their_ends():
    model = ls.GAM("y ~ cut(x, 3)").fit(SMALL)
    assert_array_equal(model.predict({"x": [-50, 90]}), model.fitted_values[[0, -1]])


def test_lessons_depend_on_neither_order_nor_partitions(tmp_path):
    data = table(12_000)  # more distinct values than one pass counts
    model = ls.GAM(LEARNED).fit(data)
    assert_allclose(model.state.fit.model.lessons["ns(x, df = 4)"], data["x"].quantile([0.25, 0.5, 0.75]), rtol=1e-15)
    parted = ls.GAM(LEARNED).fit(dd.from_pandas(data.sort_values("g", ignore_index=True), npartitions=4))
    assert parted.coefficient_names == model.coefficient_names
    parted.save(tmp_path / "model.lissom")
    assert_allclose(ls.load(tmp_path / "model.lissom").predict(data[:9]), model.fitted_values[:9], atol=1e-6)


def test_each_fold_learns_from_its_training_rows():
    data = table().assign(fold=np.arange(300) % 3)
    result = ls.cross_validate(LEARNED, data, folds="fold")
    for fold in range(3):
        own = ls.GAM(LEARNED).fit(data[data["fold"] != fold]).predict(data[data["fold"] == fold])
        assert_allclose(result.predictions[fold::3], own, atol=2e-3)


def test_a_loaded_model_learns_anew(tmp_path):
    ls.GAM("y ~ scale(x)").fit(table()).save(tmp_path / "model.lissom")
    again = ls.load(tmp_path / "model.lissom").fit(SMALL)
    assert_allclose(again.coefficients, ls.GAM("y ~ scale(x)").fit(SMALL).coefficients)


def test_a_reference_comes_first():
    names = ls.GAM("y ~ relevel(g, ref='b')").fit(table()).coefficient_names
    assert [name[-1] for name in names[1:]] == ["a", "c"]
    assert list(ls.GAM("relevel(g, 'c') ~ z", "multinomial").fit(table()).classes) == ["c", "a", "b"]
    with pytest.warns(ls.LissomWarning, match="no row has the level 'B'"):
        ls.GAM("y ~ relevel(g, ref='B')").fit(table())


def test_an_ordered_by_gives_differences():
    model = ls.GAM("y ~ g + s(z) + s(z, by=ordered(g, levels=c('c', 'a', 'b')))").fit(table())
    assert [label[-1] for label in model.term_edf][1:] == ["a", "b"]


@pytest.mark.filterwarnings("error")
def test_is_na_sees_the_rows_that_would_be_dropped():
    data = table().assign(z=lambda rows: rows["z"].where(rows["x"] < 2))
    by_hand = data.assign(gap=data["z"].isna(), z=data["z"].fillna(0), high=~(data["z"] <= 30))
    model = ls.GAM("y ~ is.na(z) + ifelse(is.na(z), 0, z) + I(is.na(z) | z > 30)").fit(data)
    assert_allclose(model.predict(data), ls.GAM("y ~ gap + z + high").fit(by_hand).fitted_values)


@pytest.mark.parametrize(
    ("short", "long"),
    [("y ~ .", "y ~ x + z + g"), ("log(x) ~ (. - y)^2", "log(x) ~ z * g"), ("y ~ s(z) + . - g", "y ~ s(z) + x")],
)
def test_a_dot_is_the_other_columns(short, long, tmp_path):
    data = table().assign(w=np.arange(300) % 3 + 1, fold=np.arange(300) % 2)
    data.drop(columns="fold").to_csv(tmp_path / "rows.csv", index=False)
    ls.GAM(short).fit(tmp_path / "rows.csv", weights="W").save(tmp_path / "model.lissom")
    expected = ls.GAM(long).fit(data, weights="w").fitted_values
    assert_allclose(ls.load(tmp_path / "model.lissom").predict(data), expected, atol=1e-8)
    scores = [ls.cross_validate(text, data, weights="w", folds="fold").cv_score for text in (short, long)]
    assert scores[0] == pytest.approx(scores[1])


def test_an_estimator_takes_a_dot():
    data = table().rename(columns={"z": "z value"})
    assert GAMRegressor(". - g").fit(data.drop(columns="y"), data["y"]).model_.terms == ["x", "z value"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("scale(y) ~ x", "neither a response nor an offset"),
        ("y ~ s(ns(x))", "a term of its own"),
        ("y ~ log(.)", "can only be a term"),
        ("y ~ cut(x, 1)", "from 2 to"),
        ("y ~ cut(x, quantile(x))", "numbers written in the formula"),
        ("y ~ cut(x, c(1, 2))", "undefined where x = "),
        ("y ~ bs(x, df=2)", "df must be a whole number from 3"),
        ("y ~ ns(x, knots=1e6)", "between the boundary knots"),
        ("y ~ scale(x, scale=0)", "cannot divide by 0"),
        ("y ~ scale(g)", "must be numeric"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM(formula).fit(table())
