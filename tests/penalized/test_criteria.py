"""Several penalties, REML, leave-one-out and sparse problems, against dense algebra and really deleting rows."""

import numpy as np
import pandas as pd
import pytest
from penalized.test_gcv import differences, problem, splines
from scipy import sparse
from scipy.linalg import block_diag, null_space, orth

import lissom as ls
from lissom.blas import single_threaded_blas

CRITERIA = ["GCV", "REML", "LOO"]


@pytest.fixture(params=["dense", "sparse"])
def form(request, monkeypatch):
    """Small sparse problems are usually made dense."""
    if request.param == "dense":
        return np.asarray
    monkeypatch.setattr("lissom.penalized.solving._FEW_COLUMNS", 0)
    monkeypatch.setattr("lissom.penalized.solving._SPARSE_SHARE", 1)
    return sparse.csr_array


def problems(seed=0, n=150):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(size=(3, n))
    y, eye, second, first = np.sin(6 * a) + np.sin(4 * b * a) + c * c, np.eye(5), differences(5), differences(3, 1)
    surface = np.einsum("ij,ik->ijk", splines(a, 5), splines(b, 5)).reshape(n, -1)
    volume = np.einsum("ij,ik->ijk", surface, np.c_[(1 - c) ** 2, 2 * c * (1 - c), c * c]).reshape(n, -1)
    margins = [np.kron(second, eye), np.kron(eye, second)]
    none = np.zeros((8, 8))
    return y + rng.normal(0, 0.3, n), {
        "one": (splines(a, 12), [differences(12)]),
        "ridge": (np.c_[np.ones(n), splines(a, 9)], [np.diag([0.0] + [1] * 9)]),
        "additive": (
            np.c_[splines(a, 8), splines(b, 8)],
            [block_diag(differences(8), none), block_diag(none, differences(8))],
        ),
        "two orders": (splines(a, 12), [differences(12, 1), 1e5 * differences(12, 3)]),
        "surface": (surface, margins),
        "volume": (volume, [*(np.kron(each, np.eye(3)) for each in margins), np.kron(np.eye(25), first)]),
    }


@single_threaded_blas()
def by_definition(y, X, penalties, smoothing, w):
    """In the directions that the rows or the penalties see."""
    balanced = sum(S / S.max() for S in penalties)
    seen = orth(X.T * w @ X + balanced, rcond=1e-11)
    X, m, free = X @ seen, np.count_nonzero(w), null_space(seen.T @ balanced @ seen, rcond=1e-11).shape[1]
    S = seen.T @ np.tensordot(smoothing, penalties, 1) @ seen
    inverse = np.linalg.inv(X.T * w @ X + S)
    b, variances = inverse @ (X.T * w) @ y, np.einsum("ij,jk,ik->i", X, inverse, X)
    squares, edf = w @ (y - X @ b) ** 2, w @ variances
    volume = -np.linalg.slogdet(inverse)[1] - np.log(np.linalg.eigvalsh(S)[free:]).sum() - np.log(w[w > 0]).sum()
    return {
        "GCV": m * squares / (m - edf) ** 2,
        "REML": ((m - free) * (1 + np.log(2 * np.pi * (squares + b @ S @ b) / (m - free))) + volume) / 2,
        "LOO": w @ ((y - X @ b) / (1 - w * variances)) ** 2 / m,
        "edf": edf,
        "scale": squares / (m - edf),
        "fitted_values": X @ b,
        "leverage": w * variances,
        "standard_errors": np.sqrt(squares / (m - edf) * variances),
    }


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", problems()[1])
def test_the_result_is_a_minimum_of_the_definition(name, criterion, form):
    y, matrices = problems(len(name))
    (X, penalties), w = matrices[name], np.random.default_rng(0).choice([0, 0.5, 1, 1, 3], len(y))
    bounds = 1e-5 / np.array([S.max() for S in penalties]) * [[1], [1e11]]
    result = ls.select_smoothing_parameter(y, form(X), list(map(form, penalties)), w, *bounds, criterion=criterion)
    expected = by_definition(y, X, penalties, result["lambda_opt"], w)
    assert (result["score"], result["gcv_score"]) == pytest.approx((expected[criterion], expected["GCV"]), rel=1e-6)
    assert ls.gcv_score(y, form(X), list(map(form, penalties)), result["lambda_opt"], w) == pytest.approx(
        expected["GCV"]
    )
    for key in ("edf", "scale", "fitted_values", "leverage", "standard_errors"):
        np.testing.assert_allclose(result[key], expected[key], rtol=1e-5, atol=1e-7, err_msg=key)

    for step in np.vstack([sign * np.eye(len(penalties)) for sign in (-0.5, 0.5)]):
        nearby = np.clip(result["lambda_opt"] * np.exp(step), *bounds)
        assert by_definition(y, X, penalties, nearby, w)[criterion] > result["score"] * (1 - 1e-5)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(problems()[1])))
def test_leave_one_out_is_really_deleting_each_row(seed, name, form):
    y, matrices = problems(seed, n=90)
    (X, penalties), w = matrices[name], np.random.default_rng(seed).choice([0, 0.5, 1, 1, 3], 90)
    bounds = 1e-3 / np.array([S.max() for S in penalties]) * [[1], [1e8]]
    result = ls.select_smoothing_parameter(y, form(X), list(map(form, penalties)), w, *bounds, criterion="LOO")
    S, total = np.tensordot(result["lambda_opt"], penalties, 1), 0
    for i, others in enumerate(w * (1 - np.eye(90))):
        without = np.linalg.lstsq(X.T * others @ X + S, X.T * others @ y, rcond=1e-13)[0]
        total += w[i] * (y[i] - X[i] @ without) ** 2
    assert result["score"] == pytest.approx(total / np.count_nonzero(w), rel=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", ["one", "additive"])
def test_missing_values_are_really_deleting_their_rows(name, criterion, form):
    y, matrices = problems()
    (X, penalties), w = matrices[name], np.random.default_rng(0).uniform(0.5, 2, 150)
    penalties = list(map(form, penalties))
    expected = ls.select_smoothing_parameter(y[5:], form(X[5:]), penalties, w[5:], criterion=criterion)
    y, X[2, 3], w[3], w[4] = np.ma.array(y, mask=np.isin(np.arange(150), [0, 1, 4])), np.nan, np.nan, 0
    with pytest.warns(ls.DataWarning, match=r"Dropped 4 of 149 rows .*\(y: 2, X: 1, weights: 1\)") as caught:
        result = ls.select_smoothing_parameter(y, form(X), penalties, w, criterion=criterion)
    assert [each.filename for each in caught] == [__file__]
    assert result["score"] == pytest.approx(expected["score"], rel=1e-6)
    for key in ("fitted_values", "standard_errors"):
        np.testing.assert_allclose(result[key][5:], expected[key], atol=1e-4)
        assert np.flatnonzero(np.isnan(result[key])).tolist() == [2]
    assert not result["leverage"][:5].any()


def test_reml_is_that_of_a_gam():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 8, (2, 200))
    data = {"a": a.astype(str), "b": b.astype(str), "y": rng.normal(size=8)[a] + b / 5 + rng.normal(size=200)}
    gam = ls.GAM("y ~ s(a, bs='re') + s(b, bs='re')").fit(data)
    X, penalties = np.c_[np.ones(200), np.eye(8)[a], np.eye(8)[b]], np.repeat(np.eye(3)[1:], [1, 8, 8], axis=1)
    result = ls.select_smoothing_parameter(data["y"], X, list(map(np.diag, penalties)), criterion="REML")
    assert (result["score"], result["edf"], result["scale"]) == pytest.approx(
        (gam.criterion, gam.edf, gam.scale), rel=1e-5
    )
    np.testing.assert_allclose(result["standard_errors"], gam.interval(data)["se"], rtol=1e-4)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_units_and_offsets_do_not_matter(criterion, form):
    y, matrices = problems()
    X, (first, second) = matrices["additive"]
    plain = ls.select_smoothing_parameter(y, form(X), [form(first), form(second)], criterion=criterion)
    moved = ls.select_smoothing_parameter(
        1e-9 * (y + 1e6), form(1e4 * X), [form(1e20 * first), form(1e-20 * second)], criterion=criterion
    )
    np.testing.assert_allclose(moved["fitted_values"] * 1e9 - 1e6, plain["fitted_values"], atol=2e-3)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_noise_free_responses_under_several_penalties(criterion):
    X, penalties = problems()[1]["surface"]
    plane, bent = X @ np.arange(25.0), X @ np.arange(25.0) ** 2
    assert ls.select_smoothing_parameter(plane, X, penalties, criterion=criterion)["edf"] == pytest.approx(4, abs=1e-3)
    fitted = ls.select_smoothing_parameter(bent, X, penalties, criterion=criterion)["fitted_values"]
    np.testing.assert_allclose(fitted, bent, atol=1e-4)


def test_penalties_that_are_zero_or_switched_off_play_no_part(form):
    y, X, S = problem()
    alone = ls.select_smoothing_parameter(y, X, S)
    result = ls.select_smoothing_parameter(y, form(X), [0 * S, form(S), np.eye(8)], lambda_max=[1, np.inf, 0])
    np.testing.assert_allclose(result["lambda_opt"], [0, alone["lambda_opt"], 0], rtol=1e-2)
    assert ls.gcv_score(y, form(X), [S, np.eye(8)], [3, 0]) == pytest.approx(ls.gcv_score(y, X, S.tolist(), 3))


def test_a_huge_lambda_does_not_leak_into_another_penalty():
    y, matrices = problems()
    X, (first, second) = matrices["surface"]
    within = null_space(first)
    expected = ls.gcv_score(y, X @ within, within.T @ second @ within, 0.01)
    assert ls.gcv_score(y, X, [first, second], [1e18, 0.01]) == pytest.approx(expected, rel=1e-9)


def whittaker(n, order=2):
    root = sparse.eye_array(n, format="csr")
    for _ in range(order):
        root = root[1:] - root[:-1]
    return sparse.eye_array(n), root.T @ root


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_sparse_whittaker_smoother_with_missing_rows_is_the_dense_one(criterion, order):
    rng, (X, S) = np.random.default_rng(order), whittaker(520, order)
    w = 1.0 * (rng.uniform(size=520) < 0.8) * (np.abs(np.arange(520) - 300) > 20)
    y = np.where(w > 0, np.sin(np.arange(520) / 15) + rng.normal(0, 0.3, 520), np.nan)
    quick, dense = (ls.select_smoothing_parameter(y, m, S, w, criterion=criterion) for m in (X, X.toarray()))
    for key in ("gcv_score", "fitted_values", "standard_errors"):
        np.testing.assert_allclose(quick[key], dense[key], atol=1e-3)
    if order < 3:  # beyond that, the dense penalty's least eigenvalues are lost in rounding
        assert quick["score"] == pytest.approx(dense["score"], rel=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_long_series_stays_sparse(criterion):
    truth = 1e5 + np.sin(np.arange(40_000) / 100)
    y = truth + np.random.default_rng(0).normal(0, 0.3, 40_000)
    X, S = whittaker(40_000)
    result = ls.select_smoothing_parameter(y, X, 0.37 * S, criterion=criterion)
    assert result["edf"] == pytest.approx(
        ls.select_smoothing_parameter(y - 1e5, X, S, criterion=criterion)["edf"], rel=0.01
    )
    assert result["scale"] == pytest.approx(0.09, rel=0.03)
    assert 0.93 < np.mean(np.abs(result["fitted_values"] - truth) < 1.96 * result["standard_errors"]) < 0.999
    assert result["leverage"].sum() == pytest.approx(result["edf"])


def test_a_penalty_too_heavy_to_factorise():
    y = np.arange(20_000) + np.resize([1.0, -1.0], 20_000)
    assert ls.select_smoothing_parameter(y[:520], *whittaker(520))["edf"] == pytest.approx(2, abs=1e-3)
    with pytest.warns(ls.DataWarning, match="largest lambda"):
        result = ls.select_smoothing_parameter(y, *whittaker(20_000))
    np.testing.assert_allclose(result["fitted_values"], np.arange(20_000), atol=0.01)
    with pytest.raises(ls.InputError, match=r"at most 1\.67e"):
        ls.gcv_score(y, *whittaker(20_000), 1e18)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"S": [np.eye(8), np.eye(3)]}, r"S\[1\] has shape"),
        ({"S": [np.eye(8), np.tri(8)]}, r"S\[1\] is not symmetric"),
        ({"S": [np.eye(8), np.diag([1.0] * 7 + [-1e-3])]}, r"S\[1\] has a negative"),
        ({"S": []}, "S has shape"),
        ({"lambda_min": [1, 2]}, "2 entries, but S has 1"),
        ({"criterion": "AIC"}, "Unknown criterion"),
        ({"method": "REML"}, "criterion='REML'"),
        ({"X": np.eye(40, 8), "S": np.diag(np.arange(8.0)), "criterion": "LOO"}, "passes through some row"),
        ({"X": np.eye(40), "S": np.zeros((40, 40)), "criterion": "REML"}, "passes through every row"),
    ],
)
def test_bad_input_is_named(change, message, form):
    arguments = dict(zip("yXS", problem(), strict=True)) | change
    with pytest.raises(ls.InputError, match=message):
        ls.select_smoothing_parameter(**arguments | {"X": form(arguments["X"])})


def test_pandas_own_missing_value_is_missing():
    y, X, S = problem()
    table, weights = pd.DataFrame(X).convert_dtypes(), pd.Series([True, None] + [True] * 38, dtype="boolean")
    table.iloc[0, 3] = pd.NA
    with pytest.warns(ls.DataWarning, match="Dropped 2 of 40"):
        assert ls.gcv_score(y, table, S, 1, weights) == pytest.approx(ls.gcv_score(y[2:], X[2:], S, 1))


def test_a_fit_through_every_row_is_pointed_out():
    y = np.sin(np.arange(600)) + np.random.default_rng(0).normal(0, 0.01, 600)
    with pytest.warns(ls.DataWarning, match="nearly passes through"):
        ls.select_smoothing_parameter(y, *whittaker(600))
