"""Bands against their definitions, and their coverage where the noise is uneven or dependent."""

import numpy as np
import pytest
from local.definitions import KERNELS, smoother_row, wave

import lissom as ls


def hat_matrix(x, weights, targets, model, derivative=0):
    return np.array(
        [smoother_row(x, weights, t, model.bandwidth, model.degree, model.kernel, derivative) for t in targets]
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_local_error_is_a_sandwich_and_the_bootstrap_bias(kernel):
    rng, (x, y) = np.random.default_rng(len(kernel)), wave(40)
    x, weights, degree, targets = x.round(2), rng.uniform(0.5, 2, 40), rng.integers(3), [0.013, 0.5, 0.977]
    model = ls.LocalPolynomial(degree, kernel, 0.355).fit(x, y, weights)
    leftover = np.eye(40) - hat_matrix(x, weights, x, model)
    noise = (leftover @ y) ** 2 / (weights * (leftover**2 @ (1 / weights)))
    for order in range(degree + 1):
        shares = hat_matrix(x, weights, targets, model, order)
        expected = np.sqrt(shares**2 @ noise + (shares @ leftover @ y) ** 2)
        np.testing.assert_allclose(model.interval(targets, derivative=order)["se"], expected, rtol=1e-5)


@pytest.mark.parametrize("kernel", ["epanechnikov", "tricube", "gaussian"])
@pytest.mark.parametrize("dimension", [1, 2])
def test_huge_noise_does_not_reach_windows_that_lack_it(kernel, dimension):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=(3000, dimension)), rng.normal(size=3000)
    bandwidth = (0.03 if dimension == 1 else 0.5) / (5 if kernel == "gaussian" else 1)
    model, targets = ls.LocalPolynomial(1, kernel, bandwidth), x[x[:, 0] > 0.8]
    quiet, loud = (model.fit(x, y * np.where(x[:, 0] < 0.1, size, 1)).interval(targets)["se"] for size in (1, 1e9))
    np.testing.assert_allclose(loud, quiet, rtol=1e-4)


def test_a_wide_window_still_follows_the_noise():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 4000)
    sd, design = 0.1 + 3 * x**4, np.vander(x, 2)
    rows = np.vander([0.0, 1.0], 2) @ np.linalg.pinv(design)
    se = ls.LocalPolynomial(1, "uniform", 2).fit(x, x + sd * rng.normal(size=4000)).interval([0, 1])["se"]
    np.testing.assert_allclose(se, np.sqrt(rows**2 @ sd**2), rtol=0.1)


def test_clustered_bands_of_a_straight_line_are_the_jackknife():
    (x, y), groups = wave(90), np.arange(90) % 9
    ends = np.array([np.polyval(np.polyfit(x[groups != g], y[groups != g], 1), [0, 1]) for g in range(9)])
    table = ls.LocalPolynomial(1, "uniform", 2).fit(x, y, groups=groups).interval([0, 1])
    np.testing.assert_allclose(table["se"], np.sqrt(((ends - table["fit"]) ** 2).sum(axis=0)), rtol=1e-8)


@pytest.mark.parametrize("dimension", [1, 2])
@pytest.mark.parametrize("dependence", ["groups", "gap"])
def test_bands_cover_under_dependence(dependence, dimension):
    rng, covered = np.random.default_rng(0), []
    x, groups = rng.uniform(size=(300, dimension)), np.arange(300) % 15
    near = 1.0 * (np.linalg.norm(x[:, None] - x, axis=2) < (gap := 0.02 * dimension**2) / 2)
    for _ in range(40):
        shared = rng.normal(size=15)[groups] if dependence == "groups" else near @ rng.normal(size=300)
        model = ls.LocalPolynomial(bandwidth=0.3 * dimension**3)
        model.fit(x, shared + 0.3 * rng.normal(size=300), **{dependence: groups if dependence == "groups" else gap})
        tables = (model.interval(x[:20], variance=kind) for kind in ("local", "constant"))
        covered.append([(table["lower"] < 0) & (table["upper"] > 0) for table in tables])
    clustered, independent = np.mean(covered, axis=(0, 2))
    assert clustered > 0.9 > independent


@pytest.mark.parametrize(
    ("degree", "order", "higher"), [(0, 0, 2), (1, 0, 2), (1, 1, 3), (2, 1, 3), (2, 0, 4), (3, 0, 4)]
)
def test_the_corrected_fit_is_that_of_a_higher_degree(degree, order, higher):
    x, y = wave(80)
    table = ls.LocalPolynomial(degree, bandwidth=0.4).fit(x, y).interval([0.25], derivative=order, bias_corrected=True)
    assert table["fit"][0] == pytest.approx(smoother_row(x, np.ones(80), 0.25, 0.4, higher, "epanechnikov", order) @ y)


def test_only_the_constant_band_ignores_the_bias_at_a_peak():
    models = [ls.LocalPolynomial(bandwidth=0.15).fit(*wave(400, seed)) for seed in range(100)]
    constant, default, corrected = (
        np.mean([(t := model.interval([0.25], **options))["lower"] < 1 < t["upper"] for model in models])
        for options in ({"variance": "constant"}, {}, {"bias_corrected": True})
    )
    assert constant < 0.5 < 0.88 < min(default, corrected)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_likelihood_allows_for_the_bias_at_a_peak(family):
    x = np.linspace(0, 1, 2000)
    model = ls.LocalPolynomial(bandwidth=0.1, family=family).fit(x, np.exp(np.sin(2 * np.pi * x)))
    table = model.interval([0.25], scale="link")
    assert table["se"] == pytest.approx(1 - table["fit"], rel=0.1)


def test_few_rows_of_many_trials_have_a_useful_band():
    x, trials = np.linspace(-7, 7, 25), np.full(25, 200)
    y = np.random.default_rng(0).binomial(trials, 1 / (1 + np.exp(-x))) / trials
    table = ls.LocalPolynomial(bandwidth=3, family="binomial").fit(x, y, trials).interval([-7, -6.5, 6.5, 7])
    assert (table["upper"] - table["lower"] < 0.05).all()


def test_two_groups_leave_one_degree_of_freedom():
    table = ls.LocalPolynomial(bandwidth=0.3).fit(*wave(100), groups=np.arange(100) % 2).interval([0.5])
    assert (table["upper"] - table["fit"]) / table["se"] == pytest.approx(12.706, abs=1e-3)


def test_a_poisson_band_widens_for_overdispersion():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 2000)
    model = ls.LocalPolynomial(bandwidth=0.5, family="poisson").fit(x, 4 * rng.poisson(3, 2000))
    local, constant = (model.interval([0.5], variance=kind)["se"][0] for kind in ("local", "constant"))
    assert local / constant == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("options", [{"variance": "robust"}, {"bias_corrected": "yes"}, {"scale": "log"}])
def test_bad_options_are_named(options):
    with pytest.raises(ls.InputError, match=next(iter(options))):
        ls.LocalPolynomial().fit(*wave(30)).interval([0.5], **options)
