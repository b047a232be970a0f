"""Gaps in x, values that differ only by rounding, sharp bends, and columns that change type."""

import numpy as np
import pandas as pd
import pytest
from local.definitions import KERNELS, wave

import lissom as ls


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"span": "cv"}, {"bandwidth": "aicc"}, {"family": "gamma"}])
def test_a_chosen_window_neither_swings_nor_leaves_holes(options):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0, 1, 100), rng.uniform(20, 21, 100)])
    y = 3 + np.sin(9 * x) + rng.normal(0, 0.1, 200)
    model = ls.LocalPolynomial(**options).fit(x, y)
    table = model.interval(grid := np.linspace(x.min(), x.max(), 5000))
    np.testing.assert_allclose(table["fit"], model.predict(grid))
    assert y.min() - 0.5 < table["fit"].min() < table["fit"].max() < y.max() + 0.5
    assert table["se"][1200] > 3 * table["se"][100]
    np.testing.assert_allclose(model.predict(x), model.fitted_values)


def test_a_bridge_is_a_straight_line_and_a_given_window_has_none():
    x = np.r_[0:50, 500:550]
    chosen = ls.LocalPolynomial().fit(x, np.sin(x / 3))
    expected = np.interp([200, 400], x, chosen.fitted_values)
    np.testing.assert_allclose(chosen.predict([200, 400]), expected)
    with pytest.warns(ls.DataWarning, match="empty at 1"):
        ls.LocalPolynomial(bandwidth=chosen.bandwidth).fit(x, np.sin(x / 3)).predict([200])


def test_bridges_in_space():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(300, 2)) + 4 * rng.integers(2, size=(300, 1))
    y = np.sin(6 * x[:, 0]) + np.sin(5 * x[:, 1]) + rng.normal(0, 0.05, 300)
    fits = ls.LocalPolynomial().fit(x, y).predict(rng.uniform(x.min(axis=0), x.max(axis=0), (500, 2)))
    assert np.abs(fits).max() < 4


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimension", [1, 2])
def test_values_that_differ_by_rounding_are_tied(kernel, dimension):
    rng = np.random.default_rng(0)
    steps, start, y = rng.integers(0, 8, (150, dimension)), rng.uniform(0, 100, (150, dimension)), rng.normal(size=150)
    x, targets = (start + 0.1 * steps) - start, np.tile(np.arange(15)[:, None] / 2, dimension)
    for window in ({"span": 0.3}, {"span": 0.05}, {"bandwidth": [0.2] * dimension}):
        whole = window if "span" in window else {"bandwidth": [2] * dimension}
        rounded, exact = (
            ls.LocalPolynomial(2, kernel, **window).fit(x, y),
            ls.LocalPolynomial(2, kernel, **whole).fit(steps, y),
        )
        np.testing.assert_allclose(rounded.predict(0.1 * targets), exact.predict(targets), atol=1e-6)
        assert rounded.cv_score == pytest.approx(exact.cv_score)


def test_timestamps_keep_their_resolution():
    steps, y = np.arange(200.0), wave(200)[1]
    stamps = ls.LocalPolynomial(bandwidth=0.0105).fit(1.7e9 + steps / 1000, y)
    np.testing.assert_allclose(
        stamps.fitted_values, ls.LocalPolynomial(bandwidth=10.5).fit(steps, y).fitted_values, atol=1e-3
    )


@pytest.mark.parametrize("level", [0, 1e6])
def test_robust_passes_take_rounding_for_zero_but_not_noise_beside_a_wild_value(level):
    rng, x = np.random.default_rng(0), np.arange(200.0)
    steps = level + (x > 160) + 1e-15 * (level + 1) * rng.normal(size=200)
    np.testing.assert_array_equal(ls.LocalPolynomial(span=0.1, robust=True).fit(x, steps).robustness_weights, 1)
    wild = np.where(x == 77, 1e30, level + rng.normal(size=200))
    assert np.abs(ls.LocalPolynomial(span=0.1, robust=True).fit(x, wild).fitted_values - level).max() < 3


@pytest.mark.parametrize("bend", [np.abs, lambda x: np.abs(x) ** 0.5, lambda x: np.maximum(x, 0)])
@pytest.mark.parametrize("span", [0.1, 0.3])
@pytest.mark.parametrize("outliers", [0, 10])
def test_a_robust_quadratic_has_no_spike_at_a_bend(bend, span, outliers):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 300)
        y = 10 * bend(x) + rng.normal(0, 1e-3, 300)
        plain = ls.LocalPolynomial(2, span=span).fit(x, y).fitted_values
        robust = ls.LocalPolynomial(2, span=span, robust=True).fit(x, y + 30 * (np.arange(300) < outliers))
        assert np.abs(robust.fitted_values - y).max() < 1.6 * np.abs(plain - y).max()
        assert not robust.robustness_weights[:outliers].any()


DAYS = pd.Series(pd.date_range("2024-03-01", periods=60, freq="D"))
ZONED = DAYS.dt.tz_localize("America/New_York")
WAITS = pd.Series(pd.to_timedelta(np.arange(60), "min"))


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (DAYS, DAYS.astype("category")),
        (DAYS, DAYS.astype(str)),
        (DAYS, DAYS.dt.date),
        (ZONED, ZONED.dt.tz_convert("UTC")),
    ],
)
def test_the_same_times_in_another_type_are_matched(fitted, given):
    model = ls.LocalPolynomial().fit(fitted, np.sin(np.arange(60) / 3))
    np.testing.assert_allclose(model.predict(given), model.fitted_values)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(ZONED, DAYS), (DAYS, ZONED), (WAITS, 60.0 * np.arange(60)), (np.arange(60), WAITS), (DAYS, WAITS)],
)
def test_an_ambiguous_change_of_type_is_refused(fitted, given):
    with pytest.raises(ls.InputError, match="fitted to"):
        ls.LocalPolynomial().fit(fitted, np.sin(np.arange(60) / 3)).predict(given)


@pytest.mark.parametrize("options", [{"bandwidth": pd.Timedelta(days=3)}, {"gap": pd.Timedelta(days=3)}])
def test_a_duration_is_no_distance_between_numbers(options):
    with pytest.raises(ls.InputError, match="duration"):
        ls.LocalPolynomial(bandwidth=options.get("bandwidth")).fit(*wave(50), gap=options.get("gap", 0))


def test_a_far_value_is_named_or_held_at_the_end():
    x, y = wave(100)
    model = ls.LocalPolynomial(span=0.5).fit({"dose": x}, y)
    with pytest.warns(ls.DataWarning, match="'dose' lies beyond"):
        model.predict([0.5, 2.1])
    assert model.predict_or_nearest([2.1], extrapolate="flat") == pytest.approx(model.fitted_values[x.argmax()])


def test_proportions_without_trials_are_queried():
    x = np.linspace(0, 1, 50)
    with pytest.warns(ls.DataWarning, match="trials"):
        ls.LocalPolynomial(bandwidth=0.3, family="binomial").fit(x, np.round(x, 1))
