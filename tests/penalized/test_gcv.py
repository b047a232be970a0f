"""GCV on given matrices, against its definition in exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

import lissom as ls


def splines(x, k):
    return BSpline.design_matrix(x, np.r_[[0] * 3, np.linspace(0, 1, k - 2), [1] * 3], 3).toarray()


def differences(k, order=2):
    root = np.diff(np.eye(k), order, axis=0)
    return root.T @ root


def problem(n=40, k=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    return np.sin(6 * x) + 0.3 * rng.normal(size=n), splines(x, k), differences(k)


def exact_score(y, X, S, smoothing, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    y, X, S, w = (np.vectorize(Fraction, otypes=[object])(a) for a in (y, X, S, weights))
    gram, size = (X.T * w) @ X, len(S)
    system = np.column_stack([gram + Fraction(smoothing) * S, gram, (X.T * w) @ y])
    for j in range(size):
        system[j] /= system[j, j]
        for i in set(range(size)) - {j}:
            system[i] -= system[i, j] * system[j]
    residuals, m = y - X @ system[:, -1], int(np.count_nonzero(weights))
    return float(m * (w * residuals) @ residuals / (m - system[:, size:-1].trace()) ** 2)


def hard_problems():
    y, X, S = problem()
    rng = np.random.default_rng(1)
    units = 2.0 ** np.array([-30, 25, 0, 10, -12, 30, 5, -20])
    x = np.linspace(1, 2, 40)
    return {
        "plain": (y, X, S),
        "offset": (y + 1e7, X, S),
        "nearly noise-free": (X @ np.arange(8.0) ** 2 + 1e-6 * y, X, S),
        "rescaled columns": (y, X * units, S * np.outer(units, units)),
        "ridge on unlike columns": (y, rng.normal(size=(40, 8)) * units, np.eye(8)),
        "monomials": (y, np.vander(x, 7), np.diag([1.0] * 5 + [0, 0])),
        "timestamps": (y, np.c_[np.ones(40), 1.7e9 + 1e3 * x, X[:, 2:6]], np.diag([0.0, 0, 1, 1, 1, 1])),
        "no penalty": (y, X, 0 * S),
    }


@pytest.mark.parametrize("name", hard_problems())
@pytest.mark.parametrize("smoothing", [0.0, 1e-9, 1.0, 1e18])
def test_score_keeps_its_digits(name, smoothing):
    y, X, S = hard_problems()[name]
    assert ls.gcv_score(y, X, S, smoothing) == pytest.approx(exact_score(y, X, S, smoothing), rel=2e-8, abs=0)


@pytest.mark.parametrize("smoothing", [1e-3, 1.0, 1e18])
def test_more_columns_than_rows(smoothing):
    y, X, S = problem(7, 12)
    assert ls.gcv_score(y, X, S, smoothing) == pytest.approx(exact_score(y, X, S, smoothing), rel=1e-9)
    assert ls.gcv_score(y, np.c_[np.eye(7), X], np.eye(19), 0) == np.inf


@pytest.mark.parametrize("k", [6, 150])
@pytest.mark.parametrize("smoothing", [1e-2, 1e4, 1e18])
def test_a_direction_that_neither_data_nor_penalty_see_counts_for_nothing(k, smoothing):
    (y, first, S), second = problem(400, k), problem(400, k, seed=1)[1]
    X, S = np.c_[first, second], block_diag(S, S)
    score = ls.gcv_score(y, X[:, 1:], S[1:, 1:], smoothing)
    assert ls.gcv_score(y, X, S, smoothing) == pytest.approx(score, rel=1e-7)


def test_repeated_and_empty_columns_without_a_penalty_give_least_squares():
    y, X, _ = problem(2500)
    wide = np.c_[X, X[:, :2], np.zeros(2500)]
    expected = 2500 * np.linalg.lstsq(X, y)[1][0] / (2500 - 8) ** 2
    assert ls.gcv_score(y, wide, np.eye(11), 0) == pytest.approx(expected, rel=1e-11)
    assert ls.gcv_score(y, sparse.csc_matrix(wide), 0 * np.eye(11), 5) == pytest.approx(expected, rel=1e-11)
    assert ls.select_smoothing_parameter(y, 0 * wide, np.eye(11))["gcv_score"] == pytest.approx(np.mean(y**2))


def test_least_squares_survives_squares_that_underflow():
    y, X, S = problem()
    assert ls.gcv_score(y, 1e-170 * X, S, 0) == pytest.approx(exact_score(y, X, S, 0))


def test_rounding_in_a_rotated_penalty_is_not_penalised():
    y, X, S = problem()
    rotation = np.linalg.eigh(S)[1]
    assert ls.gcv_score(y, X @ rotation, rotation.T @ S @ rotation, 3) == pytest.approx(ls.gcv_score(y, X, S, 3))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.coo_array])
def test_rows_of_zero_weight_are_absent(form):
    y, X, S = problem()
    weights = np.random.default_rng(2).choice([0, 0.5, 3], 40)
    result = ls.select_smoothing_parameter(np.where(weights > 0, y, np.nan), form(X), form(S), weights)
    smoothing = result["lambda_opt"]
    assert result["gcv_score"] == pytest.approx(exact_score(y, X, S, smoothing, weights), rel=1e-11)
    inverse = np.linalg.inv(X.T * weights @ X + smoothing * S)
    np.testing.assert_allclose(result["fitted_values"], X @ inverse @ (X.T * weights) @ y, atol=1e-10)
    assert result["edf"] == pytest.approx(np.trace(inverse @ (X.T * weights) @ X))


@pytest.mark.parametrize("method", ["golden", "brent"])
def test_the_minimum_is_global(method):
    for seed in range(12):
        y, X, S = problem(30, 20, seed)
        hats = X @ np.linalg.solve(X.T @ X + np.geomspace(1e-7, 1e7, 600)[:, None, None] * S, X.T)
        scores = 30 * ((y - hats @ y) ** 2).sum(axis=1) / (30 - hats.trace(axis1=1, axis2=2)) ** 2
        assert ls.select_smoothing_parameter(y, X, S, method=method)["gcv_score"] <= scores.min() * (1 + 1e-8)


def test_noise_free_responses_are_reproduced():
    _, X, S = problem()
    line, curve = X @ (5 + np.arange(8.0)), X @ np.arange(8.0) ** 3
    assert ls.select_smoothing_parameter(line, X, S)["edf"] == pytest.approx(2)
    assert ls.select_smoothing_parameter(0 * line, X, S)["edf"] == pytest.approx(2)
    np.testing.assert_allclose(ls.select_smoothing_parameter(curve, X, S)["fitted_values"], curve, atol=1e-6)


@pytest.mark.parametrize(("y_unit", "x_unit", "s_unit"), [(1e-40, 1, 1e30), (1e40, 1e-30, 1), (1, 1e30, 1e-40)])
def test_units_do_not_matter(y_unit, x_unit, s_unit):
    y, X, S = problem()
    scaled = ls.select_smoothing_parameter(y_unit * y, x_unit * X, s_unit * S)
    assert scaled["edf"] == pytest.approx(ls.select_smoothing_parameter(y, X, S)["edf"], abs=1e-4)


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(50, None, 50), (1e40, np.inf, 1e40), (None, 1e-30, 1e-30), (2, 2, 2), (0, 0, 0)]
)
def test_bounds_are_honoured(low, high, expected):
    assert ls.select_smoothing_parameter(*problem(), lambda_min=low, lambda_max=high)["lambda_opt"] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(3)}, "y has shape"),
        ({"y": np.full(40, np.nan)}, "every row has a missing value"),
        ({"y": np.append(np.inf, np.ones(39))}, "y holds inf"),
        ({"S": np.full((8, 8), np.nan)}, "S holds nan"),
        ({"y": ["a"] * 40}, "real numbers"),
        ({"X": np.ones(40)}, "X has shape"),
        ({"X": np.full((40, 8), np.inf)}, "X holds inf"),
        ({"X": np.full((40, 8), 1e200)}, "over the limit"),
        ({"X": np.ones((40, 8), complex)}, "real numbers"),
        ({"X": np.eye(40, 7000), "S": sparse.eye_array(7000)}, "over the limit"),
        ({"X": np.eye(40), "S": np.zeros((40, 40))}, "passes through every row"),
        ({"S": np.eye(3)}, "8-by-8"),
        ({"S": np.tri(8)}, "not symmetric"),
        ({"S": np.diag([1.0] * 7 + [-1e-3])}, "semi-definite"),
        ({"S": -np.eye(8)}, "semi-definite"),
        ({"weights": -np.ones(40)}, "0 or more"),
        ({"weights": np.zeros(40)}, "all weights are zero"),
        ({"lambda_min": 2, "lambda_max": 1}, "above lambda_max"),
        ({"lambda_min": -1}, "0 or more"),
        ({"method": "brnet"}, "brent"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ls.InputError, match=message):
        ls.select_smoothing_parameter(**dict(zip("yXS", problem(), strict=True)) | change)
