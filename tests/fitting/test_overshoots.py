"""Means far beyond the fitted responses are told, with the term that causes them. Sound ones are not."""

import numpy as np
import pandas as pd
import pytest

import lissom as ls

pytestmark = pytest.mark.filterwarnings("error::lissom.LissomWarning")


@pytest.fixture(scope="module")
def counts():
    """The mean is proportional to x, so a line in x under the log link is far too high in the long tail."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(2, 1, 400)
    return pd.DataFrame({"x": x, "z": rng.normal(size=400), "y": rng.negative_binomial(5, 5 / (5 + x))})


def test_prediction_counts_the_rows_and_names_the_term(counts, tmp_path):
    model = ls.GAM("y ~ z + x", "negative_binomial").fit(counts)
    model.save(tmp_path / "model.lissom")
    means = np.exp(model.predict(counts, scale="link"))
    count, top = np.sum(means > 3 * counts.y.max()), counts.y.max()
    for ask in model.predict, model.interval, ls.load(tmp_path / "model.lissom").predict:
        with pytest.warns(ls.DataWarning, match=f"^{count} rows .* from 0 to {top}. .* through x. ") as caught:
            ask(counts)
        assert f"{means.max():.4g}" in str(caught[0].message)
    with pytest.warns(ls.DataWarning, match="^One row is"):
        model.predict({"x": [counts.x.max(), 1, np.nan], "z": [0, 0, 0]})
    ls.GAM("y ~ z + log(x)", "negative_binomial").fit(counts).predict(counts)


@pytest.mark.parametrize(
    ("refit", "n_folds"), [("all", 3), ("smoothing", 3), ("coefficients", 3), ("coefficients", 400)]
)
def test_cross_validation_tells_it_once(counts, refit, n_folds):
    with pytest.warns(ls.DataWarning, match="held-out rows are predicted far beyond .* through x. ") as caught:
        ls.cross_validate(ls.GAM("y ~ z + x", "negative_binomial"), counts, n_folds=n_folds, refit=refit)
    assert len(caught) == 1


def test_a_response_that_bears_out_its_prediction_is_no_overshoot():
    t = np.arange(60.0)
    growth = {"t": t, "y": np.random.default_rng(0).poisson(np.exp(t / 5))}
    result = ls.cross_validate(ls.GAM("y ~ t", "poisson"), growth, folds=t // 30)
    assert result.predictions[-1] > 100 * growth["y"][:30].max()


def test_a_censored_mean_is_told_only_if_no_event_could_have_been_seen():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=600)

    def predict(slope):
        times = np.exp(slope * x) * rng.weibull(1.0, 600)
        data = {"x": x, "t": times.clip(max=1), "died": times < 1}
        return ls.GAM("Surv(t, died) ~ x", "weibull").fit(data).predict(data)

    assert predict(3).max() > 10
    with pytest.warns(ls.DataWarning, match="through x"):
        predict(8)
