"""Matrices of many rows hold thin plates as B-splines. Those of few rows, which hold the columns, are the truth."""

from itertools import product

import numpy as np
import pytest

import lissom as ls
from lissom.design import Specification
from lissom.fitting import Options, open_rows, set_up
from lissom.matrices import TabledMatrix

N = 6500
MODELS = {
    "dense": (["y ~ s(even) + u + I(u^2) + s(skewed, k=7) + s(tails, k=12)"], None),
    "beside runs": (["y ~ g + s(even, k=5) + s(u, bs='cr') + s(skewed, by=u) + s(tails, m=3) + s(u, by=g)"], None),
    "no intercept": (["y ~ 0 + u + s(even) + s(skewed, k=9)"], None),
    "beside a large factor": (["y ~ s(even) + s(skewed) + s(site, bs='re')"], None),
    "one predictor of two": (["y ~ s(even) + s(skewed)", "~ g + s(u, bs='cr')"], "gaulss"),
    "two predictors": (["y ~ s(even) + s(skewed)", "~ g + s(tails) + s(even)"], "gaulss"),
}
rng = np.random.default_rng(0)
DATA = {
    "even": rng.uniform(size=N),
    "skewed": rng.lognormal(0, 1.5, N),
    "tails": 1.7e9 + 1e5 * rng.standard_t(3, N),
    "u": rng.normal(size=N),
    "g": rng.choice(list("abc"), N),
    "site": rng.integers(300, size=N).astype(str),
}
DATA["y"] = np.sin(6 * DATA["even"]) + np.log(DATA["skewed"]) + rng.normal(size=N)


@pytest.fixture(params=MODELS, scope="module")
def matrices(request):
    model = Specification.of(*MODELS[request.param])
    rows = open_rows(DATA, model, None)
    layout, variables = set_up(rows, model, Options()).design.layout, rows.part.variables
    tabled, halves = layout.matrix(variables), (slice(N // 2), slice(N // 2, N))
    plain = [layout.matrix(variables.take(half)).cores for half in halves]
    assert isinstance(tabled.cores[0], TabledMatrix)
    assert not isinstance(plain[0][0], TabledMatrix)
    dense = [np.vstack([first.dense(), second.dense()]) for first, second in zip(*plain, strict=True)]
    groups = [(runs, runs.dense()) for _, runs in tabled.groups]
    return [*zip(tabled.cores, dense, strict=True), *groups]


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * np.abs(expected).max())


def test_entries_and_products_with_vectors(matrices):
    rng = np.random.default_rng(0)
    for matrix, dense in matrices:
        b, v, chosen = rng.normal(size=dense.shape[1]), rng.normal(size=N), rng.uniform(size=N) < 0.1
        assert_close(matrix.dense(), dense)
        assert_close(matrix.times(b), dense @ b)
        assert_close(matrix.transpose_times(v), v @ dense)
        assert_close(matrix.take(chosen).times(b), dense[chosen] @ b)


@pytest.mark.parametrize("lowest", [0, -1])
def test_products_of_two(matrices, lowest):
    rng = np.random.default_rng(0)
    weights = rng.uniform(lowest, 1, N)
    for (left, x), (right, z) in product(matrices, matrices[:2] if matrices[-1][1].shape[1] < 1000 else matrices[:1]):
        middle = rng.normal(size=(x.shape[1], z.shape[1]))
        middle = middle + middle.T if left is right else middle
        assert_close(left.cross(weights, right), x.T * weights @ z)
        assert_close(left.quadratic(middle, right), ((x @ middle) * z).sum(axis=1))


def test_many_rows_are_predicted_as_few_are_also_where_missing_or_beyond_the_range():
    rng = np.random.default_rng(0)
    data = DATA | {"even": np.where(rng.uniform(size=N) < 0.1, np.nan, DATA["even"])}
    model = ls.GAM("y ~ s(even) + s(skewed)").fit(data, missing="indicator")
    new = {"even": 1.5 * data["even"] - 0.25, "skewed": 1.2 * DATA["skewed"] - 3}
    few = [model.predict({name: x[first : first + 500] for name, x in new.items()}) for first in range(0, N, 500)]
    np.testing.assert_allclose(model.predict(new), np.concatenate(few), rtol=0, atol=1e-7)


def test_a_cox_fit_is_the_same_without_tables(monkeypatch):
    rng = np.random.default_rng(0)
    data = DATA | {"time": rng.exponential(np.exp(DATA["y"] / 2)), "event": DATA["u"] < 1}
    formula = "Surv(time, event) ~ s(even) + s(skewed)"
    tabled = ls.GAM(formula, "cox").fit(data).predict(data)
    monkeypatch.setattr("lissom.design.cores.FEWEST_ROWS_FOR_TABLES", N + 1)
    np.testing.assert_allclose(tabled, ls.GAM(formula, "cox").fit(data).predict(data), rtol=1e-6)
