"""Fits of classes, excess zeros, censored rows and skewed responses, against mgcv, pscl, survival and MASS."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, gamma

import lissom as ls

BANDS = "Surv(low, high, type='interval2')"
SMOOTH = {
    "ordinal": "grade ~ s(x) + z",
    "multinomial": "kind ~ s(x) + z",
    "hurdle_poisson": ["count ~ s(x) + z", "~ s(x) + z"],
    "censored_normal": f"{BANDS} ~ s(x) + z",
    "censored_logistic": f"{BANDS} ~ s(x) + z",
    "gev": ["peak ~ s(x) + z", "~ z"],
    "sinh_arcsinh": ["skewed ~ s(x) + z", "~ z"],
}


@pytest.mark.parametrize("family", SMOOTH)
def test_smooth_fits_match_mgcv(family, rows, r_fits):
    model, expected = ls.GAM(SMOOTH[family], family).fit(rows), r_fits["smooth"][family]
    link, mean = model.interval(rows[:12], scale="link"), model.interval(rows[:12])
    assert model.converged
    assert model.edf == pytest.approx(expected["edf"], abs=0.02)
    assert_allclose((link["fit"] - expected["link"]) / expected["se"], 0, atol=0.01)
    assert_allclose(link["se"], expected["se"], rtol=0.005)
    if "mean" in expected:
        assert_allclose(model.predict(rows[:12]), expected["mean"], rtol=0.002)
        assert_allclose(mean["fit"], np.ravel(expected["mean"]), rtol=0.002)


@pytest.mark.parametrize(
    ("response", "family"), [("count", "zero_inflated_poisson"), ("spread", "zero_inflated_negative_binomial")]
)
def test_zero_inflated_fits_match_pscl(response, family, rows, r_fits):
    model = ls.GAM([f"{response} ~ x + z", "~ x + z"], family).fit(rows, method="ML")
    expected = r_fits["inflated"][family]
    assert_allclose(model.coefficients, expected["coefficients"], atol=1e-4)
    assert_allclose(model.predict(rows[:12]), expected["mean"], rtol=1e-4)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("Surv(time, died)", "weibull"),
        (BANDS, "censored_normal"),
        ("Surv(time, died, type='left')", "censored_logistic"),
    ],
)
def test_censored_fits_match_survreg(response, family, rows, r_fits):
    model, expected = ls.GAM(f"{response} ~ x + z", family).fit(rows, weights="w", method="ML"), r_fits["timed"][family]
    assert_allclose(model.coefficients, expected["coefficients"], atol=1e-5)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)
    assert_allclose(model.quantiles(rows[:12], [0.1, 0.8]), expected["quantiles"], rtol=1e-4, atol=1e-5)
    assert_allclose(model.survival(rows[:1], expected["quantiles"][0]), [[0.9, 0.2]], atol=1e-5)


def delta_method(function, estimates, covariance):
    steps = 1e-6 * np.eye(len(estimates))
    slopes = np.array([np.ravel(function(estimates + h) - function(estimates - h)) / 2e-6 for h in steps])
    return np.sqrt(np.einsum("ji,jk,ki->i", slopes, covariance, slopes))


def test_the_error_of_a_weibull_mean_includes_that_of_the_shape(rows, r_fits):
    model, expected = ls.GAM("Surv(time, died) ~ x + z", "weibull"), r_fits["timed"]["weibull"]
    band, new = model.fit(rows, weights="w", method="ML").interval(rows[:12]), rows[["x", "z"]][:12].to_numpy()

    def mean(b):
        return np.exp(b[0] + new @ b[1:3]) * gamma(1 + np.exp(b[3]))

    estimates = np.r_[expected["coefficients"], np.log(expected["spread"])]
    assert_allclose(band["fit"], mean(estimates), rtol=1e-4)
    assert_allclose(band["se"], delta_method(mean, estimates, expected["covariance"]), rtol=1e-3)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_ordinal_fits_match_polr(link, rows, r_fits):
    model = ls.GAM("grade ~ x + z", ls.Ordinal(link)).fit(rows, weights="w", method="ML")
    expected, (intercept, *slopes) = r_fits["graded"][link], model.coefficients
    assert_allclose(slopes, expected["slopes"], atol=1e-4)
    assert_allclose(model.family.cut_points - intercept, expected["cuts"], atol=1e-4)
    assert_allclose(model.predict(rows[:12]), expected["mean"], atol=1e-4)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)


def test_the_errors_of_ordinal_probabilities_include_those_of_the_cut_points(rows, r_fits):
    model, expected = ls.GAM("grade ~ x + z", "ordinal").fit(rows, weights="w", method="ML"), r_fits["graded"]["logit"]
    new = rows[["x", "z"]][:12].to_numpy()

    def probabilities(b):
        return np.diff(expit(b[2:] - (new @ b[:2])[:, None]), prepend=0, append=1)

    se = delta_method(probabilities, np.r_[expected["slopes"], expected["cuts"]], expected["covariance"])
    assert_allclose(model.interval(rows[:12])["se"], se, rtol=1e-3)


@pytest.mark.parametrize("family", ["multinomial", "hurdle_poisson", "gev", "sinh_arcsinh"])
def test_the_error_of_a_mean_uses_the_joint_covariance(family, rows):
    model = ls.GAM(SMOOTH[family], family).fit(rows)
    matrix, names = model.design_matrix(rows[:12]), model.coefficient_names
    marks = [int(re.sub(r"^s\.?(\d?)\(.*|^.*?(?:\.(\d))?$", r"0\1\2", name)) for name in names]

    def mean(b):
        return model.family.mean([matrix @ (b * np.equal(marks, k)) for k in range(model.family.n_predictors)])

    assert_allclose(mean(model.coefficients), model.predict(rows[:12]))
    assert_allclose(
        model.interval(rows[:12])["se"], delta_method(mean, model.coefficients, model.covariance), rtol=1e-5
    )
