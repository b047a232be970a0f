"""The search for smoothing parameters, where it meets the limits of the arithmetic or can save passes."""

import numpy as np
import pytest
from simulated import sample

import lissom as ls


@pytest.mark.filterwarnings("ignore::lissom.ConvergenceWarning")
@pytest.mark.parametrize("method", ["GCV", "REML"])
@pytest.mark.parametrize("far", [3e3, 1e4, 2e4])
@pytest.mark.parametrize("seed", [0, 1, 5, 7])
def test_a_far_row_leaves_a_tensor_product_its_digits(method, far, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, 400))
    data = {"x": np.append(far, x[1:]), "z": z, "y": np.sin(6 * x) + z + rng.normal(0, 0.1, 400)}
    model = ls.GAM("y ~ te(x, z)").fit(data, method=method)
    assert 4 <= model.edf <= 25  # from its unpenalised functions to all of them
    assert np.std(model.residuals("response")) < 0.25


@pytest.mark.parametrize("method", ["GCV", "REML"])
@pytest.mark.parametrize(("response", "family"), [("count", "poisson"), ("amount", "gamma")])
def test_skipping_passes_changes_no_result(method, response, family, monkeypatch):
    data, model = sample(30_000), ls.GAM(f"{response} ~ s(x) + s(z) + s(v)", family)
    quick, passes = model.fit(data, method=method).fitted_values, model.passes
    monkeypatch.setattr("lissom.engine.likelihood.modes._STEP_TOLERANCE", 1e-11)
    monkeypatch.setattr("lissom.engine.criteria.criterion._LAST_STEP", 0.0)
    np.testing.assert_allclose(quick, model.fit(data, method=method).fitted_values, rtol=1e-6)
    if (family, method) != ("gamma", "REML"):  # which swaps the pass for a light one, to estimate its scale
        assert passes < model.passes


def test_third_order_steps_save_passes_and_change_no_result(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=20_000)
    data, model = (
        {"x": x, "y": rng.random(len(x)) < 1 / (1 + np.exp(2 - 5 * np.sin(7 * x)))},
        ls.GAM("y ~ s(x)", "binomial"),
    )
    quick, passes = model.fit(data).fitted_values, model.passes
    monkeypatch.setattr("lissom.engine.search.warm_start._third_order_step", lambda *_: 0.0)
    np.testing.assert_allclose(model.fit(data).fitted_values, quick, atol=1e-6)
    assert passes < model.passes
