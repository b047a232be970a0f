import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, check_regressors_train, parametrize_with_checks

import lissom as ls
from lissom.sklearn import GAMClassifier, GAMRegressor, LocalPolynomialRegressor

pytestmark = pytest.mark.filterwarnings("ignore::lissom.LissomWarning")
FOLDS = KFold(3, shuffle=True, random_state=0)
NOT_COUNTS = {"check_sample_weight_equivalence_on_dense_data": "a weight is a precision, not a count of rows"}


def sample(n=240):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(n, 2))
    return X, np.sin(6 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=n), rng.uniform(0.5, 2, n)


@parametrize_with_checks(
    [GAMRegressor(k=3), GAMClassifier(k=3, method="GCV"), LocalPolynomialRegressor(span=0.5)],
    expected_failed_checks=lambda _: NOT_COUNTS,
)
def test_estimator_checks(estimator, check):
    """These test the interface, so small bases serve."""
    check(estimator)


def test_the_defaults_learn():
    check_regressors_train("GAMRegressor", GAMRegressor())
    check_classifiers_train("GAMClassifier", GAMClassifier())


@pytest.mark.parametrize("formula", ["s(x0) + s(x1)", "~ s(x0) + s(x1)", "price ~ s(x0) + s(x1)"])
def test_the_regressor_is_the_library(formula):
    X, y, weights = sample()
    data = {"x0": X[:, 0], "x1": X[:, 1], "y": y}
    expected = ls.GAM("y ~ s(x0) + s(x1)").fit(data, method="REML", weights=weights).predict(data)
    np.testing.assert_allclose(GAMRegressor(formula).fit(X, y, weights).predict(X), expected, rtol=1e-10)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_with_text_and_odd_names(frame):
    X, y, _ = sample()
    group, flag = np.resize(["a", "b", "c"], 240), np.arange(240) % 2 == 0
    columns = {"a `b` ~ \\c": X[:, 0], "y": X[:, 1], "TRUE": group.tolist(), "2": flag, "": np.ones(240)}
    y = y + 3 * (group == "b") + flag
    model = GAMRegressor().fit(frame(columns), y)
    assert model.feature_names_in_.tolist() == list(columns)
    assert model.score(frame(columns), y) > 0.99
    assert np.isfinite(model.predict(frame(columns | {"TRUE": ["new"] * 240}))).all()


def test_columns_keep_their_fitted_names():
    X, y, _ = sample()
    frame = pd.DataFrame(X, columns=["b", "a"])
    model = GAMRegressor("s(b)").fit(frame.assign(a=np.nan), y)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(X), model.predict(frame))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["a", "b"]])
    np.testing.assert_allclose(GAMRegressor("s(x0)").fit(pd.DataFrame(X), y).predict(X), model.predict(frame))


def test_families_with_one_and_two_predictors():
    X, y, _ = sample()
    counts = np.random.default_rng(1).poisson(np.exp(y))
    assert GAMRegressor(family="poisson").fit(X, counts).predict(X).sum() == pytest.approx(counts.sum())
    assert GAMRegressor(family="gaussian_location_scale").fit(X, y).score(X, y) > 0.95


def test_pipelines_searches_and_weights():
    X, y, weights = sample()
    frame = pd.DataFrame(X, columns=["u", "v"])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), GAMRegressor())
    search = GridSearchCV(pipeline, {"gamregressor__formula": ["u + v", "s(u) + v"]}, cv=FOLDS)
    assert search.fit(frame, y, gamregressor__sample_weight=weights).best_index_ == 1
    spoiled, ignored = np.where(X[:, 1] < 0.1, 50, y), weights * (X[:, 1] >= 0.1)
    for estimator in GAMRegressor(), LocalPolynomialRegressor():
        clean = cross_val_score(estimator, X, y, cv=FOLDS, params={"sample_weight": ignored})
        assert clean.min() > 0.9
        assert estimator.fit(X, spoiled, ignored).score(X, y) > 0.9


def test_probabilities_of_three_classes_are_near_the_truth():
    rng = np.random.default_rng(2)
    x = rng.uniform(size=3000)
    truth = np.exp(np.c_[2 * np.sin(6 * x), 0 * x, 3 * x - 1.5])
    truth /= truth.sum(axis=1, keepdims=True)
    labels = np.array(["ant", "bee", "cat"])[rng.multinomial(1, truth).argmax(axis=1)]
    model = GAMClassifier().fit(x[:, None], labels)
    assert np.abs(model.predict_proba(x[:, None]) - truth).mean() < 0.02
    assert model.predict([[0.25], [0.8]]).tolist() == ["ant", "cat"]


def test_several_classes_are_the_multinomial_or_the_ordinal_model():
    X, y, _ = sample()
    grades = pd.qcut(y, 3, labels=["low", "mid", "high"])
    for family, levels in ((None, sorted(grades.categories)), ("ordinal", grades.categories)):
        data = {"x": X[:, 0], "y": pd.Categorical(grades, levels)}
        model, estimator = (
            ls.GAM("y ~ x", family or "multinomial").fit(data),
            GAMClassifier("x0", family).fit(X, grades),
        )
        assert estimator.classes_.tolist() == ["high", "low", "mid"]
        np.testing.assert_allclose(estimator.predict_proba(X), model.predict(data)[:, model.classes.argsort()])
    with pytest.raises(ls.InputError, match="ordered categorical"):
        GAMClassifier("x0", "ordinal").fit(X, np.array(grades))
    with pytest.raises(ls.InputError, match="needs GAMClassifier"):
        GAMRegressor(family="multinomial").fit(X, grades.codes)


def test_a_censored_target_has_two_columns_and_is_scored_by_concordance():
    X, y, _ = sample()
    times, events = np.exp(y), np.arange(len(y)) % 3 > 0
    data = {"x": X[:, 0], "t": times, "d": events}
    expected = ls.GAM("Surv(t, d) ~ s(x)", "weibull").fit(data).predict(data)
    known = events[:, None] & (times[:, None] < times)
    for target in np.c_[times, events], np.rec.fromarrays([events, times]):
        estimator = GAMRegressor("s(x0)", "weibull").fit(X, target)
        np.testing.assert_allclose(estimator.predict(X), expected)
        assert estimator.score(X, target) == pytest.approx((expected[:, None] < expected)[known].mean())


def test_two_classes_are_the_binomial_model():
    X, y, _ = sample()
    data = {"x": X[:, 0], "high": y > 0.5}
    expected = ls.GAM("high ~ s(x)", "binomial").fit(data, method="REML").predict(data)
    np.testing.assert_allclose(GAMClassifier("s(x0)").fit(X, y > 0.5).predict_proba(X)[:, 1], expected, atol=1e-12)


def test_separated_classes_get_probabilities_that_score_well():
    """Unsoftened, three of these folds have a log loss above that of guessing."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(GAMClassifier(), *load_iris(return_X_y=True), cv=folds, scoring="neg_log_loss")
    assert -scores.min() < 0.2


def test_a_separated_class_has_the_odds_of_the_rule_of_succession():
    X, y = np.repeat([[0.0], [1.0]], [8, 18], axis=0), np.repeat(["a", "b"], [8, 18])
    with pytest.warns(ls.ConvergenceWarning, match="Separation.* by x0") as caught:
        model = GAMClassifier("x0").fit(np.r_[X, [[1.0]]], np.r_[y, ["a"]], np.r_[np.ones(26), 0])
    assert len(caught) == 1
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [1 / 10, 19 / 20], rtol=1e-6)


@pytest.mark.parametrize("estimator", [GAMRegressor(), LocalPolynomialRegressor()])
def test_a_weight_for_all_rows_or_for_each(estimator):
    X, y, weights = sample()
    np.testing.assert_allclose(estimator.fit(X, y, 2).predict(X), estimator.fit(X, y, np.full(240, 2)).predict(X))
    with pytest.raises(ls.InputError, match="sample_weight has 5 values, but X has 240 rows"):
        estimator.fit(X, y, weights[:5])
    with pytest.raises(ls.InputError, match="X is a dict"):
        estimator.fit({"x": X[:, 0]}, y)


def test_an_empty_window_takes_the_nearest_fitted_value():
    X, y, _ = sample()
    model = LocalPolynomialRegressor(extrapolate="linear").fit(X[:, :1], y)
    library = ls.LocalPolynomial().fit(X[:, 0], y)
    ends = library.fitted_values[[X[:, 0].argmax(), X[:, 0].argmin()]]
    np.testing.assert_allclose(model.predict([[9], [0.5], [-9]]), [ends[0], library.predict([0.5])[0], ends[1]])


def test_local_likelihood_with_groups_is_the_librarys_and_flat_beyond_the_data():
    (X, y, _), groups = sample(), np.arange(240) % 12
    model = LocalPolynomialRegressor(span="cv", family="gamma").fit(X[:, :1], np.exp(y), groups=groups)
    library = ls.LocalPolynomial(span="cv", family="gamma").fit(X[:, 0], np.exp(y), groups=groups)
    np.testing.assert_allclose(model.predict([[0.5], [9]]), library.predict([0.5, X[:, 0].max()]), rtol=1e-6)


def test_of_many_columns_the_informative_ones_are_kept():
    X, y, _ = sample()
    with pytest.warns(ls.DataWarning, match="Kept"):
        model = LocalPolynomialRegressor(span=0.3).fit(np.c_[np.random.default_rng(3).random((240, 4)), X], y)
    assert {"x4", "x5"} < set(model.columns_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "log(y) ~ s(x0)"}, "TransformedTargetRegressor"),
        ({"formula": "x0 ~ s(x0)"}, "no term uses"),
        ({"formula": "s(x7)"}, "Unknown column 'x7'"),
        ({"formula": "s(x0)", "k": 5}, "default formula only"),
        ({"k": "5) + s(x1"}, "whole number"),
        ({"basis": "xx"}, "Unknown basis"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ls.InputError, match=message):
        GAMRegressor(**options).fit(*sample())


def test_without_scikit_learn_the_message_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import lissom.sklearn"
    assert "install scikit-learn" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
