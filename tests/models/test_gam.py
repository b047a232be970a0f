"""GAM as an object: its state, its reports and its errors."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.inference import sample_rows


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z, g = rng.uniform(size=300), rng.normal(size=300), rng.choice(["a", "b", "<b>c\x1b"], 300)
    return pd.DataFrame(
        {"x": x, "z": z, "g": g, "y": np.sin(5 * x) + rng.normal(0, 0.3, 300)}, index=np.arange(300) + 7
    )


@pytest.fixture(scope="module")
def model(data):
    return ls.GAM("y ~ s(x) + z + g").fit(data, method="REML")


def test_dropped_rows_keep_their_places(data):
    gappy, weights = data.assign(x=data.x.mask(data.index == 9)), np.arange(300) != 5
    with pytest.warns(ls.DataWarning):
        model = ls.GAM("y ~ s(x)").fit(gappy, weights=weights)
    without = ls.GAM("y ~ s(x)").fit(data.drop([9, 12]))
    for member in (lambda m: m.fitted_values, lambda m: m.leverage, lambda m: m.residuals("quantile")):
        assert np.flatnonzero(np.isnan(member(model))).tolist() == [2, 5]
        assert_allclose(np.delete(member(model), [2, 5]), member(without))
    assert model.aic == pytest.approx(without.aic)


def test_tables_come_back_in_the_callers_library(data, model):
    assert model.interval(data).index.equals(data.index)
    assert isinstance(model.predict_terms(pl.from_pandas(data)), pl.DataFrame)
    assert isinstance(model.summary().smooth, pd.DataFrame)
    assert list(model.predict_parameters(data.to_dict("list"))) == ["mu", "sigma"]


def test_a_file_is_fitted_and_predicted_like_a_frame(data, model, tmp_path):
    data.to_parquet(path := tmp_path / "rows.parquet")
    streamed = ls.GAM(model.formula).fit(path, method="REML")
    assert_allclose(streamed.residuals(), model.residuals(), atol=1e-8)
    assert_allclose(model.predict(path), model.predict(data))
    for kind in ("prediction", "simultaneous"):
        assert_allclose(model.interval(path, kind=kind)["upper"], model.interval(data, kind=kind)["upper"])
    assert pickle.loads(pickle.dumps(streamed)).aic == pytest.approx(model.aic)


def test_partitions_give_the_results_of_the_whole(data, model):
    frame = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    parted = ls.GAM(model.formula).fit(frame, method="REML")
    assert_allclose(parted.residuals("quantile"), model.residuals("quantile"), atol=1e-7)
    assert parted.partial_residuals("g")["g"].tolist() == data.g.tolist()
    assert parted.check().autocorrelation == pytest.approx(model.check().autocorrelation)
    assert len(sample_rows(parted._rows, 60)) == 60
    assert_allclose(model.interval(frame, kind="prediction").compute(), model.interval(data, kind="prediction"))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_keep_their_rows(model, clone):
    assert np.array_equal(clone(model).residuals(), model.residuals())
    assert str(clone(model).summary()) == str(model.summary())
    assert "not fitted" in repr(clone(ls.GAM("y ~ x")))


def test_a_restored_model_has_all_but_the_rows(model, tmp_path):
    model.save(tmp_path / "model")
    restored = ls.load(tmp_path / "model")
    assert str(restored.summary()) == str(model.summary())
    assert restored.effect("s(x)").equals(model.effect("s(x)"))
    for member in (lambda: restored.leverage, restored.residuals, restored.check, restored.concurvity):
        with pytest.raises(ls.InputError, match="loaded model"):
            member()


def test_a_refit_forgets_and_a_failed_one_does_not(data):
    model, fresh = ls.GAM("y ~ s(x) + z").fit(data), ls.GAM("y ~ s(x) + z").fit(data[:100])

    def state(m):
        return m.aic, m.deviance, m.predict(data, exclude="z")[0]

    before = state(model)
    with pytest.raises(ls.InputError):
        model.fit(data.drop(columns="x"))
    assert state(model) == before
    assert state(model.fit(data[:100])) == state(fresh)


def test_reports_keep_the_users_text_as_text(data):
    model = ls.GAM("y ~ g + s(x, by=g)").fit(data)
    for report in (model.summary(), model.check(), model.concurvity()):
        assert "<b>c" in str(report)
        assert "\x1b" not in str(report)
        assert "&lt;b&gt;c" in report._repr_html_()
        assert "<b>" not in report._repr_html_()


def test_aliased_coefficients_show_as_such(data):
    model = ls.GAM("y ~ z + I(2 * z) + x + s(x)").fit(data)
    summary = model.summary()
    assert summary.parametric["estimate"].isna().tolist() == [False, False, True, False]
    assert len(summary.aliased) == 2
    assert "Aliased" in str(summary)
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["parametric"][2]["se"] is None
    assert_allclose(model.design_matrix(data) @ model.coefficients, model.fitted_values)


@pytest.mark.filterwarnings("ignore::lissom.LissomWarning")
@pytest.mark.parametrize(
    ("formula", "family", "rows"),
    [
        ("y ~ 1", None, 300),
        ("y ~ 0 + z", None, 300),
        ("y ~ 0 + s(g, bs='re')", None, 300),
        ("y ~ x + z", None, 3),
        ("y ~ s(x) + s(z)", None, 8),
        ("I(0 * y) ~ s(x)", None, 300),
        ("I(2 * x) ~ s(x) + s(g, bs='re')", None, 300),
        ("I(x > 0.5) ~ s(x)", "binomial", 300),
        ("I(0 * y) ~ s(x)", "poisson", 300),
        ("y ~ s(x, sp=0) + s(z, sp=1e9)", None, 300),
    ],
)
def test_degenerate_fits_still_report(data, formula, family, rows):
    model = ls.GAM(formula, family).fit(data[:rows], method="REML")
    assert all(map(str, (model.summary(), model.check(), model.concurvity())))
    assert not (model.summary().smooth["p_value"] > 1).any()
    for kind in ("confidence", "prediction", "simultaneous"):
        table = model.interval(data[:5], kind=kind)
        assert not (table["lower"] > table["upper"]).any()
    assert len(model.residuals("quantile")) == rows


def test_samples_are_bounded_and_repeat(model):
    sample = sample_rows(model._rows, 50)
    assert len(sample) == 50
    assert np.array_equal(sample.response, sample_rows(model._rows, 50).response)
    assert len(sample_rows(model._rows, 1000)) == 300


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, d: m.predict(d, scale="links"), "Did you mean 'link'"),
        (lambda m, d: m.predict(d, exclude=["s(y)"]), "Unknown term"),
        (lambda m, d: m.predict(d, exclude=3), "exclude must be"),
        (lambda m, d: m.interval(d, kind="credible"), "Unknown kind"),
        (lambda m, d: m.interval(d, level=95), "between 0 and 1"),
        (lambda m, d: m.interval(d, weights=2), "kind='prediction'"),
        (lambda m, d: m.interval(d, kind="prediction", weights=-1), "not negative"),
        (lambda m, d: m.interval(d, kind="prediction", weights=[1, 2]), "2 values"),
        (lambda m, d: m.interval(d, kind="simultaneous", seed="a"), "seed must be"),
        (lambda m, d: m.effect("s(x)", kind="prediction"), "no prediction interval"),
        (lambda m, d: m.effect("s(x)", {"w": [1]}), "none of the variables"),
        (lambda m, d: m.effect("s(x)", n=10**9), "over the limit"),
        (lambda m, d: m.derivative("g"), "no numeric variable"),
        (lambda m, d: m.derivative("s(x)", variable="z"), "Unknown numeric variable"),
        (lambda m, d: m.difference("s(x)", "z"), "different variables"),
        (lambda m, d: m.residuals("raw"), "Unknown kind of residual"),
        (lambda m, d: m.simulate(d, 0), "at least 1"),
        (lambda m, d: m.simulate(d, 10**9), "over the limit"),
        (lambda m, d: ls.GAM("y ~ x").summary(), "not been fitted"),
    ],
)
def test_bad_options_are_named(data, model, call, message):
    with pytest.raises(ls.InputError, match=message):
        call(model, data)
