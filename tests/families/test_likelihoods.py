"""The side of a family that the fitter sees: losses, their derivatives and their expectations."""

import json
import subprocess
import sys
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest

import lissom as ls
from lissom.families import Jet, as_jet

MGCV = json.loads(Path(__file__).with_name("mgcv_reference.json").read_text())
KINDS = [
    *(ls.Gaussian, ls.Poisson, ls.Binomial, ls.QuasiPoisson, ls.QuasiBinomial, ls.Gamma, ls.InverseGaussian),
    *(ls.Tweedie, ls.NegativeBinomial, ls.Beta, ls.ScaledT, ls.GaussianLocationScale, ls.GammaLocationScale),
]
FAMILIES = [kind(link=link) for kind in KINDS for link in kind.link_names]
FAMILIES += [ls.Tweedie(None), ls.NegativeBinomial(2), ls.Beta(5), ls.ScaledT(df=4), ls.ScaledT(sigma=0.5)]
MU = np.array([0.2, 0.35, 0.5, 0.6, 0.7, 0.85])
W = np.array([1.0, 3, 2, 5, 1, 4])


def example(family):
    """A fitted family, with predictors and a response drawn from it."""
    family = family.with_shape([0.6, -0.4][: family.n_shape])
    eta = [family.link.link(MU), MU - 1.5][: family.n_predictors]
    return family, eta, family.sample(np.random.default_rng(0), W, eta, 1.0)


def assert_derivatives(function, point, highest, step=1e-6):
    for order in range(1, highest + 1):
        jet = as_jet(function(Jet.variables(point, order)))
        np.testing.assert_allclose(jet.value, function(point), rtol=1e-11, atol=1e-14)
        for last, *others in combinations_with_replacement(range(len(point)), order):
            up, down = (
                as_jet(function(Jet.variables([x + h * (i == last) for i, x in enumerate(point)], order - 1)))
                for h in (step, -step)
            )
            slope = (up.derivative(*others) - down.derivative(*others)) / (2 * step)
            np.testing.assert_allclose(jet.derivative(last, *others), slope, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_derivatives_match_finite_differences(family):
    family, eta, y = example(family)
    k = family.n_predictors
    assert_derivatives(lambda v: family.loss(y, W, v[:k], v[k:]), [*eta, *family.shape], 3)
    assert_derivatives(lambda v: family.normaliser(y, W, v[0], v[1:]), [-0.3, *family.shape], 3)
    for which in range(k):
        assert_derivatives(lambda v, i=which: family.information(W, v[:k], v[k:])[i], [*eta, *family.shape], 1)


@pytest.mark.parametrize("log_scale", [-9.0, -6.0, -3.0, 4.0])
def test_tweedie_derivatives_hold_for_few_and_many_jumps(log_scale):
    y, family = np.array([0, 0.01, 1, 30]), ls.Tweedie(None)
    assert_derivatives(lambda v: family.normaliser(y, None, v[0], v[1:]), [log_scale, 0.4], 2, step=1e-4)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_information_is_the_expected_curvature(family):
    family, eta, _ = example(family)
    eta = [predictor[3:4] for predictor in eta]
    t = np.linspace(-9, 9, 20001 if family.discrete else 1201)
    q = 1 / (1 + np.exp(-2 * t))
    mass = q * (1 - q) / np.sum(q * (1 - q))
    y = family.quantile(q, W[3:4], eta, 1.0)
    loss = family.loss(y, W[3:4], Jet.variables(eta, 2), family.shape)
    same = []
    for k, information in enumerate(family.information(W[3:4], eta, family.shape)):
        assert np.sum(mass * loss.derivative(k)) == pytest.approx(0, abs=2e-3 * np.sqrt(information).item())
        np.testing.assert_allclose(np.sum(mass * loss.derivative(k, k)), information, rtol=2e-3)
        same.append(np.allclose(loss.derivative(k, k), information))
    assert all(same) == family.canonical


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_a_weight_scales_the_loss_and_none_means_ones(family):
    family, eta, y = example(family)
    shape, ones = family.shape, np.ones(len(y))
    np.testing.assert_allclose(family.loss(y, W, eta, shape), W * family.loss(y, None, eta, shape), atol=1e-14)
    assert family.normaliser(y, None, 0.2, shape) == pytest.approx(family.normaliser(y, ones, 0.2, shape))


@pytest.mark.parametrize("fit", MGCV["fits"], ids=lambda fit: fit["name"])
def test_likelihood_deviance_and_scale_match_mgcv(fit):
    family = getattr(ls, fit["name"])(**fit["arguments"], **({"exposure": False} if fit["name"] == "Tweedie" else {}))
    y, w, eta = np.array(fit["y"], float), np.array(fit["w"], float), list(np.array(fit["eta"]))
    scale = fit["likelihood_scale"]
    score = family.loss(y, w, eta, ()).sum() / scale + family.normaliser(y, w, np.log(scale), ())
    assert score == pytest.approx(fit["score"], rel=1e-6)
    assert family.unit_deviance(y, w, eta).sum() == pytest.approx(fit["deviance"], rel=1e-6)
    if family.n_predictors == 1:
        assert family.deviance(y, family.mean(eta), w) == pytest.approx(fit["deviance"], rel=1e-6)
    if not family.known_scale and fit["scale"] != scale:
        pearson, skew = family.pearson_terms(y, w, eta)
        assert pearson / (len(y) - fit["edf"]) / (1 + skew / len(y)) == pytest.approx(fit["scale"], rel=1e-6)


def test_the_tweedie_density_matches_mgcv():
    table = MGCV["tweedie"]
    rows = zip(table["y"], table["mu"], table["p"], table["scale"], strict=True)
    found = [ls.Tweedie(p).log_density(np.array([y], float), None, [np.log([mu])], s)[0] for y, mu, p, s in rows]
    np.testing.assert_allclose(found, table["log_density"], rtol=1e-8, atol=1e-8)


def test_the_negative_binomial_tends_smoothly_to_poisson():
    y, eta = np.array([0.0, 1, 4, 30]), [np.log([0.5, 2.5, 3, 25])]
    family, mu = ls.NegativeBinomial(), np.exp(eta[0])
    [log_theta] = Jet.variables([family.shape_bounds[0][1]], 1)
    total = family.loss(y, None, eta, [log_theta]) + family.row_normaliser(y, None, 0.0, [log_theta])
    first_order = ((y - mu) ** 2 - y) / 2e8
    np.testing.assert_allclose(-total.value - ls.Poisson().log_density(y, None, eta, 1), first_order, rtol=1e-4)
    np.testing.assert_allclose(total.derivative(0), first_order, rtol=1e-4)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separated_rows_have_finite_derivatives(link):
    family, eta = ls.Binomial(link), np.array([-1e4, -800, -40, 40, 800, 1e4])
    y = (eta > 0).astype(float)
    for term in family.loss(y, None, Jet.variables([eta], 3), ()).terms.values():
        np.testing.assert_allclose(term, 0, atol=1e-12)
    for term in family.information(None, Jet.variables([eta], 1), ())[0].terms.values():
        np.testing.assert_allclose(term, 0, atol=1e-12)
    assert np.isfinite(list(family.loss(1 - y, None, Jet.variables([eta], 3), ()).terms.values())).all()
    assert family.at_boundary(y, [eta]).all()
    assert not family.at_boundary(1 - y, [eta]).any()


def test_only_zero_counts_with_vanishing_means_are_at_the_boundary():
    y, eta = np.array([0.0, 0, 3]), [np.array([-30.0, -3, -30])]
    assert ls.Poisson().at_boundary(y, eta).tolist() == [True, False, False]
    assert ls.Tweedie().at_boundary(y * 1e-12, [eta[0] + np.log(1e-12)]).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("family", "eta"),
    [
        (ls.Poisson("identity"), -0.1),
        (ls.Poisson("sqrt"), -1),
        (ls.Binomial("log"), 0.1),
        (ls.Tweedie(link="inverse"), -1),
    ],
)
def test_an_invalid_mean_has_no_finite_loss(family, eta):
    with np.errstate(all="ignore"):
        assert not np.isfinite(family.loss(np.array([0.0, 1.0]), None, [np.full(2, float(eta))], ())).any()


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_starting_values_are_valid_for_awkward_responses(family):
    for values in ([-2, 0, 1e-9, 0.5, 1, 70], [0, 0], [0.5, 0.5], [-3, -1], [1, 1], [1e-30, 3e-30], [1e30, 3e30]):
        y = np.array(values, float)
        y = y[family.in_support(y)]
        if y.size:
            eta, shape = family.start(y, None, y.mean(), y.std()), family.start_shape(y.mean(), y.std())
            assert np.isfinite(family.loss(y, None, eta, shape)).all()
            assert all(low <= x <= high for x, (low, high) in zip(shape, family.shape_bounds, strict=True))


@pytest.mark.parametrize("family", [ls.Gaussian("log"), ls.Gamma(), ls.Tweedie(), ls.QuasiPoisson(), ls.ScaledT()])
def test_starting_values_follow_the_units(family):
    y = np.array([0.1, 1.0, 7.0])
    small, large = (family.mean(family.start(z, None, z.mean(), z.std())) for z in (y, 1e9 * y))
    np.testing.assert_allclose(large, 1e9 * small)


def test_the_gaussian_family_needs_no_kernel_and_no_special_functions():
    script = """
import sys, numpy as np
from lissom.families import Gaussian, Jet, kernels
y = np.arange(3.0)
Gaussian().loss(y, y, Jet.variables([y], 3), ()), Gaussian().log_density(y, None, [y], 2.0), Gaussian().deviance(y, y)
assert not {"scipy.special", "scipy.stats"} & set(sys.modules)
assert not any(getattr(function, "signatures", None) for function in vars(kernels).values())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
