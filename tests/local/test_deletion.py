"""Leaving out groups and gaps, against really deleting the rows."""

import numpy as np
import pandas as pd
import pytest
from local.definitions import KERNELS, coefficients_in_space, smoother_row, span_bandwidth, trimmed_deviations, wave
from local.test_line import LAYOUTS, random_problem
from local.test_space import surface

import lissom as ls
from lissom.local.line.sites import Line

GROUPINGS = {
    "scattered": lambda rng, x: rng.integers(0, len(x) // 4, len(x)),
    "few": lambda rng, x: rng.integers(0, 3, len(x)),
    "stretches": lambda rng, x: x.argsort().argsort() * 8 // len(x),
    "mixed": lambda rng, x: np.where(rng.uniform(size=len(x)) < 0.5, 0, rng.integers(1, len(x) // 5, len(x))),
}


def assert_matches_deleting(x, y, weights, model, is_kept, rows):
    residuals = model.loo_residuals
    for i in rows:
        h, kept = model.bandwidth or span_bandwidth(x, x[i], model.span), is_kept(i)
        row = smoother_row(x[kept], weights[kept], x[i], h, model.degree, model.kernel)
        expected = np.nan if row is None else row @ (y[i] - y[kept])
        np.testing.assert_allclose(residuals[i], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [40, 1200])
def test_on_a_line(kernel, layout, n):
    rng = np.random.default_rng([n, len(layout), len(kernel), ord(kernel[3])])
    x, y, weights, unit = random_problem(rng, layout, n)
    rows = [x.argmin(), *rng.choice(n, 10 if n < 100 else 1)]
    for window in ({"bandwidth": unit * rng.uniform(0.05, 0.6)}, {"span": rng.uniform(0.1, 0.6)}):
        model = ls.LocalPolynomial(rng.integers(4), kernel, **window)
        groups, gap = GROUPINGS[rng.choice(list(GROUPINGS))](rng, x), unit * 10 ** rng.uniform(-3, -0.7)
        model.fit(x, y, weights, groups=groups)
        assert_matches_deleting(x, y, weights, model, lambda i, groups=groups: groups != groups[i], rows)
        model.fit(x, y, weights, gap=gap)
        assert_matches_deleting(x, y, weights, model, lambda i, gap=gap: np.abs(x - x[i]) > gap, rows)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("degree", range(3))
@pytest.mark.parametrize("grouping", [*GROUPINGS, None])
def test_in_space(dimension, degree, grouping):
    rng = np.random.default_rng([dimension, degree])
    x, y, weights = surface(200, dimension, degree)
    x[:, 1] = (x[:, 1] - 1.7e9) / 1e7
    scaled, groups = x / trimmed_deviations(x), grouping and GROUPINGS[grouping](rng, x[:, 0])
    model = ls.LocalPolynomial(degree, bandwidth=2.5).fit(x, y, weights, groups=groups, gap=0 if grouping else 0.3)
    for i in range(0, len(x), 23):
        kept = groups != groups[i] if grouping else np.linalg.norm(x - x[i], axis=1) > 0.3
        fit = coefficients_in_space(scaled, y, weights * kept, scaled[i], 2.5, degree, "epanechnikov")
        np.testing.assert_allclose(model.loo_residuals[i], y[i] - fit[(0,) * dimension] if fit else np.nan, atol=1e-8)


def test_groups_of_one_row_are_leave_one_out():
    x, y = wave(300)
    alone, plain = ls.select_bandwidth(x.round(2), y, groups=np.arange(300)), ls.select_bandwidth(x.round(2), y)
    assert (alone.bandwidth, alone.cv_score) == pytest.approx((plain.bandwidth, plain.cv_score))


@pytest.mark.parametrize(
    ("kernel", "bandwidths"), [("epanechnikov", [0.02, 0.3]), ("gaussian", [0.0008, 0.002, 0.02, 0.3])]
)
def test_a_gap_is_left_out_by_running_sums(monkeypatch, kernel, bandwidths):
    monkeypatch.setattr(Line, "estimate_directly", lambda *_: pytest.fail("A window's points were visited."))
    assert np.isfinite(ls.select_bandwidth(*wave(30_000), bandwidths, kernel=kernel, gap=0.004).scores).all()


@pytest.mark.parametrize("window", [{"bandwidth": 0.02}, {"span": 0.04}])
@pytest.mark.parametrize("gap", [0.01, 0.08, 0.14, 0.2])
@pytest.mark.parametrize("degree", range(4))
def test_a_gap_that_leaves_only_the_gaussian_tails(window, gap, degree):
    x, y = wave(1500, degree)
    model = ls.LocalPolynomial(degree, "gaussian", **window).fit(x, y, gap=gap)
    assert_matches_deleting(x, y, np.ones(1500), model, lambda i: np.abs(x - x[i]) > gap, range(6))


def test_a_gap_takes_in_its_edge_however_that_rounds():
    steps, y = np.arange(100), wave(100)[1]
    tenths, whole = (ls.select_bandwidth(steps * u, y, [10.5 * u], gap=3 * u).cv_score for u in (0.1, 1))
    assert tenths == pytest.approx(whole, rel=1e-10)


def test_a_gap_stops_autocorrelation_from_narrowing_the_window():
    rng, t = np.random.default_rng(0), np.arange(1000)
    truth = np.sin(t / 100)
    y = truth + np.convolve(rng.normal(0, 0.1, 1009), np.ones(10), "valid")
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(t, "D")
    plain, gapped = (ls.LocalPolynomial().fit(days, y, gap=gap) for gap in (0, pd.Timedelta(days=10)))
    assert plain.bandwidth < 5
    assert gapped.bandwidth > 40
    assert np.std(gapped.fitted_values - truth) < 0.5 * np.std(plain.fitted_values - truth)


@pytest.mark.parametrize("relabel", [str, lambda code: 2**62 + code, lambda code: np.datetime64(int(code), "D")])
def test_any_labels_make_the_same_groups(relabel):
    (x, y), codes = wave(60), np.arange(60) % 7
    scores = [ls.select_bandwidth(x, y, [0.3], groups=g).cv_score for g in (codes, np.array(list(map(relabel, codes))))]
    assert scores[0] == pytest.approx(scores[1])


def test_a_row_without_a_group_is_dropped():
    with pytest.warns(ls.DataWarning, match="groups: 1"):
        assert ls.LocalPolynomial().fit(*wave(41), groups=[None, *"abcd" * 10]).n_obs == 40


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({}, {"gap": -1}, "gap is -1"),
        ({}, {"gap": "wide"}, "gap is 'wide'"),
        ({}, {"gap": None}, "gap is None"),
        ({}, {"gap": 2}, "gap=2 leaves some row no others"),
        ({}, {"groups": [1] * 20}, "one group"),
        ({}, {"groups": "site"}, "groups is the text 'site'"),
        ({}, {"groups": [1, 2]}, "groups has 2"),
        ({}, {"groups": range(20), "gap": 0.1}, "only one of them"),
        ({"bandwidth": "aicc"}, {"gap": 0.1}, "assumes independent rows"),
    ],
)
def test_bad_input_is_explained(arguments, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.LocalPolynomial(**arguments).fit(*wave(20), **options)
