"""Other models on the same folds, and a model without each of its terms."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import lissom as ls
from lissom.sklearn import GAMRegressor

BY_NAME = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
LOGISTIC = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000)


@pytest.mark.parametrize(
    ("response", "family", "estimator"),
    [
        ("y", None, LinearRegression()),
        ("y", None, make_pipeline(StandardScaler(), LinearRegression())),
        ("y", None, make_pipeline(BY_NAME, LinearRegression())),
        ("y", None, GAMRegressor("x + `log(w)` + g")),
        ("count", "poisson", PoissonRegressor(alpha=0, tol=1e-10, max_iter=1000)),
        ("answer", "binomial", LOGISTIC),
        ("I(site %% 3)", "multinomial", LOGISTIC),
    ],
)
def test_the_same_model_gets_the_same_score(data, response, family, estimator):
    formula = f"{response} ~ x + log(w) + g"
    models = {"theirs": (estimator, formula), "ours": ls.GAM(formula, family)}
    table = ls.compare(models, data, weights="w", n_folds=3, seed=0)
    assert table.cv_score[0] == pytest.approx(
        table.cv_score[1], rel=2e-3 if isinstance(estimator, GAMRegressor) else 1e-5
    )


@pytest.mark.parametrize("estimator", [ls.LocalPolynomial(bandwidth=0.2), HistGradientBoostingRegressor(max_iter=5)])
def test_each_fold_is_a_fit_of_its_own(data, estimator):
    result, held = ls.cross_validate((estimator, "y ~ x"), data, folds="g"), data.g == "a"
    expected = estimator.fit(data[~held][["x"]], data.y[~held]).predict(data[held][["x"]])
    assert_allclose(result.predictions[held], expected)


def test_a_mean_alone_is_scored_by_its_squared_error(data):
    models = {"gam": ls.GAM("spread ~ x", "negative_binomial"), "line": (LinearRegression(), "spread ~ x")}
    assert ls.compare(models, data, n_folds=2).metric[0] == "mse"


@pytest.mark.parametrize(
    ("model", "options", "named"),
    [
        (LinearRegression(), {}, "with the columns"),
        ((LinearRegression, "y ~ x"), {}, "pairs with"),
        ((LinearRegression(), "y ~ x"), {"metric": "crps"}, "only a mean"),
        ((LinearRegression(), "y ~ x"), {"method": "GCV"}, "option of a GAM"),
        ((LinearRegression(), "y ~ x + offset(z)"), {}, "offset"),
        ((LinearSVC(), "answer ~ x"), {}, "no probabilities"),
        ((LOGISTIC, "y ~ x"), {"family": "gaussian"}, "classifier"),
        ((KNeighborsRegressor(), "y ~ x"), {"weights": "w"}, "Fold 0.*sample_weight"),
    ],
)
def test_bad_pairs_are_named(data, model, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.cross_validate(model, data, **options)


@pytest.mark.filterwarnings("ignore:Dropped")
def test_dropping_each_term_is_comparing_the_smaller_formulas(data):
    data.loc[:9, "z"] = np.nan
    table = ls.drop_each_term("y ~ g + z + s(x, by=g, k=5)", data, n_folds=3, seed=0).set_index("model")
    smaller = {
        "(none)": "g + z + s(x, by=g, k=5)",
        "g": "z + s(x, by=g, k=5)",
        "z": "g + s(x, by=g, k=5)",
        "s(x):g": "g + z",
    }
    expected = ls.compare({name: f"y ~ {terms}" for name, terms in smaller.items()}, data, n_folds=3, seed=0)
    assert list(table.index) == list(expected.model)
    assert_allclose(table.cv_score, expected.cv_score)


@pytest.mark.filterwarnings("error")
def test_dropping_a_term_keeps_the_rows_that_lack_its_column(data):
    data.loc[:29, "z"] = np.nan
    options = {"missing": "indicator", "n_folds": 3, "seed": 0}
    table = ls.drop_each_term("y ~ x + z", data, **options).set_index("model")
    assert table.cv_score["z"] == pytest.approx(ls.cross_validate("y ~ x", data, **options).cv_score)


@pytest.mark.parametrize(
    ("formula", "family", "labels"),
    [(["y ~ x", "~ z"], "gaussian_location_scale", {"x", "z in formula 2"}), ("g ~ x + z", "multinomial", {"x", "z"})],
)
def test_terms_of_every_formula_are_dropped(data, formula, family, labels):
    table = ls.drop_each_term(ls.GAM(formula, family), data, n_folds=2, seed=0)
    assert set(table.model) == {"(none)", *labels}
    assert table.cv_score.is_unique


def test_memory_does_not_grow_with_the_candidates(sample):
    data, peaks = sample(50_000), []
    for count in (2, 4, 16):
        tracemalloc.start()
        ls.compare([f"y ~ I(x + {k})" for k in range(count)], data, n_folds=2, refit="smoothing")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 12 * data.y.nbytes / 4  # a quarter of a column for each further candidate
