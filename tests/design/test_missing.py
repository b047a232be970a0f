"""missing="indicator" and unknown="average", against models that are written out by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.data import read_batches
from lissom.sklearn import GAMClassifier, GAMRegressor

N = 500
RICH = "y ~ s(x, k=5) + ti(x, z, k=3) + g + s(z, by=g, k=4) + s(site, bs='re') + log(u)"


@pytest.fixture
def whole():
    rng = np.random.default_rng(0)
    x, z, u = rng.uniform(1, 2, (3, N))
    g, site = rng.choice(list("abc"), N, p=[0.5, 0.3, 0.2]), rng.choice(list("pqrstuvw"), N)
    y = np.sin(5 * x) + z * (g == "b") + u + (site < "s") + rng.normal(0, 0.3, N)
    return pd.DataFrame({"x": x, "z": z, "u": u, "g": g, "site": site, "y": y, "hit": rng.uniform(size=N) < x / 3})


@pytest.fixture
def holed(whole):
    covariates = whole[["x", "z", "u", "g", "site"]]
    return whole.assign(**covariates.mask(np.random.default_rng(1).uniform(size=covariates.shape) < 0.12))


def fit(formula, data, family=None):
    return ls.GAM(formula, family).fit(data, missing="indicator")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("response", "family", "prior"), [("y", "gaussian", 0), ("hit", "binomial", 0.005)])
def test_linear_terms_and_factors(holed, response, family, prior):
    by_hand = holed.assign(gap=holed["x"].isna(), x=holed["x"].fillna(1), g=holed["g"].fillna("z"))
    model = fit(f"{response} ~ x + log(x) + g", holed, family)
    expected = ls.GAM(f"{response} ~ x + log(x) + gap + g", family).fit(by_hand)
    assert model.coefficient_names[-2:] == ["g(missing)", "is.na(x)"]
    for name in ("fit", "se"):
        assert_allclose(model.interval(holed)[name], expected.interval(by_hand)[name], atol=1e-6 + prior)


def test_a_smooth_is_that_of_the_rows_that_have_it(holed):
    model = ls.GAM("y ~ s(x, sp=0.01)").fit(holed, missing="indicator")
    present = ls.GAM("y ~ s(x, sp=0.01)").fit(holed.dropna(subset="x"))
    gap = holed["x"].isna()
    assert_allclose(model.fitted_values[~gap], present.fitted_values, atol=1e-8)
    assert_allclose(model.fitted_values[gap], holed["y"][gap].mean())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "terms",
    ["te(x, z, k=3)", "s(x, z, k=8)", "s(x, by=z)", "s(x, site, bs='fs', k=4)", "s(x, site, bs='re')", "g * site",
     "ns(x, 3) * g", "s(scale(x), by=cut(z, 2))", "te(x, g, bs=c('cr', 're'))", "s(g, x, bs='sz', k=4)",
     "x:z", "x + (x | site)"],
)  # fmt: skip
def test_every_row_is_fitted_and_predicted(whole, holed, terms):
    model = fit(f"y ~ {terms}", holed)
    assert model.n_obs == N
    assert_allclose(model.predict(holed), model.fitted_values, atol=1e-9)
    unprepared = fit(f"y ~ {terms}", whole)
    assert_allclose(unprepared.fitted_values, ls.GAM(f"y ~ {terms}").fit(whole).fitted_values, atol=1e-9)
    table = unprepared.interval(holed)
    assert np.isfinite(table["se"]).all()
    assert np.mean((table["fit"] - holed["y"]) ** 2) < 1.1 * holed["y"].var()


def test_a_value_first_missing_at_prediction_leaves_its_terms_at_their_average(whole):
    model = fit("y ~ s(x) + u + g + s(site, bs='re')", whole)
    for name in ("x", "u", "g"):
        assert model.predict(whole.assign(**{name: None})).mean() == pytest.approx(model.fitted_values.mean())
    assert_allclose(model.predict(whole.assign(site=None)), model.predict(whole, exclude="s(site)"))


@pytest.mark.filterwarnings("error")
def test_awkward_patterns(whole):
    gap = np.arange(N) < 40
    data = whole.assign(x=whole["x"].mask(gap), z=whole["z"].mask(gap), u=whole["u"].where(gap), empty=np.nan)
    model = fit("y ~ s(x) + s(z) + s(u, k=4) + ti(x, u, k=3) + s(empty) + empty:g", data)
    new = data.assign(z=np.nan, empty="now text")
    assert np.abs(model.predict(new) - whole["y"]).max() < 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["x", "g"])
def test_a_few_missing_rows_separate_nothing(whole, name):
    data = whole.assign(**{name: whole[name].mask(whole["hit"] & (whole["hit"].cumsum() <= 2))})
    risks = fit("hit ~ s(x) + g", data, "binomial").fitted_values[data[name].isna()]
    assert ((risks > 0.6) & (risks < 0.97)).all()


@pytest.mark.filterwarnings("error")
def test_columns_that_are_missing_together_but_for_a_row_separate_nothing(whole):
    data = whole.assign(x=whole["x"].mask(whole.index < 100), z=whole["z"].mask(whole.index < 101))
    assert 0.1 < fit("hit ~ x + z", data, "binomial").fitted_values[100] < 0.9


def test_partitions_files_and_folds(holed, tmp_path):
    model = fit(RICH, holed)
    data = holed.sort_values(["g", "x"], ignore_index=True)  # so that a partition lacks g altogether
    parted = fit(RICH, dd.from_pandas(data, npartitions=12))
    parted.save(tmp_path / "model.lissom")
    assert_allclose(ls.load(tmp_path / "model.lissom").predict(holed), model.fitted_values, atol=1e-5)
    folds = np.where(holed["u"].isna(), 0, np.arange(N) % 3)  # so that one fold trains without a missing u
    result = ls.cross_validate(model, holed, folds=folds)
    assert_allclose(result.predictions[folds == 0], fit(RICH, holed[folds > 0]).predict(holed[folds == 0]), atol=5e-3)


@pytest.mark.parametrize("refit", ["smoothing", "coefficients"])
def test_shared_bases_keep_the_rows_too(holed, refit):
    scores = [ls.cross_validate(RICH, holed, missing="indicator", refit=r, n_folds=3, seed=0) for r in (refit, "all")]
    assert np.isfinite(scores[0].predictions).all()
    assert scores[0].cv_score == pytest.approx(scores[1].cv_score, rel=0.1)


def test_reports_and_figures(holed):
    model = fit(RICH, holed)
    assert "is.na(x)" in str(model.summary())
    assert np.isfinite(model.check(seed=0).basis["k_index"][0])
    assert_allclose(model.predict_terms(holed).sum(axis=1), model.fitted_values, atol=1e-9)
    assert_allclose(model.explain(holed).sum(axis=1), model.fitted_values, atol=1e-9)
    assert np.isfinite(model.effect("s(x)")["fit"]).all()
    assert model.average_prediction(holed)["fit"][0] == pytest.approx(holed["y"].mean())
    assert np.isfinite(model.importance()["importance"]).all()
    assert fit("y ~ u", holed).average_slope("u")["fit"][0] == pytest.approx(
        np.polyfit(*holed[["u", "y"]].dropna().to_numpy().T, 1)[0]
    )
    assert model.plot(residuals=True).axes


def test_the_estimators_take_missing_values(holed):
    X = holed.drop(columns=["y", "hit"])
    assert GAMRegressor("s(x) + z * g + u").fit(X, holed["y"]).score(X, holed["y"]) > 0.5
    assert np.isfinite(
        GAMClassifier("s(x0) + x1").fit(X[["x", "z"]].to_numpy(), holed["hit"]).predict_proba([[np.nan] * 2])
    ).all()
    with pytest.raises(ls.InputError, match="NaN"):
        GAMRegressor("s(x)", missing="drop").fit(X, holed["y"])


def test_a_new_level_can_take_the_average(whole):
    model, rows = ls.GAM("y ~ g * u + s(x, by=g)").fit(whole), whole[:5]
    shares = whole["g"].value_counts(normalize=True)
    matrix = sum(share * model.design_matrix(rows.assign(g=level)) for level, share in shares.items())
    table = model.interval(rows.assign(g="new"), unknown="average")
    assert_allclose(table["fit"], matrix @ model.coefficients)
    assert_allclose(table["se"], np.sqrt(np.diag(matrix @ model.covariance @ matrix.T)))
    assert_allclose(model.predict(whole, unknown="average"), model.fitted_values)


@pytest.mark.parametrize(("name", "value"), [("g", "new"), ("u", -1.0), ("x", np.inf)])
def test_a_row_that_cannot_be_predicted_is_named(whole, name, value):
    model, new = ls.GAM("y ~ s(x) + g + log(u)").fit(whole), whole.copy()
    new.loc[3, "x"], new.loc[130, name] = np.nan, value
    for data in new, list(read_batches(new, ["x", "g", "u"], 100))[1]:
        with pytest.raises(ls.InputError, match=r"Cannot predict row 131 \(index 130\)"):
            model.predict(data)
