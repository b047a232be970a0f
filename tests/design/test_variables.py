"""Columns of the wrong kind, and columns with many ties."""

import numpy as np
import pytest

import lissom as ls


def test_a_response_of_two_levels_suggests_the_binomial_family():
    data = {"x": np.arange(12.0), "answer": ["no", "yes"] * 6, "colour": ["red", "green", "blue"] * 4}
    with pytest.raises(ls.InputError, match=r'must be numeric.*family="binomial"'):
        ls.GAM("answer ~ x").fit(data)
    with pytest.raises(ls.InputError, match=r"such as 'blue'\.$"):
        ls.GAM("colour ~ x").fit(data)


@pytest.mark.parametrize("terms", ["s(x)", "x + s(x, sp=0.3)", "s(x, bs='ts', k=25)"])
def test_a_tied_covariate_gives_the_fit_of_the_dense_basis(terms, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 40, 3000) ** 1.5
    data, new = {"x": x, "y": np.sin(x / 40) + rng.normal(size=3000)}, {"x": np.linspace(-100, 400, 50)}
    sparse = ls.GAM(f"y ~ {terms}").fit(data)
    monkeypatch.setattr("lissom.design.smooth.in_b_splines", lambda basis, request: basis)
    dense = ls.GAM(f"y ~ {terms}").fit(data)
    assert sparse.edf == pytest.approx(dense.edf, rel=1e-6)
    for column in ("fit", "se"):
        np.testing.assert_allclose(sparse.interval(new)[column], dense.interval(new)[column], atol=1e-6)
