"""AICc, the plug-in rule, a chosen degree, and a bandwidth for each covariate."""

import numpy as np
import pytest
from local.definitions import coefficients_in_space, smoother_row, wave

import lissom as ls


def made_without_a_generator(n, bend):
    t = np.arange(1, n + 1)
    x, noise = (t * 0.5**0.5 % 1) ** bend, t**2 * 3**0.5 % 1 - 0.5
    return x, np.sin(7 * x) + noise


@pytest.mark.parametrize(("n", "bend", "expected"), [(60, 1, 0.03217), (400, 1, 0.03261), (1000, 1.5, 0.02314)])
def test_the_plug_in_bandwidth_is_that_of_kernsmooth(n, bend, expected):
    """Of `KernSmooth::dpill(x, y)` 2.23, which bins the rows."""
    model = ls.LocalPolynomial(1, "gaussian", "plugin").fit(*made_without_a_generator(n, bend))
    assert model.bandwidth == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("kernel", "ratio"), [("uniform", 1.740), ("epanechnikov", 2.214), ("biweight", 2.623)])
def test_the_plug_in_bandwidth_suits_the_kernel_and_the_units(kernel, ratio):
    x, y = wave(300)
    gaussian = ls.LocalPolynomial(1, "gaussian", "plugin").fit(x, y).bandwidth
    other = ls.LocalPolynomial(1, kernel, "plugin").fit(1e9 + 1e6 * x, 1e-30 * y).bandwidth
    assert other == pytest.approx(1e6 * ratio * gaussian, rel=1e-3)


@pytest.mark.parametrize("f", [np.zeros_like, lambda x: 2 * x, lambda x: x**2, np.sign])
def test_the_plug_in_rule_survives_noise_free_data(f):
    x = np.linspace(-1, 1, 200)
    model = ls.LocalPolynomial(bandwidth="plugin").fit(x, f(x))
    np.testing.assert_allclose(model.predict([-0.503, 0.503]), f(np.array([-0.503, 0.503])), atol=0.01)


def test_aicc_is_least_at_its_choice():
    x, y = wave(50)

    def aicc(h):
        hat = np.array([smoother_row(x, np.ones(50), t, h, 1, "epanechnikov") for t in x])
        return np.log(np.mean((y - hat @ y) ** 2)) + (1 + hat.trace() / 50) / (1 - (hat.trace() + 2) / 50)

    model = ls.LocalPolynomial(bandwidth="aicc").fit(x, y)
    assert np.log(model.state.curve.score) + 1 == pytest.approx(aicc(model.bandwidth))
    assert aicc(model.bandwidth) <= min(map(aicc, np.geomspace(0.1, 1, 12)))


def test_aicc_counts_the_trials():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 100)
    chance = 0.5 + 0.3 * np.sin(8 * x)
    y, trials = rng.binomial(40, chance) / 40, np.full(100, 40)
    model = ls.LocalPolynomial(bandwidth="aicc", family="binomial").fit(x, y, trials)
    aicc = ls.Binomial().deviance(y, model.fitted_values, trials) + 200 * (model.edf + 1) / (98 - model.edf)
    assert model.state.curve.score == pytest.approx(aicc / 4000)


@pytest.mark.parametrize("window", [{}, {"span": "cv"}, {"bandwidth": 0.4}])
def test_the_chosen_degree_has_the_best_score(window):
    x, y = wave(120)
    scores = [ls.LocalPolynomial(degree, **window).fit(x, y).cv_score for degree in range(4)]
    model = ls.LocalPolynomial("cv", **window).fit(x, y)
    assert (model.degree, model.cv_score) == (np.argmin(scores), pytest.approx(min(scores)))


def test_an_exact_parabola_gets_degree_two():
    x = wave(60)[0]
    assert ls.select_bandwidth(x, x**2, degree="cv").degree == 2


def test_a_bandwidth_for_each_covariate_is_in_its_own_units():
    rng = np.random.default_rng(0)
    x, y, h = rng.uniform(size=(200, 2)) * [1, 1000], rng.normal(size=200), np.array([0.3, 700])
    model = ls.LocalPolynomial(bandwidth=h).fit(x, y)
    fit = coefficients_in_space(x / h, y, np.ones(200), x[0] / h, 1, 1, "epanechnikov")
    assert model.fitted_values[0] == pytest.approx(fit[0, 0])
    assert model.predict(x[:1], derivative=(0, 1)) == pytest.approx(fit[0, 1] / 700)
    np.testing.assert_array_equal(model.bandwidth, h)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_useless_covariates_are_smoothed_away(dimension):
    x, y = wave(400)
    x = np.column_stack([x, np.random.default_rng(1).uniform(size=(400, dimension - 1))])
    model = ls.LocalPolynomial(bandwidth="each").fit(x, y)
    assert (model.bandwidth[1:] > 4 * model.bandwidth[0]).all()
    assert model.cv_score <= ls.select_bandwidth(x, y).cv_score * (1 + 1e-9)
    assert model.cv_score == pytest.approx(ls.LocalPolynomial(bandwidth=model.bandwidth).fit(x, y).cv_score)


@pytest.mark.parametrize(
    ("arguments", "n", "message"),
    [
        ({"bandwidth": "plugin", "degree": 2}, 50, "is for degree 1"),
        ({"bandwidth": "plugin"}, 5, "needs 7 distinct"),
        ({"bandwidth": "aicc"}, 3, "by AICc from 3"),
        ({"bandwidth": [1, 2]}, 50, "2 entries, but x has 1"),
        ({"bandwidth": [1, 0]}, 50, "positive number"),
        ({"bandwidth": 1e-9, "degree": "cv"}, 50, "No degree"),
    ],
)
def test_bad_input_is_explained(arguments, n, message):
    with pytest.raises(ls.InputError, match=message):
        ls.LocalPolynomial(**arguments).fit(*wave(n))
