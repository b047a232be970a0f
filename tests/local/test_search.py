"""Choosing bandwidths and spans."""

import numpy as np
import pytest
from local.definitions import KERNELS, wave

import lissom as ls


def test_scores_keep_the_order_of_the_candidates():
    x = np.arange(4.0)
    result = ls.select_bandwidth(x, x, [3.1, 1.9, 0.5, 1.1], degree=0, kernel="uniform")
    np.testing.assert_allclose(result.scores, [20 / 9, 1 / 2, np.inf, 1 / 2])
    assert (result.bandwidth, result.cv_score) == (1.9, pytest.approx(0.5))


@pytest.mark.parametrize(("kernel", "smallest"), [("epanechnikov", 6), ("uniform", 6), ("gaussian", 0.75)])
def test_the_smallest_usable_bandwidth_is_named_and_searched(kernel, smallest):
    x, y = [0, 0, 2, 3, 4, 9], [1, 2, 1, 3, 2, 5]
    with pytest.raises(ls.FitError, match=f"smallest usable bandwidth is about {smallest}"):
        ls.select_bandwidth(x, y, [0.99 * smallest], kernel=kernel)
    result = ls.select_bandwidth(x, y, kernel=kernel)
    np.testing.assert_allclose(result.candidates[[0, -1]], [smallest, 18], rtol=1e-5)
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [40, 400])
def test_search_is_as_good_as_a_dense_grid(kernel, n):
    for seed in range(3):
        x, y = wave(n, seed, noise=0.5)
        dense = ls.select_bandwidth(x, y, np.geomspace(0.005, 2, 300), degree=seed, kernel=kernel)
        assert ls.select_bandwidth(x, y, degree=seed, kernel=kernel).cv_score <= dense.cv_score * 1.002


def test_the_chosen_span_is_the_best_of_all():
    x, y = wave(70)
    model = ls.LocalPolynomial(2, span="cv").fit(x, y)
    scores = [ls.LocalPolynomial(2, span=rank / 70).fit(x, y).cv_score for rank in range(1, 71)]
    assert (model.bandwidth, model.kernel) == (None, "tricube")
    assert model.span == pytest.approx((np.argmin(scores) + 1) / 70)


def test_ordinary_data_get_a_bandwidth_in_their_own_units():
    x, y = wave(500)
    model, chosen = ls.LocalPolynomial().fit(x, y), ls.select_bandwidth(x, y)
    assert (model.bandwidth, model.span) == (chosen.bandwidth, None)
    assert model.cv_score == pytest.approx(chosen.cv_score)
    assert ls.LocalPolynomial().fit(1.7e9 + 3e7 * x, 5 - 1e3 * y).bandwidth == pytest.approx(3e7 * model.bandwidth)


@pytest.mark.parametrize("degree", [0, 1])
def test_isolated_rows_lead_to_a_span(degree):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 1000)
    truth = np.sin(3 * x) * np.exp(-x / 3)
    y = truth + rng.normal(0, 0.1, 1000)
    model = ls.LocalPolynomial(degree).fit(x, y)
    assert model.bandwidth is None
    assert model.cv_score < ls.select_bandwidth(x, y, degree=degree).cv_score
    assert np.sqrt(np.mean((model.fitted_values - truth) ** 2)) < 0.04


@pytest.mark.parametrize("options", [{}, {"degree": 3}, {"kernel": "gaussian"}])
@pytest.mark.parametrize("far", [[1e9], [-50, 1e3, 2e3]])
def test_far_rows_do_not_spoil_the_fit_of_the_rest(options, far):
    x, y = wave(300, noise=0.1)
    model = ls.LocalPolynomial(**options).fit([*x, *far], [*y, *np.zeros(len(far))])
    assert np.sqrt(np.mean((model.predict(x) - np.sin(2 * np.pi * x)) ** 2)) < 0.04


def test_every_step_of_the_uniform_kernel_is_tried_on_few_rows():
    for seed in range(5):
        x, y = wave(20, seed, noise=0.5)
        steps = np.abs(x[:, None] - x)[np.triu_indices(20, 1)]
        best = ls.select_bandwidth(x, y, steps, kernel="uniform").cv_score
        assert ls.select_bandwidth(x, y, kernel="uniform").cv_score == pytest.approx(best)


def test_an_exact_line_gets_the_widest_window():
    x = wave(100)[0]
    assert ls.select_bandwidth(x, 3 * x + 100).bandwidth == pytest.approx(2 * np.ptp(x))


@pytest.mark.parametrize("span", [None, "cv"])
def test_too_few_distinct_values_lower_the_degree(span):
    with pytest.warns(ls.DataWarning, match="lowered to 0"):
        model = ls.LocalPolynomial(2, span=span).fit([5, 5, 5], [1, 2, 6])
    assert model.degree == 0
    np.testing.assert_allclose(model.fitted_values, 3)


def test_one_row_cannot_be_cross_validated():
    with pytest.raises(ls.FitError, match="1 usable row"):
        ls.LocalPolynomial().fit([1], [2])
