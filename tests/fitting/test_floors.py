"""The floor under a modelled spread."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.families import Jet
from lissom.families.links import FlooredLog

FORMULAS = ["y ~ ns(x, 3)", "~ x"]


def with_a_far_row(noise=0.3):
    rng = np.random.default_rng(0)
    x = np.append(100.0, rng.uniform(size=200))
    return {"x": x, "y": np.append(2.0, 2 + x[1:] + noise * np.exp(-0.7 * x[1:]) * rng.normal(size=200))}


def floored(family, data):
    with pytest.warns(ls.ConvergenceWarning, match="held at a floor"):
        return ls.GAM(FORMULAS, family).fit(data)


@pytest.mark.parametrize("family", ["gaulss", "gammals", "gev"])
def test_a_far_row_leaves_the_others_their_spread(family, tmp_path):
    data = with_a_far_row()
    rest = {name: column[1:] for name, column in data.items()}
    model, without = floored(family, data), ls.GAM(FORMULAS, family).fit(rest)
    widths = (np.diff(each.quantiles(rest, [0.1, 0.9])) for each in (model, without))
    assert_allclose(*widths, rtol=0.05)
    model.save(tmp_path / "model.lissom")
    assert_allclose(ls.load(tmp_path / "model.lissom").quantiles(data, 0.9), model.quantiles(data, 0.9), rtol=1e-12)


def test_the_floor_has_no_units():
    data = with_a_far_row()
    sigmas = [
        floored("gaulss", data | {"y": unit * data["y"]}).predict_parameters(data)["sigma"] / unit
        for unit in (1e-6, 1e6)
    ]
    assert_allclose(*sigmas, rtol=1e-4)
    assert sigmas[0][0] == pytest.approx(np.exp(-7) * data["y"].std(), rel=0.01)


@pytest.mark.parametrize("noise", [1e-4, 1e-8])
def test_noise_that_is_really_small_gets_no_floor(noise):
    data = {name: column[1:] for name, column in with_a_far_row(noise).items()}
    model = ls.GAM(FORMULAS, "gaulss").fit(data)
    assert model.family.log_floor is None
    assert_allclose(model.predict_parameters(data)["sigma"], noise * np.exp(-0.7 * data["x"]), rtol=0.2)


def test_responses_without_noise_are_fitted_on_the_floor():
    x = np.linspace(0, 1, 60)
    assert_allclose(floored("gev", {"x": x, "y": x}).predict({"x": x}), x, atol=1e-3)


@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
def test_folds_have_the_floor_too(refit):
    data = with_a_far_row()
    with pytest.warns(ls.ConvergenceWarning, match="held at a floor"):
        result = ls.cross_validate(FORMULAS, data, family="gaulss", folds=np.arange(201) % 3, refit=refit)
    assert (result.cv_scores[1:] < 0.1).all()


def test_the_floor_has_three_derivatives():
    link, eta = FlooredLog(-2.0), np.linspace(-4, 0, 41)
    at, above, below = (link.log_mean(Jet.variables([eta + step], 3)[0]) for step in (0, 1e-6, -1e-6))
    assert_allclose(at.value[[0, 10, 30, 40]], [-2, -2, -1, 0], atol=1e-15)
    for order in range(3):
        difference = (above - below).derivative(*[0] * order) / 2e-6
        assert_allclose(at.derivative(*[0] * (order + 1)), difference, atol=1e-5)


@pytest.mark.filterwarnings("error::lissom.ConvergenceWarning")
def test_a_fit_is_sound_where_reml_falls_towards_a_singular_hessian():
    rng = np.random.default_rng(5)
    x, z = rng.uniform(size=(2, 50))
    data = {"x": x, "z": z, "y": np.round(2 * x + np.exp(x - 0.5) * rng.standard_t(4, 50))}
    model = ls.GAM(["y ~ s(x) + s(z)", "~ s(x, k=5)"], "shash").fit(data)
    assert min(model.term_edf.values()) > 0.99
    band = model.interval(data)
    assert np.mean((band["lower"] < 2 * x) & (2 * x < band["upper"])) > 0.8
