"""Two and three covariates."""

import numpy as np
import pytest
from local.definitions import KERNELS, coefficients_in_space, span_bandwidth, trimmed_deviations

import lissom as ls
from lissom.local.space.sites import Space


def surface(n, dimension, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, dimension))
    x[: n // 10] = x[-(n // 10) :]
    y = np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1]) + rng.normal(0, 0.1, n)
    return x * [1, 3e7, 0.01][:dimension] + [0, 1.7e9, 0][:dimension], y, rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("degree", range(4))
def test_equals_deleting_each_row(kernel, dimension, degree):
    x, y, weights = surface(280, dimension, degree)
    scaled = (x - x[0]) / trimmed_deviations(x)
    for window in ({"bandwidth": 0.6 + 0.7 * degree}, {"span": 0.3}):
        model = ls.LocalPolynomial(degree, kernel, **window).fit(x, y, weights)
        for i in range(0, len(x), 40):
            h = model.bandwidth or span_bandwidth(scaled, scaled[i], model.span)
            fit = coefficients_in_space(scaled, y, weights * (np.arange(len(x)) != i), scaled[i], h, degree, kernel)
            expected = y[i] - fit[(0,) * dimension] if fit else np.nan
            np.testing.assert_allclose(model.loo_residuals[i], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("kernel", ["epanechnikov", "biweight", "triweight"])
@pytest.mark.parametrize(("dimension", "degree"), [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
@pytest.mark.parametrize("window", [{"bandwidth": 0.8}, {"bandwidth": 3}, {"bandwidth": 50}, {"span": 0.4}], ids=str)
def test_sums_over_wide_windows_equal_direct_fits(kernel, dimension, degree, window, monkeypatch):
    x, y, weights = surface(700, dimension)
    quick = ls.LocalPolynomial(degree, kernel, **window).fit(x, y, weights).loo_residuals
    monkeypatch.setattr("lissom.local.space.sites._FEWEST_FOR_SUMS", np.inf)
    direct = ls.LocalPolynomial(degree, kernel, **window).fit(x, y, weights).loo_residuals
    np.testing.assert_allclose(quick, direct, rtol=0, atol=1e-9)


def test_partial_derivatives_are_in_the_units_of_x():
    x = np.random.default_rng(0).normal(size=(200, 2)) * [1, 50]
    a, b = x.T
    model = ls.LocalPolynomial(2, span=0.5).fit(x, a * a + 3 * a * b - b)
    for orders, expected in {(1, 0): 2 * a + 3 * b, (0, 1): 3 * a - 1, (1, 1): 3, (2, 0): 2, (0, 2): 0}.items():
        np.testing.assert_allclose(model.predict(x, derivative=orders), expected, atol=1e-7)


def test_points_on_a_line_do_not_determine_a_plane():
    a, b = np.meshgrid(np.arange(30.0), [0.0, 1.0, 2.0])
    x, y = np.column_stack([a.ravel(), b.ravel()]), np.sin(a.ravel() / 5)
    result = ls.select_bandwidth(x, y)
    assert result.candidates[0] == pytest.approx(1 / trimmed_deviations(x)[1], rel=2e-3)
    thin = ls.LocalPolynomial(1, bandwidth=0.9 * result.candidates[0]).fit(x, y)
    assert thin.cv_score == np.inf
    np.testing.assert_allclose(thin.fitted_values, ls.LocalPolynomial(0, None, thin.bandwidth).fit(x, y).fitted_values)


def test_collinear_columns_lower_the_degree():
    a = np.random.default_rng(0).uniform(size=80)
    with pytest.warns(ls.DataWarning, match="lowered to 0"):
        model = ls.LocalPolynomial().fit(np.column_stack([a, 7 - 0.3 * a]), a)
    np.testing.assert_allclose(model.fitted_values, a, atol=0.05)


def test_a_far_row_does_not_hide_the_rank_of_the_rest():
    x = np.vstack([np.random.default_rng(0).uniform(size=(60, 2)), [1e5, 2e5]])
    model = ls.LocalPolynomial(2, span=0.5).fit(x, x[:, 0] * x[:, 1])
    assert abs(model.loo_residuals[-1]) < 1e-6 * 2e10


def test_search_is_as_good_as_a_dense_grid():
    x, y, _ = surface(150, 2)
    assert ls.select_bandwidth(x, y).cv_score <= 1.002 * ls.select_bandwidth(x, y, np.geomspace(0.3, 8, 150)).cv_score


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("huge", [1e12, 1e30])
@pytest.mark.parametrize("window", [{"bandwidth": 1.5}, {"span": 0.3}], ids=str)
def test_a_huge_response_does_not_reach_windows_that_lack_it(dimension, huge, window):
    x, y, weights = surface(700, dimension)
    scaled = (x - x.min(axis=0)) / trimmed_deviations(x)
    corner = scaled.sum(axis=1).argmin()
    y[corner] = huge
    model = ls.LocalPolynomial(1, "epanechnikov", **window).fit(x, y, weights)
    for i in np.flatnonzero(np.linalg.norm(scaled - scaled[corner], axis=1) > 3)[::10]:
        h = model.bandwidth or span_bandwidth(scaled, scaled[i], model.span)
        fit = coefficients_in_space(scaled, y, weights, scaled[i], h, 1, "epanechnikov")
        assert model.fitted_values[i] == pytest.approx(fit[(0,) * dimension], abs=1e-9)


def test_collinear_columns_are_named_in_a_given_window():
    u = np.linspace(0, 1, 50)
    with pytest.warns(ls.DataWarning, match="collinear"):
        ls.LocalPolynomial(span=0.5).fit(np.column_stack([u, 0.3 * u]), u**2)


def test_nearly_collinear_columns_do_not_swing_at_the_edge_of_their_range():
    u, v, noise = np.random.default_rng(0).uniform(size=(3, 400))
    model = ls.LocalPolynomial().fit(np.column_stack([u, u + v / 50]), np.sin(6 * u) + 2 * noise)
    assert np.abs(model.predict(np.mgrid[0:1:21j, 0:1:21j].reshape(2, -1).T)).max() < 5


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("layout", [np.asarray, np.round, np.exp, lambda x: x / 1e6 + np.sign(x)])
def test_ranked_distances_are_those_of_a_sort(dimension, layout):
    points = layout(2 * np.random.default_rng(dimension).normal(size=(700, dimension)))
    ordered = np.sort(np.linalg.norm(points[:, None] - points, axis=2))
    for rank in (1, 2, 40, 350, 700):
        np.testing.assert_allclose(Space.neighbour_distance(points, points, rank), ordered[:, rank - 1], rtol=1e-13)
