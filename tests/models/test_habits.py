"""Ways of calling that users bring from elsewhere work, or get a pointer."""

import numpy as np
import pandas as pd
import pytest

import lissom as ls


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, n = rng.uniform(size=100), rng.uniform(1, 2, 100)
    return pd.DataFrame({"x": x, "n": n, "g": list("abcd") * 25, "y": np.where(x < 0.05, np.nan, rng.poisson(3 * n))})


@pytest.fixture(scope="module")
def model(rows):
    with pytest.warns(ls.DataWarning, match="Dropped"):
        return ls.GAM("y ~ x + s(g, bs='re') + offset(log(n))", "poisson").fit(rows)


@pytest.mark.parametrize(
    ("call", "pointer"),
    [
        (lambda model, rows: ls.GAM("y ~ x").fit(rows, family="poisson"), r"GAM\(formula, family\)"),
        (lambda model, rows: ls.GAM("y ~ x", data=rows), "go to fit"),
        (lambda model, rows: model.predict(rows, type="link"), "scale='link'"),
        (lambda model, rows: model.predict(rows, se_fit=True), "interval"),
        (lambda model, rows: model.residuals(type="pearson"), "kind="),
        (lambda model, rows: model.plot(pages=1), "columns="),
        (lambda model, rows: model.contrast({}, {}, ration=True), "'ratio'"),
        (lambda model, rows: model.predict(rows[["x", "n"]]), r"exclude=\['s\(g\)'\]"),
        (lambda model, rows: model.average_prediction(rows[["x", "n"]]), "exclude="),
        (lambda model, rows: ls.GAM("y ~ x", "poisson(lnk=log)"), "'link'"),
    ],
)
def test_pointers(model, rows, call, pointer):
    with pytest.raises(ls.InputError, match=pointer):
        call(model, rows)


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("Gamma(link=inverse)", ls.Gamma(link="inverse")),
        ("binomial('probit')", ls.Binomial(link="probit")),
        ('Tweedie(p = 1.3, link = "sqrt")', ls.Tweedie(1.3, "sqrt")),
        ("negbin(3)", ls.NegativeBinomial(3)),
        ("tw()", ls.Tweedie(None)),
    ],
)
def test_families_as_r_writes_them(text, family):
    assert ls.GAM("y ~ x", text).family == family


def test_records_and_single_rows(model, rows):
    expected = model.predict(rows[:2])
    np.testing.assert_array_equal(model.predict(rows[:2].to_dict("records")), expected)
    for row in (rows.iloc[0], next(rows.itertuples()), rows.iloc[0].to_dict()):
        np.testing.assert_allclose(model.interval(row)["fit"], expected[:1])


def test_no_data_means_the_fitted_rows(model, rows):
    np.testing.assert_array_equal(model.predict(), model.fitted_values)
    np.testing.assert_allclose(model.predict(exclude="offset"), model.fitted_values / rows.n)
    pd.testing.assert_frame_equal(model.interval(), model.interval(rows).where(rows.y.notna(), axis=0))


def test_one_label_stands_for_all_levels_of_by(rows):
    model = ls.GAM("n ~ g + s(x, by=g, k=3)").fit(rows)
    by_level = model.predict_terms().filter(like="s(x):g").sum(axis=1)
    np.testing.assert_allclose(model.partial_residuals("s(x):g")["fit"], by_level)
    assert model.derivative("s(x, by=g)", n=2)["g"].tolist() == list("aabbccdd")
