"""Explanations, rating tables, tests of terms and of models, and posterior draws, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lissom as ls


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    age, zone, years = (
        rng.integers(18, 80, 900),
        rng.choice(list("abc"), 900, p=[0.2, 0.5, 0.3]),
        rng.uniform(0.2, 2, 900),
    )
    table = pd.DataFrame(
        {"age": age, "zone": zone, "years": years, "cars": rng.integers(1, 4, 900), "z": rng.normal(size=900)}
    )
    table["claims"] = rng.poisson(years * np.exp(20 / age + (zone == "a") / 2))
    return table.assign(
        y=np.sin(age / 10) + (zone == "a") / 3 + rng.normal(size=900), site=(table.index % 150).astype(str)
    )


@pytest.fixture(scope="module")
def model(rows):
    return ls.GAM("claims ~ s(log(age)) + zone * cars + offset(log(years))", "poisson").fit(rows)


def test_explanations_are_centred_on_the_fitted_rows_even_after_loading(rows, model, tmp_path):
    model.save(tmp_path / "model")
    loaded, terms = ls.load(tmp_path / "model"), model.predict_terms(rows).drop(columns="(Intercept)")
    parts = loaded.explain(rows[:5])
    assert_allclose(parts.drop(columns="baseline"), (terms - terms.mean())[:5], atol=1e-12)
    assert_allclose(parts["baseline"], model.predict(scale="link").mean())
    expected = terms.drop(columns="offset").std(ddof=0).sort_values(ascending=False)
    assert loaded.importance()["term"].tolist() == expected.index.tolist()
    assert_allclose(loaded.importance()["importance"], expected)


def test_each_predictor_has_a_baseline(rows):
    model = ls.GAM(["y ~ baseline", "~ z"], "gaulss").fit(rows.assign(baseline=rows.age))
    parts = model.explain()
    assert parts.columns.tolist() == ["baseline#2", "baseline", "baseline.1", "z.1"]
    assert_allclose(np.exp(parts["baseline.1"] + parts["z.1"]), model.predict_parameters()["sigma"])


def test_relativities_multiply_to_the_prediction(rows):
    model = ls.GAM("claims ~ zone * factor(cars > 1) + s(cars, k=3) + (1 | site) + offset(log(years))", "poisson").fit(
        rows
    )
    table = model.rating_table(base=True).set_index(["term", "level"])["relativity"]
    for row in rows[:20].itertuples():
        many = str(row.cars > 1).upper()
        levels = ["", row.zone, many, f"{row.zone} : {many}", str(row.cars), row.site]
        factors = [table[key] for key in zip(table.index.unique("term"), levels, strict=True)]
        assert np.prod(factors) * row.years == pytest.approx(model.predict(row)[0])


def test_bands_are_in_the_units_of_the_data_and_weigh_exposure(rows, model):
    table = model.rating_table({"age": [25, 60]}).query("term == 's(log(age))'")
    assert table["level"].tolist() == ["< 25", "[25, 60)", ">= 60"]
    bands = [band for _, band in rows.groupby(np.digitize(rows.age, [25, 60]))]
    assert_allclose(table["weight"], [band.years.sum() for band in bands])
    young, middle, _ = (np.exp(np.average(np.log(band.age), weights=band.years)) for band in bands)
    expected = model.contrast({"age": young}, {"age": middle}, ratio=True)
    ratio, se = expected.iloc[0][["fit", "se"]]
    limits = ratio * np.exp(np.array([0, -1.959964, 1.959964]) * se / ratio)
    assert_allclose(table.iloc[0][["relativity", "lower", "upper"]].tolist(), limits)
    assert table.iloc[1][["relativity", "lower", "upper"]].tolist() == [1, 1, 1]


def test_an_additive_model_has_no_relativities(rows):
    with pytest.raises(ls.InputError, match="multiply"):
        ls.GAM("y ~ zone").fit(rows).rating_table()


def test_a_factor_has_the_classical_f_test(rows):
    expected = stats.f_oneway(*(group.y for _, group in rows.groupby("zone")))
    null, model = (ls.GAM(formula).fit(rows) for formula in ("y ~ 1", "y ~ zone"))
    for table in (model.anova(), ls.anova(null, model)):
        assert_allclose(table.iloc[0][["df", "statistic", "p_value"]].tolist(), [2, *expected])


def test_nested_counts_have_the_likelihood_ratio_test(rows):
    small, large = (ls.GAM(formula, "poisson").fit(rows) for formula in ("claims ~ age", "claims ~ age + z + cars"))
    assert ls.anova(small, large)["p_value"][0] == pytest.approx(stats.chi2.sf(small.deviance - large.deviance, 2))
    with pytest.raises(ls.InputError, match="not nested"):
        ls.anova(large, small)


def test_models_are_ranked_only_on_the_same_rows(rows):
    line, curve = ls.GAM("y ~ age").fit(rows), ls.GAM("y ~ s(age)").fit(rows[::-1])
    table = ls.aic([line, curve])
    assert table["model"].tolist() == ["y ~ s(age)", "y ~ age"]
    assert_allclose([table["df"][1], table["difference"][1]], [3, line.aic - curve.aic])
    for formula, data in [("y ~ age", rows[1:]), ("exp(y) ~ age", rows), ("y ~ age", rows.assign(age=rows.age + 1))]:
        with pytest.raises(ls.InputError, match="same rows"):
            ls.aic({"line": line, "other": ls.GAM(formula).fit(data)})


@pytest.mark.parametrize(("formula", "family"), [("claims ~ s(age) + (1 | site)", "poisson"), ("cars ~ z", "ordinal")])
def test_draws_have_the_errors_of_the_band(rows, formula, family):
    model = ls.GAM(formula, family).fit(rows)
    draws, band = model.posterior(rows[:3], 2000, seed=0), model.interval(rows[:3], level=0.68)
    assert_allclose(
        np.quantile(draws, [0.16, 0.5, 0.84], axis=-1).reshape(3, -1).T, band[["lower", "fit", "upper"]], rtol=0.02
    )


def test_unconditional_bands_are_wider_where_smoothing_was_chosen(rows, model):
    given, free = (model.effect("s(log(age))", unconditional=flag)["se"] for flag in (False, True))
    assert (free >= given).all()
    assert 1.01 < (free / given).max() < 2
    with pytest.raises(ls.InputError, match="REML or ML"):
        ls.GAM("y ~ s(age)").fit(rows, method="GCV").interval(unconditional=True)


def test_draws_keep_a_shape(rows):
    model = ls.GAM("y ~ s(z, shape='increasing')").fit(rows)
    assert np.diff(model.posterior({"z": np.linspace(-2, 2, 9)}, 50, seed=0), axis=0).min() > -1e-9


def test_a_stream_reports_what_its_frame_does(rows, model, tmp_path, monkeypatch):
    monkeypatch.setattr("lissom.backends.sources.MOST_VALUES_IN_MEMORY", 0)
    monkeypatch.setattr("lissom.backends.stream.BATCH_ROWS", 200)
    rows.to_parquet(file := tmp_path / "rows.parquet")
    streamed = ls.GAM(model.formula, "poisson").fit(file)
    for report in ("explain", "importance", "rating_table", "interval", "average_prediction"):
        pd.testing.assert_frame_equal(pd.DataFrame(getattr(streamed, report)()), getattr(model, report)(), rtol=1e-5)
    everything = {"age": 30, "zone": "a", "cars": 1, "years": 1}
    assert_allclose(model.average_prediction(file, everything)["fit"], model.predict(everything))
