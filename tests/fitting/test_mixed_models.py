"""lme4's notation, against stored lme4 fits and against dense generalised least squares."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import sample

import lissom as ls

REFERENCE = json.loads(Path(__file__).with_name("lme4_reference.json").read_text())
ROWS = {name: np.array(values) for name, values in REFERENCE["data"].items()}


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: f"{case['formula']} {case['method']}")
def test_fits_are_those_of_lme4(case):
    model = ls.GAM(case["formula"], case["family"]).fit(ROWS, method=case["method"], weights=case["weights"])
    summary, se = model.summary(), np.array(case["se"])
    # glmer also moves the fixed effects to lower its log-determinant, where lissom takes their mode.
    slack = 1e-3 if case["family"] == "gaussian" else 0.1
    assert model.converged
    assert model.criterion == pytest.approx(case["criterion"], abs=slack / 4)
    assert_allclose((summary.parametric["estimate"] - case["fixed"]) / se, 0, atol=slack)
    # After ML, lissom's standard errors still take the unbiased estimate of the scale.
    assert_allclose(summary.parametric["se"], se, rtol=max(slack / 4, 2e-3 * (case["method"] == "ML")))
    assert_allclose(model.predict(ROWS, scale="link")[:20], case["link"], atol=slack / 4)
    assert_allclose(np.sort(summary.random_effects["sd"]), np.sort(case["sds"]), atol=slack / 4)
    assert_allclose(np.sort(summary.correlations["correlation"]), np.sort(case["correlations"]), atol=slack)
    effects = model.random_effects()
    own = np.array([term.endswith("| school)") for term in effects["term"]])
    assert_allclose(np.sort(effects["fit"][own]), np.sort(case["school"]), atol=slack / 4)
    assert any(words in str(summary) for words in ("is zero", "simpler term")) == case["singular"]


def test_errors_and_leave_one_out_are_those_of_dense_generalised_least_squares():
    model = ls.GAM("y ~ x + (x | school:class) + (1 | rater)").fit(ROWS)
    summary, x, y = model.summary(), ROWS["x"], ROWS["y"]
    (first, second, rater, noise), [r] = summary.random_effects["sd"], summary.correlations["correlation"]
    fixed, cell = np.column_stack([np.ones(len(x)), x]), 10 * ROWS["school"] + ROWS["class"]
    covariance = np.outer([first, second], [first, second]) * [[1, r], [r, 1]]
    signal = (cell[:, None] == cell) * (fixed @ covariance @ fixed.T)
    precision = np.linalg.inv(signal + rater**2 * (ROWS["rater"][:, None] == ROWS["rater"]) + noise**2 * np.eye(len(x)))
    weighted = precision @ fixed
    projection = precision - weighted @ np.linalg.solve(fixed.T @ weighted, weighted.T)
    leverage = 1 - noise**2 * projection.diagonal()
    assert_allclose(model.fitted_values, y - noise**2 * projection @ y, atol=1e-4)
    assert_allclose(model.interval(ROWS)["se"], noise * np.sqrt(leverage), rtol=1e-4)
    left_out = ls.cross_validate(model, ROWS, n_folds="loo", refit="coefficients").predictions
    assert_allclose(left_out, y - projection @ y / projection.diagonal(), atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x) + (z | plot) + (1 | site) + (1 | site:g)", None),
        ("hit ~ s(x) + (1 | plot) + (v | site)", "binomial"),
        (["uneven ~ s(x) + (1 | plot)", "~ x + (x | site) + (1 | plot)"], "gaulss"),
    ],
    ids=str,
)
def test_sparse_and_dense_factors_give_one_model(formula, family, monkeypatch):
    data, new, models = sample(900), sample(40, seed=1), []
    new["plot"][:2] = "new"
    for fewest in (10, 10**9):
        monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", fewest)
        models.append(ls.GAM(formula, family).fit(data))
    sparse, dense = models
    assert_allclose(sparse.interval(new)["upper"], dense.interval(new)["upper"], atol=1e-4)
    assert_allclose(sparse.random_effects()["se"], dense.random_effects()["se"], atol=1e-4)
    assert_allclose(sparse.summary().smooth["ref_df"], dense.summary().smooth["ref_df"], rtol=1e-3)
    assert_allclose(sparse.concurvity()["estimate"], dense.concurvity()["estimate"], atol=1e-4)
    assert sparse.aic == pytest.approx(dense.aic, abs=0.05)


def test_each_correlated_effect_has_a_panel_of_its_levels():
    model = ls.GAM("y ~ x + (x | school)").fit(ROWS)
    effects, panels = model.random_effects(), model.plot("(x | school)").axes
    for ax, name in zip(panels, ["(Intercept)", "x"], strict=True):
        assert_allclose(ax.lines[-1].get_xdata(), np.sort(effects["fit"][np.asarray(effects["effect"]) == name]))


def test_a_slope_may_have_any_origin_and_units():
    plain = ls.GAM("y ~ x + (x | school)").fit(ROWS)
    moved = ls.GAM("y ~ x + (x | school)").fit(
        ROWS | {"x": 1e9 + 1e4 * ROWS["x"], "y": 1e-5 * ROWS["y"]}, weights=np.full(900, 1e8)
    )
    assert_allclose(1e5 * moved.fitted_values, plain.fitted_values, atol=1e-6)


def test_a_variance_of_zero_and_a_correlation_of_one_are_named():
    group, x = np.arange(400) // 4, np.tile([-1.0, 1, -1, 1], 100)
    noise, effect = np.tile([1.0, 1, -1, -1], 100), np.random.default_rng(0).normal(0, 2, 100)[group]
    for terms in "(1 | g)", "(x | g)":
        flat = ls.GAM(f"y ~ x + {terms}").fit({"g": group, "x": x, "y": x + noise}).summary()
        assert not flat.random_effects["sd"][:-1].any()
        assert "is zero" in str(flat)
    tied = ls.GAM("y ~ x + (x | g)").fit({"g": group, "x": x, "y": effect * (1 - x / 2) + noise})
    assert tied.converged
    assert tied.summary().correlations["correlation"].tolist() == [-1]
    assert "perfectly correlated" in str(tied.summary())


def test_the_search_reaches_the_minimum_where_only_the_slopes_vary():
    for rng in map(np.random.default_rng, range(20)):
        g, x = np.arange(400) % 10, rng.normal(size=400)
        data = {"g": g, "x": x, "y": x * rng.normal(0, 3, size=10)[g] + rng.normal(size=400)}
        assert_allclose(ls.GAM("y ~ x + (x | g)").fit(data)._fit.solution.gradient, 0, atol=2e-5)


def test_nested_levels_take_memory_for_those_that_occur():
    rng, pupil = np.random.default_rng(0), np.arange(60_000) // 3
    y = rng.normal(0, 2, 4000)[pupil // 5] + rng.normal(0, 0.5, 20_000)[pupil] + rng.normal(size=60_000)
    tracemalloc.start()
    model = ls.GAM("y ~ (1 | school/pupil)").fit({"pupil": pupil, "school": pupil // 5, "y": y})
    summary, peak = model.summary(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(summary.random_effects["sd"], [2, 0.5, 1], rtol=0.05)
    assert peak < 150e6


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + 1 | school", "needs parentheses"),
        ("(1 | school | class)", "one bar"),
        ("(s(x) | school)", "bs='fs'"),
        ("(0 | school)", "plain terms"),
        ("(x | 1)", "plain terms"),
        ("x:(1 | school)", "interaction"),
        ("(1 | I(x > -9))", "two or more groups"),
        ("(factor(school) | rater)", "20 correlated effects"),
    ],
)
def test_bars_that_mean_nothing_are_refused(terms, message):
    with pytest.raises(ls.LissomError, match=message):
        ls.GAM(f"y ~ {terms}").fit(ROWS)


@pytest.mark.parametrize("seed", range(5))
def test_unconditional_errors_stay_in_proportion_at_a_singular_covariance(seed):
    """The other covariances that the data allow are nearly those of independent effects, whose errors are the guide."""
    rng, g = np.random.default_rng(seed), np.arange(200) % 10
    data = {"g": g, "x": rng.normal(size=200), "y": rng.normal(size=10)[g] + rng.normal(size=200)}
    tied, free = (ls.GAM(f"y ~ x + (x {bar} g)").fit(data).interval(data, unconditional=True) for bar in ("|", "||"))
    assert np.mean(tied["se"]) == pytest.approx(np.mean(free["se"]), rel=0.2)
