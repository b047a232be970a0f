"""The side of a family that users see: densities, quantiles, draws, names and errors."""

import copy
import json
import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import lissom as ls
from lissom.families import family_from_dict, resolve_family

MU = np.array([0.05, 0.3, 0.6, 0.9])
W = np.array([40.0, 1, 7, 3])
SECOND = np.array([-2.0, -1, 0, 0.5])
SCALE = 0.4
ONES = np.ones(4)

# The family; SciPy's distribution of y times `exposure`; `exposure`; and how often each row's log density counts.
CASES = [
    (ls.Gaussian(), stats.norm(MU, np.sqrt(SCALE / W)), 1, 1),
    (ls.Poisson(), stats.poisson(MU * W), W, 1),
    (ls.Binomial("probit"), stats.binom(W.astype(int), MU), W, 1),
    (ls.Gamma(), stats.gamma(W / SCALE, scale=MU * SCALE / W), 1, 1),
    (ls.InverseGaussian(), stats.invgauss(MU * SCALE / W, scale=W / SCALE), 1, 1),
    (ls.NegativeBinomial(0.7), stats.nbinom(0.7, 0.7 / (0.7 + MU)), 1, W),
    (ls.Beta(12), stats.beta(12 * MU, 12 * (1 - MU)), 1, W),
    (ls.ScaledT(6, 0.2), stats.t(6, MU, 0.2), 1, W),
    (ls.GaussianLocationScale(), stats.norm(MU, np.exp(SECOND)), 1, W),
    (ls.GammaLocationScale(), stats.gamma(np.exp(-SECOND), scale=MU * np.exp(SECOND)), 1, W),
]
FAMILIES = [case[0] for case in CASES] + [ls.Tweedie(1.3), ls.QuasiPoisson(), ls.QuasiBinomial()]


def setting(family):
    return [family.link.link(MU), SECOND][: family.n_predictors], 1.0 if family.known_scale else SCALE


@pytest.mark.parametrize(("family", "truth", "exposure", "repeats"), CASES, ids=[case[0].name for case in CASES])
def test_distributions_match_scipy(family, truth, exposure, repeats):
    eta, scale = setting(family)
    np.testing.assert_allclose(family.variance(W, eta, scale), truth.var() / exposure**2)
    for q in (0.002, 0.31, 0.77, 0.999):
        k = truth.ppf(q)
        y = k / exposure
        log_density = truth.logpmf(k) if family.discrete else truth.logpdf(k)
        np.testing.assert_allclose(family.quantile(q, W, eta, scale), y)
        np.testing.assert_allclose(family.log_density(y, W, eta, scale), repeats * log_density)
        np.testing.assert_allclose(family.cdf(y, W, eta, scale), truth.cdf(k))
        np.testing.assert_allclose(family.cdf_below(y, W, eta, scale), truth.cdf(k - family.discrete))


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_draws_have_uniform_randomised_quantiles(family):
    (eta, scale), rng = setting(family), np.random.default_rng(3)
    eta, w = [np.repeat(predictor, 1000) for predictor in eta], np.repeat(W, 1000)
    y = family.sample(rng, w, eta, scale)
    family.check_response(y, "y")
    below, up_to = family.cdf_below(y, w, eta, scale), family.cdf(y, w, eta, scale)
    assert stats.kstest(below + rng.random(len(y)) * (up_to - below), "uniform").pvalue > 1e-3
    standardised = (y - family.mean(eta)) / np.sqrt(family.variance(w, eta, scale))
    assert standardised.mean() == pytest.approx(0, abs=0.06)
    assert standardised.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_missing_rows_stay_missing_and_extreme_ones_stay_quiet(family):
    scale = setting(family)[1]
    eta = [np.array([np.nan, 0.0, -900.0, 900.0]), np.zeros(4)][: family.n_predictors]
    for values in (family.quantile(0.9, None, eta, scale), family.cdf(ONES / 2, None, eta, scale)):
        assert np.isnan(values).tolist() == [True, False, False, False]
    assert np.isfinite(family.sample(np.random.default_rng(0), None, [x[1:] for x in eta], scale)).all()


@pytest.mark.parametrize("family", [family for family in FAMILIES if not family.known_scale], ids=repr)
def test_a_perfect_fit_has_no_spread(family):
    eta, _ = setting(family)
    np.testing.assert_allclose(family.quantile(0.9, None, eta, 0.0), MU, rtol=1e-4)
    np.testing.assert_allclose(family.sample(np.random.default_rng(0), None, eta, 0.0), MU, rtol=1e-4)


def test_quantiles_of_huge_counts():
    upper = ls.Poisson().quantile(0.975, None, [np.log([1e13])], 1.0)
    np.testing.assert_allclose((upper - 1e13) / 1e13**0.5, 1.95996, rtol=1e-4)


@pytest.mark.parametrize(("p", "scale"), [(1.02, 1.0), (1.5, 3.0), (1.5, 0.002), (1.95, 0.3)])
def test_the_tweedie_cdf_integrates_the_density_and_the_quantile_inverts_it(p, scale):
    family, eta = ls.Tweedie(p), [np.log([2.0])]
    q = np.array([0.45, 0.6, 0.999])
    y = family.quantile(q, None, eta, scale)
    np.testing.assert_allclose(family.cdf(y, None, eta, scale), q, rtol=1e-8)
    grid = np.linspace(y[0], y[2], 4001)
    assert integrate.simpson(np.exp(family.log_density(grid, None, eta, scale)), x=grid) == pytest.approx(q[2] - q[0])
    zero = np.zeros(1)
    np.testing.assert_allclose(
        family.cdf(zero, None, eta, scale), np.exp(family.log_density(zero, None, eta, scale)), atol=1e-15
    )


def test_fractional_counts_have_a_density():
    y, eta = np.array([0.5, 0.25]), [np.zeros(2)]
    assert ls.Poisson().log_density(y, None, eta, 1.0)[0] == pytest.approx(-1 - np.log(np.sqrt(np.pi) / 2))
    assert ls.Binomial().log_density(y, None, eta, 1.0)[0] == pytest.approx(np.log(2 / np.pi))


def test_parameters_are_named():
    eta = [np.zeros(2), np.log([2.0, 3.0])]

    def table(family):
        return {name: list(column) for name, column in family.parameters(eta[: family.n_predictors], 4.0).items()}

    assert table(ls.Gaussian()) == {"mu": [0, 0], "sigma": [2, 2]}
    assert table(ls.Tweedie()) == {"mu": [1, 1], "p": [1.5, 1.5], "scale": [4, 4]}
    assert table(ls.GaussianLocationScale()) == {"mu": [0, 0], "sigma": pytest.approx([2, 3])}
    assert table(ls.GammaLocationScale()) == {"mu": [1, 1], "scale": pytest.approx([2, 3])}


def test_deviance_at_the_edges():
    assert ls.Poisson().deviance([0, 2], [0, 2]) == pytest.approx(0, abs=1e-15)
    assert ls.Poisson().deviance([1], [0]) == np.inf
    assert ls.Poisson().deviance([0, np.nan], [3, 1], weights=[2, 0]) == pytest.approx(12)
    assert ls.Binomial().deviance([True, False], [1, 0]) == 0
    assert ls.Gaussian("log").deviance([1, 2], -1) == 13
    assert np.isnan(ls.Gamma().deviance([1], [np.nan]))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, ls.Gaussian()),
        (ls.Gamma, ls.Gamma("log")),
        ("Negative_Binomial", ls.NegativeBinomial()),
        ("nb", ls.NegativeBinomial()),
        ("tweedie", ls.Tweedie(1.5)),
        ("TW", ls.Tweedie(None)),
        ("betar", ls.Beta()),
        ("scat", ls.ScaledT()),
        ("gaulss", ls.GaussianLocationScale()),
        ("gammals", ls.GammaLocationScale()),
        ("quasipoisson", ls.QuasiPoisson()),
        ("inverse.gaussian", ls.InverseGaussian()),
    ],
)
def test_names(given, expected):
    assert resolve_family(given) == expected


@pytest.mark.parametrize("family", [*FAMILIES, ls.Tweedie(None), ls.ScaledT(df=4).with_shape([0.1])], ids=repr)
def test_families_are_values(family):
    saved = family_from_dict(json.loads(json.dumps(family.to_dict())))
    assert len({family, saved, pickle.loads(pickle.dumps(family)), copy.deepcopy(family)}) == 1
    assert family != ls.Gaussian("sqrt")
    with pytest.raises(AttributeError, match="cannot be changed"):
        family.link = "log"


def test_a_fitted_family_remembers_what_was_estimated():
    family = ls.ScaledT(sigma=2).with_shape([0.0])
    assert (family.df, family.sigma, family.shape, family.n_shape) == (4, 2, (0.0,), 1)
    assert repr(family) == "ScaledT(df=4 (estimated), sigma=2, link='identity')"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: resolve_family("poison"), "Did you mean 'poisson'"),
        (lambda: resolve_family(3), "give a name"),
        (lambda: ls.Poisson("logit"), "does not suit"),
        (lambda: ls.Binomial("probbit"), "Did you mean 'probit'"),
        (lambda: ls.Tweedie(2), "p is 2"),
        (lambda: ls.NegativeBinomial("log"), "theta is 'log'"),
        (lambda: ls.Beta(float("nan")), "phi is nan"),
        (lambda: ls.NegativeBinomial().deviance([1], [1]), "no value for theta"),
        (lambda: ls.Poisson().deviance([1, 2], [1, 2, 3]), "one value for each row"),
        (lambda: ls.Poisson().deviance([1], [1], [-1]), "weights holds -1"),
        (lambda: ls.GammaLocationScale().deviance([1], [1]), "more than each row's value and mean"),
        (lambda: ls.QuasiPoisson().log_density(ONES, None, [ONES], 2.0), "no density"),
        (lambda: ls.Gamma().check_response(np.array([1.0, 0.0]), "cost"), "'cost' must be positive.*holds 0"),
        (lambda: ls.Binomial().check_response(np.array([2.0]), "hit"), "'hit'.*holds 2"),
        (lambda: ls.Beta().check_response(ONES, "share"), "'share'.*holds 1 and 3 more"),
        (lambda: ls.Poisson().check_response(-ONES, "n"), "'n'.*holds -1"),
    ],
)
def test_bad_input_is_explained(action, message):
    with pytest.raises(ls.InputError, match=message):
        action()


@pytest.mark.parametrize(
    "damage",
    [
        {"name": 3},
        {"link": []},
        {"parameters": {}},
        {"parameters": None},
        {"shape": [1, 2]},
        {"shape": ["1"]},
        {"shape": [1e9]},
    ],
)
def test_a_damaged_family_is_refused(damage):
    with pytest.raises(ls.InputError, match="saved family"):
        family_from_dict(ls.NegativeBinomial().to_dict() | damage)


@pytest.mark.parametrize("family", [ls.InverseGaussian(), *map(ls.Tweedie, (1.01, 1.05, 1.5, 1.95))], ids=repr)
@pytest.mark.parametrize("scale", [1e-4, 0.3, 20.0])
def test_searched_quantiles_invert_the_cdf_in_tails_and_between_modes(family, scale):
    rng = np.random.default_rng(0)
    eta, q = [rng.uniform(-4, 5, 1000)], stats.norm.cdf(rng.uniform(-7, 4, 1000))
    y = family.quantile(q, None, eta, scale)
    reached, positive = family.cdf(y, None, eta, scale), y > 1e-290
    np.testing.assert_allclose(reached[positive], q[positive], rtol=1e-7, atol=1e-13)
    assert (reached[~positive] >= q[~positive]).all()
