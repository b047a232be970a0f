import numpy as np
import pytest
from scipy import stats

import lissom as ls


def dots(ax):
    return [line.get_xydata() for line in ax.lines if line.get_marker() == "o"]


def test_the_panels_show_the_models_residuals(data):
    model = ls.GAM("count ~ s(x) + g", "poisson").fit(data)
    quantiles, trend, histogram, agreement = model.plot_diagnostics(seed=4).axes
    residuals = model.residuals("quantile", seed=4)
    expected = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    np.testing.assert_allclose(dots(quantiles)[0], np.column_stack([expected, np.sort(residuals)]))
    np.testing.assert_allclose(dots(trend)[0], np.column_stack([model.predict(data, scale="link"), residuals]))
    heights, edges, _ = histogram.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)
    rows, means = dots(agreement)
    np.testing.assert_allclose(rows, np.column_stack([model.fitted_values, data["count"]]))
    np.testing.assert_allclose(means, rows[rows[:, 0].argsort()].reshape(10, 40, 2).mean(axis=1))


def test_the_band_holds_95_percent_of_each_order_statistic(data):
    outline = ls.GAM("y ~ s(x)").fit(data).plot_diagnostics().axes[0].collections[0].get_paths()[0].vertices
    assert stats.norm.cdf(outline[:, 1].max()) ** 400 == pytest.approx(0.975)


def test_a_quasi_family_shows_scaled_deviance_residuals(data):
    model = ls.GAM("count ~ s(x)", "quasi_poisson").fit(data)
    trend = model.plot_diagnostics().axes[1]
    np.testing.assert_allclose(dots(trend)[0][:, 1], model.residuals("deviance") / np.sqrt(model.scale))


def test_a_factor_response_and_an_intercept_alone(data):
    answers = np.where(data["y"] > 0, "yes", "no")
    agreement = ls.GAM("answer ~ 1", "binomial").fit({"answer": answers}).plot_diagnostics().axes[3]
    np.testing.assert_allclose(dots(agreement)[1], [[np.mean(answers == "yes")] * 2], rtol=1e-6)


def test_many_rows_keep_their_tails_and_say_when_they_are_sampled(monkeypatch):
    rng = np.random.default_rng(0)
    model = ls.GAM("y ~ x").fit({"x": rng.uniform(size=30_000), "y": rng.normal(size=30_000)})
    shown = dots(model.plot_diagnostics().axes[0])[0][:, 1]
    assert len(shown) <= 2000
    np.testing.assert_allclose(shown[-20:], np.sort(model.residuals("quantile", seed=0))[-20:])
    monkeypatch.setattr("lissom.plot.diagnostics._MOST_ROWS", 1000)
    assert "1,000 of the 30,000 rows" in model.plot_diagnostics().get_supxlabel()
