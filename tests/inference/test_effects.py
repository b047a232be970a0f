import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom as ls


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 500
    x, z, g = rng.uniform(size=n), rng.uniform(1, 3, n), rng.choice(["a", "b", "c"], n)
    h = rng.integers(40, size=n)
    y = (
        np.sin(5 * x) * (1 + (g == "b"))
        + (g == "b")
        + np.log(z)
        + rng.normal(0, 0.3, 40)[h] * x
        + rng.normal(0, 0.3, n)
    )
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(365 * x), "D")
    return pd.DataFrame({"x": x, "z": z, "g": g, "h": h.astype(str), "day": day, "y": y})


def dense_moments(model, matrix, *labels):
    matrix = matrix * [name.startswith(labels) for name in model.coefficient_names]
    return matrix @ model.coefficients, np.sqrt(np.einsum("ij,jk,ik->i", matrix, model.covariance, matrix))


@pytest.mark.parametrize(
    ("term", "label"), [("s(x)", "s(x)"), ("te(x, z)", "te(x,z)"), ("s(x, h, bs='fs', k=5)", "s(x,h)")]
)
def test_effects_and_derivatives_match_the_design_matrix(data, term, label):
    model, at = ls.GAM(f"y ~ g + {term}").fit(data, method="REML"), data[:9]
    effect, slope = model.effect(label, at), model.derivative(label, at)
    assert_allclose([effect["fit"], effect["se"]], dense_moments(model, model.design_matrix(at), label), atol=1e-9)
    above, below = (model.design_matrix(at.assign(x=at.x + step)) for step in (1e-6, -1e-6))
    assert_allclose([slope["fit"], slope["se"]], dense_moments(model, (above - below) / 2e-6, label), atol=1e-5)


def test_a_difference_allows_for_the_covariance_of_its_terms(data):
    model, at = ls.GAM("y ~ g + z + s(x, by=g)").fit(data), data[:9]
    matrix = model.design_matrix(at.assign(g="b")) - model.design_matrix(at.assign(g="a"))
    for group_means, labels in ((False, ["s(x)"]), (True, ["s(x)", "g"])):
        table = model.difference("s(x):gb", "s(x):ga", at.x, group_means=group_means)
        assert list(table) == ["x", "fit", "se", "lower", "upper"]
        assert_allclose([table["fit"], table["se"]], dense_moments(model, matrix, *labels))
        assert (table["upper"] - table["fit"] > 2.1 * table["se"]).all()


def test_grids(data):
    model = ls.GAM("y ~ g + te(x, z) + s(x, h, bs='fs', k=4) + s(g, z, bs='re') + s(x, by=z)").fit(data, method="REML")
    surface, curves = model.effect("te(x, z)", n=3), model.effect("s(x,h)", n=2)
    assert_allclose(surface["x"], np.repeat(np.linspace(data.x.min(), data.x.max(), 3), 3))
    assert_allclose(surface["z"], np.tile(np.linspace(data.z.min(), data.z.max(), 3), 3))
    assert curves["h"].tolist() == np.repeat(sorted(set(data.h)), 2).tolist()
    assert model.effect("te(x,z)", {"z": [2.0, np.nan]}, n=4)["fit"].isna().tolist() == [False] * 4 + [True] * 4
    assert_allclose(model.effect("g")["fit"], [0, *model.coefficients[1:3]], atol=1e-12)
    slopes = [name.startswith("s(g,z)") for name in model.coefficient_names]
    assert_allclose(model.effect("s(g,z)")["fit"], model.coefficients[slopes])
    assert (model.effect("s(x):z")["z"] == 1).all()


def test_an_expression_is_found_by_its_name_or_its_columns(data):
    model = ls.GAM("y ~ s(log(z))").fit(data)
    expected = model.predict_terms({"z": [2.0]})["s(log(z))"]
    for at in ({"z": [2.0]}, {"log(z)": [np.log(2)]}, [2], 2):
        assert_allclose(model.effect("s(log(z))", at)["fit"], expected)


def test_dates_come_back_as_dates_and_slopes_are_per_day(data):
    model = ls.GAM("y ~ s(day)").fit(data)
    effect, slope = model.effect("s(day)", n=731), model.derivative("s(day)", data.day[:1])
    assert (effect["day"].iloc[0], effect["day"].iloc[-1]) == (data.day.min(), data.day.max())
    around = model.predict({"day": data.day[0] + pd.to_timedelta([-1, 1], "h")})
    assert slope["fit"][0] == pytest.approx(12 * (around[1] - around[0]), rel=1e-4)


def test_a_variable_may_be_named_like_a_result(data):
    table = ls.GAM("y ~ s(fit)").fit(data.assign(fit=data.x)).effect("s(fit)", [0.5])
    assert list(table) == ["fit_", "fit", "se", "lower", "upper"]


def test_terms_and_partial_residuals_add_up(data):
    model = ls.GAM("y ~ g * z + s(x) + offset(z / 2)").fit(data)
    terms, partial = model.predict_terms(data), model.partial_residuals("s(x)")
    assert_allclose(terms.sum(axis=1), model.predict(data))
    assert_allclose(partial["partial_residual"], data.y - terms.drop(columns="s(x)").sum(axis=1))


@pytest.fixture(scope="module")
def doses():
    rng = np.random.default_rng(0)
    x, subject = rng.uniform(50, 1000, 240), np.arange(240) % 8
    y = np.log(x) + subject % 3 + rng.normal(0, 0.1, 240)
    return {"x": x, "y": y, "subject": np.char.add("s", subject.astype(str)), "g": np.where(subject < 3, "a", "b")}


@pytest.mark.parametrize("variable", ["log(x)", "sqrt(x - 40)", "I(1/x)", "I(x/1000)", "I(x^2)"])
def test_points_are_given_in_the_units_of_the_data(doses, variable):
    model = ls.GAM(f"y ~ s({variable})").fit(doses)
    table = model.effect(f"s({variable})", at=[95, 1000])
    np.testing.assert_allclose(table["fit"], model.predict_terms({"x": [95, 1000]})[f"s({variable})"])
    if "^" not in variable:
        np.testing.assert_allclose(table["x"], [95, 1000], rtol=1e-12)
        slope = model.derivative(f"s({variable})", at=[95], variable="x")["fit"]
        np.testing.assert_allclose(slope, np.diff(model.predict({"x": [94.99, 95.01]})) / 0.02, rtol=1e-4)


def test_each_group_lists_its_own_subjects(doses):
    model = ls.GAM("y ~ g + s(x, subject, bs='fs', by=g, k=3)").fit(doses)
    table = model.effect("s(x,subject):g", n=2)
    assert set(zip(table["g"], table["subject"], strict=True)) == set(zip(doses["g"], doses["subject"], strict=True))


def test_an_empty_cell_has_no_effect(doses):
    model = ls.GAM("y ~ g * I(subject == 's0')").fit(doses)
    with pytest.warns(ls.DataWarning, match="empty cell"):
        table = model.effect("g:I(subject == 's0')")
    assert np.isnan(table["fit"]).tolist() == [False, False, False, True]
    assert table["g"][-1] == "b"


def test_a_held_curve_has_no_slope(doses):
    model = ls.GAM("y ~ x").fit(doses, extrapolate="flat")
    slopes = model.derivative("x", at=[0, doses["x"].min(), 2000])["fit"]
    np.testing.assert_allclose(slopes, [0, model.coefficients[1], 0])


def test_an_indicator_of_missing_values_has_two_rows():
    x = np.where(np.arange(100) % 5, np.linspace(0, 1, 100), np.nan)
    model = ls.GAM("y ~ x").fit({"x": x, "y": np.cos(np.arange(100))}, missing="indicator")
    table = model.effect("is.na(x)")
    assert table["is.na(x)"].tolist() == [0, 1]
    assert table["fit"] == pytest.approx([0, model.coefficients[model.coefficient_names.index("is.na(x)")]])
