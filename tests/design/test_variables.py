"""Columns of the wrong kind, with many ties, or with long tails."""

import numpy as np
import pytest

import lissom as ls


def test_a_response_of_two_levels_suggests_the_binomial_family():
    data = {"x": np.arange(12.0), "answer": ["no", "yes"] * 6, "colour": ["red", "green", "blue"] * 4}
    with pytest.raises(ls.InputError, match=r'must be numeric.*family="binomial"'):
        ls.GAM("answer ~ x").fit(data)
    with pytest.raises(ls.InputError, match=r"such as 'blue'.*multinomial"):
        ls.GAM("colour ~ x").fit(data)


@pytest.mark.parametrize("terms", ["s(x)", "x + s(x, sp=0.3)", "s(x, bs='ts', k=25)"])
def test_a_tied_covariate_gives_the_fit_of_the_dense_basis(terms, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 40, 3000) ** 1.5
    data, new = {"x": x, "y": np.sin(x / 40) + rng.normal(size=3000)}, {"x": np.linspace(-100, 400, 50)}
    sparse = ls.GAM(f"y ~ {terms}").fit(data)
    monkeypatch.setattr("lissom.design.margins.in_b_splines", lambda basis, request: basis)
    dense = ls.GAM(f"y ~ {terms}").fit(data)
    assert sparse.edf == pytest.approx(dense.edf, rel=1e-6)
    for column in ("fit", "se"):
        np.testing.assert_allclose(sparse.interval(new)[column], dense.interval(new)[column], atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tensor_product_takes_a_long_tail_but_not_a_leap(sign):
    rng = np.random.default_rng(0)
    x, z = np.append(rng.pareto(1, 20_000), np.geomspace(1e4, 1e6, 6)), rng.uniform(size=20_006)
    truth = np.tanh(x / 2) * np.cos(3 * z)
    data = {"x": sign * x, "z": z, "y": truth + rng.normal(0, 0.2, len(x))}
    assert np.std(ls.GAM("y ~ te(x, z)").fit(data).fitted_values - truth) < 0.06
    with pytest.raises(ls.InputError, match=r"'x' holds -?1e\+10"):
        ls.GAM("y ~ te(x, z)").fit(data | {"x": sign * np.append(x[1:], 1e10)})
