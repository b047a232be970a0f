"""Inference against what mgcv gives for the same data and formulas. mgcv_reference.R wrote the numbers."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls

REFERENCE = json.loads(Path(__file__).with_name("mgcv_reference.json").read_text())
DATA, CASES = REFERENCE["data"], REFERENCE["cases"]
# The fit itself differs slightly: the smooths of fs have a different null space basis.
EXACT = [name for name in CASES if name != "factor_smooth"]
WITH_RANDOM_EFFECTS = ["random", "crossed", "slopes", "factor_smooth", "poisson"]


@cache
def fitted(name):
    case = CASES[name]
    return ls.GAM(case["formula"], case["family"]).fit(DATA, **case["options"])


def numbers(values):
    return np.array(values, float, ndmin=1)


@pytest.mark.parametrize("name", EXACT)
def test_parametric_table(name):
    table, (terms, *columns) = fitted(name).summary().parametric, CASES[name]["parametric"]
    assert table["term"].tolist() == np.atleast_1d(terms).tolist()
    for key, expected in zip(("estimate", "se", "statistic", "p_value"), columns, strict=True):
        if key != "p_value" or "df" not in table:  # for mixed models, mgcv takes the residual df
            assert_allclose(table[key], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_smooth_table(name):
    table, (terms, edf, ref_df, statistic, p_value) = fitted(name).summary().smooth, CASES[name]["smooth"]
    assert table["term"].tolist() == terms
    assert_allclose(table["edf"], edf, atol=0.05 if name == "factor_smooth" else 0.005)
    # mgcv's rank of 120 for 120 centred levels is rounding error.
    assert_allclose(table["ref_df"], ref_df, atol=1 if name == "slopes" else 0.005)
    # With several random effects mgcv's statistic differs from its paper's, though not its size against the null.
    assert_allclose(table["p_value"], p_value, rtol=0.1 if name == "crossed" else 0.01, atol=1e-4)
    clear = numbers(p_value) < 1e-6  # elsewhere the statistic depends on the arbitrary sign of an eigenvector
    assert_allclose(table["statistic"][clear], numbers(statistic)[clear], rtol=0.005)


@pytest.mark.parametrize("name", EXACT)
def test_measures_of_fit(name):
    model, case = fitted(name), CASES[name]
    summary = model.summary()
    assert model.deviance == pytest.approx(case["deviance"], rel=1e-4)
    if name == "beta":  # mgcv stops at the mean response, which is not the best constant
        assert 0.995 * case["null_deviance"] < summary.null_deviance < case["null_deviance"]
    else:
        assert summary.null_deviance == pytest.approx(case["null_deviance"], rel=1e-5)
    if case["r_squared"] is not None:
        assert summary.r_squared == pytest.approx(case["r_squared"], abs=1e-4)
    assert_allclose(model.log_likelihood, numbers(case["log_likelihood"]), atol=0.005)
    # One term of mgcv's correction to the edf depends on its basis.
    slack = 1e-3 if name == "gcv" else 0.4
    assert_allclose(model.aic, numbers(case["aic"]), atol=2 * slack)
    assert_allclose(model.bic, numbers(case["bic"]), atol=np.log(model.n_obs) * slack)


@pytest.mark.parametrize("name", [name for name in WITH_RANDOM_EFFECTS if name != "factor_smooth"])
def test_standard_deviations_of_random_effects(name):
    table, (terms, *columns) = fitted(name).summary().variance_components, CASES[name]["components"]
    assert table["term"].tolist() == terms
    chosen = np.isin(terms, ["s(h)", "s(many)", "scale"])
    for key, expected in zip(("sd", "lower", "upper"), columns, strict=True):
        assert_allclose(table[key][chosen], numbers(expected)[chosen], rtol=0.01)


@pytest.mark.parametrize("name", ["additive", "weighted_ml", "by_factor", "gamma", "negative_binomial"])
def test_variance_components_of_curves(name):
    table, (_, sd, lower, upper) = fitted(name).summary().variance_components, CASES[name]["components_of_sp"]
    flat = table["upper"] == np.inf
    assert (np.nan_to_num(numbers(upper), nan=np.inf)[flat] > 1e6).all()
    assert not table["lower"][flat].any()
    for key, expected in (("sd", sd), ("lower", lower), ("upper", upper)):
        assert_allclose(table[key][~flat], numbers(expected)[~flat], rtol=0.02)


@pytest.mark.parametrize("name", [n for n in CASES if n not in (*WITH_RANDOM_EFFECTS, "location_scale")])
def test_concurvity(name):
    """mgcv's is right only where the model matrix has full rank, so other models are tested by the definition."""
    table = fitted(name).concurvity()
    for term, worst, observed in list(zip(table["term"], table["worst"], table["observed"], strict=True))[1:]:
        assert_allclose([worst, observed], CASES[name]["concurvity"][term][:2], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in EXACT if name != "by_factor"])
def test_basis_check(name):
    table, (terms, k, _, index) = fitted(name).check().basis, CASES[name]["k_check"]
    assert table["k"].tolist() == k
    assert np.array_equal(np.isnan(table["k_index"]), np.isnan(numbers(index)))
    untied = np.isin(terms, ["s(x)", "s(u)", "s(v)"])
    assert_allclose(table["k_index"][untied], numbers(index)[untied], atol=1e-3)


@pytest.mark.parametrize("name", EXACT)
def test_residuals_and_leverage(name):
    model, case = fitted(name), CASES[name]
    for kind, expected in case["residuals"].items():
        assert_allclose(model.residuals(kind)[:6], expected, atol=2e-4)
    assert model.leverage.sum() == pytest.approx(model.edf, abs=1e-5)
    if case["leverage"]:
        assert_allclose(model.leverage[:6], case["leverage"], atol=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_terms_and_their_errors(name):
    model, case, first = fitted(name), CASES[name], {key: values[:6] for key, values in DATA.items()}
    terms = model.predict_terms(first)
    for label, expected in case["terms"].items():
        assert_allclose(terms[label], expected, atol=2e-4)
        variances = numbers(case["term_se"][label]) ** 2
        own = variances > 0  # a smooth of one level is zero in the rows of the others
        # Where a penalty tends to infinity mgcv's search stops sooner, which leaves a little variance.
        assert_allclose(model.effect(label, first)["se"][own] ** 2, variances[own], rtol=0.005, atol=1e-5)
