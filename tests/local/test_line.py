"""One covariate: the fast paths against the definition."""

import numpy as np
import pytest
from local.definitions import KERNELS, deleted_residual, smoother_row, span_bandwidth, wave

import lissom as ls
from lissom.local.line.sites import Line

LAYOUTS = {
    "even": lambda rng, n: rng.uniform(size=n),
    "tied": lambda rng, n: rng.integers(0, n // 3, n) / (n // 3),
    "gaps": lambda rng, n: rng.choice([0, 0.3, 0.35, 1], n) + rng.normal(size=n) * rng.choice([1e-6, 0.02], n),
    "skewed": lambda rng, n: rng.lognormal(0, 2, n) / 10,
    "outliers": lambda rng, n: np.append(rng.uniform(size=n - 2) * 1e-4, [-0.4, 0.7]),
}


def random_problem(rng, layout, n):
    x = LAYOUTS[layout](rng, n)
    y = np.sin(5 * x) + rng.normal(size=n) + rng.choice([0, 1e4])
    offset, unit = [(0, 1), (1.7e9, 3e7), (-1e6, 10), (0, 1e-20)][rng.integers(4)]
    weights = rng.lognormal(0, rng.choice([0, 1, 4]), n)
    return offset + unit * x, y, weights, unit


def assert_matches_definition(x, y, weights, model, rows):
    residuals, fitted, leverage = model.loo_residuals, model.fitted_values, model.leverage
    for i in rows:
        h = model.bandwidth or span_bandwidth(x, x[i], model.span)
        expected = deleted_residual(x, y, weights, i, h, model.degree, model.kernel)
        np.testing.assert_allclose(residuals[i], expected, rtol=1e-7, atol=1e-8)
        candidates = (smoother_row(x, weights, x[i], h, degree, model.kernel) for degree in range(model.degree, -1, -1))
        row = next(row for row in candidates if row is not None)
        assert fitted[i] - y[i] == pytest.approx(row @ (y - y[i]), abs=1e-8)
        assert leverage[i] == pytest.approx(row[i], rel=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(4))
def test_equals_deleting_each_row(kernel, degree):
    rng = np.random.default_rng([degree, len(kernel), ord(kernel[3])])
    for layout in LAYOUTS:
        x, y, weights, unit = random_problem(rng, layout, 24)
        for window in ({"bandwidth": unit * 10 ** rng.uniform(-1.5, 0.5)}, {"span": rng.uniform(0.1, 1)}):
            model = ls.LocalPolynomial(degree, kernel, **window).fit(x, y, weights)
            assert_matches_definition(x, y, weights, model, range(len(x)))
            score = np.average(model.loo_residuals**2, weights=weights)
            assert model.cv_score == pytest.approx(np.inf if np.isnan(score) else score)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_wide_windows_over_many_rows(kernel, layout):
    rng = np.random.default_rng([len(layout), len(kernel), ord(kernel[3])])
    x, y, weights, unit = random_problem(rng, layout, 1500)
    for window in ({"bandwidth": unit * rng.uniform(0.1, 1)}, {"span": rng.uniform(0.2, 1)}):
        model = ls.LocalPolynomial(rng.integers(1, 4), kernel, **window).fit(x, y, weights)
        assert_matches_definition(x, y, weights, model, [x.argmin(), x.argmax(), 0])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("layout", ["even", "gaps", "outliers"])
def test_derivatives_and_standard_errors(kernel, layout):
    rng = np.random.default_rng([len(layout), len(kernel), ord(kernel[3])])
    x, y, weights, unit = random_problem(rng, layout, 600)
    targets = rng.choice(x, 3) + unit * rng.normal(0, 1e-5, 3)
    for window in ({"bandwidth": unit * 0.45}, {"span": 0.7}):
        degree = rng.integers(1, 4)
        order = rng.integers(degree + 1)
        model = ls.LocalPolynomial(degree, kernel, **window).fit(x, y, weights)
        table = model.interval(targets, derivative=order, variance="constant")
        widths = [model.bandwidth or span_bandwidth(x, t, model.span) for t in targets]
        rows = np.array(
            [smoother_row(x, weights, *at, degree, kernel, order) for at in zip(targets, widths, strict=True)]
        )
        spread = np.sqrt(rows**2 @ (1 / weights))
        expected = rows @ (y - y.mean()) + (order == 0) * y.mean()
        np.testing.assert_allclose(table["fit"], expected, rtol=1e-7, atol=1e-7 * np.abs(rows).sum(axis=1).min())
        np.testing.assert_allclose(table["se"] / table["se"][0], spread / spread[0], rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 0.01},
        {"bandwidth": 0.002, "kernel": "gaussian"},
        {"span": 0.02, "degree": 2},
        {"span": 0.002, "kernel": "gaussian"},
    ],
)
def test_chunks_and_threads_leave_no_seams(options, monkeypatch):
    x, y = wave(30_000)
    x = np.sort(x)
    model = ls.LocalPolynomial(**options).fit(x, y)
    assert_matches_definition(x, y, np.ones(len(x)), model, [0, 11_999, 12_000, 14_999, 15_000, 29_999])
    if model.bandwidth:
        streamed = ls.select_bandwidth(x, y, [model.bandwidth], kernel=model.kernel)
        assert streamed.cv_score == pytest.approx(model.cv_score, rel=1e-12)
    monkeypatch.setenv("LISSOM_THREADS", "1")
    np.testing.assert_array_equal(ls.LocalPolynomial(**options).fit(x, y).fitted_values, model.fitted_values)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(4))
def test_ordinary_data_seldom_need_direct_fits(kernel, degree, monkeypatch):
    counts, direct = [], Line.estimate_directly

    def counting(self, targets, *rest):
        counts.append(len(targets))
        return direct(self, targets, *rest)

    monkeypatch.setattr(Line, "estimate_directly", counting)
    ls.select_bandwidth(*wave(5000), np.geomspace(0.01, 2, 10), degree=degree, kernel=kernel)
    ls.LocalPolynomial(degree, kernel, span=0.1).fit(*wave(5000)).predict(wave(5000, 1)[0])
    assert sum(counts) <= 0.02 * 5000 * 11


@pytest.mark.parametrize("kernel", ["epanechnikov", "tricube"])
def test_a_neighbour_just_inside_the_edge_counts(kernel):
    x, y = np.arange(12) * 0.1, np.random.default_rng(0).normal(size=12)
    model = ls.LocalPolynomial(2, kernel, bandwidth=0.3 * (1 + 1e-7)).fit(x, y)
    assert model.loo_residuals[0] == pytest.approx(y[0] - (3 * y[1] - 3 * y[2] + y[3]), abs=1e-10)


def test_a_tie_far_heavier_than_its_twin_can_be_deleted():
    model = ls.LocalPolynomial(0, bandwidth=0.5).fit([0, 0, 1, 1], [1, 2, 3, 5], weights=[1e20, 1, 1, 1])
    np.testing.assert_allclose(model.loo_residuals, [-1, 1, -2, 2])


def test_the_gaussian_kernel_ends_at_eight():
    x, y = np.array([0, 7.9, 16]), np.array([1.0, 2, 4])
    np.testing.assert_allclose(ls.LocalPolynomial(0, "gaussian", 1).fit(x, y).loo_residuals, [-1, 1, np.nan])


@pytest.mark.parametrize("kernel", KERNELS)
def test_noise_free_polynomials_are_reproduced(kernel):
    x = wave(300)[0]
    model = ls.LocalPolynomial(3, kernel, span=0.2, robust=True).fit(x, x**3 - x)
    for order, expected in enumerate([x**3 - x, 3 * x**2 - 1, 6 * x, 6]):
        np.testing.assert_allclose(model.predict(x, derivative=order), expected, atol=1e-6)
    np.testing.assert_array_equal(model.robustness_weights, 1)
