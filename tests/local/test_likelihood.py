"""Local likelihood, against a general optimiser on each window."""

import numpy as np
import pytest
from local.definitions import KERNELS, kernel_weights, span_bandwidth, trimmed_deviations
from scipy.special import expit, xlogy

import lissom as ls

MEANS = {"binomial": expit, "poisson": np.exp, "gamma": np.exp}
FAMILIES = {"binomial": ls.Binomial(), "poisson": ls.Poisson(), "gamma": ls.Gamma()}


def simulate(family, eta, rng):
    """The response and its weights."""
    weights, mean = rng.integers(1, 4, len(eta)), MEANS[family](eta)
    if family == "gamma":
        return rng.gamma(3 * weights, mean / (3 * weights)), weights
    return (rng.binomial(weights, mean) if family == "binomial" else rng.poisson(weights * mean)) / weights, weights


def local_glm(family, design, y, weights):
    """Fisher scoring from zero, in short steps. Also the last weighted design, for variances."""
    design, y, weights, b = design[weights > 0], y[weights > 0], weights[weights > 0], np.zeros(design.shape[1])
    for _ in range(300):
        mean = MEANS[family](design @ b)
        information = {"binomial": mean * (1 - mean), "poisson": mean, "gamma": y / mean}[family]
        score = y / mean - 1 if family == "gamma" else y - mean
        step = np.linalg.solve(design.T * (weights * information) @ design, design.T @ (weights * score))
        b += step / max(1, np.abs(design @ step).max())
        if np.abs(step).max() < 1e-11:
            return b
    raise AssertionError("The reference fit did not converge.")


def on_line(family, x, y, weights, target, h, degree, kernel):
    u = (x - target) / h
    return local_glm(family, np.vander(u, degree + 1, increasing=True), y, weights * kernel_weights(kernel, np.abs(u)))


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [300, 3000])
def test_equals_the_fit_to_each_window(family, kernel, n):
    rng = np.random.default_rng([n, len(family), len(kernel), ord(kernel[3])])
    x, degree = rng.beta(2, 2, n).round(rng.choice([2, 12])), rng.integers(4)
    y, weights = simulate(family, 2 * np.sin(6 * x), rng)
    for window in ({"bandwidth": rng.uniform(0.4, 0.8)}, {"span": rng.uniform(0.5, 1)}):
        model = ls.LocalPolynomial(degree, kernel, family=family, **window).fit(x, y, weights)
        slopes = model.predict(x, derivative=min(degree, 1), scale="link")
        for i in rng.choice(n, 4):
            h = model.bandwidth or span_bandwidth(x, x[i], model.span)
            b = on_line(family, x, y, weights, x[i], h, degree, kernel)
            assert model.fitted_values[i] == pytest.approx(MEANS[family](b[0]), rel=1e-6)
            assert slopes[i] == pytest.approx(b[1] / h if degree else b[0], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("family", MEANS)
def test_proxies_keep_up_with_a_steep_predictor(family):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 6000)
    y, weights = simulate(family, {"binomial": 60, "poisson": 8, "gamma": 20}[family] * x, rng)
    model = ls.LocalPolynomial(bandwidth=1.5, family=family).fit(x, y, weights)
    for i in np.abs(x).argsort()[[0, 200]]:
        expected = MEANS[family](on_line(family, x, y, weights, x[i], 1.5, 1, "epanechnikov")[0])
        assert model.fitted_values[i] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("left_out", ["row", "groups", "gap"])
def test_the_score_is_that_of_really_deleting(family, left_out):
    rng = np.random.default_rng(len(family))
    x, groups = rng.uniform(size=150).round(2), rng.integers(0, 20, 150)
    y, weights = simulate(family, np.sin(6 * x), rng)
    options = {"row": {}, "groups": {"groups": groups}, "gap": {"gap": 0.025}}[left_out]
    kept = {"row": ~np.eye(150, dtype=bool), "groups": groups[:, None] != groups, "gap": abs(x[:, None] - x) > 0.025}
    means = [
        MEANS[family](on_line(family, x, y, weights * others, t, 0.3, 1, "epanechnikov")[0])
        for t, others in zip(x, kept[left_out], strict=True)
    ]
    result = ls.select_bandwidth(x, y, [0.3], weights=weights, family=family, **options)
    expected = FAMILIES[family].deviance(y, means, weights) / weights.sum()
    assert result.cv_score == pytest.approx(expected, rel=3e-3 if left_out == "row" else 1e-7)


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("degree", [1, 2])
def test_two_covariates(family, degree):
    rng = np.random.default_rng(degree)
    x = rng.uniform(size=(400, 2)) * [1, 100]
    y, weights = simulate(family, np.sin(3 * x[:, 0]) - x[:, 1] / 100, rng)
    model, scaled = ls.LocalPolynomial(degree, bandwidth=3, family=family).fit(x, y, weights), x / trimmed_deviations(x)
    for i in range(0, 400, 80):
        a, b = (scaled - scaled[i]).T
        design = np.column_stack([a**0, a, b, a * a, a * b, b * b][: 3 * degree])
        fit = local_glm(family, design, y, weights * KERNELS["epanechnikov"](np.hypot(a, b) / 3))
        assert model.fitted_values[i] == pytest.approx(MEANS[family](fit[0]), rel=1e-6)
        slope = model.predict(x[[i]], derivative=(0, 1), scale="link")
        assert slope == pytest.approx(fit[2] / trimmed_deviations(x)[1], rel=1e-5)


@pytest.mark.parametrize("window", [{}, {"bandwidth": 0.1}, {"span": 0.3, "degree": 2}, {"bandwidth": 5, "degree": 3}])
@pytest.mark.parametrize(("n", "options"), [(60, {}), (500, {}), (100, {"groups": np.arange(100) % 10})])
def test_separated_windows_have_finite_fits_and_useful_bands(window, n, options):
    x = np.linspace(0, 1, n)
    model = ls.LocalPolynomial(family="binomial", **window).fit(x, x > 0.5, **options)
    table = model.interval([0.1, 0.3, 0.7, 0.9])
    assert model.fitted_values.min() > 0
    assert model.fitted_values.max() < 1
    assert np.isfinite(model.cv_score)
    np.testing.assert_allclose(table["fit"], [0, 0, 1, 1], atol=0.02)
    assert (table["lower"] <= table["fit"]).all()
    assert (table["fit"] <= table["upper"]).all()
    assert (table["upper"] - table["lower"] < 0.6).all()


@pytest.mark.parametrize(("later", "events"), [(0, 0), (4, 0.1)])
def test_a_window_without_events_has_a_small_rate_and_a_score_limit(later, events):
    model = ls.LocalPolynomial(0, "uniform", 9.5, family="poisson").fit(np.arange(100), np.repeat([0, later], 50))
    fit, upper = (19 * model.interval([20])[name][0] for name in ("fit", "upper"))
    assert (fit, (upper - fit) / upper**0.5) == pytest.approx((events, 1.96), abs=1e-4)


def test_a_wide_window_is_the_glm():
    rng = np.random.default_rng(0)
    data = {"x": (x := rng.normal(size=200)), "y": np.where(rng.uniform(size=200) < expit(x), "yes", "no")}
    local = ls.LocalPolynomial(1, "uniform", 100, family=ls.Binomial()).fit(x, data["y"])
    glm = ls.GAM("y ~ x", "binomial").fit(data)
    assert local.edf == pytest.approx(2, abs=1e-4)
    for name, values in local.interval(x).items():
        np.testing.assert_allclose(values, glm.interval(data)[name], rtol=1e-4)
    p = local.fitted_values
    np.testing.assert_allclose(local.predict(x, derivative=1), glm.coefficients[1] * p * (1 - p), rtol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_the_response_do_not_matter(family, unit):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=200)
    y, _ = simulate(family, 1 + np.sin(6 * x), rng)
    plain, scaled = (ls.LocalPolynomial(family=family).fit(x, u * y) for u in (1, unit))
    np.testing.assert_allclose(scaled.fitted_values, unit * plain.fitted_values, rtol=1e-6)


def test_a_thin_window_lowers_the_degree():
    x, y = np.repeat([0.0, 1, 5], 4), [1, 2, 3, 2, 4, 4, 5, 3, 9, 7, 8, 8]
    model = ls.LocalPolynomial(2, bandwidth=2, family="poisson").fit(x, y)
    np.testing.assert_allclose(model.predict([0, 0.5, 1, 5]), [2, 8**0.5, 4, 8], rtol=1e-7)
    assert model.cv_score == np.inf


def test_the_deviance_is_the_binomial_one():
    model = ls.LocalPolynomial(0, "uniform", 9, family="binomial").fit([1, 2, 3, 4], y := np.array([0, 1, 1, 0]))
    p = y - model.loo_residuals
    assert model.cv_score == pytest.approx(-2 * np.mean(xlogy(y, p) + xlogy(1 - y, 1 - p)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ls.LocalPolynomial(family="tweedie"), "takes the families"),
        (lambda: ls.LocalPolynomial(family=ls.Binomial(link="probit")), "default link"),
        (lambda: ls.LocalPolynomial(family="poison"), "Did you mean 'poisson'"),
        (lambda: ls.LocalPolynomial(family="poisson", robust=True), "robust=True is for the Gaussian"),
        (lambda: ls.LocalPolynomial(family="binomial").fit([1, 2, 3], [0, 1, 2]), "between 0 and 1"),
        (lambda: ls.LocalPolynomial(family="gamma").fit([1, 2, 3], [0, 1, 2]), "holds 0"),
        (lambda: ls.LocalPolynomial(family="binomial").fit([1, 2, 3], list("abc")), "holds text"),
        (lambda: ls.LocalPolynomial(family="gamma").fit([1, 2, 3], [1, 1, 2]).interval([2], derivative=1), "link"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ls.InputError, match=message):
        call()
