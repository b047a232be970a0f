"""Quantile models against qgam, against known quantiles, and under changes that should not matter."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lissom as ls
from lissom.families import Jet
from lissom.fitting.quantiles.loss import SmoothedPinball, Tuning
from lissom.fitting.quantiles.noise import Histogram
from lissom.sklearn import GAMRegressor

R = json.loads(Path(__file__).with_name("quantile_reference.json").read_text())
DATA, FORMULA = pd.DataFrame(R["data"]), "y ~ s(x) + s(z)"


def fitted(q, data=DATA, formula=FORMULA, noise="varying", **options):
    return ls.GAM(formula, ls.Quantile(q, noise=noise)).fit(data, **options)


def fanning(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    return pd.DataFrame({"x": x, "y": np.sin(6 * x) + np.exp(3 * x - 2) * rng.normal(size=n)})


@pytest.mark.parametrize("expected", R["fits"], ids=lambda fit: fit["q"])
def test_fits_and_errors_are_near_those_of_qgam(expected):
    model = fitted(expected["q"], noise="constant")
    band = model.interval(DATA[:40])
    gaps = (band["fit"] - expected["fit"]) / expected["se"]
    assert gaps.std() < 0.1
    assert abs(gaps.mean()) < 0.5  # qgam keeps the shift that smoothing the loss causes
    np.testing.assert_allclose(band["se"], expected["se"], rtol=0.08)
    assert model.edf == pytest.approx(expected["edf"], abs=0.3)


@pytest.mark.parametrize(("q", "noise"), [(0.5, stats.laplace()), (0.9, stats.norm()), (0.25, stats.expon())])
def test_a_constant_quantile_has_the_error_that_theory_gives(q, noise):
    y = noise.ppf((np.arange(20_000) + 0.5) / 20_000)
    [(fit, se)] = fitted(q, pd.DataFrame({"y": y}), "y ~ 1").interval(DATA[:1])[["fit", "se"]].to_numpy()
    assert se == pytest.approx(np.sqrt(q * (1 - q) / len(y)) / noise.pdf(noise.ppf(q)), rel=0.08)
    assert fit == pytest.approx(noise.ppf(q), abs=se)


def test_bands_follow_the_noise():
    data = fanning(20_000).eval("y = y - sin(6 * x)")
    columns, sd = np.vander(data.x.to_numpy(), 4), np.exp(3 * data.x.to_numpy() - 2)
    covariance = np.linalg.inv(columns.T / sd**1.5 @ columns)  # the curvature is the density, over the root of the sd
    expected = np.sqrt(np.einsum("ij,jk,ik->i", columns[:20], covariance, columns[:20]))
    ratios = fitted(0.5, data, "y ~ poly(x, 3)").interval(data[:20])["se"] / expected
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.1)


def test_a_basis_that_is_too_small_is_noticed():
    data = fanning(2000).eval("y = y + sin(40 * x)")
    assert [fitted(0.7, data, f"y ~ s(x, k={k})").check().raise_k for k in (8, 60)] == [["s(x)"], []]


def test_the_smooth_loss_has_its_derivatives_and_tends_to_the_pinball_loss():
    y, w, eta = np.array([[0.3, 0, 1], [-1.0, 0, 2], [4.0, 0, 0.5]]), np.array([1.0, 2, 3]), np.array([0.1, 0.2, 3.9])
    residuals = Histogram.of(np.array([-1.0, 1.0]), np.array([0.8, 0.2]), 1e-9)
    family = SmoothedPinball([Tuning(0.8, residuals, offset=0, density=1, bandwidth=0.3, scale=2)])
    here, before, after = (family.loss(y, w, Jet.variables([eta + step], 3), ()) for step in (0, -1e-5, 1e-5))
    for order in range(3):
        change = (after.derivative(*[0] * order) - before.derivative(*[0] * order)) / 2e-5
        np.testing.assert_allclose(here.derivative(*[0] * (order + 1)), change, rtol=1e-6)
    sharp = SmoothedPinball([family.tunings[0]._replace(bandwidth=1e-6)]).loss(y, w, [eta], ())
    np.testing.assert_allclose(sharp * 2 * y[:, 2], ls.Quantile(0.8).loss(y[:, 0], w, [eta], ()), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_histogram_keeps_its_digits_at_any_size(unit):
    values, levels = unit * np.random.default_rng(0).standard_cauchy(5000), [0.01, 0.3, 0.8]
    found = Histogram.of(values[:100], None, 1e-12) + Histogram.of(values[100:], None, 1e-12)
    np.testing.assert_allclose(found.quantiles(levels), np.quantile(values, levels), rtol=0.03)


def test_units_order_and_the_size_of_the_weights_do_not_matter():
    expected = fitted(0.8).interval(DATA)
    changed = DATA.assign(y=1e7 - 1e3 * DATA.y, w=1000.0)[::-1]
    found = fitted(0.2, changed, weights="w").interval(DATA)
    np.testing.assert_allclose((1e7 - found["fit"]) / 1e3, expected["fit"], atol=1e-3)
    np.testing.assert_allclose(found["se"] / 1e3, expected["se"], rtol=1e-2)


def test_a_low_quantile_seldom_passes_through_a_high_outlier_where_rows_are_sparse():
    """qgam passes through 4 of these 16."""
    heights = []
    for rng in map(np.random.default_rng, range(16)):
        x = np.sort(rng.lognormal(size=34))
        data = {"x": x, "z": x * rng.lognormal(0, 0.3, 34), "y": x * rng.lognormal(0, 0.3, 34)}
        data["y"][-4] = 5 * x[-4]
        heights.append(ls.GAM("y ~ s(x) + s(z)", ls.Quantile(0.1)).fit(data).predict(data)[-4] / x[-4])
    assert np.sum(np.array(heights) > 1.5) <= 2


def test_wild_responses_hardly_move_the_median():
    wild = DATA.assign(y=DATA.y.where(DATA.index % 100 > 0, 1e9))
    assert np.abs(fitted(0.5, wild).predict(DATA) - fitted(0.5).predict(DATA)).max() < 0.08


@pytest.mark.parametrize(
    ("response", "truth", "tolerance"),
    [(lambda d: 2 * d.x, lambda d: 2 * d.x, 1e-6), (lambda d: 0 * d.x, lambda d: 0 * d.x, 1e-6)],
    ids=["noise-free", "constant"],
)
def test_degenerate_responses(response, truth, tolerance):
    np.testing.assert_allclose(fitted(0.9, DATA.assign(y=response(DATA))).predict(DATA), truth(DATA), atol=tolerance)


def test_a_quantile_among_many_zeros_is_near_zero():
    data = DATA.assign(y=np.exp(DATA.y) * (DATA.index % 4 == 0))
    assert np.abs(fitted(0.4, data).predict(DATA)).max() < 0.02 * data.y.std()


def test_several_quantiles_are_the_single_ones_in_order():
    levels, data, formula = [0.9, 0.1, 0.5, 0.505], fanning(150).assign(z=0.5), "y ~ s(x) + offset(z)"
    model, new = fitted(levels, data, formula), pd.DataFrame({"x": np.linspace(-0.9, 1.9, 50), "z": 0.5})
    single = np.column_stack([fitted(level, data, formula).predict(new) for level in sorted(levels)])
    assert (np.diff(single) < 0).any()
    assert (np.diff(model.predict(new)[:, np.argsort(levels)]) >= 0).all()
    band = model.interval(new)
    assert (np.abs(band["fit"] - np.sort(single)[:, [3, 0, 1, 2]].ravel()) < 0.2 * band["se"]).all()
    assert band["quantile"].tolist() == levels * 50
    np.testing.assert_array_equal(band["fit"], model.predict(new).ravel())
    np.testing.assert_array_equal(model.quantiles(new, [0.5, 0.9]), model.predict(new)[:, [2, 0]])
    assert (model.interval(new, kind="simultaneous")["upper"] > band["upper"]).all()
    assert len(model.plot_predictions("x").axes[0].get_legend().texts) == 4
    new.to_sql("new", database := sqlite3.connect(":memory:"))
    np.testing.assert_allclose(database.execute(model.to_sql("new")).fetchall(), model.predict(new), atol=1e-8)
    averages = model.average_prediction(new)
    assert averages["quantile"].tolist() == levels
    np.testing.assert_allclose(averages["fit"], model.predict(new).mean(axis=0))


@pytest.mark.parametrize("q", [0.7, [0.7], [0.2, 0.7]], ids=str)
def test_reports_and_folds(q):
    model, levels = fitted(q, DATA[:300]), np.atleast_1d(q)
    errors = model.residuals("response").reshape(300, -1)
    assert model.deviance == pytest.approx(2 * np.maximum(levels * errors, (levels - 1) * errors).sum())
    assert "Quantile(q=" in str(model.summary())
    assert model.check().converged
    assert len(model.plot_diagnostics().axes) == len(levels)
    result = ls.cross_validate(model, DATA[:300], n_folds=2, seed=0)
    errors = DATA.y.to_numpy()[:300, None] - result.predictions.reshape(300, -1)
    assert result.metric == "pinball"
    assert result.cv_score == pytest.approx(np.maximum(levels * errors, (levels - 1) * errors).mean())


def test_the_estimator_predicts_quantiles_and_is_scored_by_them():
    features, levels = DATA[["x", "z"]], np.array([0.2, 0.9])
    estimator = GAMRegressor("s(x) + s(z)", family=ls.Quantile(levels)).fit(features, DATA.y)
    np.testing.assert_allclose(fits := estimator.predict(features), fitted(levels).predict(DATA))
    errors = DATA[["y"]].to_numpy() - fits, DATA[["y"]].to_numpy() - np.quantile(DATA.y, levels)
    own, null = (np.maximum(levels * each, (levels - 1) * each).mean(axis=0) for each in errors)
    assert estimator.score(features, DATA.y) == pytest.approx(np.mean(1 - own / null), abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ls.Quantile(90), "between 0 and 1"),
        (lambda: ls.Quantile([]), "between 0 and 1"),
        (lambda: ls.Quantile([0.5, 0.5]), "different probabilities"),
        (lambda: ls.Quantile(noise="const"), "constant"),
        (lambda: ls.GAM(["y ~ x", "~ x"], "quantile"), "takes one formula"),
        (lambda: fitted(0.5, method="NCV"), "cannot leave single rows out"),
        (lambda: fitted(0.5).interval(DATA, kind="prediction"), "fit two"),
        (lambda: ls.anova(fitted(0.5, formula="y ~ x"), fitted(0.5)), "no likelihood"),
        (lambda: fitted(0.5).simulate(DATA), "fit two"),
        (lambda: ls.cross_validate(FORMULA, DATA, family="quantile", refit="smoothing"), "needs refit='all'"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ls.LissomError, match=message):
        call()
