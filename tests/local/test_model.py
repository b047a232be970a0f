"""LocalPolynomial as users meet it."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from local.definitions import deleted_residual, wave

import lissom as ls

LOESS = json.loads((Path(__file__).parent / "loess.json").read_text())


@pytest.mark.parametrize("case", LOESS)
def test_matches_loess(case):
    model = ls.LocalPolynomial(case["degree"], span=case["span"], robust=case["robust"])
    model.fit(case["x"], case["y"], case["weights"])
    # R rounds robustness weights within 2e-6 of 1 up to 1.
    np.testing.assert_allclose(model.fitted_values, case["fitted"], atol=1e-6 if case["robust"] else 1e-8)
    if "edf" in case:
        assert model.edf == pytest.approx(case["edf"])
    if "se" in case:
        np.testing.assert_allclose(model.interval(case["x"], variance="constant")["se"], case["se"], rtol=1e-6)


def test_deleting_a_row_keeps_the_robustness_weights():
    x, y = wave(50)
    y[::10] += 20
    model = ls.LocalPolynomial(bandwidth=0.3, robust=True).fit(x, y)
    weights = model.robustness_weights
    assert not weights[::10].any()
    expected = [deleted_residual(x, y, weights, i, 0.3, 1, "epanechnikov") for i in range(50)]
    np.testing.assert_allclose(model.loo_residuals, expected, atol=1e-9)


def test_a_window_of_nothing_but_outliers_keeps_its_plain_fit():
    x, y = wave(50)
    model = ls.LocalPolynomial(bandwidth=0.2, robust=True).fit([*x, 5, 5], [*y, -40, 60])
    np.testing.assert_allclose([*model.fitted_values[-2:], *model.predict([5])], 10)


@pytest.mark.parametrize("options", [{"bandwidth": 0.2}, {"span": 0.4, "robust": True}])
def test_bands_cover(options):
    rng, grid, covered = np.random.default_rng(0), np.linspace(0, 1, 9), []
    for _ in range(200):
        x, weights = rng.uniform(size=120), rng.uniform(0.5, 2, 120)
        table = (
            ls.LocalPolynomial(**options).fit(x, x + rng.normal(size=120) / weights**0.5, weights).interval(grid, 0.9)
        )
        covered.append((table["lower"] < grid) & (grid < table["upper"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_tied_x_under_a_span():
    x, y = np.repeat([1.0, 2, 3], 10), np.arange(30.0)
    model = ls.LocalPolynomial(2, span=0.3).fit(x, y)
    np.testing.assert_allclose(model.predict([1, 1.2, 1.5, 3, 4.5]), [4.5, 4.5, 9.5, 24.5, 24.5])
    assert np.isfinite(model.interval([1, 1.2])["se"]).all()
    with pytest.warns(ls.DataWarning, match="too few distinct x"):
        assert np.isnan(model.predict([1], derivative=1)).all()


def test_empty_windows_give_nan_and_one_warning():
    model = ls.LocalPolynomial(bandwidth=0.1).fit(*wave(100))
    with pytest.warns(ls.DataWarning, match="empty at 2 of 3") as caught:
        values = model.predict([5, 0.5, np.nan, -5])
    assert len(caught) == 1
    np.testing.assert_array_equal(np.isnan(values), [True, False, True, True])
    assert model.predict([]).shape == (0,)


def test_an_interpolating_fit_has_no_band():
    model = ls.LocalPolynomial(bandwidth=0.5).fit([1, 2, 3], [4, 6, 5])
    with pytest.warns(ls.DataWarning, match="passes through every row"):
        assert np.isnan(model.interval([2])["se"]).all()


@pytest.mark.parametrize("options", [{}, {"span": 0.3, "robust": True}])
def test_missing_and_weightless_rows_are_absent(options):
    x, y = wave(80)
    weights = np.ones(80)
    x[3], y[10], weights[20], weights[30:40], x[30] = np.nan, np.nan, np.nan, 0, np.inf
    kept = np.isfinite(x + y) & (weights > 0)
    with pytest.warns(ls.DataWarning, match="Dropped 3 of 70") as caught:
        model = ls.LocalPolynomial(**options).fit(x, y, weights)
    clean = ls.LocalPolynomial(**options).fit(x[kept], y[kept])
    assert (len(caught), model.n_obs, model.cv_score) == (1, 67, clean.cv_score)
    for name in ("fitted_values", "leverage", "loo_residuals", "robustness_weights"):
        np.testing.assert_array_equal(getattr(model, name)[kept], getattr(clean, name))
        assert np.isnan(getattr(model, name)[~kept]).all()


def test_the_model_shares_no_memory_with_its_input():
    x, y = wave(60)
    model = ls.LocalPolynomial(span=0.5).fit(x, y)
    before = model.predict([0.5])
    x[:] = y[:] = 0
    assert copy.deepcopy(model).predict([0.5]) == before


def test_dates_count_in_days():
    days, y = np.arange(100.0), wave(100)[1]
    dates = pd.Series(pd.date_range("2020-01-01", periods=100), index=days + 5)
    model = ls.LocalPolynomial(bandwidth=pd.Timedelta(weeks=1)).fit(dates, y)
    table = model.interval(dates)
    np.testing.assert_allclose(table["fit"], ls.LocalPolynomial(bandwidth=7).fit(days, y).fitted_values, atol=1e-12)
    assert table.index.equals(dates.index)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_are_read_by_name(frame):
    (a, y), b = wave(60), wave(60, 1)[0]
    model = ls.LocalPolynomial(span=0.5).fit(frame({"a": a, "b": b}), y)
    table = model.interval(frame({"y": y, "b": b, "a": a}))
    assert isinstance(table, frame)
    np.testing.assert_allclose(table["fit"], model.fitted_values, atol=1e-12)
    np.testing.assert_allclose(model.predict(np.column_stack([a, b])), model.fitted_values, atol=1e-12)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), lambda m: ls.LocalPolynomial.from_state(m.state)]
)
def test_copies_give_the_same_answers(clone):
    x, y = wave(80)
    model = ls.LocalPolynomial(2, robust=True).fit(x, y)
    twin = clone(model)
    assert (twin.bandwidth, twin.cv_score) == (model.bandwidth, model.cv_score)
    np.testing.assert_array_equal(twin.interval(x)["upper"], model.interval(x)["upper"])


X = [1.0, 2, 3, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ls.LocalPolynomial(4), "degree is 4"),
        (lambda: ls.LocalPolynomial(1.5), "degree is 1.5"),
        (lambda: ls.LocalPolynomial(kernel="gausian"), "Did you mean 'gaussian'"),
        (lambda: ls.LocalPolynomial(bandwidth=0), "bandwidth is 0"),
        (lambda: ls.LocalPolynomial(bandwidth=np.nan), "bandwidth is nan"),
        (lambda: ls.LocalPolynomial(bandwidth="gcv"), "bandwidth is 'gcv'"),
        (lambda: ls.LocalPolynomial(span=1.5), "span is 1.5"),
        (lambda: ls.LocalPolynomial(bandwidth=1, span=0.5), "only one"),
        (lambda: ls.LocalPolynomial(robust="no"), "robust is 'no'"),
        (lambda: ls.LocalPolynomial().predict(X), "not been fitted"),
        (lambda: ls.LocalPolynomial().fit(X, X[1:]), "x has 4 rows but y has 3"),
        (lambda: ls.LocalPolynomial().fit(X, [1, 2, np.inf, 4]), "'y' holds inf"),
        (lambda: ls.LocalPolynomial().fit({"town": list("abcd")}, X), "'town' holds text"),
        (lambda: ls.LocalPolynomial().fit(X, X, [1, -1, 1, 1]), "weights include -1"),
        (lambda: ls.LocalPolynomial().fit(np.eye(4), X), "4 columns"),
        (lambda: ls.LocalPolynomial().fit([[1, 2], [3]], X), "differ in length"),
        (lambda: ls.LocalPolynomial().fit([], []), "nothing to fit"),
        (lambda: ls.LocalPolynomial().fit(X, X).predict(np.eye(2)), "this x has 2"),
        (lambda: ls.LocalPolynomial().fit(X, X).predict([np.inf]), "'x' holds inf"),
        (lambda: ls.LocalPolynomial().fit(X, X).predict(X, derivative=2), "no derivative of order 2"),
        (lambda: ls.LocalPolynomial().fit(X, X).interval(X, level=95), "level is 95"),
        (lambda: ls.select_bandwidth(X, X, [1, -2]), "candidates include -2"),
        (lambda: ls.select_bandwidth(X, X, []), "candidates are empty"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ls.InputError, match=message):
        call()
