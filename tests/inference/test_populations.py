"""In a balanced design, a mixed model's tests are the classical ones on the groups' own means and slopes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lissom as ls


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    g, step = np.divmod(np.arange(90), 10)
    x = step - 4.5
    y = rng.normal(size=9)[g] + rng.normal(0.3, 0.4, 9)[g] * x + rng.normal(0, 0.5, 90)
    return pd.DataFrame({"g": g, "x": x, "arm": np.array(list("abc"))[g % 3], "y": y})


def limits(table, row=0):
    return [table["lower"][row], table["upper"][row]]


@pytest.mark.parametrize("random", ["(1 + x | g)", "(1 + x || g)"])
def test_averages_are_of_the_population(rows, random):
    model = ls.GAM(f"y ~ x + {random}").fit(rows)
    slopes, means = np.polyfit(rows.x[:10], rows.y.to_numpy().reshape(9, 10).T, 1)
    of_slope, of_mean = (stats.ttest_1samp(values, 0).confidence_interval() for values in (slopes, means))
    assert_allclose(limits(model.average_slope("x")), of_slope, rtol=1e-4)
    assert_allclose(limits(model.contrast({"x": 1}, {"x": 0})), of_slope, rtol=1e-4)
    assert_allclose(limits(model.summary().parametric, 1), of_slope, rtol=1e-4)
    assert_allclose(limits(model.effect("x", [1])), of_slope, rtol=1e-4)
    assert_allclose(limits(model.average_prediction()), of_mean, rtol=1e-4)
    assert_allclose(limits(model.interval({"x": [0]}, exclude=model.terms[1:])), of_mean, rtol=1e-4)
    assert model.average_prediction()["se"][0] == pytest.approx((model.scale / 90) ** 0.5)
    assert np.ptp(limits(model.average_prediction(population=False))) < np.ptp(of_mean) / 5


def test_a_result_for_one_group_is_its_own(rows):
    model = ls.GAM("y ~ x + (1 + x | g)").fit(rows)
    for ask in (
        lambda **options: model.average_slope("x", by="g", **options),
        lambda **options: model.contrast({"g": 1}, {"g": 2}, **options),
        lambda **options: model.average_prediction(rows[:10], **options),
    ):
        pd.testing.assert_frame_equal(ask(), ask(population=False))


def test_a_factor_between_groups_is_tested_against_the_groups(rows):
    model = ls.GAM("y ~ arm + x + (1 | g)").fit(rows)
    assert_allclose(model.summary().parametric["df"], [6, 6, 6, 80], rtol=1e-4)
    means = rows.groupby("g")["y"].mean().to_numpy().reshape(3, 3).T
    assert_allclose(model.anova().iloc[0][["statistic", "p_value"]].tolist(), stats.f_oneway(*means), rtol=1e-4)


def test_a_variance_of_zero_leaves_the_residual_df(rows):
    model = ls.GAM("y ~ arm + (1 | g)").fit(rows.assign(y=rows.y - rows.groupby("g")["y"].transform("mean")))
    assert_allclose(model.summary().parametric["df"], 87, rtol=1e-3)


def test_levels_that_are_only_shrunken_are_no_sample(rows):
    rows = rows.assign(g=rows.g.map("site {}".format))
    for model in (ls.GAM("y ~ ridge(x, g)").fit(rows), ls.auto(rows, "y")):
        pd.testing.assert_frame_equal(model.average_prediction(), model.average_prediction(population=False))


def test_a_relativity_has_the_limits_of_its_coefficient(rows):
    model = ls.GAM("floor(exp(y / 2)) ~ arm + (1 | g)", "poisson").fit(rows)
    assert_allclose(limits(model.rating_table(), 1), limits(model.summary(exponentiate=True).parametric, 1))
