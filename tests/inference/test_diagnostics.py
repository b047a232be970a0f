import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

import lissom as ls
from lissom.inference.k_index import _geary, _neighbours


def series(n=600, frequency=1, correlation=0.0):
    rng = np.random.default_rng(3)
    x, noise = rng.uniform(size=n), signal.lfilter([0.3], [1, -correlation], rng.normal(size=n))
    return {"x": x, "z": rng.uniform(size=n), "y": np.sin(2 * np.pi * frequency * x) + noise}


def test_a_sound_fit_gets_no_warning():
    check = ls.GAM("y ~ s(x) + s(z)").fit(series(), method="REML").check()
    assert (check.converged, check.raise_k, check.autocorrelated) == (True, [], False)
    assert "Raise k" not in str(check)


@pytest.mark.parametrize("frequency", [4.5, 15])
def test_a_small_basis_is_named(frequency):
    data = series(frequency=frequency)
    check = ls.GAM("y ~ s(x) + s(z)").fit(data, method="REML").check()
    assert check.raise_k == ["s(x)"]
    assert "Raise k for s(x)" in str(check)
    assert ls.GAM("y ~ s(x, k=80) + s(z)").fit(data, method="REML").check().raise_k == []


def test_autocorrelation_is_measured_across_shards():
    model = ls.GAM("y ~ s(x)").fit(series(60_000, correlation=0.6))
    check, residuals = model.check(), model.residuals()
    assert check.autocorrelation == pytest.approx(residuals[1:] @ residuals[:-1] / (residuals @ residuals), rel=1e-9)
    assert check.autocorrelated
    assert "neighbours=" in str(check)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_the_k_index_has_the_p_value_of_shuffling(dimensions):
    rng = np.random.default_rng(0)
    points = rng.uniform(size=(300, dimensions))
    residuals, (first, second) = rng.gamma(4, size=300) - 4 + 0.5 * np.sin(9 * points[:, 0]), _neighbours(points)
    shuffles = rng.permuted(np.tile(residuals, (4000, 1)), axis=1)
    indices = ((shuffles[:, first] - shuffles[:, second]) ** 2).mean(axis=1) / 2 / np.mean(residuals**2)
    index, p_value = _geary(residuals, first, second)
    assert stats.norm.ppf(p_value) == pytest.approx((index - indices.mean()) / indices.std(), rel=0.04, abs=0.04)


@pytest.mark.parametrize("terms", ["s(g, bs='re')", "s(g, bs='re') + s(g, z, bs='re')", "s(z, g, bs='fs', k=4)"])
@pytest.mark.parametrize("levels", [6, 110])
def test_concurvity_matches_its_definition(terms, levels):
    data = series(880)
    data["g"] = (np.arange(880) % levels).astype(str)
    data["y"] = data["y"] + np.sin(np.arange(880) % levels) * (data["z"] + 0.3)
    model = ls.GAM(f"y ~ s(x) + {terms}").fit(data, method="REML")
    matrix, table, pairs = model.design_matrix(data), model.concurvity(), model.concurvity(pairwise=True)
    labels = np.array([name.rsplit(".")[0] if "." in name else "parametric" for name in model.coefficient_names])

    def measures(term, others):
        own, b = matrix[:, labels == term], model.coefficients[labels == term]
        basis = linalg.orth(matrix[:, others])
        worst, mimicked = linalg.norm(basis.T @ linalg.orth(own), 2) ** 2, basis.T @ own
        return worst, np.sum((mimicked @ b) ** 2) / np.sum((own @ b) ** 2), np.sum(mimicked**2) / np.sum(own**2)

    for term, *found in zip(*table.table.values(), strict=True):
        assert_allclose(found, measures(term, labels != term), atol=1e-6)
    for term, other, *found in list(zip(*pairs.table.values(), strict=True))[-2:]:
        assert_allclose(found, measures(term, labels == other), atol=1e-6)


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma"])
def test_quantile_residuals_of_the_true_model_are_normal(family):
    x, rng = np.random.default_rng(0).uniform(size=3000), np.random.default_rng(1)
    draws = {"poisson": rng.poisson(np.exp(x - 1)), "binomial": rng.uniform(size=3000) < 1 / (1 + np.exp(-x))}
    model = ls.GAM("y ~ x", family).fit({"x": x, "y": draws.get(family, rng.gamma(2, np.exp(x)))})
    residuals = model.residuals("quantile")
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(residuals, x)[0, 1]) < 0.05  # x came from the same seed as the default
    assert np.array_equal(residuals, model.residuals("quantile"))


def test_autocorrelation_is_named_before_the_pattern_that_it_leaves():
    noise = np.convolve(np.random.default_rng(0).normal(size=500), 0.7 ** np.arange(30), "same")
    advice = ls.GAM("y ~ s(t)").fit({"t": np.arange(500), "y": noise}).check().advice
    assert advice[0].startswith("The residuals are autocorrelated")
    assert advice[-1].startswith("Autocorrelation alone can leave the pattern seen along s(t)")
