"""A model is the same however its values were computed, spelled or stored."""

import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.sklearn import GAMRegressor, LocalPolynomialRegressor

RNG = np.random.default_rng(0)
STEPS, STARTS, X = RNG.integers(1, 9, 200), RNG.uniform(1990, 2020, 200), RNG.uniform(size=200)
CLEAN = pd.DataFrame(
    {
        "v": STEPS / 10,
        "k": STEPS,
        "x": X,
        "y": np.sin(3 * STEPS) + X + RNG.normal(0, 0.3, 200),
        "h": RNG.choice(["p", "q:r"], 200),
        "event": RNG.uniform(size=200) < 0.7,
        "t": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200), "h"),
    }
)
ROUNDED = CLEAN.assign(v=(STARTS + CLEAN["v"]) - STARTS)
LONG = CLEAN.assign(k=10**18 + STEPS)


def fitted(formula, family=None, **options):
    return lambda data: ls.GAM(formula, family).fit(data, **options).interval(data.head())[["fit", "se"]]


@pytest.mark.parametrize(
    "answer",
    [
        fitted("y ~ (1 | h/v)"),
        fitted("y ~ interaction(v, h)"),
        fitted("Surv(v, event) ~ x", "cox"),
        fitted("y ~ x", method="NCV", neighbours="v"),
        fitted("y ~ x", correlation=ls.AR1("t", "v")),
        fitted("I(10 * v) ~ x", "ordinal"),
        fitted("I(10 * v - 1) ~ x", "hurdle_poisson"),
        fitted("I(v / 0.8) ~ x", "quasi_binomial"),
        lambda data: ls.GAM("y ~ s(x, k=4)").fit(data, method="NCV", neighbours=("v", 0.1)).criterion,
        lambda data: ls.GAM("y ~ x").fit(data).average_prediction(data, by="v")["fit"],
        lambda data: ls.LocalPolynomial(bandwidth=0.3).fit(data["x"], data["y"], groups=data["v"]).cv_score,
    ],
)
def test_rounding_error_changes_nothing(answer):
    np.testing.assert_allclose(answer(ROUNDED), answer(CLEAN), rtol=1e-6)


def test_an_end_minus_a_start_can_be_constant():
    starts = 1.01 ** np.arange(500, 700)
    model = ls.GAM("y ~ x + c").fit(CLEAN.assign(c=(starts + 0.3) - starts))
    np.testing.assert_allclose(model.predict(CLEAN.assign(c=0.3)), ls.GAM("y ~ x").fit(CLEAN).fitted_values)


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (STEPS / 10, (STEPS / 10).astype(np.float32)),
        ([f"{step:03}" for step in STEPS], STEPS),
        (STEPS > 4, 1 * (STEPS > 4)),
        ([f"2024-01-0{step}T00:00:00" for step in STEPS], np.datetime64("2023-12-31") + STEPS),
    ],
    ids=["single", "padded", "truth", "dates"],
)
@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_each_part_of_a_combination_may_change_type(then, now, missing):
    model = ls.GAM("y ~ (1 | h:k)").fit(CLEAN.assign(k=then), missing=missing)
    np.testing.assert_allclose(model.predict(CLEAN.assign(k=now)), model.fitted_values)


@pytest.mark.parametrize(
    "answer",
    [
        fitted("y ~ x + (1 | k/h)"),
        fitted("y ~ s(factor(k), bs='re')"),
        fitted("Surv(x, event) ~ y + strata(k)", "cox"),
        lambda data: ls.GAM("y ~ factor(k)").fit(data).effect("factor(k)", at=data["k"][:5])["fit"],
        lambda data: ls.GAM("y ~ factor(k)").fit(data).contrast({"k": data["k"][0]}, {"k": data["k"][1]})["fit"],
        lambda data: GAMRegressor("(1 | k)").fit(data[["k"]], data["y"]).predict(data[["k"]]),
        lambda data: ls.cross_validate("y ~ (1 | k)", data, n_folds=3, seed=0).cv_score,
        lambda data: ls.auto(data[["y", "x", "k"]], "y", groups="k").fitted_values,
    ],
)
def test_long_identifiers_keep_their_digits(answer):
    np.testing.assert_allclose(answer(LONG), answer(CLEAN), rtol=1e-6)


def test_long_identifiers_pass_through_files(tmp_path):
    LONG.to_csv(tmp_path / "rows.csv")
    ls.GAM("y ~ (1 | k)").fit(tmp_path / "rows.csv").save(tmp_path / "model")
    expected = ls.GAM("y ~ (1 | k)").fit(CLEAN).fitted_values
    np.testing.assert_allclose(ls.load(tmp_path / "model").predict(LONG), expected)


def test_labels_that_have_merged_are_refused():
    with pytest.raises(ls.InputError, match=r"beyond 2\^53"):
        ls.GAM("y ~ x").fit(LONG).average_prediction(LONG.astype({"k": float}), by="k")


def test_the_local_estimator_knows_its_columns_types():
    zoned = CLEAN[["t"]].assign(t=CLEAN["t"].dt.tz_localize("Asia/Tokyo"))
    with pytest.raises(ls.InputError, match="without a time zone"):
        LocalPolynomialRegressor().fit(zoned, CLEAN["y"]).predict(CLEAN[["t"]])


def test_a_survival_time_does_not_lose_its_unit():
    with pytest.raises(ls.InputError, match="times must be"):
        ls.GAM("Surv(x, event) ~ y", "cox").fit(CLEAN).survival(CLEAN, np.array([6], "m8[h]"))


@pytest.mark.parametrize("t", [CLEAN["t"], CLEAN["t"].dt.tz_localize("Asia/Tokyo"), CLEAN["t"] - CLEAN["t"][0]])
def test_one_time_stands_for_a_column(t):
    model = ls.GAM("y ~ t").fit(CLEAN.assign(t=t))
    assert model.predict({"t": t[30]}) == pytest.approx([model.fitted_values[30]])


def test_text_gives_the_dates_that_it_spells():
    text, days = CLEAN.astype({"t": str}), CLEAN.assign(t=CLEAN["t"].dt.floor("D"))
    zoned = CLEAN.assign(t=CLEAN["t"].dt.tz_localize("Asia/Tokyo"))
    np.testing.assert_allclose(fitted("y ~ s(as.POSIXct(t))")(text), fitted("y ~ s(t)")(CLEAN))
    for data in text, zoned, zoned.astype({"t": str}):
        np.testing.assert_allclose(fitted("y ~ as.Date(t)")(data), fitted("y ~ t")(days))
    effect = ls.GAM("y ~ as.Date(t)").fit(text).effect("as.Date(t)")
    assert effect["as.Date(t)"][0] == CLEAN["t"][0]


def test_auto_follows_dates_that_are_text():
    data = CLEAN[["t"]].assign(y=np.sin(np.arange(200) / 20) + X)
    model = ls.auto(data.astype({"t": str}), "y")
    np.testing.assert_allclose(model.predict(data), ls.auto(data, "y").fitted_values, atol=1e-6)


def test_auto_follows_measurements_that_are_text():
    data = CLEAN[["x", "y"]].round(6)
    np.testing.assert_allclose(ls.auto(data.astype({"x": str}), "y").fitted_values, ls.auto(data, "y").fitted_values)


def test_terms_with_one_label_are_each_dropped():
    table = ls.drop_each_term("y ~ s(x, k=4) + s(x, k=4, bs='cr')", CLEAN, n_folds=2, seed=0)
    assert sorted(table["model"]) == ["(none)", "s(x)", "s(x)#2"]


def test_a_polynomial_in_a_logarithm_is_asked_for_in_the_columns_units():
    effect = ls.GAM("y ~ poly(log(x), 2)").fit(CLEAN).effect("poly(log(x), 2)", at=[0.5])
    assert (effect["x"][0], effect["log(x)"][0]) == pytest.approx((0.5, np.log(0.5)))


@pytest.mark.parametrize(("family", "unit"), [("negative_binomial", 1), ("poisson", 100)])
def test_an_exposure_that_was_not_logged_is_named_though_the_fit_converges(family, unit):
    with pytest.raises(ls.InputError, match=r"offset\(log\(exposure\)\)"):
        ls.GAM("k ~ y + offset(e)", family).fit(CLEAN.assign(e=(500 + 4500 * X) / unit))


def test_forward_folds_heed_the_order_of_correlated_errors():
    with pytest.raises(ls.InputError, match="Pass order='t'"):
        ls.cross_validate("y ~ x", CLEAN[::-1], folds="forward", correlation=ls.AR1("t"))
