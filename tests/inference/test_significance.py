import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import lissom as ls
from lissom.inference import significance
from lissom.inference.chi_squares import upper_tail


@pytest.mark.parametrize("df", [1, 2, 7, 60, 5000])
@pytest.mark.parametrize("residual_df", [0.7, 4, 200, 1e6, np.inf])
def test_equal_weights_give_the_chi_squared_and_f_tails(df, residual_df):
    for tail in (1 - 1e-6, 0.9, 0.5, 0.3, 0.01, 1e-6, 1e-14):
        x = stats.chi2.isf(tail, df) if residual_df == np.inf else df * stats.f.isf(tail, df, residual_df)
        expected = stats.chi2.sf(x, df) if residual_df == np.inf else stats.f.sf(x / df, df, residual_df)
        assert upper_tail(3 * x, np.full(df, 3.0), residual_df) == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("x", [0.01, 1.0, 5.0, 40.0])
def test_unequal_weights_match_a_direct_integral(x):
    reach = np.sqrt(x / 0.3)
    inner, _ = integrate.quad(lambda z: stats.norm.pdf(z) * stats.chi2.sf((x - 0.3 * z * z) / 1.7, 1), 0, reach)
    assert upper_tail(x, np.array([1.7, 0.3])) == pytest.approx(2 * inner + 2 * stats.norm.sf(reach), rel=1e-5)


@pytest.mark.parametrize("residual_df", [3, 40, np.inf])
def test_widely_spread_weights_match_simulation(residual_df):
    rng, weights = np.random.default_rng(0), np.append(1.0, np.geomspace(0.02, 1e-9, 60))
    draws = rng.standard_normal((50_000, 61)) ** 2 @ weights
    draws /= 1 if residual_df == np.inf else rng.chisquare(residual_df, len(draws)) / residual_df
    for tail in (0.99, 0.6, 0.2, 0.02):
        assert upper_tail(np.quantile(draws, 1 - tail), weights, residual_df) == pytest.approx(tail, abs=0.006)


def test_extreme_statistics():
    assert [upper_tail(x, np.ones(2)) for x in (0.0, 1e-200, 1e6, 1e200, np.inf)] == [1, 1, 0, 0, 0]


def grouped(levels, seed=0, sd=0.15):
    rng = np.random.default_rng(seed)
    g = np.concatenate([np.arange(levels), rng.integers(levels, size=4 * levels)])
    x, z = rng.uniform(size=(2, len(g)))
    y = np.sin(5 * x) + sd * (rng.normal(size=levels)[g] + z * rng.normal(size=levels)[g]) + rng.normal(size=len(g))
    return {"x": x, "z": z, "g": g.astype(str), "y": y}


@pytest.mark.parametrize(
    ("terms", "levels"),
    [("s(g, bs='re')", 450), ("s(g, bs='re') + s(g, z, bs='re')", 450), ("s(z, g, bs='fs', k=4)", 110)],
)
def test_the_test_of_a_wide_term_matches_that_from_all_eigenvalues(terms, levels, monkeypatch):
    model = ls.GAM(f"y ~ s(x) + {terms}").fit(grouped(levels, sd=0.25), method="REML")
    wide = model.summary().smooth
    monkeypatch.setattr(significance, "_MOST_FOR_EIGENVALUES", 10_000)
    exact = model.summary().smooth
    assert_allclose(wide["statistic"] * wide["ref_df"], exact["statistic"] * exact["ref_df"], rtol=1e-6)
    assert_allclose(wide["p_value"], exact["p_value"], rtol=0.02)


def test_tests_and_bands_use_the_covariance_for_dependent_rows(monkeypatch):
    data = grouped(450, sd=0.3)
    data["t"] = np.arange(len(data["y"]))
    data["z"] = data["t"] / len(data["t"])
    data["y"] += np.convolve(np.random.default_rng(1).normal(size=len(data["t"])), np.full(5, 0.5), "same")
    model = ls.GAM("y ~ s(x) + s(z, k=3, fx=TRUE) + s(g, bs='re')").fit(data, method="NCV", neighbours=("t", 5))
    own = np.array([name.startswith("s(z)") for name in model.coefficient_names])
    b, covariance, table = model.coefficients[own], model.covariance[np.ix_(own, own)], model.summary().smooth
    assert table["statistic"][1] == pytest.approx(b @ np.linalg.solve(covariance, b) / 2)
    first = {name: values[:5] for name, values in data.items()}
    matrix = model.design_matrix(first)[:, own]
    assert_allclose(model.effect("s(z)", first)["se"] ** 2, np.einsum("ij,jk,ik->i", matrix, covariance, matrix))
    monkeypatch.setattr(significance, "_MOST_FOR_EIGENVALUES", 10_000)
    assert table["p_value"][2] == pytest.approx(model.summary().smooth["p_value"][2], rel=0.1)


def test_ten_thousand_levels_need_no_square_matrix():
    model = ls.GAM("y ~ s(x) + s(g, bs='re')").fit(grouped(10_000, sd=0.3), method="REML")
    tracemalloc.start()
    summary, effect, concurvity = model.summary(), model.effect("s(g)"), model.concurvity()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # a square matrix would take 800 MB
    assert summary.smooth["p_value"][1] < 1e-10
    assert summary.variance_components["lower"][1] < 0.3 * np.sqrt(4 / 3) < summary.variance_components["upper"][1]
    assert len(effect["fit"]) == 10_000
    assert concurvity["worst"][2] == pytest.approx(1)


def test_a_surface_is_not_credited_with_its_main_effects():
    """The surface takes up part of these additive curves in about one fit in ten, which must not count for it."""
    p_values = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, z = rng.uniform(size=(2, 200))
        y = np.sin(2 * np.pi * x) + np.exp(2 * z) / 3 + rng.normal(0, 0.5, 200)
        model = ls.GAM("y ~ s(x) + s(z) + te(x, z)").fit({"x": x, "z": z, "y": y})
        p_values.append(model.summary().smooth["p_value"][2])
    assert min(p_values) > 0.001
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(
    ("response", "family", "expected"),
    [("k", "ordinal", 0.6696), ("Surv(y, seen)", "cnorm", 0.4298), ("Surv(exp(y), seen)", "weibull", 0.5657)],
)
def test_errors_allow_for_cut_points_and_scales_as_in_polr_and_survreg(response, family, expected):
    row = np.arange(60)
    x = np.sin(1.7 * row)
    z = 1.5 * x + np.cos(row**2)
    data = {"x": x, "k": np.digitize(z, [-1, 0, 1]), "y": np.minimum(z, -0.5), "seen": z < -0.5}
    model = ls.GAM(f"{response} ~ x", family).fit(data, method="ML")
    table = model.summary().parametric
    assert [table["se"][1], model.effect("x", [1])["se"][0]] == pytest.approx([expected] * 2, rel=0.01)
    assert model.anova()["statistic"][0] == pytest.approx(table["statistic"][1] ** 2)
