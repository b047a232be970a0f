"""Smooths that are summed over the columns of matrices."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot

import lissom as ls
from lissom.cli import main
from lissom.data import read_batches
from lissom.data.matrix_columns import Smoothed
from lissom.sklearn import GAMRegressor

rng = np.random.default_rng(0)
N, LAGS = 300, np.arange(6.0)
HEAT, DECAY = rng.normal(size=(N, 6)), np.exp(-LAGS / 2)
DATA = {"heat": HEAT, "lag": np.tile(LAGS, (N, 1)), "z": rng.uniform(size=N), "g": rng.choice(["a", "b"], N)}
DATA["y"] = HEAT**2 @ DECAY + HEAT @ DECAY + rng.normal(0, 0.1, N)
FRAME = pd.DataFrame({name: list(column) for name, column in DATA.items()})
FORMULA = "y ~ te(heat, lag, k=c(6, 4))"


@pytest.fixture(scope="module")
def model():
    return ls.GAM(FORMULA).fit(DATA)


def test_a_signal_regression_is_least_squares_on_the_summed_basis():
    fit = ls.GAM("y ~ s(lag, by=heat, bs='bs', m=c(2, 1), k=3, fx=TRUE)").fit(DATA)
    design = np.column_stack([np.ones(N), HEAT @ np.vander(LAGS, 3)])
    coefficients = np.linalg.lstsq(design, DATA["y"])[0]
    np.testing.assert_allclose(fit.fitted_values, design @ coefficients, atol=1e-7)
    np.testing.assert_allclose(fit.effect("s(lag):heat")["fit"], np.polyval(coefficients[1:], LAGS), atol=1e-7)
    assert fit.effect("s(lag):heat", summed=True)["fit"] == pytest.approx([np.polyval(coefficients[1:], LAGS).sum()])


def test_effects_by_lag_add_up_to_the_change_in_a_prediction(model):
    by_lag = model.effect("te(heat,lag)", at=[1.5], reference=0)
    summed = model.effect("te(heat,lag)", at=[1.5], reference=0, summed=True)
    hot, mild = model.predict({"heat": [[1.5] * 6, [0] * 6], "lag": [LAGS, LAGS]})
    np.testing.assert_array_equal(by_lag["lag"], LAGS)
    np.testing.assert_allclose(by_lag["fit"], 3.75 * DECAY, atol=0.2)
    assert list(summed) == ["heat", "fit", "se", "lower", "upper"]
    assert summed["fit"][0] == pytest.approx(hot - mild) == by_lag["fit"].sum()
    assert model.contrast({"heat": 1.5}, {"heat": 0})["fit"][0] == pytest.approx(hot - mild)
    np.testing.assert_allclose(model.effect("te(heat,lag)", at=[HEAT.mean()])["se"], 0, atol=1e-7)


def test_without_a_lag_the_sum_is_a_multiple():
    fit = ls.GAM("y ~ s(heat)").fit(DATA)
    np.testing.assert_allclose(fit.effect("s(heat)", summed=True)["fit"], 6 * fit.effect("s(heat)")["fit"])


@pytest.mark.parametrize("form", ["pandas", "polars", "array", "arrow", "backed", "lists", "parquet", "dask"])
def test_every_table_gives_the_same_fit(model, form, tmp_path):
    table = pa.Table.from_pandas(FRAME.sample(frac=1, random_state=0), preserve_index=False)
    backed = table.to_pandas(types_mapper=pd.ArrowDtype)
    backed.to_parquet(tmp_path / "rows.parquet", row_group_size=70)
    data = {
        "pandas": lambda: FRAME,
        "polars": lambda: pl.from_arrow(table),
        "array": lambda: pl.DataFrame(DATA),
        "arrow": lambda: table,
        "backed": lambda: backed,
        "lists": table.to_pydict,
        "parquet": lambda: tmp_path / "rows.parquet",
        "dask": lambda: dd.from_pandas(backed, npartitions=3),
    }[form]()
    np.testing.assert_allclose(ls.GAM(FORMULA).fit(data).predict(DATA), model.fitted_values, atol=1e-7)


def test_a_file_of_matrices_is_streamed_by_its_entries(model, tmp_path, monkeypatch):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    assert next(read_batches(tmp_path / "rows.parquet", [Smoothed("heat")], batch_rows=120)).n_rows <= 20
    monkeypatch.setattr("lissom.backends.sources.MOST_VALUES_IN_MEMORY", 5 * N)
    monkeypatch.setattr("lissom.backends.sources.InMemory", None)
    np.testing.assert_allclose(
        ls.GAM(FORMULA).fit(tmp_path / "rows.parquet").fitted_values, model.fitted_values, atol=1e-7
    )


def test_the_command_fits_and_predicts(model, tmp_path):
    FRAME.to_parquet(rows := tmp_path / "rows.parquet")
    main(["fit", str(rows), FORMULA, "--save", str(tmp_path / "model")])
    main(["predict", str(tmp_path / "model"), str(rows), "--output", str(tmp_path / "out.csv")])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["fit"], model.fitted_values, atol=1e-7)


def test_expressions_work_entry_by_entry(model):
    fit = ls.GAM("y ~ te(log(exp(heat + z) / exp(z)), col(heat), k=c(6, 4))").fit(DATA)
    np.testing.assert_allclose(fit.fitted_values, model.fitted_values, atol=1e-7)


def test_col_stands_for_the_lags():
    fit = ls.GAM("y ~ s(col(heat), by=heat, k=4)").fit(DATA)
    assert list(fit.effect("s(col(heat)):heat")["heat"]) == [1] * 6
    assert np.isnan(fit.predict({"heat": [None]})).all()


def test_a_factor_gives_each_level_its_own_sum():
    fit = ls.GAM("y ~ g + s(heat, by=g, bs='bs', m=c(2, 1), k=3, fx=TRUE)").fit(DATA)
    sums = DATA | {"a": HEAT.sum(axis=1), "b": (HEAT**2).sum(axis=1)}
    np.testing.assert_allclose(fit.fitted_values, ls.GAM("y ~ g * (a + b)").fit(sums).fitted_values, atol=1e-7)


def test_weights_that_sum_to_a_constant_leave_the_intercept_alone():
    fit = ls.GAM("y ~ s(heat, by=w)").fit(DATA | {"w": rng.dirichlet(np.ones(6), N)})
    assert fit.coefficients[0] == pytest.approx(DATA["y"].mean())


def test_a_row_with_a_gap_is_missing(model):
    rows = [None, [np.nan, *HEAT[1, 1:]], *map(list, HEAT[2:])]
    for heat in (rows, pa.array(rows)):
        with pytest.warns(ls.DataWarning, match="Dropped 2 of"):
            assert ls.GAM(FORMULA).fit(DATA | {"heat": heat}).n_obs == N - 2
        np.testing.assert_allclose(model.predict(DATA | {"heat": heat}), [np.nan] * 2 + [*model.fitted_values[2:]])


def test_the_rest_of_the_library_takes_matrices(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = ls.load(tmp_path / "model")
    for name, column in model.effect("te(heat,lag)", summed=True).items():
        np.testing.assert_allclose(loaded.effect("te(heat,lag)", summed=True)[name], column, atol=1e-7)
    for each in (model, loaded):
        assert "summed over lags" in each.plot().axes[1].get_title(loc="left")
    pyplot.close("all")
    assert "te(heat,lag)" in str(model.check())
    assert list(model.partial_residuals("te(heat,lag)")) == ["fit", "partial_residual"]
    estimator = GAMRegressor(FORMULA).fit(FRAME[["heat", "lag"]], DATA["y"])
    np.testing.assert_allclose(estimator.predict(FRAME[["heat", "lag"]]), model.fitted_values)
    folds, first = np.arange(N) % 2, FRAME[::2]
    held_out = ls.cross_validate(FORMULA, DATA, folds=folds).predictions
    np.testing.assert_allclose(held_out[::2], ls.GAM(FORMULA).fit(FRAME[1::2]).predict(first), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("y ~ heat", {}, "only be in a smooth"),
        ("y ~ s(heat) + heat", {}, "only be in a smooth"),
        ("y ~ s(heat) + offset(heat)", {}, "only be in a smooth"),
        ("heat ~ s(z)", {}, "only be in a smooth"),
        ("y ~ s(col(z))", {}, "z is not one"),
        ("y ~ s(z, by=factor(2 * lag))", {}, "matrix of levels"),
        ("y ~ s(lag, by=heat)", {"lag": DATA["lag"][:, :3]}, "same number of columns"),
        ("y ~ s(heat)", {"heat": [[1, 2]] * (N - 1) + [[1, 2, 3]]}, "2 numbers in some rows and 3"),
        ("y ~ s(heat)", {"heat": [["a", "b"]] * N}, "only numbers"),
        ("y ~ s(heat)", {"heat": np.ones((N, 2, 2))}, "has shape"),
        ("y ~ s(heat)", {"heat": np.full((N, 2), np.inf)}, "infinite"),
    ],
)
def test_mistakes_are_named(formula, changes, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM(formula).fit(DATA | changes)


def test_new_rows_need_the_fitted_width(model):
    with pytest.raises(ls.InputError, match="had 6 number"):
        model.predict({"heat": HEAT[0], "lag": LAGS})
    with pytest.raises(ls.InputError, match="now has 6"):
        ls.GAM("y ~ s(z)").fit(DATA).predict({"z": HEAT})
